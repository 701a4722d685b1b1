import type { Usage } from "../models/types.js";
import { addUsage, NO_USAGE as NO_TOKENS } from "../models/usage.js";
import type { StepDefinition } from "../session/types.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { RunStatus } from "../tools/journal.js";

export interface RunUsage extends Usage {
  readonly modelCalls: number;
}

export const NO_USAGE: RunUsage = { ...NO_TOKENS, modelCalls: 0 };

export const addRunUsage = (a: RunUsage, b: RunUsage): RunUsage => ({
  ...addUsage(a, b),
  modelCalls: a.modelCalls + b.modelCalls,
});

export interface ToolCallRecord {
  readonly tool: string;
  readonly args: unknown;
  /** `interrupted`: the call began and its outcome is unknown. It was not made again. */
  readonly status: "ok" | "error" | "denied" | "interrupted";
  /** The step that made the call, if it came from inside one. */
  readonly step?: string;
  readonly durationMs: number;
}

export interface Artifact {
  readonly kind: "file" | "figure";
  /** A file's path within the workspace, or a figure's file name. */
  readonly name: string;
  /** Absolute. */
  readonly path: string;
  readonly mediaType: string;
  readonly bytes: number;
  /** The step that made it. */
  readonly step: string;
}

/** What an agent's run and a workflow's node both leave behind. A resumed run counts all its work from the start. */
export interface WorkReport {
  readonly status: RunStatus;
  /** Why it did not complete. `code` is stable: a guard's name such as `max-turns`, or an error's code. */
  readonly reason?: { readonly code: string; readonly message: string };
  readonly startedAt: string;
  /** Time spent working, without the time for which it was paused. */
  readonly durationMs: number;
  readonly usage: RunUsage;
  readonly toolCalls: readonly ToolCallRecord[];
  /** A waiting run waits for the pending ones. */
  readonly approvals: readonly ApprovalTicket[];
  readonly artifacts: readonly Artifact[];
}

export interface AgentReport<Output = unknown> extends WorkReport {
  /** The run's id, for `resume`. */
  readonly id: string;
  readonly conversation: string;
  /** The model's last words. Partial unless the run completed. */
  readonly answer: string;
  /** The answer as parsed by the `output` schema. */
  readonly output?: Output;
  readonly turns: number;
  /** The conversation's successful steps, in order. */
  readonly steps: readonly StepDefinition[];
  /** How often a step's code ran, and how often it would have if each change had restarted the program. */
  readonly executions: { readonly actual: number; readonly withRestarts: number };
  /** The least program that gives the run's outputs and files, with the recorded results of the tools it calls. */
  readonly script: string;
  readonly paths: {
    readonly journal: string;
    readonly workspace: string;
    /** The state folder of the conversation's session. */
    readonly session: string;
    /** Where `script` is saved, and the same program as a notebook. Absent if there are no steps. */
    readonly script?: string;
    readonly notebook?: string;
    /** With a planner: `task_plan.md`, beside which lie `findings.md` and `progress.md`. */
    readonly plan?: string;
  };
}

import type { InputPart, ModelReply, ModelRequest, ToolCallPart } from "../models/types.js";
import type { Session } from "../session/session.js";
import type { Outcome } from "../tools/tool.js";
import type { AgentReport, RunUsage } from "./report.js";

/** What the stages of a run read and write. The fields from `request` to `done` start empty in each turn. */
export interface StageContext {
  readonly runId: string;
  readonly conversation: string;
  readonly task: string;
  /** Counts from 1. It is 0 before the first turn. */
  readonly turn: number;
  readonly usage: RunUsage;
  readonly signal: AbortSignal;

  /** The message that opens the run. */
  input: InputPart[];
  request: { -readonly [Key in keyof ModelRequest]: ModelRequest[Key] };
  reply?: ModelReply;
  /** The reply's text, without its reasoning. */
  text: string;
  /** What the reply asks for. A fenced block is a call to a step tool. */
  calls: ToolCallPart[];
  /** By position in `calls`. */
  results: (Outcome | undefined)[];
  /** Goes back to the model, and keeps the reply from being the answer. */
  feedback?: string;
  /** The answer, as parsed by the `output` schema. */
  output?: unknown;
  /** `text` is the answer, and the run ends. */
  done: boolean;
  report?: AgentReport;

  /** Lends the conversation's session until the job ends. */
  withSession<T>(job: (session: Session) => T | Promise<T>): Promise<T>;
  /** Ends the run as a guard would. */
  stop(code: string, message: string): never;
}

/**
 * With the name of a built-in stage, it takes that stage's place, and `builtIn` runs the one replaced.
 * With a new name, it goes `before` or `after` another. A turn that is cut short starts again after its `model` stage.
 */
export interface Stage {
  readonly name: string;
  readonly before?: string;
  readonly after?: string;
  run(context: StageContext, builtIn: () => Promise<void>): void | Promise<void>;
}

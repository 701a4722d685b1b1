// One attempt at a function or an agent, the same in the caller's process and on a worker.
import type { WorkReport } from "../agent/report.js";
import type { ApprovalAnswer } from "../tools/approvals.js";
import { type AgentSetting, runAgent } from "./agent-node.js";
import { quote } from "./errors.js";
import { type Outcome, outcomeOf } from "./jumps.js";
import type { Leaf } from "./nodes.js";
import { stopwatch, sumWork, type Work } from "./reports.js";
import type { NodeContext } from "./types.js";
import { unlessAborted, within } from "./waiting.js";

/** Plain data, but for `input` and what the context holds of the user's. */
export interface Call {
  readonly input: unknown;
  readonly context: Omit<NodeContext, "signal" | "attempt" | "report">;
  /** To an agent's tickets, by the ids that the agent gave them. */
  readonly answers: readonly (ApprovalAnswer & { readonly ticket: string })[];
}

export interface Attempt {
  /** When it is `waiting`, the pending tickets are in `work`. */
  readonly ending: Outcome | { readonly kind: "waiting" } | { readonly kind: "failed"; readonly error: unknown };
  readonly work: Work & Pick<WorkReport, "startedAt" | "durationMs">;
}

export interface Setting extends AgentSetting {
  readonly attempt: number;
}

/** Never rejects. */
export async function attemptLeaf(node: Leaf, call: Call, { attempt, ...setting }: Setting): Promise<Attempt> {
  const clock = stopwatch();
  const parts: Partial<Work>[] = [];
  const limit = { parent: setting.signal, timeoutMs: node.options.timeoutMs, what: `Node ${quote(call.context.node)}` };
  const ending = await within(limit, async ({ signal }): Promise<Attempt["ending"]> => {
    signal.throwIfAborted();
    // An agent heeds the signal, and is waited for so that it has let go of its state when the run ends.
    if (node.kind === "agent") return runAgent(node, call, { ...setting, signal }, parts);
    const report: NodeContext["report"] = ({ usage, toolCalls, artifacts }) => {
      parts.push({ usage, toolCalls, artifacts });
    };
    const context = { ...call.context, attempt, signal, report };
    return unlessAborted(signal, () => outcomeOf(call.input, () => node.run(call.input, context)));
  }).catch((error): Attempt["ending"] => ({ kind: "failed", error }));
  return { ending, work: { ...clock(), ...sumWork(parts) } };
}

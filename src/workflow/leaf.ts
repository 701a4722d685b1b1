// One attempt at a function or an agent, the same in the caller's process and on a worker.

import { untilAborted } from "../base/waiting.js";
import { type AgentNodeOptions, runAgent } from "./agent-node.js";
import type { Call, LeafResult } from "./call.js";
import { quote } from "./errors.js";
import { outcomeOf } from "./jumps.js";
import type { Leaf } from "./nodes.js";
import { stopwatch, sumWork, type Work } from "./reports.js";
import { withTimeout } from "./timeout.js";
import type { NodeContext } from "./types.js";

export interface LeafOptions extends AgentNodeOptions {
  readonly attempt: number;
}

/** Never rejects. */
export async function attemptLeaf(node: Leaf, call: Call, { attempt, ...setting }: LeafOptions): Promise<LeafResult> {
  const clock = stopwatch();
  const parts: Partial<Work>[] = [];
  const limit = { parent: setting.signal, timeoutMs: node.options.timeoutMs, what: `Node ${quote(call.context.node)}` };
  const ending = await withTimeout(limit, async ({ signal }): Promise<LeafResult["ending"]> => {
    signal.throwIfAborted();
    // An agent heeds the signal, and is waited for so that it has let go of its state when the run ends.
    if (node.kind === "agent") return runAgent(node, call, { ...setting, signal }, parts);
    const report: NodeContext["report"] = ({ usage, toolCalls, artifacts }) => {
      parts.push({ usage, toolCalls, artifacts });
    };
    const context = { ...call.context, attempt, signal, report };
    return untilAborted(() => outcomeOf(call.input, () => node.run(call.input, context)), signal);
  }).catch((error): LeafResult["ending"] => ({ kind: "failed", error }));
  return { ending, work: { ...clock(), ...sumWork(parts) } };
}

// One attempt at a function or an agent, the same in the caller's process and on a worker.
import { StepgraphError } from "../../analyzers/errors.js";
import type { WorkReport } from "../agent/report.js";
import type { ApprovalAnswer } from "../tools/approvals.js";
import { quote } from "./errors.js";
import { type Outcome, outcomeOf } from "./jumps.js";
import type { Leaf, NodeOf } from "./nodes.js";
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

export interface Setting {
  readonly attempt: number;
  readonly signal: AbortSignal;
  /** Where an agent keeps its state, in place of its own folder. */
  readonly folder?: string;
}

/** Never rejects. */
export async function attemptLeaf(node: Leaf, call: Call, { attempt, signal, folder }: Setting): Promise<Attempt> {
  const clock = stopwatch();
  const parts: Partial<Work>[] = [];
  const limit = { parent: signal, timeoutMs: node.options.timeoutMs, what: `Node ${quote(call.context.node)}` };
  const ending = await within(limit, async ({ signal }): Promise<Attempt["ending"]> => {
    signal.throwIfAborted();
    // An agent heeds the signal, and is waited for so that it has let go of its state when the run ends.
    if (node.kind === "agent") return runAgent(node, call, { attempt, signal, folder }, parts);
    const report: NodeContext["report"] = ({ usage, toolCalls, artifacts }) => {
      parts.push({ usage, toolCalls, artifacts });
    };
    const context = { ...call.context, attempt, signal, report };
    return unlessAborted(signal, () => outcomeOf(call.input, () => node.run(call.input, context)));
  }).catch((error): Attempt["ending"] => ({ kind: "failed", error }));
  return { ending, work: { ...clock(), ...sumWork(parts) } };
}

async function runAgent(
  node: NodeOf<"agent">,
  { input, context, answers }: Call,
  { signal, folder }: Setting,
  parts: Partial<Work>[],
): Promise<Attempt["ending"]> {
  const agent = folder === undefined ? node.agent : node.agent.with({ stateDir: folder });
  try {
    for (const { ticket, ...answer } of answers) await agent.approve(ticket, answer);
    const report = await agent.run(taskOf(node, input), { id: context.idempotencyKey, signal });
    parts.push(report);
    const data = report.output === undefined ? report.answer : report.output;
    if (report.status === "completed") return { kind: "value", data };
    if (report.status === "waiting") return { kind: "waiting" };
    signal.throwIfAborted();
    const { code, message } = report.reason ?? { code: "NODE_FAILED", message: "It gave no reason." };
    throw new StepgraphError(code, `The agent ${report.status}: ${message}`);
  } finally {
    if (agent !== node.agent) await agent.close();
  }
}

type Task = Parameters<NodeOf<"agent">["agent"]["run"]>[0];

function taskOf(node: Leaf, input: unknown): Task {
  if (typeof input === "string") return input;
  // A task can name files of the host. Only the developer's own mapping may do that, not data that a model wrote.
  const isTask = typeof (input as { text?: unknown } | undefined)?.text === "string";
  if (
    node.options.mapInput &&
    isTask &&
    Object.keys(input as object).every((key) => /^(text|files|images)$/.test(key))
  ) {
    return input as Task;
  }
  if (input === undefined) throw new StepgraphError("INVALID_INPUT", "An agent needs a task, and was given undefined.");
  return JSON.stringify(input, (_, value) => readable(value), 2);
}

/** What JSON would refuse, or show as `{}`. */
function readable(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}

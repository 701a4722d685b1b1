// Calls to tools: checked, approved if need be, and journalled before and after.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.js";
import { cut } from "../../base/text.js";
import { untilAborted } from "../../base/waiting.js";
import { textOf } from "../../models/content.js";
import type { ToolCallPart } from "../../models/types.js";
import { listed } from "../../tools/text.js";
import { type CallNotes, checkArguments, failure, invoke, type Outcome, type Tool } from "../../tools/tool.js";
import { Halt } from "../guards.js";
import { markFailed } from "../spans.js";
import type { Thread } from "./thread.js";

/** The journal's entry for a call. It has no outcome while the call is in flight. */
export interface CallEntry {
  readonly tool: string;
  readonly args: unknown;
  readonly step?: string;
  readonly idempotent?: boolean;
  readonly outcome?: Outcome;
  readonly durationMs?: number;
}

export interface Call extends Pick<CallEntry, "tool" | "args" | "step"> {
  /** Names the call within its run. */
  readonly key: string;
  /** Why the call cannot be made as it was sent. */
  readonly fault?: string;
  /** Runs in the transaction that notes the call's start. */
  onStart?(): void;
}

/** How long a tool that is told to stop may take to give its result. */
const GRACE_MS = 1000;

const CUT_OFF =
  "Your reply reached the output limit, so this call was cut off and not made. Write less at a time: split long " +
  "code into several shorter steps.";

export const interrupted = (tool: string): Outcome =>
  failure(
    `The call to ${tool} was in flight when the run was interrupted. It may or may not have taken effect, and it ` +
      "was not repeated. Check before you call it again.",
    "interrupted",
  );

/** Throws a `Halt` if the call must wait for an approval. Any other failure of the tool is an outcome. */
export async function callTool(thread: Thread, tool: Tool | undefined, call: Call): Promise<Outcome> {
  const { run } = thread;
  const { journal, signal } = run;
  const { key, args, step } = call;
  const known = journal.entry<CallEntry>(run.id, key)?.value;
  if (known?.outcome) return known.outcome;
  signal.throwIfAborted();
  const subject = { tool: call.tool, args, ...(step !== undefined && { step }) };
  const finish = (outcome: Outcome, durationMs = 0) => {
    journal.record(run.id, key, "tool", { ...subject, outcome, durationMs });
    thread.emit({ type: "tool-end", ...subject, status: outcome.status, text: textOf(outcome.content), durationMs });
    return outcome;
  };
  if (known && !tool?.idempotent) return finish(interrupted(call.tool));
  const { offered, callable } = await thread.toolbox();
  if (!tool) {
    const names = step === undefined ? [...offered.keys()] : callable.map(({ name }) => name);
    return finish(failure(`There is no tool ${call.tool} in this run. There are: ${listed(names, 60) || "none"}.`));
  }
  if (call.fault) return finish(failure(call.fault));

  let checked: unknown;
  let needsApproval: boolean | undefined;
  try {
    checked = await checkArguments(tool, args);
    needsApproval = typeof tool.needsApproval === "function" ? await tool.needsApproval(checked) : tool.needsApproval;
  } catch (error) {
    return finish(failure(messageOf(error)));
  }
  // A ticket that was issued stands, even if the tool would not ask for one now.
  if (needsApproval || journal.approvals.find(run.id, key)) {
    const ticket = journal.approvals.ask(run.id, key, subject);
    if (ticket.status === "denied") {
      return finish(failure(`The user denied this call to ${tool.name}. ${ticket.reason ?? ""}`.trim(), "denied"));
    }
    if (ticket.status === "pending") {
      thread.emit({ type: "approval", ticket });
      throw new Halt("waiting", "approval", `The call to ${tool.name} needs approval (ticket ${ticket.id}).`);
    }
  }

  signal.throwIfAborted();
  journal.transaction(() => {
    journal.begin(run.id, key, "tool", { ...subject, idempotent: tool.idempotent });
    call.onStart?.();
  });
  thread.emit({ type: "tool-start", ...subject });
  const notes: CallNotes = {
    get: <T>(name: string) => journal.entry<T>(run.id, `${key}#${name}`)?.value,
    set: (name, value) => journal.record(run.id, `${key}#${name}`, `note:${name}`, value),
  };
  const context = { signal, callId: run.callId(key), conversation: run.conversation.id, step, notes };
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool.name,
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": context.callId,
  };
  const start = performance.now();
  const outcome = await thread.spans.span(`execute_tool ${tool.name}`, attributes, async (span) => {
    const work = invoke(tool, checked, context);
    const giveUp = () => Promise.race([work, sleep(GRACE_MS)]);
    // A built-in tool heeds the signal, and must be left to finish rolling back.
    const result = await (callable.includes(tool) ? untilAborted(work, signal).catch(giveUp) : work);
    // A failure after the signal is the signal's doing, and does not tell whether the call took effect.
    if (result?.status !== "ok") signal.throwIfAborted();
    if (result?.status !== "ok") markFailed(span, "tool_error");
    return result as Outcome;
  });
  return finish(outcome, Math.round(performance.now() - start));
}

/** Makes those of the turn's calls, up to `end`, that have no result yet. */
export async function makeCalls(thread: Thread, end: number): Promise<void> {
  const { offered } = await thread.toolbox();
  const isAlone = (call: ToolCallPart | undefined) =>
    thread.role.options.toolExecution !== "parallel" || offered.get(call?.name ?? "")?.exclusive;
  const batches: [number, ToolCallPart][][] = [];
  for (const [at, call] of [...thread.context.calls.entries()].slice(0, end)) {
    if (thread.context.results[at]) continue;
    const last = batches.at(-1);
    if (last && !isAlone(call) && !isAlone(last[0]?.[1])) last.push([at, call]);
    else batches.push([[at, call]]);
  }
  for (const batch of batches) {
    // Calls that are under way finish before one that waits for an approval halts the run.
    const settled = await Promise.allSettled(
      batch.map(async ([at, { name, arguments: args, malformed }]) => {
        const isCutOff = thread.context.reply?.stopReason === "length" && at === thread.context.calls.length - 1;
        const fault = malformed && (isCutOff ? CUT_OFF : `The arguments are not a JSON object: ${cut(malformed, 200)}`);
        const call = { key: thread.state.key(`call/${at}`), tool: name, args, fault };
        thread.context.results[at] = await callTool(thread, offered.get(name), call);
      }),
    );
    for (const result of settled) if (result.status === "rejected") throw result.reason;
  }
}

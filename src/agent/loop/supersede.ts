import type { ModelReply, ToolCallPart } from "../../models/types.js";
import type { JournalRun } from "../../tools/journal.js";
import { type Intent, takeBack } from "../../tools/steps/change.js";
import { failure } from "../../tools/tool.js";
import type { Conversation } from "../state/conversation.js";
import type { Host } from "../state/host.js";
import { type Checkpoint, ROOT } from "../state/thread-state.js";
import { exchangeOf, Transcript } from "../state/transcript.js";
import { type CallEntry, interrupted } from "./calls.js";

export const SUPERSEDED = "superseded";

/** Closes an unfinished run for good, as its conversation goes on with another task. */
export async function supersede(host: Host, conversation: Conversation, run: JournalRun): Promise<void> {
  const { journal } = host;
  if (run.status === "completed" || journal.entry(run.id, SUPERSEDED)) return;
  const value = <T>(key: string) => journal.entry<T>(run.id, key)?.value;
  const change = journal.entries<Intent>(run.id, "note:intent").at(-1);
  if (change && !value<CallEntry>(change.key.replace(/#intent$/, ""))?.outcome) {
    await host.readSession(conversation, (session) => takeBack(session, change.value));
  }

  const checkpoint = value<Checkpoint>(ROOT);
  const turn = `${ROOT}/${checkpoint?.turn}`;
  const reply = checkpoint?.done ? undefined : value<ModelReply>(`${turn}/reply`);
  journal.transaction(() => {
    if (reply) {
      // The model must know which of its last calls took effect.
      const calls = value<ToolCallPart[]>(`${turn}/calls`) ?? reply.toolCalls;
      const results = calls.map(({ name }, at) => {
        const entry = value<CallEntry>(`${turn}/call/${at}`);
        const unfinished = entry?.idempotent
          ? failure("This call was cancelled before it finished.")
          : interrupted(name);
        return entry && (entry.outcome ?? unfinished);
      });
      const exchange = exchangeOf({ reply, calls, results }, host.options.model.acceptsImages);
      new Transcript(journal, conversation.owner).append(exchange);
    }
    for (const ticket of journal.approvals.of(run.id).filter(({ status }) => status === "pending")) {
      journal.approvals.answer(ticket.id, { approved: false, reason: "The conversation went on with another task." });
    }
    journal.record(run.id, SUPERSEDED, "value", true);
    if (run.status === "running" || run.status === "waiting") journal.settle(run.id, "cancelled");
  });
}

import { partsOf } from "../../models/content.js";
import type { InputPart, Message, ModelReply, ToolCallPart } from "../../models/types.js";
import type { Journal } from "../../tools/journal.js";
import { digest } from "../../tools/text.js";
import { failure, type Outcome } from "../../tools/tool.js";

/** Messages that stay or go together, so that a call is never parted from its result. */
export interface Exchange {
  readonly kind: "task" | "turn" | "summary" | "program";
  readonly messages: readonly Message[];
  /** Only for a turn that did nothing but change steps: each step that it wrote, with its source's fingerprint. */
  readonly attempts?: readonly (readonly [id: string, source: string])[];
}

interface Snapshot {
  readonly exchanges: readonly Exchange[];
  /** How many exchanges had been appended when it was taken. */
  readonly count: number;
}

/** What a model is shown. The journal keeps every exchange; a compaction only changes the view of them. */
export class Transcript {
  readonly #journal: Journal;
  readonly #owner: string;
  readonly #prefix: string;
  #exchanges: Exchange[];
  #count: number;

  constructor(journal: Journal, owner: string, prefix = "") {
    this.#journal = journal;
    this.#owner = owner;
    this.#prefix = prefix;
    const snapshot = journal.entry<Snapshot>(owner, `${prefix}compacted`)?.value;
    this.#exchanges = [...(snapshot?.exchanges ?? [])];
    for (this.#count = snapshot?.count ?? 0; ; this.#count++) {
      const entry = journal.entry<Exchange>(owner, `${prefix}exchange/${this.#count}`);
      if (!entry) break;
      this.#exchanges.push(entry.value);
    }
  }

  get exchanges(): readonly Exchange[] {
    return this.#exchanges;
  }

  append(exchange: Exchange): void {
    this.#journal.record(this.#owner, `${this.#prefix}exchange/${this.#count}`, "exchange", exchange);
    this.#count++;
    this.#exchanges.push(exchange);
  }

  replace(exchanges: readonly Exchange[]): void {
    this.#journal.record(this.#owner, `${this.#prefix}compacted`, "compacted", { exchanges, count: this.#count });
    this.#exchanges = [...exchanges];
  }
}

/** Neighbouring user messages are joined, as some chat templates insist that the roles alternate. */
export function messagesOf(exchanges: readonly Exchange[]): Message[] {
  const messages: Message[] = [];
  for (const message of exchanges.flatMap((exchange) => exchange.messages)) {
    const last = messages.at(-1);
    if (last?.role === "user" && message.role === "user") {
      messages[messages.length - 1] = userMessage([...partsOf(last.content), ...partsOf(message.content)]);
    } else messages.push(message);
  }
  return messages;
}

/** With all of its text in one part, since servers differ in how they join several. */
export function userMessage(parts: readonly InputPart[]): Message {
  const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
  const images = parts.filter((part) => part.type === "image");
  return { role: "user", content: images.length ? [{ type: "text", text }, ...images] : text };
}

export interface Turn {
  readonly reply: ModelReply;
  readonly calls: readonly ToolCallPart[];
  readonly results: readonly (Outcome | undefined)[];
  readonly feedback?: string;
}

const CHANGES = ["run_step", "edit_step", "remove_step", "undo"];

export function exchangeOf({ reply, calls, results, feedback }: Turn, acceptsImages: boolean): Exchange {
  const outcome = (at: number) => results[at] ?? failure("This call was not made.");
  const shown = (at: number) =>
    outcome(at).content.map((part): InputPart => {
      return part.type === "image" && !acceptsImages ? { type: "text", text: "\n[an image, not shown]" } : part;
    });
  // Some local servers give all calls of a reply the same id, so each is matched once.
  const unanswered = new Set(calls.keys());
  const answers = reply.toolCalls.map(({ id }): Message => {
    const at = [...unanswered].find((index) => calls[index]?.id === id) ?? -1;
    unanswered.delete(at);
    return { role: "tool", callId: id, content: shown(at), isError: outcome(at).status !== "ok" };
  });
  const rest = [...[...unanswered].flatMap(shown), ...partsOf<InputPart>(feedback ?? [])];
  const onlyChanges = calls.length > 0 && calls.every((call) => CHANGES.includes(call.name));
  const attempts = calls.flatMap(({ arguments: { source } }, at) => {
    const id = (outcome(at).value as { id?: string } | undefined)?.id;
    return id !== undefined && typeof source === "string" ? [[id, digest(source)] as const] : [];
  });
  return {
    kind: "turn",
    messages: [reply.message, ...answers, ...(rest.length ? [userMessage(rest)] : [])],
    attempts: onlyChanges ? attempts : undefined,
  };
}

import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import type { Session } from "../../session/session.js";
import type { Journal, JournalRun } from "../../tools/journal.js";
import type { Listeners } from "../events.js";
import type { Halt } from "../guards.js";
import type { Conversation } from "./conversation.js";
import type { Borrower, Host } from "./host.js";
import { Ledger } from "./ledger.js";
import type { RunInput } from "./task.js";

/** What the threads of a run share, from its start or its resumption until it ends or pauses. */
export class Run {
  readonly id: string;
  readonly input: RunInput;
  readonly startedAt: string;
  readonly host: Host;
  readonly journal: Journal;
  readonly conversation: Conversation;
  readonly listeners: Listeners;
  readonly ledger: Ledger;
  /** Why it ended without an answer. */
  halt?: Halt;
  readonly #controller = new AbortController();
  readonly #origin: number;

  constructor(host: Host, conversation: Conversation, record: JournalRun<RunInput>, listeners: Listeners) {
    this.id = record.id;
    this.input = record.input;
    this.startedAt = record.startedAt;
    this.host = host;
    this.journal = host.journal;
    this.conversation = conversation;
    this.listeners = listeners;
    this.ledger = new Ledger(this.journal, this.id);
    this.#origin = performance.now() - (this.journal.entry<number>(this.id, "duration")?.value ?? 0);
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get durationMs(): number {
    return performance.now() - this.#origin;
  }

  get hasSession(): boolean {
    return existsSync(this.conversation.sessionFolder);
  }

  /** A call's key in the journal is unique in its run, and its id among all runs. */
  callId(key: string): string {
    return `${this.id}/${key}`;
  }

  keyOf(callId: string): string {
    return callId.slice(this.id.length + 1);
  }

  /** Stops all that the run is doing. The first reason counts. */
  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  saveDuration(): void {
    this.journal.record(this.id, "duration", "value", this.durationMs);
  }

  /** Lends the conversation's session. The borrower hears its events and answers its steps' calls to tools. */
  withSession<T>(job: (session: Session) => T | Promise<T>, borrower: Borrower): Promise<T> {
    return this.host.withSession(this.conversation, job, {
      borrower,
      // A halted run still needs the session for its report.
      signal: this.halt ? undefined : this.signal,
      // No model can mend this, so it must not pass for a tool's failure.
      onOpenError: (error) => this.abort(error),
    });
  }
}

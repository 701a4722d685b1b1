import type { Message } from "../../models/types.js";
import type { Spending } from "../guards.js";
import type { Run } from "./run.js";
import { type Exchange, Transcript } from "./transcript.js";

/** Where a thread stands between two turns. */
export interface Checkpoint {
  /** The turn under way or to come. */
  readonly turn: number;
  readonly rejections: number;
  /** The model's last words. */
  readonly answer: string;
  readonly output?: unknown;
  readonly done: boolean;
  /** The model's token count divided by our estimate, for the last prompt. */
  readonly scale: number;
  /** A smaller context window than was assumed, learnt from a refused prompt. */
  readonly window?: number;
  /** The model has made a tool call of its own, as against writing a code block. */
  readonly calledTools?: boolean;
}

/** The path of a run's main thread. */
export const ROOT = "main";

/** What the journal keeps of one thread: its checkpoint, its transcript, and the work done so far in its turn. */
export class ThreadState {
  /** The prefix of its keys in the journal, and so of those of the threads that it starts. */
  readonly path: string;
  readonly transcript: Transcript;
  readonly #run: Run;
  readonly #started = performance.now();
  #checkpoint: Checkpoint;

  constructor(run: Run, path: string) {
    const { journal, conversation } = run;
    this.#run = run;
    this.path = path;
    this.transcript = this.isRoot
      ? new Transcript(journal, conversation.owner)
      : new Transcript(journal, run.id, `${path}/`);
    const fresh = { turn: 0, rejections: 0, answer: "", done: false, scale: 1 };
    this.#checkpoint = journal.entry<Checkpoint>(run.id, path)?.value ?? fresh;
  }

  get isRoot(): boolean {
    return this.path === ROOT;
  }

  get checkpoint(): Checkpoint {
    return this.#checkpoint;
  }

  /** In this run, or in as much of the conversation as the model is still shown. */
  get hasCalledTools(): boolean {
    const isResult = ({ role }: Message) => role === "tool";
    return this.#checkpoint.calledTools || this.transcript.exchanges.some(({ messages }) => messages.some(isResult));
  }

  /** Of this thread and those that it started. */
  get spending(): Spending {
    const durationMs = this.isRoot ? this.#run.durationMs : performance.now() - this.#started;
    return { ...this.#run.ledger.under(this.path), durationMs };
  }

  /** Names something of this turn in the journal. */
  key(name: string): string {
    return `${this.path}/${this.#checkpoint.turn}/${name}`;
  }

  /** Does the work once in this turn, however often the turn is resumed. */
  once<T>(name: string, work: () => T | Promise<T>): Promise<T> {
    return this.#run.journal.once(this.#run.id, this.key(name), "value", work);
  }

  /** Saves a new checkpoint, together with the exchange that led to it. */
  commit(changes: Partial<Checkpoint>, exchange?: Exchange): void {
    const { journal, id } = this.#run;
    const checkpoint = { ...this.#checkpoint, ...changes };
    journal.transaction(() => {
      if (exchange) this.transcript.append(exchange);
      journal.record(id, this.path, "checkpoint", checkpoint);
      this.#run.saveDuration();
    });
    this.#checkpoint = checkpoint;
  }
}

// A durable run's entries in the journal. Resuming runs the workflow again from its start, and whatever the journal
// has, a node's outcome or a callback's decision, is taken from there.
import { mkdirSync, rmSync } from "node:fs";
import path from "node:path";
import { StepgraphError } from "../base/errors.js";
import { takeLock } from "../store/sqlite.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { Journal } from "../tools/journal.js";
import { digest, encode } from "./codec.js";
import { quote } from "./errors.js";
import type { Outcome } from "./jumps.js";
import type { NodeReport } from "./types.js";

/** Where an entry stands in a run. */
export interface Position {
  readonly key: string;
  readonly path: string;
  /** A digest of the path and the input. An entry that was stored with another belongs to a changed workflow. */
  readonly about: string;
}

export interface Finished {
  readonly outcome: Outcome;
  readonly report: NodeReport;
}

/** A node that began and has not finished. */
export interface Unfinished {
  /** The job that a worker may still be busy with. Absent once the caller has seen it end. */
  readonly job?: string;
  /** An agent's tickets, by their ids in this journal, with their ids in the agent's. */
  readonly tickets: Readonly<Record<string, string>>;
  readonly waiting?: boolean;
}

type Stamped<T> = T & { readonly about: string };

export class RunJournal {
  readonly #journal: Journal;
  readonly #run: string;

  constructor(journal: Journal, run: string) {
    this.#journal = journal;
    this.#run = run;
  }

  static inputDigest(name: string, data: unknown): string {
    return digest(encode([name, data], `The input of ${quote(name)}`));
  }

  finished(position: Position): Finished | undefined {
    return this.#recall(position);
  }

  finish(position: Position, finished: Finished): void {
    encode(finished, "The output");
    this.#journal.record(this.#run, position.key, "node", { ...finished, about: position.about });
  }

  /** An attempt with other data, before the code was mended, does not count. */
  unfinished({ key, about }: Position): Unfinished | undefined {
    const entry = this.#journal.entry<Stamped<Unfinished>>(this.#run, key);
    return entry && !entry.done && entry.value.about === about ? entry.value : undefined;
  }

  begin({ key, about }: Position, unfinished: Unfinished): void {
    this.#journal.begin(this.#run, key, "node", { ...unfinished, about });
  }

  decision(position: Position): { readonly value: unknown } | undefined {
    return this.#recall(position);
  }

  decide({ key, path, about }: Position, value: unknown): void {
    encode(value, `What a callback gave for ${quote(path)}`);
    this.#journal.record(this.#run, key, "decision", { value, about });
  }

  /** Made on the first asking. */
  ticket(position: Position, name: string, call: Pick<ApprovalTicket, "tool" | "args" | "step">): ApprovalTicket {
    return this.#journal.approvals.ask(this.#run, `${position.key} ${position.about} ${name}`, call);
  }

  tickets(ids: readonly string[]): ApprovalTicket[] {
    return ids.flatMap((id) => this.#journal.approvals.get(id) ?? []);
  }

  /** For the files of the run, or of one node. */
  folder(position?: Position): string {
    const node = position ? digest(`${position.key} ${position.about}`) : "";
    return path.join(path.dirname(this.#journal.file), "runs", digest(this.#run), node);
  }

  /** Keeps other processes from running the run. The release removes the lock's file once nothing can contend. */
  lock(): (over?: boolean) => void {
    const folder = path.join(path.dirname(this.#journal.file), "locks");
    mkdirSync(folder, { recursive: true });
    const file = path.join(folder, digest(this.#run));
    const release = takeLock(file, `Run ${quote(this.#run)}`);
    return (over) => {
      release();
      if (over) rmSync(file, { force: true });
    };
  }

  delete(): void {
    const unlock = this.lock();
    try {
      this.#journal.forget(this.#run);
      rmSync(this.folder(), { recursive: true, force: true });
    } finally {
      unlock(true);
    }
  }

  #recall<T>({ key, path, about }: Position): T | undefined {
    const entry = this.#journal.entry<Stamped<T>>(this.#run, key);
    if (!entry?.done) return undefined;
    if (entry.value.about === about) return entry.value;
    const differs = `Run ${quote(this.#run)} reaches ${quote(path)} where its journal has another node, or other data`;
    throw new StepgraphError("WORKFLOW_CHANGED", `${differs}. Restore the workflow, or start a run with a new id.`);
  }
}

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

/** A place in a run, and a digest of the name and the data that the run arrived there with. */
export interface Place {
  readonly key: string;
  readonly path: string;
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

export class Ledger {
  readonly #journal: Journal;
  readonly #run: string;

  constructor(journal: Journal, run: string) {
    this.#journal = journal;
    this.#run = run;
  }

  static about(name: string, data: unknown): string {
    return digest(encode([name, data], `The input of ${quote(name)}`));
  }

  finished(place: Place): Finished | undefined {
    return this.#recall(place);
  }

  finish(place: Place, finished: Finished): void {
    encode(finished, "The output");
    this.#journal.record(this.#run, place.key, "node", { ...finished, about: place.about });
  }

  /** An attempt with other data, before the code was mended, does not count. */
  unfinished({ key, about }: Place): Unfinished | undefined {
    const entry = this.#journal.entry<Stamped<Unfinished>>(this.#run, key);
    return entry && !entry.done && entry.value.about === about ? entry.value : undefined;
  }

  begin({ key, about }: Place, unfinished: Unfinished): void {
    this.#journal.begin(this.#run, key, "node", { ...unfinished, about });
  }

  decision(place: Place): { readonly value: unknown } | undefined {
    return this.#recall(place);
  }

  decide({ key, path, about }: Place, value: unknown): void {
    encode(value, `What a callback gave for ${quote(path)}`);
    this.#journal.record(this.#run, key, "decision", { value, about });
  }

  /** Made on the first asking. */
  ticket(place: Place, name: string, call: Pick<ApprovalTicket, "tool" | "args" | "step">): ApprovalTicket {
    return this.#journal.approvals.ask(this.#run, `${place.key} ${place.about} ${name}`, call);
  }

  tickets(ids: readonly string[]): ApprovalTicket[] {
    return ids.flatMap((id) => this.#journal.approvals.get(id) ?? []);
  }

  /** For the files of the run, or of one node. */
  folder(place?: Place): string {
    const node = place ? digest(`${place.key} ${place.about}`) : "";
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

  #recall<T>({ key, path, about }: Place): T | undefined {
    const entry = this.#journal.entry<Stamped<T>>(this.#run, key);
    if (!entry?.done) return undefined;
    if (entry.value.about === about) return entry.value;
    const differs = `Run ${quote(this.#run)} reaches ${quote(path)} where its journal has another node, or other data`;
    throw new StepgraphError("WORKFLOW_CHANGED", `${differs}. Restore the workflow, or start a run with a new id.`);
  }
}

import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import path from "node:path";
import { fromWire, toWire } from "../../runtime/values.js";
import { StepgraphError } from "../base/errors.js";
import { Database, storageError } from "../store/sqlite.js";
import { Approvals } from "./approvals.js";

const MIGRATIONS = [
  `CREATE TABLE runs (
     seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, scope TEXT NOT NULL,
     status TEXT NOT NULL, input TEXT NOT NULL, output TEXT, started TEXT NOT NULL, updated TEXT NOT NULL);
   CREATE INDEX runs_by_scope ON runs (kind, scope);
   CREATE TABLE entries (
     seq INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL,
     done INTEGER NOT NULL, value TEXT NOT NULL, at TEXT NOT NULL, UNIQUE (owner, key));
   CREATE INDEX entries_by_kind ON entries (owner, kind, seq);
   CREATE TABLE approvals (
     seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, run TEXT NOT NULL, key TEXT NOT NULL,
     status TEXT NOT NULL, ticket TEXT NOT NULL, UNIQUE (run, key));`,
];

/**
 * How a run ended. `waiting` is for an approval and `stopped` is a guard's doing.
 * Every run but a completed one can be resumed.
 */
export type RunStatus = "completed" | "waiting" | "stopped" | "cancelled" | "failed";

export interface JournalRun<Input = unknown, Output = unknown> {
  readonly id: string;
  /** What sort of thing ran, such as `agent`. */
  readonly kind: string;
  /** Groups runs of one kind: a conversation, a workflow's name. */
  readonly scope: string;
  /** A run whose process was killed stays `running`. */
  readonly status: RunStatus | "running";
  readonly input: Input;
  readonly output?: Output;
  readonly startedAt: string;
  readonly updatedAt: string;
}

export interface JournalEntry<Value = unknown> {
  readonly key: string;
  readonly kind: string;
  /** False for work that began and never reported back. */
  readonly done: boolean;
  readonly value: Value;
  readonly at: string;
}

type RunRow = Record<"id" | "kind" | "scope" | "status" | "input" | "started" | "updated", string> & {
  output: string | null;
};
type EntryRow = Record<"key" | "kind" | "value" | "at", string> & { done: number };

const encode = (value: unknown) => JSON.stringify(toWire(value));
const decode = <T>(text: string) => fromWire(JSON.parse(text)) as T;
const now = () => new Date().toISOString();

/**
 * What runs did, written down before it takes effect. Any number of processes may have one journal open.
 *
 * Values are plain data, with `bigint`, bytes, dates, sets and maps; anything else throws `UNCONVERTIBLE`.
 */
export class Journal {
  readonly file: string;
  readonly approvals: Approvals;
  readonly #db: Database;

  static fileIn(stateDir: string): string {
    return path.resolve(stateDir, "journal.db");
  }

  constructor(stateDir: string) {
    this.file = Journal.fileIn(stateDir);
    try {
      mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw storageError(error, stateDir);
    }
    this.#db = new Database(this.file, MIGRATIONS);
    // Without this, SQLite leaves replaced and deleted text in the file.
    this.#db.all("PRAGMA secure_delete = ON");
    this.approvals = new Approvals(this.#db);
  }

  /** Records a new run. If the id is taken, gives that run as it stands. */
  start<Input, Output = unknown>(run: { id?: string; kind: string; scope: string; input: Input }) {
    const id = run.id ?? randomUUID();
    if (!/^[^\0]{1,512}$/.test(id)) throw new StepgraphError("BAD_ARGUMENT", "A run's id takes 1 to 512 characters.");
    this.#db.run(
      "INSERT OR IGNORE INTO runs (id, kind, scope, status, input, started, updated) VALUES (?, ?, ?, 'running', ?, ?, ?)",
      ...[id, run.kind, run.scope, encode(run.input), now(), now()],
    );
    return this.run(id) as JournalRun<Input, Output>;
  }

  settle(id: string, status: JournalRun["status"], output?: unknown): void {
    const text = output === undefined ? null : encode(output);
    this.#db.run("UPDATE runs SET status = ?, output = ?, updated = ? WHERE id = ?", status, text, now(), id);
  }

  run<Input = unknown, Output = unknown>(id: string): JournalRun<Input, Output> | undefined {
    const row = this.#db.get<RunRow>("SELECT * FROM runs WHERE id = ?", id);
    return row && toRun(row);
  }

  /** Oldest first. */
  runs<Input = unknown, Output = unknown>(kind: string, scope?: string): JournalRun<Input, Output>[] {
    const rows =
      scope === undefined
        ? this.#db.all<RunRow>("SELECT * FROM runs WHERE kind = ? ORDER BY seq", kind)
        : this.#db.all<RunRow>("SELECT * FROM runs WHERE kind = ? AND scope = ? ORDER BY seq", kind, scope);
    return rows.map((row) => toRun(row));
  }

  /** Notes that work is about to start. An owner is a run's id, or any name for what outlives a run. */
  begin(owner: string, key: string, kind: string, value: unknown): void {
    this.#put(owner, key, kind, 0, value);
  }

  /** Records a result, in place of whatever the key held. The entry keeps its place in the order. */
  record(owner: string, key: string, kind: string, value: unknown): void {
    this.#put(owner, key, kind, 1, value);
  }

  entry<Value>(owner: string, key: string): JournalEntry<Value> | undefined {
    const row = this.#db.get<EntryRow>("SELECT * FROM entries WHERE owner = ? AND key = ?", owner, key);
    return row && toEntry(row);
  }

  /** In the order in which the keys were first written. */
  entries<Value>(owner: string, kind: string): JournalEntry<Value>[] {
    return this.#db
      .all<EntryRow>("SELECT * FROM entries WHERE owner = ? AND kind = ? ORDER BY seq", owner, kind)
      .map((row) => toEntry(row));
  }

  /** The recorded result for the key, or else that of `work`, which is then recorded. */
  async once<Value>(owner: string, key: string, kind: string, work: () => Value | Promise<Value>): Promise<Value> {
    const entry = this.entry<Value>(owner, key);
    if (entry?.done) return entry.value;
    const value = await work();
    this.record(owner, key, kind, value);
    return value;
  }

  /** Deletes an owner's entries, or only one of them. If it is a run, the run and its tickets go too. */
  forget(owner: string, key?: string): void {
    if (key !== undefined) {
      this.#db.run("DELETE FROM entries WHERE owner = ? AND key = ?", owner, key);
      return;
    }
    this.transaction(() => {
      this.#db.run("DELETE FROM entries WHERE owner = ?", owner);
      this.#db.run("DELETE FROM approvals WHERE run = ?", owner);
      this.#db.run("DELETE FROM runs WHERE id = ?", owner);
    });
  }

  /** All or nothing. */
  transaction<T>(work: () => T): T {
    return this.#db.transaction(work);
  }

  close(): void {
    this.#db.close();
  }

  #put(owner: string, key: string, kind: string, done: 0 | 1, value: unknown): void {
    this.#db.run(
      `INSERT INTO entries (owner, key, kind, done, value, at) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (owner, key) DO UPDATE SET kind = excluded.kind, done = excluded.done, value = excluded.value, at = excluded.at`,
      ...[owner, key, kind, done, encode(value), now()],
    );
  }
}

function toRun<Input, Output>(row: RunRow): JournalRun<Input, Output> {
  return {
    id: row.id,
    kind: row.kind,
    scope: row.scope,
    status: row.status as JournalRun["status"],
    input: decode(row.input),
    output: row.output === null ? undefined : decode(row.output),
    startedAt: row.started,
    updatedAt: row.updated,
  };
}

function toEntry<Value>(row: EntryRow): JournalEntry<Value> {
  return { key: row.key, kind: row.kind, done: row.done === 1, value: decode(row.value), at: row.at };
}

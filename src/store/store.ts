import fs from "node:fs";
import path from "node:path";
import { StepgraphError } from "../base/errors.js";
import { ifPresent } from "../base/paths.js";
import { Blobs } from "./blobs.js";
import type { Change, ManagedFile, Row, StepState, Trace, Version } from "./records.js";
import { hasRoomFor, reserveRoom, withRoom } from "./room.js";
import { decodeRow, encodeRow, type StoredChange, type StoredRow } from "./rows.js";
import { Database, storageError, takeLock } from "./sqlite.js";
import { Table } from "./table.js";

/** Entry n takes the format from version n to n + 1. Add to the end; never change one. */
const MIGRATIONS = [
  [
    ...["settings", "steps", "standings", "managed", "journal", "hashes"].map(Table.schema),
    ...["saved_values", "saved_files"].map(Blobs.schema),
    "CREATE TABLE traces (id INTEGER PRIMARY KEY, record TEXT NOT NULL, outputs TEXT NOT NULL);",
    "CREATE TABLE undo (id INTEGER PRIMARY KEY, change TEXT NOT NULL);",
    "CREATE TABLE versions (id INTEGER PRIMARY KEY, step TEXT NOT NULL, source TEXT NOT NULL, at TEXT NOT NULL);",
    "CREATE INDEX versions_by_step ON versions (step);",
  ].join("\n"),
];

/** Older executions of a step are forgotten past this many. Its sources stay in the history. */
const TRACES_PER_STEP = 32;

/** A state folder: the program, its history, the traces and the saved values and files. */
export class Store {
  readonly folder: string;
  readonly readOnly: boolean;
  readonly settings: Table<string>;
  readonly stepStates: Table<StepState>;
  readonly managed: Table<ManagedFile>;
  /** What to put back if the step that is running never ends: batches of paths with their earlier contents. */
  readonly journal: Table<readonly (readonly [string, Version])[]>;
  /** By path: a file's times, size and inode, and the hash that its content then had. */
  readonly hashes: Table<readonly [signature: string, hash: string]>;
  // Apart, because a kernel names its own blobs and must not be able to stand in for a user's file.
  readonly values: Blobs;
  readonly files: Blobs;
  readonly #db: Database;
  readonly #rows: Table<StoredRow>;
  readonly #unlock: (() => void) | undefined;
  readonly #traces = new Map<string, readonly Trace[]>();
  #lastTrace = 0;
  #firstRunMs: number | undefined;

  constructor(folder: string, { readOnly = false, mustExist = readOnly } = {} as StoreOptions) {
    this.folder = folder;
    this.readOnly = readOnly;
    const file = path.join(folder, "state.db");
    if (mustExist && !fs.existsSync(file)) throw new StepgraphError("NO_STATE", `${folder} is not a state folder.`);
    try {
      fs.mkdirSync(folder, { recursive: true });
    } catch (error) {
      throw storageError(error, folder);
    }
    if (!readOnly) hideFromGit(folder);
    this.#unlock = readOnly ? undefined : takeLock(path.join(folder, "lock"), `The state folder ${folder}`);
    let db: Database | undefined;
    try {
      db = new Database(file, MIGRATIONS);
      for (const { record } of db.all<{ record: string }>("SELECT record FROM traces ORDER BY id")) {
        const trace: Trace = JSON.parse(record);
        this.#traces.set(trace.step, [trace, ...this.traces(trace.step)]);
        this.#lastTrace = trace.id;
      }
    } catch (error) {
      db?.close();
      this.#unlock?.();
      throw storageError(error, file);
    }
    this.#db = db;
    this.settings = new Table(this.#db, "settings");
    this.#rows = new Table(this.#db, "steps");
    this.stepStates = new Table(this.#db, "standings");
    this.managed = new Table(this.#db, "managed");
    this.journal = new Table(this.#db, "journal");
    this.hashes = new Table(this.#db, "hashes");
    this.values = new Blobs(this.#db, "saved_values", path.join(folder, "blobs", "values"));
    this.files = new Blobs(this.#db, "saved_files", path.join(folder, "blobs", "files"));
  }

  transaction<T>(work: () => T): T {
    return this.#db.transaction(work);
  }

  withRoom<T>(work: () => T): T {
    return withRoom(this.folder, work);
  }

  reserveRoom(): void {
    reserveRoom(this.folder);
  }

  hasRoomFor(bytes: number): boolean {
    return hasRoomFor(this.folder, bytes);
  }

  /** When steps first ran here. The first call is taken to be that moment. */
  get firstRunMs(): number {
    this.#firstRunMs ??= Number(this.settings.get("firstRun") ?? Number.NaN);
    if (Number.isNaN(this.#firstRunMs)) {
      this.#firstRunMs = Date.now() + 1;
      this.settings.set("firstRun", String(this.#firstRunMs));
    }
    return this.#firstRunMs;
  }

  /** Notes that the writer is alive. After a crash, that tells its step's changes from those made since. */
  beat(): void {
    const now = new Date();
    // By path: closing any descriptor of the file would give up the lock.
    try {
      fs.utimesSync(path.join(this.folder, "lock"), now, now);
    } catch {
      // The folder is gone, which the next write reports.
    }
  }

  get lastBeatMs(): number {
    return fs.statSync(path.join(this.folder, "lock"), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
  }

  /** The steps and the inputs, in no order. */
  rows(): Row[] {
    return [...this.#rows.all().values()].map(decodeRow);
  }

  putRow(row: Row): void {
    this.#rows.set(row.id, encodeRow(row));
  }

  deleteRow(id: string): void {
    this.#rows.delete(id);
  }

  /** The latest first. */
  traces(step: string): readonly Trace[] {
    return this.#traces.get(step) ?? [];
  }

  allTraces(): Trace[] {
    return [...this.#traces.values()].flat();
  }

  /** Stores a trace in place of those it `supersedes`, in one transaction with whatever `alongside` stores. */
  addTrace(
    record: Omit<Trace, "id">,
    outputs: string,
    supersedes: (old: Trace) => boolean = () => false,
    alongside?: (trace: Trace) => void,
  ): Trace {
    const trace = { id: ++this.#lastTrace, ...record };
    const earlier = this.traces(trace.step);
    const kept = earlier.filter((old) => !supersedes(old)).slice(0, TRACES_PER_STEP - 1);
    this.transaction(() => {
      this.#db.run("INSERT INTO traces VALUES (?, ?, ?)", trace.id, JSON.stringify(trace), outputs);
      for (const old of earlier) if (!kept.includes(old)) this.#db.run("DELETE FROM traces WHERE id = ?", old.id);
      alongside?.(trace);
    });
    this.#traces.set(trace.step, [trace, ...kept]);
    return trace;
  }

  updateTrace(trace: Trace): void {
    this.#db.run("UPDATE traces SET record = ? WHERE id = ?", JSON.stringify(trace), trace.id);
  }

  deleteTrace(trace: Trace): void {
    this.#db.run("DELETE FROM traces WHERE id = ?", trace.id);
    this.#traces.set(
      trace.step,
      this.traces(trace.step).filter((other) => other !== trace),
    );
  }

  outputs(trace: Trace): string | undefined {
    return this.#db.get<{ outputs: string }>("SELECT outputs FROM traces WHERE id = ?", trace.id)?.outputs;
  }

  pushUndo(change: Change): void {
    const stored: StoredChange = { ...change, put: change.put.map(encodeRow) };
    this.#db.run("INSERT INTO undo (change) VALUES (?)", JSON.stringify(stored));
  }

  popUndo(): Change | undefined {
    const row = this.#db.get<{ id: number; change: string }>("SELECT id, change FROM undo ORDER BY id DESC LIMIT 1");
    if (!row) return undefined;
    this.#db.run("DELETE FROM undo WHERE id = ?", row.id);
    const stored: StoredChange = JSON.parse(row.change);
    return { ...stored, put: stored.put.map(decodeRow) };
  }

  addVersion(step: string, source: string): void {
    const last = this.#db.get<{ source: string }>(
      "SELECT source FROM versions WHERE step = ? ORDER BY id DESC LIMIT 1",
      step,
    );
    if (last?.source === JSON.stringify(source)) return;
    const at = new Date().toISOString();
    this.#db.run("INSERT INTO versions (step, source, at) VALUES (?, ?, ?)", step, JSON.stringify(source), at);
  }

  versions(step: string): { source: string; at: string }[] {
    return this.#db
      .all<{ source: string; at: string }>("SELECT source, at FROM versions WHERE step = ? ORDER BY id", step)
      .map(({ source, at }) => ({ source: JSON.parse(source), at }));
  }

  /** Makes `folder` an independent store with the same contents, less the trash. */
  copyTo(folder: string): void {
    const file = path.join(folder, "state.db");
    this.values.shareWith(path.join(folder, "blobs", "values"));
    this.files.shareWith(path.join(folder, "blobs", "files"));
    this.#db.copyTo(file);
  }

  shrink(): void {
    this.values.sweep();
    this.files.sweep();
    this.#db.shrink();
  }

  close(): void {
    this.#db.close();
    this.#unlock?.();
  }
}

/** Only in a `.stepgraph` folder: any other may have been chosen in order to be committed. */
function hideFromGit(stateDir: string): void {
  const parts = path.resolve(stateDir).split(path.sep);
  const folder = parts.slice(0, parts.lastIndexOf(".stepgraph") + 1).join(path.sep);
  if (folder) ifPresent(() => fs.writeFileSync(path.join(folder, ".gitignore"), "*\n", { flag: "wx" }));
}

interface StoreOptions {
  /** Takes no lock. */
  readonly readOnly?: boolean;
  readonly mustExist?: boolean;
}

import Libsql from "libsql";
import { messageOf, StepgraphError } from "../base/errors.js";

type Parameter = string | number | null | Uint8Array;

/** One SQLite file with a format version. It hides libsql's quirks and turns its errors into clear ones. */
export class Database {
  readonly #db: Libsql.Database;
  readonly #file: string;
  readonly #statements = new Map<string, Libsql.Statement>();
  #depth = 0;

  /**
   * `migrations[n]` takes the format from version n to n + 1, so the list may only ever grow at its end.
   * A commit survives the death of the process; a power cut may lose the last ones, but damages nothing.
   */
  constructor(file: string, migrations: readonly string[]) {
    this.#file = file;
    // libsql closes a connection only once its statements have been collected, but detaches a file at once.
    this.#db = new Libsql(":memory:");
    try {
      this.#exec("PRAGMA busy_timeout = 10000");
      this.run("ATTACH ? AS file", file);
      if (this.#version > migrations.length) {
        const formats = `format ${this.#version}, and this stepgraph reads up to ${migrations.length}`;
        throw new StepgraphError("STATE_NEWER", `${file} has the newer ${formats}. Upgrade stepgraph.`);
      }
      if (this.#version < migrations.length) this.#guard(() => this.#migrate(migrations));
      this.#exec("PRAGMA file.journal_mode = WAL; PRAGMA file.synchronous = NORMAL");
    } catch (error) {
      this.close();
      throw error;
    }
  }

  run(sql: string, ...parameters: Parameter[]): void {
    // Always an array: libsql aborts the process when a lone buffer is passed.
    this.#guard(() => this.#prepare(sql).run(parameters));
  }

  /** Blobs come as `ArrayBuffer`. */
  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#guard(() => this.#prepare(sql).all(parameters) as Row[]);
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.all<Row>(sql, ...parameters)[0];
  }

  /** All or nothing. An inner transaction joins the outer one. */
  transaction<T>(work: () => T): T {
    if (this.#depth > 0) return work();
    this.#exec("BEGIN IMMEDIATE");
    this.#depth++;
    try {
      const result = work();
      this.#exec("COMMIT");
      return result;
    } catch (error) {
      // SQLite has already rolled back after some errors, such as a full disk.
      if (this.#db.inTransaction) this.#exec("ROLLBACK");
      throw error;
    } finally {
      this.#depth--;
    }
  }

  /** Gives the space of deleted rows back to the file system. */
  shrink(): void {
    this.all("PRAGMA file.incremental_vacuum");
    this.all("PRAGMA file.wal_checkpoint(TRUNCATE)");
  }

  copyTo(file: string): void {
    this.run("VACUUM file INTO ?", file);
  }

  close(): void {
    try {
      this.#db.exec("PRAGMA busy_timeout = 0; PRAGMA file.wal_checkpoint(TRUNCATE)");
    } catch {
      // The log stays, and the next reader applies it.
    }
    try {
      this.#db.exec("DETACH file");
    } catch {
      // It was never attached, or a statement that failed holds it until that is collected.
    }
    this.#statements.clear();
    this.#db.close();
  }

  get #version(): number {
    return this.get<{ user_version: number }>("PRAGMA file.user_version")?.user_version ?? 0;
  }

  /** Through a connection of its own, where a table with a plain name is made in the file. */
  #migrate(migrations: readonly string[]): void {
    const db = new Libsql(this.#file);
    try {
      db.exec("PRAGMA busy_timeout = 10000; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
      db.exec("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE");
      for (const migration of migrations.slice(this.#version)) db.exec(migration);
      db.exec(`PRAGMA user_version = ${migrations.length}; COMMIT`);
    } finally {
      db.close();
    }
  }

  #exec(sql: string): void {
    this.#guard(() => this.#db.exec(sql));
  }

  #prepare(sql: string): Libsql.Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #guard<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      // A statement that failed keeps its error, so prepare each anew.
      this.#statements.clear();
      throw storageError(error, this.#file);
    }
  }
}

/** Names the cause of a failure to read or write `file`. */
export function storageError(cause: unknown, file: string): StepgraphError {
  if (cause instanceof StepgraphError) return cause;
  const text = messageOf(cause);
  if (/ENOSPC|EDQUOT|disk is full/.test(text)) {
    return new StepgraphError("DISK_FULL", `The disk that holds ${file} is full. Free some space and try again.`, {
      cause,
    });
  }
  if (cause instanceof SyntaxError || /not a database|malformed/.test(text)) {
    return new StepgraphError("STATE_DAMAGED", `${file} is damaged (${text}). Move it away to start afresh.`, {
      cause,
    });
  }
  return new StepgraphError("STORAGE", `Cannot use ${file}: ${text}`, { cause });
}

/**
 * Takes a lock that the operating system gives up when the process dies, and returns its release.
 * `what` names the guarded thing in the error.
 */
export function takeLock(file: string, what: string): () => void {
  let db: Libsql.Database | undefined;
  try {
    db = new Libsql(file);
    db.exec("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (cause) {
    db?.close();
    if (!/locked|busy/i.test(messageOf(cause))) throw storageError(cause, file);
    throw new StepgraphError("STATE_LOCKED", `${what} is in use by another session. Close that one first.`, { cause });
  }
  const held = db;
  return () => {
    held.exec("ROLLBACK");
    held.close();
  };
}

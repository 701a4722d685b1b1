import Libsql from "libsql";
import { messageOf, StepgraphError } from "../../analyzers/errors.js";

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
    this.#db = this.#guard(() => new Libsql(file));
    try {
      this.#exec("PRAGMA busy_timeout = 10000");
      const version = () => this.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;
      if (version() > migrations.length) {
        const formats = `format ${version()}, and this stepgraph reads up to ${migrations.length}`;
        throw new StepgraphError("STATE_NEWER", `${file} has the newer ${formats}. Upgrade stepgraph.`);
      }
      if (version() === 0) this.#exec("PRAGMA auto_vacuum = INCREMENTAL");
      this.#exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
      if (version() < migrations.length) {
        this.transaction(() => {
          for (const migration of migrations.slice(version())) this.#exec(migration);
          this.#exec(`PRAGMA user_version = ${migrations.length}`);
        });
      }
    } catch (error) {
      this.#db.close();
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
    this.all("PRAGMA incremental_vacuum");
    this.all("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  close(): void {
    try {
      // libsql closes the file only once its statements are collected, so leave nothing in the log.
      this.#db.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // The log stays, and the next reader applies it.
    }
    this.#statements.clear();
    this.#db.close();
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
  const code = /not a database|malformed/.test(text) ? "STATE_DAMAGED" : "STORAGE";
  return new StepgraphError(code, `Cannot use ${file}: ${text}`, { cause });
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

// What a server keeps in its state folder: the list of sessions, a folder for each, and their recorded calls.
import fs from "node:fs";
import path from "node:path";
import * as z from "zod";
import { StepgraphError } from "../../base/errors.js";
import { removeTree } from "../../session/folders.js";
import { Database, storageError, takeLock } from "../../store/sqlite.js";

const MIGRATIONS = [
  `CREATE TABLE sessions (id TEXT PRIMARY KEY, created_at TEXT NOT NULL, settings TEXT NOT NULL, whole INTEGER NOT NULL);
   CREATE TABLE calls (session TEXT NOT NULL, key TEXT NOT NULL, answer TEXT NOT NULL, PRIMARY KEY (session, key));`,
];

/** It names a folder, on file systems that may ignore case. */
export const sessionId = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,63}$/, "A session's id is 1 to 64 lower-case letters, digits, _ or -");

/** All that a client may choose. */
export const sessionSettings = z
  .strictObject({
    functions: z.array(z.string().max(256)).max(1000).describe("The client's functions, which steps call by name"),
    recorded: z
      .array(z.string().max(256))
      .max(1000)
      .describe("Functions that act on the outside: a step that executes again gets the answers that it got before"),
    form: z.enum(["json", "python"]).describe("Of the arguments of calls"),
    timeoutMs: z.number().positive().describe("For each step. The server's own limit holds too"),
  })
  .partial()
  .meta({ id: "SessionSettings" });
export type SessionSettings = z.infer<typeof sessionSettings>;

export interface SessionRecord {
  readonly id: string;
  readonly createdAt: string;
  readonly settings: SessionSettings;
}

export class Registry {
  /** Absolute and free of links. */
  readonly root: string;
  /** For uploads that have not arrived whole. */
  readonly uploads: string;
  readonly #db: Database;
  readonly #unlock: () => void;

  constructor(folder: string) {
    if (fs.existsSync(path.join(folder, "state.db"))) {
      throw new StepgraphError("BAD_ARGUMENT", `${folder} is the state folder of one session. A server needs its own.`);
    }
    try {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      this.root = fs.realpathSync.native(folder);
    } catch (error) {
      throw storageError(error, folder);
    }
    this.#unlock = takeLock(path.join(this.root, "server.lock"), `The state folder ${this.root}`);
    try {
      this.#db = new Database(path.join(this.root, "server.db"), MIGRATIONS);
    } catch (error) {
      this.#unlock();
      throw error;
    }
    this.uploads = path.join(this.root, "server.uploads");
    removeTree(this.uploads);
    fs.mkdirSync(this.uploads);
    for (const { id } of this.#db.all<{ id: string }>("SELECT id FROM sessions WHERE NOT whole")) this.remove(id);
  }

  folderOf(id: string): string {
    return path.join(this.root, "sessions", id);
  }

  records(): SessionRecord[] {
    const rows = this.#db.all<Record<keyof SessionRecord, string>>(
      "SELECT id, created_at AS createdAt, settings FROM sessions WHERE whole ORDER BY rowid",
    );
    return rows.map(({ id, createdAt, settings }) => ({ id, createdAt, settings: JSON.parse(settings) }));
  }

  /** The next start removes a session that is not `whole`, such as a fork that was being copied. */
  save({ id, createdAt, settings }: SessionRecord, whole = true): void {
    this.#db.run(
      "INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET settings = excluded.settings, whole = excluded.whole",
      ...[id, createdAt, JSON.stringify(settings), Number(whole)],
    );
  }

  remove(id: string): void {
    this.#db.run("UPDATE sessions SET whole = 0 WHERE id = ?", id);
    removeTree(this.folderOf(id));
    this.#db.run("DELETE FROM calls WHERE session = ?", id);
    this.#db.run("DELETE FROM sessions WHERE id = ?", id);
  }

  recordedAnswer(session: string, key: string): string | undefined {
    const sql = "SELECT answer FROM calls WHERE session = ? AND key = ?";
    return this.#db.get<{ answer: string }>(sql, session, key)?.answer;
  }

  recordAnswer(session: string, key: string, answer: string): void {
    this.#db.run("INSERT OR REPLACE INTO calls VALUES (?, ?, ?)", session, key, answer);
  }

  copyAnswers(from: string, to: string): void {
    this.#db.run("INSERT OR REPLACE INTO calls SELECT ?, key, answer FROM calls WHERE session = ?", to, from);
  }

  close(): void {
    this.#db.close();
    this.#unlock();
  }
}

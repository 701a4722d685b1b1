import type { Database } from "./sqlite.js";

/** A map of JSON values in SQLite. Keys are JSON too, since libsql cuts text at a NUL. */
export class Table<Value> {
  readonly #db: Database;
  readonly #name: string;

  static schema(name: string): string {
    return `CREATE TABLE ${name} (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;`;
  }

  constructor(db: Database, name: string) {
    this.#db = db;
    this.#name = name;
  }

  get(key: string): Value | undefined {
    const row = this.#db.get<{ value: string }>(`SELECT value FROM ${this.#name} WHERE key = ?`, JSON.stringify(key));
    return row && JSON.parse(row.value);
  }

  all(): Map<string, Value> {
    const rows = this.#db.all<{ key: string; value: string }>(`SELECT key, value FROM ${this.#name}`);
    return new Map(rows.map(({ key, value }) => [JSON.parse(key), JSON.parse(value)]));
  }

  set(key: string, value: Value): void {
    this.#db.run(`INSERT OR REPLACE INTO ${this.#name} VALUES (?, ?)`, JSON.stringify(key), JSON.stringify(value));
  }

  delete(key: string): void {
    this.#db.run(`DELETE FROM ${this.#name} WHERE key = ?`, JSON.stringify(key));
  }

  clear(): void {
    this.#db.run(`DELETE FROM ${this.#name}`);
  }
}

import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { bufferOf, hashFile, readStart, sha256, withFile, writeAt } from "./io.js";
import { copyFile } from "./reading.js";
import { type Database, storageError } from "./sqlite.js";

/** Smaller blobs are rows, which cost less than a file each. */
const INLINE_BYTES = 32 * 1024;

/** Content by its SHA-256, checked whenever it is read. A blob found damaged is forgotten. */
export class Blobs {
  readonly #db: Database;
  readonly #table: string;
  readonly #folder: string;
  #bytes: number | undefined;

  static schema(table: string): string {
    return `CREATE TABLE ${table} (hash TEXT PRIMARY KEY, size INTEGER NOT NULL, data BLOB);`;
  }

  constructor(db: Database, table: string, folder: string) {
    this.#db = db;
    this.#table = table;
    this.#folder = folder;
  }

  get bytes(): number {
    this.#bytes ??= this.#db.get<{ n: number }>(`SELECT total(size) AS n FROM ${this.#table}`)?.n ?? 0;
    return this.#bytes;
  }

  /** Where the blobs that are too large for a row lie, each named by its hash. It is made if need be. */
  folder(): string {
    try {
      fs.mkdirSync(this.#folder, { recursive: true });
    } catch (error) {
      throw storageError(error, this.#folder);
    }
    return this.#folder;
  }

  sizes(): Map<string, number> {
    const rows = this.#db.all<{ hash: string; size: number }>(`SELECT hash, size FROM ${this.#table}`);
    return new Map(rows.map(({ hash, size }) => [hash, size]));
  }

  sizeOf(hash: string): number | undefined {
    return this.#db.get<{ size: number }>(`SELECT size FROM ${this.#table} WHERE hash = ?`, hash)?.size;
  }

  has(hash: string): boolean {
    const size = this.sizeOf(hash);
    if (size === undefined) return false;
    return size <= INLINE_BYTES || fs.statSync(this.#file(hash), { throwIfNoEntry: false })?.size === size;
  }

  put(hash: string, data: Uint8Array): void {
    if (data.length <= INLINE_BYTES) this.#record(hash, data.length, data);
    else if (!this.has(hash)) {
      this.#write(hash, (temporary) => withFile(temporary, "w", (descriptor) => writeAt(descriptor, 0, data)));
      this.#record(hash, data.length, null);
    }
  }

  /**
   * `hash` and `size` are what the caller just found the file to have. With `verify`, nothing is stored if the file has
   * changed since in any way but by growing.
   */
  putFile(hash: string, size: number, source: string, verify: boolean): void {
    if (this.has(hash)) return;
    if (size <= INLINE_BYTES) {
      const data = readIfThere(source, size);
      if (data && sha256(data) === hash) this.#record(hash, size, data);
      return;
    }
    this.#write(hash, (temporary) => {
      copyFile(source, temporary);
      fs.chmodSync(temporary, 0o600);
      fs.truncateSync(temporary, size);
    });
    if (verify && hashFile(this.#file(hash)).hash !== hash) this.delete(hash);
    else this.#record(hash, size, null);
  }

  get(hash: string): Uint8Array | undefined {
    const row = this.#row(hash);
    if (!row) return undefined;
    const data = row.size > INLINE_BYTES ? readIfThere(this.#file(hash), row.size) : new Uint8Array(row.data ?? []);
    if (data && sha256(data) === hash) return data;
    this.delete(hash);
    return undefined;
  }

  /** False if the blob is missing or damaged. */
  copyTo(hash: string, target: string): boolean {
    const size = this.#row(hash)?.size ?? 0;
    if (size <= INLINE_BYTES) {
      const data = this.get(hash);
      if (data) fs.writeFileSync(target, data);
      return data !== undefined;
    }
    if (!this.has(hash) || hashFile(this.#file(hash)).hash !== hash) {
      this.delete(hash);
      return false;
    }
    fs.copyFileSync(this.#file(hash), target, fs.constants.COPYFILE_FICLONE);
    return true;
  }

  /** Gives up a blob that is a file of its own, which takes no room. False for any other. */
  moveTo(hash: string, target: string): boolean {
    const stats = fs.statSync(this.#file(hash), { throwIfNoEntry: false });
    if (stats?.nlink !== 1 || stats.dev !== fs.statSync(path.dirname(target)).dev) return false;
    fs.renameSync(this.#file(hash), target);
    return true;
  }

  /** The file goes first, which on a full disk makes room for the rest. */
  delete(hash: string): void {
    fs.rmSync(this.#file(hash), { force: true });
    this.#db.run(`DELETE FROM ${this.#table} WHERE hash = ?`, hash);
    this.#bytes = undefined;
  }

  /** Removes the files that a crash left without a row. */
  sweep(): void {
    const known = this.sizes();
    for (const name of this.#names()) if (!known.has(name)) fs.rmSync(this.#file(name), { force: true });
  }

  /** Blobs never change, so two stores can share their files. */
  shareWith(folder: string): void {
    fs.mkdirSync(folder, { recursive: true });
    for (const name of this.#names()) {
      try {
        fs.linkSync(this.#file(name), path.join(folder, name));
      } catch {
        fs.copyFileSync(this.#file(name), path.join(folder, name), fs.constants.COPYFILE_FICLONE);
      }
    }
  }

  #names(): string[] {
    return fs.existsSync(this.#folder) ? fs.readdirSync(this.#folder) : [];
  }

  #file(hash: string): string {
    return path.join(this.#folder, hash);
  }

  #row(hash: string): { size: number; data: ArrayBuffer | null } | undefined {
    return this.#db.get(`SELECT size, data FROM ${this.#table} WHERE hash = ?`, hash);
  }

  #record(hash: string, size: number, data: Uint8Array | null): void {
    this.#db.run(`INSERT OR REPLACE INTO ${this.#table} VALUES (?, ?, ?)`, hash, size, data && bufferOf(data));
    // May count a blob twice, which only brings the next exact count forward.
    if (this.#bytes !== undefined) this.#bytes += size;
  }

  #write(hash: string, fill: (temporary: string) => void): void {
    const temporary = this.#file(`${randomUUID()}.part`);
    try {
      fs.mkdirSync(this.#folder, { recursive: true });
      fill(temporary);
      fs.renameSync(temporary, this.#file(hash));
    } catch (error) {
      fs.rmSync(temporary, { force: true });
      throw storageError(error, this.#folder);
    }
  }
}

function readIfThere(file: string, size: number): Uint8Array | undefined {
  return fs.existsSync(file) ? readStart(file, size) : undefined;
}

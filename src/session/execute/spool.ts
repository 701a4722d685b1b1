import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { readAt, writeAt } from "../../store/io.js";
import { storageError } from "../../store/sqlite.js";

const HELD_BYTES = 256 << 20;

/**
 * The blobs of one execution, until its reads tell whether they may be stored. What does not fit in memory waits in
 * a file that has no name, so that nothing of it is left after a crash.
 */
export class Spool {
  readonly #folder: string;
  readonly #blobs = new Map<string, Uint8Array | { readonly at: number; readonly length: number }>();
  #held = 0;
  #descriptor: number | undefined;
  #spilled = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  add(hash: string, data: Uint8Array): void {
    if (this.#held + data.length <= HELD_BYTES) {
      this.#held += data.length;
      this.#blobs.set(hash, data);
      return;
    }
    try {
      if (this.#descriptor === undefined) {
        const file = path.join(this.#folder, `${randomUUID()}.part`);
        this.#descriptor = fs.openSync(file, "w+", 0o600);
        fs.rmSync(file);
      }
      writeAt(this.#descriptor, this.#spilled, data);
    } catch (error) {
      throw storageError(error, this.#folder);
    }
    this.#blobs.set(hash, { at: this.#spilled, length: data.length });
    this.#spilled += data.length;
  }

  sizeOf(hash: string): number | undefined {
    return this.#blobs.get(hash)?.length;
  }

  get(hash: string): Uint8Array | undefined {
    const blob = this.#blobs.get(hash);
    if (blob === undefined || blob instanceof Uint8Array) return blob;
    return readAt(this.#descriptor as number, blob.at, blob.length);
  }

  close(): void {
    if (this.#descriptor !== undefined) fs.closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#blobs.clear();
  }
}

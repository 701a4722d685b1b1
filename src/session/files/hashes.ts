import type { BigIntStats } from "node:fs";
import path from "node:path";
import { hashFile } from "../../store/io.js";
import type { Store } from "../../store/store.js";

/** The hashes of the workspace's files. A file is read again only if its size, times or inode have changed. */
export class Hashes {
  readonly #root: string;
  readonly #store: Store;
  readonly #known: Map<string, readonly [signature: string, hash: string]>;
  readonly #unstored = new Set<string>();

  constructor(root: string, store: Store) {
    this.#root = root;
    this.#store = store;
    this.#known = store.hashes.all();
  }

  /** Undefined if the file cannot be read. */
  of(file: string, stats: BigIntStats): { hash: string; size: number } | undefined {
    const signature = `${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}:${stats.ino}`;
    const known = this.#known.get(file);
    if (known?.[0] === signature) return { hash: known[1], size: Number(stats.size) };
    const startedAt = Date.now();
    let content: { hash: string; size: number };
    try {
      content = hashFile(path.join(this.#root, file));
    } catch {
      return undefined;
    }
    // A second write within one tick of the file system's clock leaves the times as they are.
    const tickMs = stats.ctimeNs % 1_000_000_000n === 0n ? 2500 : 25;
    if (startedAt - Number(stats.ctimeMs) > tickMs) {
      this.#known.set(file, [signature, content.hash]);
      this.#unstored.add(file);
    }
    return content;
  }

  /** Apart from `of`, so that a rollback can look at files while the disk is full. */
  persist(): void {
    if (this.#unstored.size === 0) return;
    this.#store.transaction(() => {
      for (const file of this.#unstored) this.#store.hashes.set(file, this.#known.get(file) as [string, string]);
    });
    this.#unstored.clear();
  }
}

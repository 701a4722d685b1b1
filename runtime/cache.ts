// Files that only make a start faster. One that is missing, damaged or unwritable is never an error.
import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";

const CHECKSUM_BYTES = 32;

export function cacheFolder(): string {
  const { STEPGRAPH_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return path.resolve(STEPGRAPH_CACHE_DIR || path.join(XDG_CACHE_HOME || path.join(homedir(), ".cache"), "stepgraph"));
}

export const sha256 = (data: Uint8Array | string): Buffer => createHash("sha256").update(data).digest();

/** A file name that depends on all of `inputs`. */
export const cacheKey = (...inputs: unknown[]): string => sha256(JSON.stringify(inputs)).toString("hex").slice(0, 32);

export const isCached = (name: string): boolean => existsSync(path.join(cacheFolder(), name));

export async function readCached(name: string): Promise<Buffer | undefined> {
  const file = path.join(cacheFolder(), name);
  const stored = await readFile(file).catch(() => undefined);
  const content = stored?.subarray(CHECKSUM_BYTES);
  if (!stored || !content || !sha256(content).equals(stored.subarray(0, CHECKSUM_BYTES))) return undefined;
  const now = new Date();
  void utimes(file, now, now).catch(() => {});
  return content;
}

/** Readers and other writers see the whole file or none of it. Its folder keeps the `keep` files last used. */
export async function writeCached(name: string, content: Uint8Array, keep = Number.POSITIVE_INFINITY): Promise<void> {
  const file = path.join(cacheFolder(), name);
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, [sha256(content), content]);
    await rename(draft, file);
    await prune(path.dirname(file), keep);
  } catch {
    await rm(draft, { force: true }).catch(() => {});
  }
}

async function prune(folder: string, keep: number): Promise<void> {
  const files = (await readdir(folder)).map((name) => path.join(folder, name));
  if (files.length <= keep) return;
  const dated = await Promise.all(files.map(async (file) => ({ file, used: (await stat(file)).mtimeMs })));
  for (const { file } of dated.sort((a, b) => b.used - a.used).slice(keep)) await rm(file, { force: true });
}

// Files that only make a start faster. One that is missing, damaged or unwritable is never an error.
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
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

export async function readCached(name: string): Promise<Buffer | undefined> {
  try {
    const file = await readFile(path.join(cacheFolder(), name));
    const content = file.subarray(CHECKSUM_BYTES);
    return sha256(content).equals(file.subarray(0, CHECKSUM_BYTES)) ? content : undefined;
  } catch {
    return undefined;
  }
}

/** Readers and other writers see the whole file or none of it. */
export async function writeCached(name: string, content: Uint8Array): Promise<void> {
  const file = path.join(cacheFolder(), name);
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, [sha256(content), content]);
    await rename(draft, file);
  } catch {
    await rm(draft, { force: true }).catch(() => {});
  }
}

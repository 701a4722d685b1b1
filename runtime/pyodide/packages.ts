// Downloads Pyodide's packages on the host, for a kernel that has no network.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import * as z from "zod";
import { messageOf } from "../../src/base/errors.js";
import { cacheKey, readCached, sha256, writeCached } from "../cache.js";

const LOCK_FILE = "pyodide-lock.json";
/** A download that receives nothing for this long has failed. */
const STALL_MS = 30_000;

const lockedPackage = z.object({
  name: z.string(),
  file_name: z.string(),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
  install_dir: z.string(),
  imports: z.array(z.string()),
  depends: z.array(z.string()),
});
const lockFile = z.object({
  info: z.object({ abi_version: z.string() }),
  packages: z.record(z.string(), lockedPackage),
});
type LockedPackage = z.infer<typeof lockedPackage>;
type Lock = z.infer<typeof lockFile>;

/** The answer to a kernel. The frame's parts are the archives. */
export interface Delivery {
  /** For each archive, whether it holds shared libraries and not Python modules. */
  readonly libraries: readonly boolean[];
  /** Why an import name that has a package could not be served. */
  readonly failures: Readonly<Record<string, string>>;
}

const require = createRequire(import.meta.url);
export const pyodideVersion = (): string => (require("pyodide/package.json") as { version: string }).version;

const canonical = (name: string) => name.toLowerCase().replace(/[-_.]+/g, "-");
const parseLock = (content: Buffer) => lockFile.parse(JSON.parse(content.toString()));

/** Serves one kernel, and gives it each package once. */
export class PackageSource {
  readonly #mirror: string | undefined;
  readonly #delivered = new Set<LockedPackage>();
  #lock: Lock | undefined;

  constructor(baseUrl: string | undefined) {
    this.#mirror = (baseUrl || process.env.STEPGRAPH_PYODIDE_URL || undefined)?.replace(/\/*$/, "/");
  }

  async fetch(importNames: readonly string[], signal: AbortSignal): Promise<{ body: Delivery; parts: Uint8Array[] }> {
    const archives = new Map<LockedPackage, Uint8Array>();
    const failures = new Map<string, string>();
    for (const name of importNames) {
      try {
        this.#lock ??= await this.#readLock(signal);
        const wanted = closure(this.#lock, name).filter((item) => !this.#delivered.has(item));
        // All or none, so that no package is importable without its dependencies.
        const fetched = await Promise.all(
          wanted.map(async (item) => [item, await this.#archive(item, signal)] as const),
        );
        for (const [item, archive] of fetched) {
          archives.set(item, archive);
          this.#delivered.add(item);
        }
      } catch (error) {
        failures.set(name, messageOf(error));
      }
    }
    const libraries = [...archives.keys()].map((item) => item.install_dir === "dynlib");
    return { body: { libraries, failures: Object.fromEntries(failures) }, parts: [...archives.values()] };
  }

  /** A mirror may list its own packages. Otherwise the list and its checksums are those that ship with Pyodide. */
  async #readLock(signal: AbortSignal): Promise<Lock> {
    const shipped = parseLock(await readFile(require.resolve(`pyodide/${LOCK_FILE}`)));
    if (!this.#mirror) return shipped;
    const cacheName = `packages/lock-${cacheKey(this.#mirror)}`;
    const fresh = await download(new URL(LOCK_FILE, this.#mirror), signal).catch(() => undefined);
    const content = fresh ?? (await readCached(cacheName));
    if (!content) return shipped;
    const lock = parseLock(content);
    if (lock.info.abi_version !== shipped.info.abi_version) {
      throw new Error(`the mirror's packages are for ABI ${lock.info.abi_version}, not ${shipped.info.abi_version}`);
    }
    if (fresh) await writeCached(cacheName, fresh);
    return lock;
  }

  async #archive(item: LockedPackage, signal: AbortSignal): Promise<Uint8Array> {
    const cacheName = `packages/${item.sha256}`;
    const cached = await readCached(cacheName);
    if (cached) return cached;
    const base = this.#mirror ?? `https://cdn.jsdelivr.net/pyodide/v${pyodideVersion()}/full/`;
    const archive = await download(new URL(item.file_name, base), signal);
    if (sha256(archive).toString("hex") !== item.sha256) throw new Error(`${item.file_name} has the wrong checksum`);
    await writeCached(cacheName, archive);
    return archive;
  }
}

/** The packages that provide an import name, and all that they depend on. */
function closure({ packages }: Lock, importName: string): LockedPackage[] {
  const all = Object.values(packages);
  const found = new Set(all.filter(({ imports }) => imports.includes(importName)));
  for (const item of found) {
    for (const name of item.depends) {
      const dependency = all.find((other) => canonical(other.name) === canonical(name));
      if (!dependency) throw new Error(`${item.name} needs ${name}, which is not in ${LOCK_FILE}`);
      found.add(dependency);
    }
  }
  return [...found];
}

async function download(url: URL, signal: AbortSignal): Promise<Buffer> {
  const control = new AbortController();
  const cancel = () => control.abort(signal.reason);
  const stall = setTimeout(() => control.abort(new Error("the server stopped answering")), STALL_MS);
  signal.addEventListener("abort", cancel);
  try {
    signal.throwIfAborted();
    const response = await fetch(url, { signal: control.signal });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const chunks: Uint8Array[] = [];
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      stall.refresh();
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`${url.origin}${url.pathname}: ${messageOf((error as Error).cause ?? error)}`);
  } finally {
    clearTimeout(stall);
    signal.removeEventListener("abort", cancel);
    control.abort();
  }
}

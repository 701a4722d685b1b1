import fs from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../../analyzers/errors.js";
import { hashFile } from "../../store/blobs.js";
import { ABSENT, contentOf, FOLDER, fileVersion, linkTarget } from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";

const NEVER_TRACKED = new Set([".stepgraph", "__pycache__"]);
/** A scan leaves out these and virtual environments. A step that is seen to open a file in one still depends on it. */
const NOT_SCANNED = new Set([".git", "node_modules", ".ipynb_checkpoints"]);
const PART = ".stepgraph-part";

/** The workspace as it is now, by relative paths with `/`. It never follows a link, which could lead out of it. */
export class Disk {
  readonly root: string;
  readonly #store: Store;
  readonly #hidden: readonly string[];
  readonly #hashes: Map<string, readonly [string, string]>;

  /** `hidden` holds absolute paths. */
  constructor(root: string, store: Store, hidden: readonly string[]) {
    this.root = root;
    this.#store = store;
    this.#hidden = hidden.map((folder) => path.relative(root, folder).split(path.sep).join("/"));
    this.#hashes = store.hashes.all();
  }

  /** Checks a path that a kernel sent. */
  tracks(file: string): boolean {
    const parts = file.split("/");
    const escapes = parts.some(
      (part) => part === "" || part === ".." || part.includes(path.sep) || part.includes("\0"),
    );
    if (escapes || (file !== "." && parts.includes("."))) {
      throw new StepgraphError(
        "KERNEL_PROTOCOL",
        `The kernel named ${JSON.stringify(file)}, which is no workspace path.`,
      );
    }
    return (
      !parts.some((part) => NEVER_TRACKED.has(part)) && !this.#hidden.some((at) => `${file}/`.startsWith(`${at}/`))
    );
  }

  absolute(file: string): string {
    return path.join(this.root, file);
  }

  inspect(file: string): Version {
    return this.#versionOf(file, this.#stat(file));
  }

  /** Kind and size, without reading the file. */
  glance(file: string): string {
    const stats = this.#stat(file);
    return stats?.isFile() ? `file:${stats.size}` : this.#versionOf(file, stats).fingerprint;
  }

  changedSince(file: string, timeMs: number): boolean {
    const stats = this.#stat(file);
    return stats?.isFile() === true && Number(stats.ctimeNs) / 1e6 > timeMs;
  }

  /** The tracked entries of a folder, each with its kind. */
  list(folder: string): Map<string, string> {
    return new Map(this.#stat(folder)?.isDirectory() ? this.#entries(folder).map(([file, kind]) => [file, kind]) : []);
  }

  /** Everything below a folder. `all` includes the folders that a scan leaves out. */
  scan(folder: string, all = false): Map<string, Version> {
    const found = new Map<string, Version>();
    const folders = this.#stat(folder)?.isDirectory() ? [folder] : [];
    this.batch(() => {
      for (const parent of folders) {
        for (const [file, kind] of this.#entries(parent)) {
          if (kind === "folder" && !all && this.#skips(file)) continue;
          found.set(file, kind === "folder" ? FOLDER : this.#versionOf(file, lstat(this.absolute(file))));
          if (kind === "folder") folders.push(file);
        }
      }
    });
    return found;
  }

  /** Whether a scan of the workspace would come to this path. */
  scans(file: string): boolean {
    const parent = path.posix.dirname(file);
    return parent === "." || (!this.#skips(parent) && this.scans(parent));
  }

  /** Stores in one go what `work` learns or saves. */
  batch(work: () => void): void {
    if (!this.#store.readOnly) this.#store.transaction(work);
    else work();
  }

  /** Copies a file's present content, which is `version`, into the store. */
  save(file: string, version: Version): void {
    const content = contentOf(version);
    if (content) this.#store.files.putFile(content.hash, content.size, this.absolute(file));
  }

  isSaved(version: Version): boolean {
    const content = contentOf(version);
    return content ? this.#store.files.has(content.hash) : version.fingerprint !== "other";
  }

  /** False if a folder is not empty. */
  remove(file: string): boolean {
    const stats = this.#stat(file);
    if (stats?.isDirectory()) {
      const names = fs.readdirSync(this.absolute(file));
      if (names.some((name) => name !== "__pycache__")) return false;
    }
    if (stats) fs.rmSync(this.absolute(file), { recursive: true });
    return true;
  }

  /**
   * Puts a folder, link or file in place; false if its content is lost or its folder is not there.
   * A file always gets a new inode, by which a kernel tells that its open handles are out of date.
   */
  write(file: string, version: Version): boolean {
    const target = this.absolute(file);
    if (!this.#stat(path.posix.dirname(file))?.isDirectory()) return false;
    const part = path.join(path.dirname(target), PART);
    try {
      if (version.fingerprint === FOLDER.fingerprint) {
        fs.mkdirSync(target, { recursive: true });
        return true;
      }
      const link = linkTarget(version);
      const content = contentOf(version);
      fs.rmSync(part, { force: true });
      if (link !== undefined) fs.symlinkSync(link, part);
      else if (content && this.#store.files.copyTo(content.hash, part)) fs.chmodSync(part, version.mode ?? 0o644);
      else return false;
      fs.renameSync(part, target);
      return true;
    } catch (error) {
      fs.rmSync(part, { force: true });
      throw storageError(error, target);
    }
  }

  /** Copies all that is tracked. */
  copyTo(folder: string): void {
    const filter = (source: string) => {
      const stats = lstat(source);
      const plain = stats?.isFile() || stats?.isDirectory() || stats?.isSymbolicLink();
      return plain === true && this.tracks(path.relative(this.root, source).split(path.sep).join("/") || ".");
    };
    const keep = { verbatimSymlinks: true, preserveTimestamps: true, mode: fs.constants.COPYFILE_FICLONE };
    fs.cpSync(this.root, folder, { recursive: true, filter, ...keep });
  }

  /** Removes what a crash during `write` may have left. */
  tidy(file: string): void {
    this.remove(path.posix.join(path.posix.dirname(file), PART));
  }

  #skips(folder: string): boolean {
    const marks = ["pyvenv.cfg", "conda-meta"];
    return (
      NOT_SCANNED.has(path.posix.basename(folder)) || marks.some((name) => lstat(this.absolute(`${folder}/${name}`)))
    );
  }

  #entries(folder: string): [string, string][] {
    let entries: fs.Dirent[];
    try {
      entries = fs.readdirSync(this.absolute(folder), { withFileTypes: true });
    } catch {
      // No step could list it either.
      return [];
    }
    const kindOf = (entry: fs.Dirent) =>
      entry.isDirectory() ? "folder" : entry.isFile() ? "file" : entry.isSymbolicLink() ? "link" : "other";
    return entries
      .map((entry): [string, string] => [path.posix.join(folder, entry.name), kindOf(entry)])
      .filter(([file]) => this.tracks(file));
  }

  #stat(file: string): fs.BigIntStats | undefined {
    const absolute = this.absolute(file);
    const stats = lstat(absolute);
    const parent = path.dirname(absolute);
    return stats && (file === "." || fs.realpathSync.native(parent) === parent) ? stats : undefined;
  }

  #versionOf(file: string, stats: fs.BigIntStats | undefined): Version {
    if (!stats) return ABSENT;
    if (stats.isDirectory()) return FOLDER;
    if (stats.isSymbolicLink()) return { fingerprint: `link:${fs.readlinkSync(this.absolute(file))}` };
    const hash = stats.isFile() ? this.#hash(file, stats) : undefined;
    return hash ? fileVersion(hash, Number(stats.size), Number(stats.mode)) : { fingerprint: "other" };
  }

  #hash(file: string, stats: fs.BigIntStats): string | undefined {
    const signature = `${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}:${stats.ino}`;
    const known = this.#hashes.get(file);
    if (known?.[0] === signature) return known[1];
    const startedAt = Date.now();
    let hash: string;
    try {
      hash = hashFile(this.absolute(file));
    } catch {
      return undefined;
    }
    // A second write within one tick of the file system's clock leaves the times as they are.
    const tickMs = stats.ctimeNs % 1_000_000_000n === 0n ? 2500 : 25;
    if (startedAt - Number(stats.ctimeMs) > tickMs) {
      this.#hashes.set(file, [signature, hash]);
      if (!this.#store.readOnly) this.#store.hashes.set(file, [signature, hash]);
    }
    return hash;
  }
}

function lstat(absolute: string): fs.BigIntStats | undefined {
  try {
    return fs.lstatSync(absolute, { bigint: true, throwIfNoEntry: false });
  } catch {
    // A name too long, or a parent that is no folder.
    return undefined;
  }
}

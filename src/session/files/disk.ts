import fs from "node:fs";
import path from "node:path";
import ignore from "ignore";
import { StepgraphError } from "../../base/errors.js";
import { ifPresent } from "../../base/paths.js";
import { ABSENT, contentOf, fileVersion, folderVersion, permissionsOf } from "../../store/file-version.js";
import { hashFile, readStart } from "../../store/io.js";
import { copyFile, isLockedByHost } from "../../store/reading.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import { Hashes } from "./hashes.js";

const NEVER_TRACKED = new Set([".stepgraph", "__pycache__"]);
/** A scan leaves out these and virtual environments. A step that is seen to open a file in one still depends on it. */
const NOT_SCANNED = new Set([".git", "node_modules", ".ipynb_checkpoints"]);

export interface DiskOptions {
  /** Absolute paths. */
  readonly hidden: readonly string[];
  /** Patterns, as in `.gitignore`. */
  readonly ignore?: readonly string[];
  /** The absolute path of the file that the steps come from. A scan leaves it out, or an edit would be every step's input. */
  readonly document?: string;
}

/** Looks at the workspace as it is now, by relative paths with `/`. It never follows a link, which could lead out. */
export class Disk {
  readonly root: string;
  readonly hashes: Hashes;
  readonly #hidden: readonly string[];
  readonly #ignored: ignore.Ignore | undefined;
  readonly #document: string | undefined;
  #inode: bigint | undefined;

  constructor(root: string, store: Store, options: DiskOptions) {
    this.root = root;
    this.#hidden = options.hidden.map((folder) => this.#relative(folder));
    const patterns = options.ignore?.map((one) =>
      path.isAbsolute(one) && one.startsWith(root + path.sep) ? one.slice(root.length) : one.replace(/^\.\//, "/"),
    );
    this.#ignored = patterns?.length
      ? ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns)
      : undefined;
    this.#document = options.document && this.#relative(options.document);
    this.hashes = new Hashes(root, store);
    this.#inode = lstat(root)?.ino;
  }

  /** Whether the root is another folder than at the last call. One that has been removed is made anew. */
  wasReplaced(): boolean {
    if (lstat(this.root)?.ino === this.#inode) return false;
    try {
      fs.mkdirSync(this.root, { recursive: true });
    } catch (error) {
      throw storageError(error, this.root);
    }
    this.#inode = lstat(this.root)?.ino;
    return true;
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
    // A path that is about to be made may turn out a folder, which `logs/` is to match.
    return !this.#isHidden(file) && !(file !== "." && this.#ignored?.ignores(`${file}/`));
  }

  absolute(file: string): string {
    return path.join(this.root, file);
  }

  stat(file: string): fs.BigIntStats | undefined {
    const absolute = this.absolute(file);
    const stats = lstat(absolute);
    const parent = path.dirname(absolute);
    return stats && (file === "." || ifPresent(() => fs.realpathSync.native(parent)) === parent) ? stats : undefined;
  }

  inspect(file: string): Version {
    return this.#versionOf(file, this.stat(file));
  }

  /** Kind, size and permissions, without reading the file. */
  glance(file: string): string {
    const stats = this.stat(file);
    if (!stats?.isFile()) return this.#versionOf(file, stats).fingerprint;
    return `file:${stats.size}${permissionsOf({ mode: Number(stats.mode) })}`;
  }

  /** The same, with a file's time. */
  timedGlance(file: string): string {
    const stats = this.stat(file);
    return stats?.isFile() ? `${this.glance(file)}@${stats.mtimeMs}` : this.glance(file);
  }

  /** When the path's content or name last changed, by the system's own record. 0 if it is absent. */
  changedAt(file: string): number {
    return Number(this.stat(file)?.ctimeNs ?? 0) / 1e6;
  }

  /** Up to `size` bytes from the start of a file. Empty if the path is no readable file. */
  head(file: string, size: number): string {
    if (!this.stat(file)?.isFile()) return "";
    return ifPresent(() => readStart(this.absolute(file), size))?.toString("latin1") ?? "";
  }

  /** Whether the file still has all of that content, and at most more after it. */
  startsWith(file: string, version: Version): boolean {
    const content = contentOf(version);
    const stats = this.stat(file);
    if (!content || !stats?.isFile() || stats.size < content.size) return false;
    return ifPresent(() => hashFile(this.absolute(file), content.size))?.hash === content.hash;
  }

  /** The tracked entries of a folder, each with its kind. */
  list(folder: string): Map<string, string> {
    return new Map(this.stat(folder)?.isDirectory() ? this.#entries(folder) : []);
  }

  /** Everything below a folder, but for environments, repositories and the document. */
  scan(folder: string): Map<string, Version> {
    const found = new Map<string, Version>();
    const folders = this.stat(folder)?.isDirectory() ? [folder] : [];
    for (const parent of folders) {
      for (const [file, kind] of this.#entries(parent)) {
        if (file === this.#document || (kind === "folder" && this.#skips(file))) continue;
        found.set(file, this.#versionOf(file, lstat(this.absolute(file))));
        if (kind === "folder") folders.push(file);
      }
    }
    return found;
  }

  /** Copies all that steps can see. */
  copyTo(folder: string): void {
    const filter = (source: string, target: string) => {
      const stats = lstat(source);
      if (!stats || this.#isHidden(this.#relative(source) || ".")) return false;
      if (!stats.isFile()) return stats.isDirectory() || stats.isSymbolicLink();
      if (!isLockedByHost(source)) return true;
      // `cpSync` would close the file, which drops the lock.
      copyFile(source, target);
      fs.chmodSync(target, Number(stats.mode));
      fs.utimesSync(target, stats.atime, stats.mtime);
      return false;
    };
    const keep = { verbatimSymlinks: true, preserveTimestamps: true, mode: fs.constants.COPYFILE_FICLONE };
    try {
      fs.cpSync(this.root, folder, { recursive: true, filter, ...keep });
    } catch (error) {
      throw storageError(error, folder);
    }
  }

  #isHidden(file: string): boolean {
    return (
      file.split("/").some((part) => NEVER_TRACKED.has(part)) ||
      this.#hidden.some((at) => `${file}/`.startsWith(`${at}/`))
    );
  }

  #relative(absolute: string): string {
    return path.relative(this.root, absolute).split(path.sep).join("/");
  }

  #skips(folder: string): boolean {
    const marks = ["pyvenv.cfg", "conda-meta"];
    return (
      NOT_SCANNED.has(path.posix.basename(folder)) || marks.some((name) => lstat(this.absolute(`${folder}/${name}`)))
    );
  }

  #entries(folder: string): [string, string][] {
    // If it cannot be listed, no step could list it either.
    const entries = ifPresent(() => fs.readdirSync(this.absolute(folder), { withFileTypes: true })) ?? [];
    const kindOf = (entry: fs.Dirent) =>
      entry.isDirectory() ? "folder" : entry.isFile() ? "file" : entry.isSymbolicLink() ? "link" : "other";
    return entries
      .map((entry): [string, string] => [path.posix.join(folder, entry.name), kindOf(entry)])
      .filter(([file]) => this.tracks(file));
  }

  #versionOf(file: string, stats: fs.BigIntStats | undefined): Version {
    if (!stats) return ABSENT;
    if (stats.isDirectory()) return folderVersion(Number(stats.mode));
    if (stats.isSymbolicLink()) return { fingerprint: `link:${ifPresent(() => fs.readlinkSync(this.absolute(file)))}` };
    const content = stats.isFile() ? this.hashes.of(file, stats) : undefined;
    return content ? fileVersion(content.hash, content.size, Number(stats.mode)) : { fingerprint: "other" };
  }
}

/** Undefined too for a name that is too long, or a parent that is no folder. */
export const lstat = (absolute: string): fs.BigIntStats | undefined =>
  ifPresent(() => fs.lstatSync(absolute, { bigint: true, throwIfNoEntry: false }));

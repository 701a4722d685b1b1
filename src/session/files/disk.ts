import fs from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../base/errors.js";
import {
  ABSENT,
  contentOf,
  fileVersion,
  folderVersion,
  kindOfFile,
  linkTarget,
  permissionsOf,
  sameContent,
} from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import { Hashes } from "./hashes.js";

const NEVER_TRACKED = new Set([".stepgraph", "__pycache__"]);
/** A scan leaves out these and virtual environments. A step that is seen to open a file in one still depends on it. */
const NOT_SCANNED = new Set([".git", "node_modules", ".ipynb_checkpoints"]);
const PART = ".stepgraph-part";

/** The workspace as it is now, by relative paths with `/`. It never follows a link, which could lead out of it. */
export class Disk {
  readonly root: string;
  readonly hashes: Hashes;
  readonly #store: Store;
  readonly #hidden: readonly string[];
  readonly #document: string | undefined;
  #inode: bigint | undefined;

  /**
   * `hidden` and `document` are absolute paths. A scan leaves out the document, which the steps come from: an edit of
   * it is neither an input of every step nor, when made during a run, the doing of one.
   */
  constructor(root: string, store: Store, hidden: readonly string[], document: string | undefined) {
    this.root = root;
    this.#store = store;
    this.#hidden = hidden.map((folder) => this.#relative(folder));
    this.#document = document && this.#relative(document);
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

  /** Kind, size and permissions, without reading the file. */
  glance(file: string): string {
    const stats = this.#stat(file);
    if (!stats?.isFile()) return this.#versionOf(file, stats).fingerprint;
    return `file:${stats.size}${permissionsOf({ mode: Number(stats.mode) })}`;
  }

  changedSince(file: string, timeMs: number): boolean {
    const stats = this.#stat(file);
    return stats?.isFile() === true && Number(stats.ctimeNs) / 1e6 > timeMs;
  }

  modifiedSince(file: string, timeMs: number): boolean {
    return Number(this.#stat(file)?.mtimeMs ?? 0) > timeMs;
  }

  /** The tracked entries of a folder, each with its kind. */
  list(folder: string): Map<string, string> {
    return new Map(this.#stat(folder)?.isDirectory() ? this.#entries(folder) : []);
  }

  /** Everything below a folder. `all` includes what a scan leaves out. */
  scan(folder: string, all = false): Map<string, Version> {
    const found = new Map<string, Version>();
    const folders = this.#stat(folder)?.isDirectory() ? [folder] : [];
    for (const parent of folders) {
      for (const [file, kind] of this.#entries(parent)) {
        if (!all && (file === this.#document || (kind === "folder" && this.#skips(file)))) continue;
        found.set(file, this.#versionOf(file, lstat(this.absolute(file))));
        if (kind === "folder") folders.push(file);
      }
    }
    return found;
  }

  /** Whether a scan of the workspace would come to this path. */
  scans(file: string): boolean {
    return file === "." || (file !== this.#document && !this.#skips(file) && this.scans(path.posix.dirname(file)));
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

  /** Gives each path its version, and returns those for which that could not be done. */
  putBack(targets: ReadonlyMap<string, Version>): string[] {
    const changes = [...targets].sort(([a], [b]) => (a < b ? -1 : 1));
    const inPlace = new Set(changes.filter(([file, to]) => sameContent(to, this.inspect(file))).map(([file]) => file));
    const failed = new Set(changes.filter(([file, to]) => !inPlace.has(file) && !this.isSaved(to)).map(([f]) => f));
    const open = () => changes.filter(([file]) => !inPlace.has(file) && !failed.has(file));
    for (const [file, to] of open().reverse()) {
      if (kindOfFile(to.fingerprint) !== kindOfFile(this.glance(file)) && !this.#remove(file)) failed.add(file);
    }
    for (const [file, to] of open()) if (!sameContent(to, ABSENT) && !this.#write(file, to)) failed.add(file);
    for (const [file, { mode }] of changes.reverse()) {
      if (mode !== undefined && !failed.has(file)) this.#alter(file, (target) => fs.chmodSync(target, mode));
    }
    return [...failed];
  }

  /** Copies all that is tracked. */
  copyTo(folder: string): void {
    const filter = (source: string) => {
      const stats = lstat(source);
      const plain = stats?.isFile() || stats?.isDirectory() || stats?.isSymbolicLink();
      return plain === true && this.tracks(this.#relative(source) || ".");
    };
    const keep = { verbatimSymlinks: true, preserveTimestamps: true, mode: fs.constants.COPYFILE_FICLONE };
    try {
      fs.cpSync(this.root, folder, { recursive: true, filter, ...keep });
    } catch (error) {
      throw storageError(error, folder);
    }
  }

  /** Removes what a crash during `putBack` may have left. */
  tidy(file: string): void {
    this.#remove(path.posix.join(path.posix.dirname(file), PART));
  }

  /** False if a folder is not empty. */
  #remove(file: string): boolean {
    const stats = this.#stat(file);
    if (!stats) return true;
    return this.#alter(file, (target) => {
      if (stats.isDirectory() && fs.readdirSync(target).some((name) => name !== "__pycache__")) return false;
      fs.rmSync(target, { recursive: true });
      return true;
    });
  }

  /**
   * Puts a folder, link or file in place; false if its content is lost or its folder is not there.
   * A file always gets a new inode, by which a kernel tells that its open handles are out of date.
   */
  #write(file: string, version: Version): boolean {
    if (!this.#stat(path.posix.dirname(file))?.isDirectory()) return false;
    const [link, content] = [linkTarget(version), contentOf(version)];
    return this.#alter(file, (target) => {
      const part = path.join(path.dirname(target), PART);
      if (link === undefined && !content) {
        fs.mkdirSync(target, { recursive: true });
        return true;
      }
      try {
        fs.rmSync(part, { force: true });
        if (link !== undefined) fs.symlinkSync(link, part);
        else if (content && this.#store.files.copyTo(content.hash, part)) fs.chmodSync(part, version.mode ?? 0o644);
        else return false;
        fs.renameSync(part, target);
        return true;
      } finally {
        fs.rmSync(part, { force: true });
      }
    });
  }

  /** Changes a path, though a step has made its folder read-only. */
  #alter<T>(file: string, change: (target: string) => T): T {
    const target = this.absolute(file);
    const folder = path.dirname(target);
    try {
      const { mode } = fs.statSync(folder);
      if (mode & 0o200) return change(target);
      fs.chmodSync(folder, mode | 0o200);
      try {
        return change(target);
      } finally {
        fs.chmodSync(folder, mode);
      }
    } catch (error) {
      throw storageError(error, target);
    }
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
    if (stats.isDirectory()) return folderVersion(Number(stats.mode));
    if (stats.isSymbolicLink()) return { fingerprint: `link:${fs.readlinkSync(this.absolute(file))}` };
    const hash = stats.isFile() ? this.hashes.of(file, stats) : undefined;
    return hash ? fileVersion(hash, Number(stats.size), Number(stats.mode)) : { fingerprint: "other" };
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

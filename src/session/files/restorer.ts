import fs from "node:fs";
import path from "node:path";
import { messageOf } from "../../base/errors.js";
import { ifPresent } from "../../base/paths.js";
import { ABSENT, contentOf, FOLDER, linkTarget, sameContent } from "../../store/file-version.js";
import { copyFile } from "../../store/reading.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import { type Disk, lstat } from "./disk.js";
import { databaseOf, isSidecar } from "./sharing.js";
import type { Trash } from "./trash.js";
import { move } from "./trash-folder.js";

const PART = ".stepgraph-part";

export interface Replacement {
  /** What the path must still hold. */
  readonly from: Version;
  readonly to: Version;
  /** Why that goes to the trash. Without a reason it is a step's own output, and is set aside until `finish`. */
  readonly trashed?: string;
}

/** Why a path was not given its version. */
export type Obstacle =
  | { readonly kind: "no-copy" | "occupied" | "no-folder" | "changed" }
  | { readonly kind: "refused"; readonly message: string };

interface SetAside {
  readonly file: string;
  readonly version: Version;
  readonly place: string;
  readonly stamp: string;
}

/** Whether a file replaces a file. The old one stays until the new one is ready, so the path is empty only briefly. */
const isSwap = ({ from, to }: Replacement) => contentOf(from) !== undefined && contentOf(to) !== undefined;

const stampOf = (stats: fs.BigIntStats | undefined) => `${stats?.size}:${stats?.mtimeMs}`;

/**
 * Changes the workspace's files. It never deletes or writes over one: it moves the old file away and links the new one
 * in, so that what someone else writes at the same moment ends up in one of the two.
 */
export class Restorer {
  readonly #disk: Disk;
  readonly #store: Store;
  readonly #trash: Trash;
  readonly #folder: string;
  /** By path and content. */
  readonly #aside = new Map<string, SetAside>();
  #count = 0;

  constructor(disk: Disk, store: Store, trash: Trash) {
    this.#disk = disk;
    this.#store = store;
    this.#trash = trash;
    this.#folder = path.join(store.folder, "undone");
  }

  canRestore(file: string, version: Version): boolean {
    const content = contentOf(version);
    if (!content) return version.fingerprint !== "other";
    return this.#aside.has(`${version.fingerprint}\0${file}`) || this.#store.files.has(content.hash);
  }

  /** Gives each path its version, and returns those for which that could not be done. */
  replace(replacements: ReadonlyMap<string, Replacement>): Map<string, Obstacle> {
    const obstacles = new Map<string, Obstacle>();
    const all = [...replacements].sort(([a], [b]) => (a < b ? -1 : 1));
    const differing = all.filter(([, { from, to }]) => !sameContent(from, to));
    const each = (some: typeof all, change: (file: string, replacement: Replacement) => Obstacle | undefined) => {
      for (const [file, replacement] of some.filter(([file]) => !obstacles.has(file))) {
        const obstacle = this.#alter(file, () => change(file, replacement));
        if (obstacle) obstacles.set(file, obstacle);
      }
    };
    for (const [file, { to }] of differing) if (!this.canRestore(file, to)) obstacles.set(file, { kind: "no-copy" });
    for (const [database, sidecars] of this.#stayingDatabases(differing.map(([file]) => file))) {
      const obstacle = this.#alter(database, () => this.#detach(database));
      if (obstacle) for (const file of sidecars) obstacles.set(file, obstacle);
    }
    each(differing.toReversed(), (file, one) => (isSwap(one) ? undefined : this.#clear(file, one)));
    each(differing, (file, one) => (sameContent(one.to, ABSENT) ? undefined : this.#write(file, one)));
    each(all.toReversed(), (file, { to }) => {
      if (to.mode !== undefined) fs.chmodSync(this.#disk.absolute(file), to.mode);
      return undefined;
    });
    return obstacles;
  }

  /** Deletes the outputs that were set aside, but for those of which `whyKeep` gives a reason for the trash. */
  finish(whyKeep: (file: string, version: Version) => string | undefined = () => undefined): void {
    for (const [key, aside] of this.#aside) {
      const why = whyKeep(aside.file, aside.version);
      if (this.#isIntact(aside) && why) this.#trash.take(aside.file, aside.version, why, aside.place);
      this.#aside.delete(key);
    }
    if (this.#count > 0) fs.rmSync(this.#folder, { recursive: true, force: true });
    this.#count = 0;
  }

  /** Removes what a crash while these paths were replaced may have left. */
  tidy(files: Iterable<string>): void {
    for (const folder of new Set([...files].map((file) => path.posix.dirname(file)))) {
      const part = path.posix.join(folder, PART);
      if (this.#disk.stat(part)) this.#alter(part, () => void fs.rmSync(this.#disk.absolute(part)));
    }
    if (this.#count > 0) return;
    for (const name of ifPresent(() => fs.readdirSync(this.#folder, { recursive: true, encoding: "utf8" })) ?? []) {
      const [place, file] = [path.join(this.#folder, name), name.split(path.sep).slice(1).join("/")];
      const stats = lstat(place);
      const version = { fingerprint: `undone:${stampOf(stats)}` };
      if (file && stats?.isFile()) this.#trash.take(file, version, "it was undone in a run that was cut short", place);
    }
    fs.rmSync(this.#folder, { recursive: true, force: true });
  }

  /** The SQLite databases that are not among these files, each with those of its sidecars that are. */
  #stayingDatabases(files: readonly string[]): Map<string, string[]> {
    const found = new Map<string, string[]>();
    for (const file of files.filter(isSidecar)) {
      const database = databaseOf(this.#disk, file);
      if (database && !files.includes(database)) found.set(database, [...(found.get(database) ?? []), file]);
    }
    return found;
  }

  /**
   * Puts a copy of a database in its place. A connection that an undone step left open would otherwise keep its locks,
   * and on closing write its own log into the database and delete the log that is there by then.
   */
  #detach(file: string): Obstacle | undefined {
    const [target, stats, version] = [this.#disk.absolute(file), this.#disk.stat(file), this.#disk.inspect(file)];
    const part = path.join(path.dirname(target), PART);
    const aside = { file, version, stamp: stampOf(stats), place: path.join(this.#folder, String(this.#count++)) };
    try {
      fs.rmSync(part, { force: true });
      this.#store.withRoom(() => copyFile(target, part));
      fs.chmodSync(part, version.mode ?? 0o644);
      // In case someone is writing to it just now. Its key is no version's, so it never comes back.
      fs.mkdirSync(this.#folder, { recursive: true });
      ifPresent(() => fs.linkSync(target, aside.place));
      if (stampOf(this.#disk.stat(file)) !== aside.stamp) return { kind: "changed" };
      fs.renameSync(part, target);
      this.#aside.set(aside.place, aside);
      return undefined;
    } finally {
      fs.rmSync(part, { force: true });
    }
  }

  #clear(file: string, { from, trashed }: Replacement): Obstacle | undefined {
    const target = this.#disk.absolute(file);
    const stats = this.#disk.stat(file);
    if (!sameContent(from, this.#disk.inspect(file))) return { kind: "changed" };
    if (!stats) return undefined;
    if (sameContent(from, FOLDER)) {
      if (fs.readdirSync(target).some((name) => name !== "__pycache__")) return { kind: "occupied" };
      fs.rmSync(path.join(target, "__pycache__"), { recursive: true, force: true });
      fs.rmdirSync(target);
    } else if (!stats.isFile() && !stats.isSymbolicLink()) fs.rmSync(target);
    else if (trashed) this.#trash.take(file, from, trashed, target);
    else this.#setAside(file, from, stampOf(stats));
    return undefined;
  }

  #setAside(file: string, version: Version, stamp: string): void {
    const key = `${version.fingerprint}\0${file}`;
    // If no other copy exists, keep the file's path in its place, so that `tidy` can identify it after a crash.
    const isOnlyCopy = version.unique === true && !this.canRestore(file, version);
    const place = path.join(this.#folder, String(this.#count++), isOnlyCopy ? file : "");
    const aside = { file, version, stamp, place };
    this.#store.withRoom(() => {
      fs.mkdirSync(path.dirname(place), { recursive: true });
      move(this.#disk.absolute(file), aside.place);
    });
    const earlier = this.#aside.get(key);
    if (earlier && this.#isIntact(earlier)) fs.rmSync(earlier.place);
    this.#aside.set(key, aside);
  }

  /** A program that had the file open may have written to it since. It goes to the trash then. */
  #isIntact({ file, place, stamp }: SetAside): boolean {
    const stats = lstat(place);
    const [size, time] = stamp.split(":").map(Number);
    // A copy to another file system may round the time.
    const isSame = Number(stats?.size) === size && Math.abs(Number(stats?.mtimeMs) - (time as number)) <= 1;
    if (!stats || isSame || stats.isSymbolicLink()) return stats !== undefined;
    const version = { fingerprint: `changed:${stampOf(stats)}` };
    this.#trash.take(file, version, "it was written to while it was being undone", place);
    return false;
  }

  /** A version that was set aside comes back as the same file, which a handle that is still open can go on using. */
  #write(file: string, replacement: Replacement): Obstacle | undefined {
    const version = replacement.to;
    if (!this.#disk.stat(path.posix.dirname(file))?.isDirectory()) return { kind: "no-folder" };
    const target = this.#disk.absolute(file);
    const [link, content] = [linkTarget(version), contentOf(version)];
    if (link !== undefined) return void fs.symlinkSync(link, target);
    if (!content) return void fs.mkdirSync(target, { recursive: true });
    const part = path.join(path.dirname(target), PART);
    const key = `${version.fingerprint}\0${file}`;
    const aside = this.#aside.get(key);
    this.#aside.delete(key);
    let placed = false;
    try {
      fs.rmSync(part, { force: true });
      if (aside && this.#isIntact(aside)) move(aside.place, part);
      else if (!this.#copyOut(content.hash, part)) return { kind: "no-copy" };
      fs.chmodSync(part, version.mode ?? 0o644);
      const obstacle = isSwap(replacement) ? this.#clear(file, replacement) : undefined;
      if (obstacle) return obstacle;
      putInPlace(part, target);
      placed = true;
      return undefined;
    } finally {
      // It may have been the only copy.
      if (!placed && !this.#store.files.has(content.hash) && Number(lstat(part)?.size) === content.size) {
        this.#trash.take(file, version, "it could not be put back", part);
      }
      fs.rmSync(part, { force: true });
    }
  }

  #copyOut(hash: string, target: string): boolean {
    try {
      return this.#store.withRoom(() => this.#store.files.copyTo(hash, target));
    } catch (error) {
      // Moving the store's own copy takes no room. The file is copied again before it next changes.
      if (storageError(error, target).code === "DISK_FULL" && this.#store.files.moveTo(hash, target)) return true;
      throw error;
    }
  }

  /** Changes a path, though a step has made its folder read-only. Only a full disk is an error. */
  #alter(file: string, change: () => Obstacle | undefined): Obstacle | undefined {
    const folder = path.dirname(this.#disk.absolute(file));
    const mode = ifPresent(() => fs.statSync(folder).mode) ?? 0o200;
    try {
      if (mode & 0o200) return change();
      fs.chmodSync(folder, mode | 0o200);
      try {
        return change();
      } finally {
        fs.chmodSync(folder, mode);
      }
    } catch (cause) {
      const error = storageError(cause, this.#disk.absolute(file));
      if (error.code === "DISK_FULL") throw error;
      const { code } = cause as NodeJS.ErrnoException;
      if (code === "ENOTEMPTY") return { kind: "occupied" };
      return code === "EEXIST" ? { kind: "changed" } : { kind: "refused", message: messageOf(error.cause ?? cause) };
    }
  }
}

/** Unlike a rename, a link fails if someone has taken the name. Not every file system has links. */
function putInPlace(part: string, target: string): void {
  try {
    fs.linkSync(part, target);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST" || lstat(target)) throw error;
    fs.renameSync(part, target);
  }
}

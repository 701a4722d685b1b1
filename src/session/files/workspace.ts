import path from "node:path";
import type { Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import { ABSENT, contentOf, sameContent, sameContentAndMode } from "../../store/file-version.js";
import { releaseDescriptors } from "../../store/reading.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import { kindOf, subjectOf } from "../locations.js";
import type { Timeline } from "../plan/timeline.js";
import type { Secrets } from "../secrets.js";
import type { DisplacedFile } from "../types.js";
import type { Disk } from "./disk.js";
import { Fingerprints } from "./fingerprints.js";
import { fileLocation, Managed } from "./managed.js";
import { type Obstacle, type Replacement, Restorer } from "./restorer.js";
import { logsOf, type Sharing } from "./sharing.js";
import { Trash } from "./trash.js";

const OBSTACLES = {
  "no-copy": "there is no copy of what it held before",
  "no-folder": "its folder is gone",
  occupied: "it holds files that are not a step's to remove",
  changed: "someone else changed it",
};
export const IN_USE = "another program has it open";
export const EDITED = "someone else had changed it, and a step writes it";

/**
 * The workspace as a fresh run has it at any step: what steps wrote up to there, over what was there before them.
 * The disk holds only one of these states at a time.
 */
export class Workspace {
  readonly disk: Disk;
  readonly trash: Trash;
  readonly managed: Managed;
  readonly fingerprints: Fingerprints;
  readonly restorer: Restorer;
  readonly sharing: Sharing;
  readonly #store: Store;
  readonly #secrets: Secrets;
  /** Managed paths whose content on disk may not be the one that belongs at the cursor. */
  readonly #unsynced = new Set<string>();
  /** Those that could not be given it, with why. This matters only if a step uses one, or the run ends so. */
  readonly #stuck = new Map<string, { readonly why: string; readonly isBase: boolean }>();
  /** Undone in this run and put in the trash, since they may hold the user's work. Most come back before it ends. */
  readonly #unattributed = new Set<readonly [string, Version]>();
  /** Changed by someone else since the run began, so no verdict has taken that into account. */
  readonly #editedInRun = new Set<string>();
  #removed: string[] = [];
  /** An undo could not be finished, so what it took away may be the only copy of something. */
  #incomplete = false;
  #changed = false;

  constructor(disk: Disk, sharing: Sharing, store: Store, secrets: Secrets) {
    this.disk = disk;
    this.sharing = sharing;
    this.#store = store;
    this.#secrets = secrets;
    this.trash = new Trash(store, secrets, disk.root);
    this.managed = new Managed(disk, store, this.trash);
    this.fingerprints = new Fingerprints(disk, this.managed);
    this.restorer = new Restorer(disk, store, this.trash);
  }

  /** After a crash or an error during `sync`, the disk may hold either side of a replacement, or nothing. */
  recover(): void {
    const halfDone: string[] = [];
    for (const file of this.managed.paths()) {
      this.#unsynced.add(file);
      const { was, ...record } = this.managed.get(file) ?? { base: ABSENT, disk: ABSENT };
      if (!was) continue;
      halfDone.push(file);
      const now = this.disk.inspect(file);
      const ours = [was, ABSENT].find((one) => sameContent(one, now));
      this.managed.set(file, ours ? { ...record, disk: { ...ours, ...now } } : record);
    }
    this.restorer.tidy(halfDone);
  }

  /** Looks for other people's changes. True if any verdict since the last call may no longer hold. */
  refresh(): boolean {
    for (const file of this.managed.paths()) this.notice(file);
    this.#editedInRun.clear();
    const changed = this.fingerprints.refresh(this.#changed);
    this.#changed = false;
    return changed;
  }

  /** What is on disk. If that is someone's change to a managed path, it is an input from now on. */
  notice(file: string): Version {
    const now = this.disk.inspect(file);
    const record = this.managed.get(file);
    if (record && !sameContent(record.disk, now)) {
      this.letStand(file, now, { foreign: record.foreign || !sameContent(record.base, now), edited: true });
      this.#editedInRun.add(file);
    }
    return now;
  }

  /** Takes what a path holds as the user's from now on. */
  letStand(file: string, now: Version, flags?: Parameters<Managed["rebase"]>[2]): void {
    this.managed.rebase(file, now, flags);
    this.#unsynced.add(file);
    this.#changed = true;
  }

  /** The paths that someone else has changed, removed or put back since a step or the session last wrote them. */
  editedByOthers(): string[] {
    return [...this.managed.paths()].filter((file) => this.managed.get(file)?.edited);
  }

  /** Hands these outputs (by default all) to the user, so that no undo removes them. A step may still overwrite one. */
  keep(files: Iterable<string> = this.managed.paths()): void {
    this.#store.transaction(() => {
      for (const file of [...files]) {
        const now = this.notice(file);
        if (this.managed.isMade(file, now)) this.letStand(file, now, { kept: true });
      }
    });
  }

  /** Copies a file into the store, unless a step made it and it holds a secret or has no room: a replay brings it back. */
  save(file: string, version: Version): void {
    const content = contentOf(version);
    if (!content || this.#store.files.has(content.hash)) return;
    const source = this.disk.absolute(file);
    const isCache = this.managed.isMade(file, version);
    try {
      if (isCache && (!this.#store.hasRoomFor(content.size) || this.#secrets.withinFile(source))) return;
      this.#store.files.putFile(content.hash, content.size, source, !isCache);
    } catch (error) {
      // Someone may have removed it meanwhile.
      if (this.disk.stat(file)) throw storageError(error, source);
    }
  }

  /** Copies a file to the trash, unless it is absent or empty, has one of these hashes, or a step can make it again. */
  keepInTrash(file: string, why: string, knownHashes: readonly (string | undefined)[]): void {
    const now = this.disk.inspect(file);
    if (now.fingerprint === ABSENT.fingerprint) return;
    const content = contentOf(now);
    if (!content) throw new StepgraphError("BAD_FILE", `Cannot read ${file} to keep a copy of it.`);
    if (content.size === 0 || knownHashes.includes(content.hash)) return;
    const { disk: last = ABSENT } = this.managed.get(file) ?? {};
    const isOutput = sameContent(last, now) && this.managed.isMade(file, now);
    if (isOutput && !last.unique && !last.unattributed) return;
    this.trash.copy(file, now, why, this.trash.has(file, now) ? undefined : this.disk.absolute(file));
  }

  /** Whether a path can be given this version again, from the store or by a replay. */
  canBringBack(file: string, version: Version): boolean {
    return this.managed.isMade(file, version) || this.restorer.canRestore(file, version);
  }

  /** Takes note of what a step did on disk. Call `managed.persist` with the step's trace. */
  adopt(file: string, before: Version, after: Version): void {
    const { base = before, kept, foreign } = this.managed.get(file) ?? {};
    this.managed.stage(file, { base, disk: after, kept, foreign: foreign && !this.trash.has(file, base) });
    this.#unsynced.add(file);
  }

  /**
   * A step has used these paths, and the listings of these folders. Where the disk was not as it should have been, the
   * step saw what is there. Returns a path whose content it should have had from an earlier step.
   */
  acceptStuck(uses: (file: string) => boolean, stateOf: (file: string) => Version): string | undefined {
    let unfaithful: string | undefined;
    for (const [file, { why, isBase }] of this.#stuck) {
      if (!uses(file)) continue;
      this.#stuck.delete(file);
      this.trash.leftInPlace(file, `it was not undone: ${why}`);
      if (isBase) this.letStand(file, stateOf(file));
      else {
        this.#unsynced.add(file);
        unfaithful = file;
      }
    }
    return unfaithful;
  }

  /**
   * Handles a path that could not be restored to `wanted`. A step's output is replayed; any other file is accepted as
   * it is.
   */
  giveUp(file: string, wanted: Version, obstacle: Obstacle): void {
    const now = this.disk.inspect(file);
    const record = this.managed.get(file);
    if (record && obstacle.kind === "no-copy" && this.managed.isMade(file, wanted)) {
      this.managed.set(file, { base: record.base, disk: now, kept: record.kept });
      this.#unsynced.add(file);
      return;
    }
    this.#incomplete ||= contentOf(wanted) !== undefined && !this.managed.isMade(file, wanted);
    const why = obstacle.kind === "refused" ? obstacle.message : OBSTACLES[obstacle.kind];
    if (obstacle.kind === "occupied") this.#guardContents(file);
    this.trash.leftInPlace(file, `it was not undone: ${why}`);
    if (!this.managed.isMade(file, wanted))
      this.managed.spare(file, wanted, "a step had replaced it, and it could not be put back");
    if (record || obstacle.kind === "changed") this.letStand(file, now, { foreign: obstacle.kind === "changed" });
    this.#changed = true;
  }

  /** Makes the disk what belongs at the cursor. Returns the files that only a replay can bring back. */
  sync(timeline: Timeline, moved: Set<Location>): Location[] {
    for (const location of moved) {
      if (kindOf(location) === "file") this.#unsynced.add(path.posix.normalize(subjectOf(location)));
    }
    moved.clear();
    const replacements = new Map<string, Replacement>();
    for (const file of new Set([...this.#unsynced, ...this.#stuck.keys()])) {
      const from = this.notice(file);
      const to = this.managed.wanted(file, timeline);
      // Someone's chmod of a file that is as it should be is left alone.
      const ours = this.managed.get(file)?.disk ?? from;
      if (to && !(sameContent(to, from) && sameContentAndMode(to, ours))) replacements.set(file, { from, to });
    }
    this.#stuck.clear();
    const isWritten = (file: string) => timeline.slots.has(fileLocation(file));
    for (const [file, why] of this.#inUse(replacements)) {
      replacements.delete(file);
      this.#stuck.set(file, { why, isBase: !isWritten(file) });
    }
    const obstacles = replacements.size ? this.#replace(replacements) : [];
    this.#unsynced.clear();
    for (const [file, obstacle] of obstacles) {
      const { to } = replacements.get(file) as Replacement;
      if (obstacle.kind === "occupied" && sameContent(to, ABSENT) && !isWritten(file)) {
        this.#guardContents(file);
        this.#stuck.set(file, { why: OBSTACLES.occupied, isBase: true });
      } else if (obstacle.kind === "refused" && isWritten(file)) {
        this.#stuck.set(file, { why: obstacle.message, isBase: false });
      } else {
        this.giveUp(file, to, obstacle);
        // Whatever is in the way of the step's file would be in the step's way in a fresh run, too.
        if (isWritten(file) && !sameContent(to, ABSENT)) this.#unsynced.add(file);
      }
    }
    const lost = [...this.#unsynced].filter((file) => isWritten(file));
    return lost.map(fileLocation);
  }

  /** At the end of a run. An output that no step has written again is gone, unless the trash takes it. */
  settle(timeline: Timeline): void {
    const inspect = (file: string) => this.disk.inspect(file);
    this.acceptStuck(() => true, inspect);
    this.restorer.finish((file, version) => {
      if (this.#incomplete) return "a step wrote it, and that step could only be undone in part";
      if (timeline.slots.has(fileLocation(file)) || !this.managed.isMade(file, version)) return undefined;
      if (sameContent(version, inspect(file))) return undefined;
      if (version.unique) return "no step writes it any more, and it may not come out the same again";
      if (sameContent(this.managed.base(file), ABSENT)) this.#removed.push(file);
      return undefined;
    });
    for (const [file, version] of this.#unattributed) {
      if (!this.disk.startsWith(file, version)) continue;
      this.trash.withdraw(file, version);
      const record = this.managed.get(file);
      if (record && sameContent(record.base, version)) this.managed.set(file, { ...record, foreign: true });
    }
    this.#unattributed.clear();
    this.#incomplete = false;
    this.disk.hashes.persist();
    releaseDescriptors();
  }

  /** What has happened to files since the last call. */
  report(): { displacedFiles: DisplacedFile[]; removedFiles?: string[] } {
    const removedFiles = [...new Set(this.#removed)].sort();
    this.#removed = [];
    return { displacedFiles: this.trash.report(), ...(removedFiles.length > 0 && { removedFiles }) };
  }

  /** Someone has put these into a step's folder. Should a step clear it out, they go to the trash. */
  #guardContents(folder: string): void {
    for (const [file, version] of this.disk.scan(folder)) {
      if (!this.managed.get(file)) this.managed.set(file, { base: version, disk: version, foreign: true });
    }
  }

  /** The logs and databases that another program is using, each with how that shows. */
  #inUse(replacements: ReadonlyMap<string, Replacement>): (readonly [string, string])[] {
    const { managed, sharing } = this;
    const isEdited = (file: string) => managed.get(file)?.edited === true;
    const isOthers = (file: string) =>
      replacements.has(file)
        ? isEdited(file) && this.#editedInRun.has(file)
        : Number(this.disk.stat(file)?.size ?? 0) > 0 && (isEdited(file) || !managed.get(file));
    const inPlace = [...replacements]
      .filter(
        ([file, { to }]) =>
          to.inPlace || managed.get(file)?.disk.inPlace || (isEdited(file) && sharing.databaseOf(file)),
      )
      .map(([file]) => file);
    const open = sharing.inUse(inPlace.filter((file) => this.disk.stat(file) || sharing.databaseOf(file)));
    return inPlace.flatMap((file) => {
      if (open.has(file)) return [[file, IN_USE] as const];
      // A SQLite journal that someone else wrote also shows that the database is in use, even where open files cannot
      // be listed.
      const database = sharing.databaseOf(file);
      const parts = database === undefined ? [file] : [file, database, ...logsOf(database)];
      return parts.some(isOthers) ? [[file, OBSTACLES.changed] as const] : [];
    });
  }

  #replace(replacements: Map<string, Replacement>): Map<string, Obstacle> {
    const planned = new Map<string, Replacement>();
    const records = new Map([...replacements.keys()].map((file) => [file, this.managed.get(file)]));
    this.#store.transaction(() => {
      for (const [file, { from, to }] of replacements) {
        const { base, disk, foreign, kept } = records.get(file) ?? { base: from, disk: from, foreign: true };
        const isMade = !sameContent(base, from);
        if (!isMade) this.save(file, from);
        let trashed = foreign && !isMade ? EDITED : undefined;
        if (isMade && disk.unattributed) trashed = "it was undone, and someone else may have written to it too";
        if (trashed) this.#unattributed.add([file, from]);
        planned.set(file, { from: { ...from, unique: disk.unique }, to, trashed });
        // With its marks, such as `unique`, which decide after a crash whether it goes to the trash.
        this.managed.set(file, { base, disk: to, was: { ...disk, ...from }, foreign, kept });
      }
    });
    const obstacles = this.restorer.replace(planned);
    this.#store.transaction(() => {
      for (const [file, { from, to }] of replacements) {
        const record = records.get(file) ?? { base: from, disk: from };
        const foreign = record.foreign && !sameContent(record.base, from);
        if (obstacles.has(file) && sameContent(record.base, from)) {
          this.managed.spare(file, from, "someone else took its place while it was being replaced");
        }
        if (!obstacles.has(file)) this.managed.set(file, { base: record.base, disk: to, kept: record.kept, foreign });
        else this.managed.set(file, this.disk.stat(file) ? record : { ...record, disk: ABSENT });
      }
    });
    return obstacles;
  }
}

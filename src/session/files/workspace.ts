import path from "node:path";
import type { Location } from "../../../runtime/protocol.js";
import {
  ABSENT,
  contentOf,
  FOLDER,
  kindOfFile,
  permissionsOf,
  sameContent,
  sameContentAndMode,
} from "../../store/file-version.js";
import { type ManagedFile, sha256, type Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { kindOf, PLACE, subjectOf } from "../locations.js";
import type { Timeline } from "../plan/timeline.js";
import type { Secrets } from "../secrets.js";
import type { Disk } from "./disk.js";
import type { Trash } from "./trash.js";

/** A file that is really called `*` must not pass for the whole workspace. */
export const fileLocation = (file: string): Location => `file:${file === "*" ? "./*" : file}`;

const digest = (entries: Map<string, string>): string => sha256(JSON.stringify([...entries].sort()));

/**
 * The workspace as a fresh run has it at any step: what steps wrote up to there, over what was there before them.
 * The disk holds only one of these states at a time.
 */
export class Workspace {
  readonly disk: Disk;
  readonly trash: Trash;
  readonly #store: Store;
  readonly #secrets: Secrets;
  readonly #managed: Map<string, ManagedFile>;
  /** Each fact about the user's files that a verdict rests on, and how to look again. */
  readonly #facts = new Map<string, { readonly seen: string; readonly look: () => string }>();
  /** Managed paths whose content on disk may not be the one that belongs at the cursor. */
  readonly #unsynced = new Set<string>();
  /** Undone in this run and put in the trash, since they may be the user's work. Most come back before it ends. */
  readonly #unattributed = new Set<readonly [string, Version]>();
  #tree: Map<string, Version> | undefined;
  #changed = false;

  constructor(disk: Disk, trash: Trash, store: Store, secrets: Secrets) {
    this.disk = disk;
    this.trash = trash;
    this.#store = store;
    this.#secrets = secrets;
    this.#managed = store.managed.all();
  }

  /** After a crash or an error during `sync`, the disk may hold either side of a replacement. */
  recover(): void {
    for (const [file, { was, ...record }] of this.#managed) {
      this.#unsynced.add(file);
      if (!was) continue;
      this.disk.tidy(file);
      const now = this.disk.inspect(file);
      this.#record(file, [was, ABSENT].some((ours) => sameContent(ours, now)) ? { ...record, disk: now } : record);
    }
  }

  /** Looks for other people's changes. True if any verdict since the last call may no longer hold. */
  refresh(): boolean {
    this.#tree = undefined;
    for (const file of this.#managed.keys()) this.notice(file);
    const changed = this.#changed || [...this.#facts.values()].some(({ seen, look }) => look() !== seen);
    if (changed) this.#facts.clear();
    this.#changed = false;
    return changed;
  }

  /** What is on disk. If that is someone's change to a managed path, it is an input from now on. */
  notice(file: string, now = this.disk.inspect(file)): Version {
    const record = this.#managed.get(file);
    if (record && !sameContent(record.disk, now)) {
      this.#record(file, { base: now, disk: now, foreign: !sameContent(record.base, now) });
      this.#unsynced.add(file);
      this.#changed = true;
    }
    return now;
  }

  fingerprint(location: Location, timeline: Timeline): string {
    if (location === PLACE) return sha256(this.disk.root);
    const file = subjectOf(location);
    if (location === "file:*") return this.#treeFingerprint(timeline);
    if (kindOf(location) === "dir") return this.#listingFingerprint(file, timeline);
    const version = this.#wanted(file, timeline);
    if (kindOf(location) === "mode") return permissionsOf(version ?? this.#base(file));
    if (kindOf(location) === "file") {
      return version?.fingerprint ?? this.#fact(location, () => this.#base(file).fingerprint);
    }
    return version ? glanceAt(version) : this.#fact(location, () => this.#baseGlance(file));
  }

  /** Copies a file into the store, unless a step made it and it holds a secret: a replay brings that back. */
  save(file: string, version: Version): void {
    if (this.disk.isSaved(version) || !contentOf(version)) return;
    if (!this.#isMade(file, version) || !this.#secrets.withinFile(this.disk.absolute(file)))
      this.disk.save(file, version);
  }

  /** Whether a path can be given this version again, from the store or by a replay. */
  canBringBack(file: string, version: Version): boolean {
    return this.#isMade(file, version) || this.disk.isSaved(version);
  }

  /** Takes note of what a step did on disk. Call `persist` with the step's trace. */
  adopt(file: string, before: Version, after: Version): void {
    const record = this.#managed.get(file);
    if (record?.foreign && sameContent(record.base, before)) this.#setAsideForeign(file, before);
    this.#managed.set(file, { base: record?.base ?? before, disk: after });
    this.#unsynced.add(file);
  }

  persist(file: string): void {
    this.#store.managed.set(file, this.#managed.get(file) as ManagedFile);
  }

  /** Forgets an `adopt` that could not be persisted. */
  forget(file: string): void {
    const stored = this.#store.managed.get(file);
    if (stored) this.#managed.set(file, stored);
    else this.#managed.delete(file);
  }

  /** A path could not be given `wanted`. A replay mends a step's file; any other is taken as it is. */
  giveUp(file: string, wanted: Version): void {
    const now = this.disk.inspect(file);
    const record = this.#managed.get(file);
    if (record && this.#isMade(file, wanted) && !this.disk.isSaved(wanted)) {
      this.#record(file, { base: record.base, disk: now });
      this.#unsynced.add(file);
      return;
    }
    if (record) this.#record(file, { base: now, disk: now });
    this.#changed = true;
    const noCopy = !this.disk.isSaved(wanted);
    const occupied = !noCopy && sameContent(now, FOLDER);
    // Someone has put these into a step's folder. Should a step clear it out, they go to the trash.
    for (const [inner, version] of occupied ? this.disk.scan(file, true) : []) {
      if (!this.#managed.has(inner)) this.#record(inner, { base: version, disk: version, foreign: true });
    }
    const why = occupied ? "it holds files that no step made" : "its folder is gone";
    this.trash.notKept(file, `it was not undone: ${noCopy ? "there is no copy of what it held before" : why}`);
  }

  /** Makes the disk what belongs at the cursor. Returns the files that only a replay can bring back. */
  sync(timeline: Timeline, moved: Set<Location>): Location[] {
    for (const location of moved) {
      if (kindOf(location) === "file") this.#unsynced.add(path.posix.normalize(subjectOf(location)));
    }
    moved.clear();
    const targets = new Map<string, Version>();
    for (const file of this.#unsynced) {
      const now = this.notice(file);
      const wanted = this.#wanted(file, timeline);
      // Someone's chmod of a file that is as it should be is left alone.
      const ours = this.#managed.get(file)?.disk ?? now;
      if (wanted && !(sameContent(wanted, now) && sameContentAndMode(wanted, ours))) targets.set(file, wanted);
    }
    const failed = targets.size ? this.#replace(targets) : [];
    this.#unsynced.clear();
    for (const file of failed) {
      const wanted = targets.get(file) as Version;
      this.giveUp(file, wanted);
      // What keeps a step's file from its place would meet the step in a fresh run, too.
      if (timeline.slots.has(fileLocation(file)) && !sameContent(wanted, ABSENT)) this.#unsynced.add(file);
    }
    return [...this.#unsynced].map(fileLocation);
  }

  /** At the end of a run. */
  settle(): void {
    for (const [file, version] of this.#unattributed) {
      if (sameContent(version, this.disk.inspect(file))) this.trash.withdraw(file, version);
    }
    this.#unattributed.clear();
    this.disk.hashes.persist();
  }

  #replace(targets: Map<string, Version>): string[] {
    this.#store.transaction(() => {
      for (const [file, version] of targets) {
        const now = this.disk.inspect(file);
        const record = this.#managed.get(file) ?? { base: now, disk: now };
        this.#managed.set(file, record);
        this.save(file, now);
        if (record.foreign && sameContent(record.base, now)) this.#setAsideForeign(file, now);
        if (record.disk.unattributed && this.disk.isSaved(version)) this.#setAsideUnattributed(file, now);
        this.#record(file, { base: record.base, disk: version, was: now });
      }
    });
    const failed = this.disk.putBack(targets);
    const missed = new Set(failed);
    this.#store.transaction(() => {
      for (const [file, version] of targets) {
        this.#record(file, { base: this.#base(file), disk: missed.has(file) ? this.disk.inspect(file) : version });
      }
    });
    return failed;
  }

  /** Whether this is a step's version of the path, as against what was there before any step. */
  #isMade(file: string, version: Version): boolean {
    const record = this.#managed.get(file);
    return record !== undefined && !sameContent(record.base, version);
  }

  #setAsideUnattributed(file: string, version: Version): void {
    const why = "it changed while a step ran code that writes unseen, and has been undone";
    this.trash.keep(file, version, why, this.disk.absolute(file));
    this.#unattributed.add([file, version]);
  }

  #setAsideForeign(file: string, version: Version): void {
    this.trash.keep(file, version, "someone else had changed it, and a step writes it");
  }

  #record(file: string, record: ManagedFile): void {
    if (!this.#store.readOnly) this.#store.managed.set(file, record);
    this.#managed.set(file, record);
  }

  /** Undefined for a path that no step has ever changed. */
  #wanted(file: string, timeline: Timeline): Version | undefined {
    return timeline.slots.get(fileLocation(file))?.version ?? this.#managed.get(file)?.base;
  }

  #base(file: string): Version {
    return this.#managed.get(file)?.base ?? this.disk.inspect(file);
  }

  #baseGlance(file: string): string {
    const record = this.#managed.get(file);
    return record ? glanceAt(record.base) : this.disk.glance(file);
  }

  #fact(key: string, look: () => string): string {
    const seen = look();
    const earlier = this.#facts.get(key);
    if (earlier && earlier.seen !== seen) this.#changed = true;
    this.#facts.set(key, { seen, look });
    return seen;
  }

  /** `entries` as the disk has them, with each managed path that `covers` accepts as `versionOf` gives it. */
  #overlay(
    entries: Map<string, string>,
    covers: (file: string) => boolean,
    versionOf: (file: string) => string,
  ): Map<string, string> {
    for (const file of this.#managed.keys()) {
      if (!covers(file)) continue;
      const version = versionOf(file);
      if (version === ABSENT.fingerprint) entries.delete(file);
      else entries.set(file, version);
    }
    return entries;
  }

  #listingFingerprint(folder: string, timeline: Timeline): string {
    const listing = (versionOf: (file: string) => Version | undefined) =>
      digest(
        this.#overlay(
          this.disk.list(folder),
          (file) => path.posix.dirname(file) === folder,
          (file) => kindOfFile((versionOf(file) ?? ABSENT).fingerprint),
        ),
      );
    this.#fact(`dir:${folder}`, () => listing((file) => this.#base(file)));
    const own = this.fingerprint(`stat:${folder}`, timeline);
    return own === FOLDER.fingerprint ? listing((file) => this.#wanted(file, timeline)) : own;
  }

  #treeFingerprint(timeline: Timeline): string {
    const tree = (versionOf: (file: string) => Version | undefined) => {
      this.#tree ??= this.disk.scan(".");
      const entries = new Map([...this.#tree].map(([file, { fingerprint }]) => [file, fingerprint]));
      this.#overlay(
        entries,
        () => true,
        (file) => (versionOf(file) ?? ABSENT).fingerprint,
      );
      return digest(entries);
    };
    if (!this.#facts.has("file:*")) this.#fact("file:*", () => tree((file) => this.#base(file)));
    return tree((file) => this.#wanted(file, timeline));
  }
}

/** What `Disk.glance` gives for a path in this state. */
function glanceAt(version: Version): string {
  const content = contentOf(version);
  return content ? `file:${content.size}${permissionsOf(version)}` : version.fingerprint;
}

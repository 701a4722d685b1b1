import path from "node:path";
import type { Location } from "../../../runtime/protocol.js";
import { ABSENT, contentOf, FOLDER, kindOfFile, permissionsOf } from "../../store/file-version.js";
import { sha256, type Version } from "../../store/records.js";
import { kindOf, PLACE, subjectOf } from "../locations.js";
import type { Timeline } from "../plan/timeline.js";
import type { Disk } from "./disk.js";
import type { Managed } from "./managed.js";

type VersionOf = (file: string) => Version | undefined;

const digest = (entries: Map<string, string>): string => sha256(JSON.stringify([...entries].sort()));

/** What a step would read of the workspace at a timeline's cursor, whatever state the disk is in. */
export class Fingerprints {
  readonly #disk: Disk;
  readonly #managed: Managed;
  /** Each fact about the user's files that a verdict rests on, and how to look again. */
  readonly #facts = new Map<string, { readonly seen: string; readonly look: () => string }>();
  #tree: Map<string, Version> | undefined;
  #changed = false;

  constructor(disk: Disk, managed: Managed) {
    this.#disk = disk;
    this.#managed = managed;
  }

  /** Looks again. True if any fingerprint given since the last call may no longer hold. */
  refresh(changed: boolean): boolean {
    this.forgetScan();
    const differs = changed || this.#changed || [...this.#facts.values()].some(({ seen, look }) => look() !== seen);
    if (differs) this.#facts.clear();
    this.#changed = false;
    return differs;
  }

  /** Files have been written unseen. */
  forgetScan(): void {
    this.#tree = undefined;
  }

  of(location: Location, timeline: Timeline): string {
    if (location === PLACE) return sha256(this.#disk.root);
    if (location === "file:*") return this.#ofTree(timeline);
    const [kind, file] = [kindOf(location), subjectOf(location)];
    if (kind === "dir") return this.#ofListing(file, timeline);
    const version = this.#managed.wanted(file, timeline);
    if (kind === "mode") return permissionsOf(version ?? this.#disk.inspect(file));
    // Times are not put back, so for a step's file the content stands in for one.
    if (version) return kind === "stat" ? glanceAt(version) : version.fingerprint;
    return this.#fact(location, () => {
      const base = this.#managed.get(file)?.base;
      if (kind === "stat") return base ? glanceAt(base) : this.#disk.glance(file);
      return kind === "time" && !base ? this.#disk.timedGlance(file) : this.#managed.base(file).fingerprint;
    });
  }

  #fact(key: string, look: () => string): string {
    const seen = look();
    const earlier = this.#facts.get(key);
    if (earlier && earlier.seen !== seen) this.#changed = true;
    this.#facts.set(key, { seen, look });
    return seen;
  }

  /** `entries` as the disk has them, with each managed path that `covers` accepts as `versionOf` gives it. */
  #overlay(entries: Map<string, string>, covers: (file: string) => boolean, versionOf: (file: string) => string) {
    for (const file of this.#managed.paths()) {
      if (!covers(file)) continue;
      const version = versionOf(file);
      if (version === ABSENT.fingerprint) entries.delete(file);
      else entries.set(file, version);
    }
    return digest(entries);
  }

  #ofListing(folder: string, timeline: Timeline): string {
    const listing = (versionOf: VersionOf) =>
      this.#overlay(
        this.#disk.list(folder),
        (file) => path.posix.dirname(file) === folder,
        (file) => kindOfFile((versionOf(file) ?? ABSENT).fingerprint),
      );
    this.#fact(`dir:${folder}`, () => listing((file) => this.#managed.base(file)));
    const own = this.of(`stat:${folder}`, timeline);
    return own === FOLDER.fingerprint ? listing((file) => this.#managed.wanted(file, timeline)) : own;
  }

  /** Only a child process that is not traced reads the whole workspace. */
  #ofTree(timeline: Timeline): string {
    const tree = (versionOf: VersionOf) => {
      this.#tree ??= this.#disk.scan(".");
      return this.#overlay(
        new Map([...this.#tree].map(([file, { fingerprint }]) => [file, fingerprint])),
        () => true,
        (file) => (versionOf(file) ?? ABSENT).fingerprint,
      );
    };
    if (!this.#facts.has("file:*")) this.#fact("file:*", () => tree((file) => this.#managed.base(file)));
    return tree((file) => this.#managed.wanted(file, timeline));
  }
}

/** What `Disk.glance` gives for a path in this state. */
function glanceAt(version: Version): string {
  const content = contentOf(version);
  return content ? `file:${content.size}${permissionsOf(version)}` : version.fingerprint;
}

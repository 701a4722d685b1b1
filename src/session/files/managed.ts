import type { Location } from "../../../runtime/protocol.js";
import { contentOf, sameContent } from "../../store/file-version.js";
import type { ManagedFile, Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { Timeline } from "../plan/timeline.js";
import type { Disk } from "./disk.js";
import type { Trash } from "./trash.js";

/** A file that is really called `*` must not pass for the whole workspace. */
export const fileLocation = (file: string): Location => `file:${file === "*" ? "./*" : file}`;

/** The paths that steps have changed, each with its base: what is there before the first step. */
export class Managed {
  readonly #disk: Disk;
  readonly #store: Store;
  readonly #trash: Trash;
  readonly #records: Map<string, ManagedFile>;

  constructor(disk: Disk, store: Store, trash: Trash) {
    this.#disk = disk;
    this.#store = store;
    this.#trash = trash;
    this.#records = store.managed.all();
    // These are ignored now, and so the user's as they are.
    for (const [file, record] of this.#records) {
      if (disk.tracks(file)) continue;
      this.#spareBase(file, record, disk.inspect(file));
      this.#records.delete(file);
      if (!store.readOnly) store.managed.delete(file);
    }
  }

  paths(): Iterable<string> {
    return this.#records.keys();
  }

  get(file: string): ManagedFile | undefined {
    return this.#records.get(file);
  }

  set(file: string, record: ManagedFile): void {
    if (!this.#store.readOnly) this.#store.managed.set(file, record);
    this.#records.set(file, record);
  }

  /** Sets a record in memory only. `persist` stores it, and `revert` takes it back. */
  stage(file: string, record: ManagedFile): void {
    this.#records.set(file, record);
  }

  persist(file: string): void {
    this.#store.managed.set(file, this.#records.get(file) as ManagedFile);
  }

  revert(file: string): void {
    const stored = this.#store.managed.get(file);
    if (stored) this.#records.set(file, stored);
    else this.#records.delete(file);
  }

  base(file: string): Version {
    return this.#records.get(file)?.base ?? this.#disk.inspect(file);
  }

  /** What belongs there at the cursor. Undefined for a path that no step has ever changed. */
  wanted(file: string, timeline: Timeline): Version | undefined {
    const written = timeline.slots.get(fileLocation(file))?.version;
    return (written && this.#disk.tracks(file) ? written : undefined) ?? this.#records.get(file)?.base;
  }

  /** Whether this is a step's version of the path, as against what was there before any step. */
  isMade(file: string, version: Version): boolean {
    const record = this.#records.get(file);
    return record !== undefined && !sameContent(record.base, version);
  }

  /** Takes what the path holds `now` as having been there before any step. */
  rebase(file: string, now: Version, flags: Pick<ManagedFile, "foreign" | "edited" | "kept"> = {}): void {
    const record = this.#records.get(file);
    if (record) this.#spareBase(file, record, now);
    // An output may also contain someone's work, as a log that a step appended to does.
    const extendsBase = flags.kept && record && !record.kept && this.#disk.startsWith(file, record.base);
    const isMixed = flags.kept && (extendsBase || record?.disk.unattributed);
    this.set(file, {
      base: now,
      disk: now,
      ...(isMixed ? { foreign: record?.foreign || record?.disk.unattributed } : flags),
    });
  }

  /** The store keeps a user's file that a step replaced only as long as that is the base. */
  #spareBase(file: string, { base, disk, kept }: ManagedFile, now: Version): void {
    if (this.#store.readOnly || kept || sameContent(base, disk) || sameContent(base, now)) return;
    this.spare(file, base, "a step had replaced it, and that can no longer be undone");
  }

  /** Puts an earlier version from the store in the trash, unless that or the file still has all of it. */
  spare(file: string, version: Version, why: string): void {
    const content = contentOf(version);
    if (!content || !this.#store.files.has(content.hash) || this.#trash.has(file, version)) return;
    if (!this.#disk.startsWith(file, version)) this.#trash.copy(file, version, why);
  }
}

import fs from "node:fs";
import path from "node:path";
import { ifPresent } from "../../base/paths.js";
import { contentOf, linkTarget } from "../../store/file-version.js";
import { copyFile } from "../../store/reading.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { Secrets } from "../secrets.js";
import type { DisplacedFile } from "../types.js";
import { lstat } from "./disk.js";
import { appendToLog, freePlace, move, pathOfPlace, prune, readLog, trashFolder } from "./trash-folder.js";

/** A larger file does not fit in a string, so secrets cannot be removed from it. */
const REDACTED_BYTES = 256 << 20;

const keyOf = (file: string, fingerprint: string) => `${fingerprint}\0${file}`;

/** Keeps what an undo or a step displaces, until the user empties it. */
export class Trash {
  readonly #store: Store;
  readonly #secrets: Secrets;
  readonly #workspace: string;
  /** By path and content, so that a step that fails in the same way on every run fills nothing. */
  readonly #places = new Map<string, string>();
  /** What each place in the trash holds. A place that was emptied may since have been reused. */
  readonly #contents = new Map<string, string>();
  /** Since the last report, by the place in the trash or else the path. */
  readonly #displaced = new Map<string, DisplacedFile>();
  /** The places that no report has named yet. */
  readonly #unreported = new Set<string>();
  /** Names the folder for all that is displaced until the next report. */
  #since: Date | undefined;

  constructor(store: Store, secrets: Secrets, workspace: string) {
    this.#store = store;
    this.#secrets = secrets;
    this.#workspace = workspace;
    for (const { place, fingerprint, message, reported } of readLog(store.folder)) {
      this.#remember(place, fingerprint);
      if (reported || store.readOnly) continue;
      this.#unreported.add(place);
      this.#name(place, message);
    }
  }

  has(file: string, version: Version): boolean {
    return this.#placeOf(file, version) !== undefined;
  }

  /** Moves `source`, which holds that version of a workspace file, into the trash. */
  take(file: string, version: Version, message: string, source: string): void {
    const known = this.#placeOf(file, version);
    // A rename keeps even what someone is writing to it at this moment.
    const isSame = known && lstat(source)?.size === lstat(this.#absolute(known))?.size;
    const place = isSame ? known : this.#enter(file, version, message);
    this.#store.withRoom(() => move(source, this.#absolute(place)));
    this.#redact(this.#absolute(place));
    this.#name(place, message);
  }

  /** Puts a copy of a version there: from `source`, or else from the store. */
  copy(file: string, version: Version, message: string, source?: string): void {
    const [content, link] = [contentOf(version), linkTarget(version)];
    if (!content && link === undefined) return;
    const known = source ? undefined : this.#placeOf(file, version);
    const place = known ?? this.#enter(file, version, message);
    const target = this.#absolute(place);
    const copied = this.#store.withRoom(() => {
      if (known) return true;
      if (link !== undefined) fs.symlinkSync(link, target);
      else if (source) copyFile(source, target);
      else return this.#store.files.copyTo(content?.hash as string, target);
      return true;
    });
    if (!copied) {
      this.leftInPlace(file, `${message}; there is no copy of it`);
      return;
    }
    if (source) this.#redact(target);
    else if (!known && version.mode !== undefined) fs.chmodSync(target, version.mode);
    this.#name(place, message);
  }

  /** Makes a version that was kept since the last report the one that `trash restore` brings back. */
  putLast(file: string, version: Version): void {
    const place = this.#placeOf(file, version);
    const message = place && this.#displaced.get(this.#absolute(place))?.message;
    if (place && message) this.#store.withRoom(() => this.#log(place, version, message));
  }

  /** What was kept since the last report is in the workspace again. */
  withdraw(file: string, version: Version): void {
    const place = this.#placeOf(file, version);
    if (place === undefined || Number(lstat(this.#absolute(place))?.size) > (contentOf(version)?.size ?? Infinity))
      return;
    this.#displaced.delete(this.#absolute(place));
    if (!this.#unreported.delete(place)) return;
    fs.rmSync(this.#absolute(place), { force: true });
    prune(this.#store.folder, place);
  }

  /** Names a file in the next report that is not in the trash. */
  leftInPlace(file: string, message: string): void {
    this.#displaced.set(file, { path: file, message });
  }

  /** What has been displaced since the last call. */
  report(): DisplacedFile[] {
    const displaced = [...this.#displaced.values()];
    // On a full disk, the next session names them once more.
    if (this.#unreported.size > 0) ifPresent(() => appendToLog(this.#store.folder));
    this.#displaced.clear();
    this.#unreported.clear();
    this.#since = undefined;
    return displaced;
  }

  #absolute(place: string): string {
    return path.join(trashFolder(this.#store.folder), place);
  }

  #placeOf(file: string, { fingerprint }: Version): string | undefined {
    const place = this.#places.get(keyOf(file, fingerprint));
    const holds = place !== undefined && this.#contents.get(place) === fingerprint && lstat(this.#absolute(place));
    return holds ? place : undefined;
  }

  #remember(place: string, fingerprint: string): void {
    this.#places.set(keyOf(pathOfPlace(place), fingerprint), place);
    this.#contents.set(place, fingerprint);
  }

  /** The log comes first, so that no crash leaves a file without its reason. */
  #enter(file: string, version: Version, message: string): string {
    const since = this.#since ?? new Date();
    this.#since = since;
    const place = this.#store.withRoom(() => {
      const place = freePlace(this.#store.folder, since, file);
      this.#log(place, version, message);
      return place;
    });
    this.#remember(place, version.fingerprint);
    this.#unreported.add(place);
    return place;
  }

  #log(place: string, { fingerprint }: Version, message: string): void {
    const { folder } = this.#store;
    const workspace = path.relative(folder, this.#workspace);
    appendToLog(folder, { place, workspace, at: new Date().toISOString(), message, fingerprint });
  }

  #name(place: string, message: string): void {
    const trash = this.#absolute(place);
    this.#displaced.set(trash, { path: pathOfPlace(place), trash, message });
  }

  #redact(file: string): void {
    const stats = lstat(file);
    if (!stats?.isFile() || stats.size > REDACTED_BYTES || !this.#secrets.withinFile(file)) return;
    const text = this.#secrets.redact(fs.readFileSync(file));
    // A new file, since the old one may have other links.
    fs.rmSync(file);
    fs.writeFileSync(file, text, { mode: Number(stats.mode) });
  }
}

import fs from "node:fs";
import path from "node:path";
import { contentOf, linkTarget } from "../../store/file-version.js";
import { sha256, type Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import type { Secrets } from "../secrets.js";
import type { DisplacedFile } from "../types.js";

/** A larger file is no string that secrets could be taken out of. */
const REDACTED_BYTES = 256 << 20;

export const trashFolder = (stateDir: string): string => path.join(stateDir, "trash");

/** Keeps what an undo or a re-run displaces, until the user empties it. */
export class Trash {
  readonly #store: Store;
  readonly #secrets: Secrets;
  /** Since the last report, by the place in the trash or else the path. `isNew`: no earlier report names that place. */
  readonly #displaced = new Map<string, { readonly entry: DisplacedFile; readonly isNew?: boolean }>();

  constructor(store: Store, secrets: Secrets) {
    this.#store = store;
    this.#secrets = secrets;
  }

  /** Keeps `version` of a workspace file: from `source`, which is about to be replaced, or else from the store. */
  keep(file: string, version: Version, message: string, source?: string): void {
    const [content, link] = [contentOf(version), linkTarget(version)];
    if (!content && link === undefined) return;
    const trash = this.#placeOf(file, version);
    const isNew = this.#displaced.get(trash)?.isNew ?? !fs.existsSync(path.dirname(trash));
    try {
      fs.mkdirSync(path.dirname(trash), { recursive: true });
      const part = `${path.dirname(trash)}.part`;
      fs.rmSync(part, { force: true });
      if (link !== undefined) fs.symlinkSync(link, part);
      else if (source) this.#take(source, part);
      else if (!this.#store.files.copyTo(content?.hash as string, part)) {
        this.notKept(file, `${message}; there is no copy of it`);
        return;
      }
      fs.renameSync(part, trash);
    } catch (error) {
      throw storageError(error, trash);
    }
    this.#displaced.set(trash, { entry: { path: file, trash, message }, isNew });
  }

  /** What was kept since the last report is in the workspace again. */
  withdraw(file: string, version: Version): void {
    const trash = this.#placeOf(file, version);
    if (this.#displaced.get(trash)?.isNew) fs.rmSync(path.dirname(trash), { recursive: true, force: true });
    this.#displaced.delete(trash);
  }

  notKept(file: string, message: string): void {
    this.#displaced.set(file, { entry: { path: file, message } });
  }

  /** What has been displaced since the last call. */
  report(): DisplacedFile[] {
    const displaced = [...this.#displaced.values()].map(({ entry }) => entry);
    this.#displaced.clear();
    return displaced;
  }

  /** By content, so that a step that fails in the same way on every run fills nothing. */
  #placeOf(file: string, { fingerprint }: Version): string {
    return path.join(
      trashFolder(this.#store.folder),
      sha256(`${fingerprint}\0${file}`).slice(0, 16),
      path.basename(file),
    );
  }

  #take(source: string, target: string): void {
    try {
      if (fs.statSync(source).size <= REDACTED_BYTES && this.#secrets.withinFile(source)) {
        fs.writeFileSync(target, this.#secrets.redact(fs.readFileSync(source)));
      } else fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE);
    } catch (error) {
      fs.rmSync(target, { force: true });
      if (storageError(error, target).code !== "DISK_FULL") throw error;
      // The file may be what filled the disk, and moving it takes no room.
      try {
        fs.renameSync(source, target);
      } catch {
        throw error;
      }
    }
  }
}

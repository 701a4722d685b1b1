import fs from "node:fs";
import path from "node:path";
import { contentOf } from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import { storageError } from "../../store/sqlite.js";
import type { Store } from "../../store/store.js";
import type { DisplacedFile } from "../types.js";

export const trashFolder = (stateDir: string): string => path.join(stateDir, "trash");

/** Keeps what an undo or a re-run displaces, until the user empties it. */
export class Trash {
  readonly #store: Store;
  #displaced: DisplacedFile[] = [];

  constructor(store: Store) {
    this.#store = store;
  }

  /** Copies `version` of a workspace file from `source`, or else from the store. Folders and links hold nothing. */
  keep(file: string, version: Version, message: string, source?: string): void {
    const content = contentOf(version);
    if (!content) return;
    // By content, so that a step that fails in the same way on every run fills nothing.
    const trash = path.join(trashFolder(this.#store.folder), content.hash.slice(0, 16), file);
    try {
      fs.mkdirSync(path.dirname(trash), { recursive: true });
      if (source) fs.copyFileSync(source, trash, fs.constants.COPYFILE_FICLONE);
      else if (!this.#store.files.copyTo(content.hash, trash)) return;
    } catch (error) {
      throw storageError(error, trash);
    }
    this.#displaced.push({ path: file, trash, message });
  }

  notUndone(file: string): void {
    this.#displaced.push({ path: file, message: "it was not undone: there is no copy of what it held before" });
  }

  /** What has been displaced since the last call. */
  report(): DisplacedFile[] {
    const displaced = this.#displaced;
    this.#displaced = [];
    return displaced;
  }
}

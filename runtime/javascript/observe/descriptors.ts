// A descriptor is a number to a step, but it stands for a file and a position. Those that outlive a step are state
// that only a replay can bring back.
import fs from "node:fs";
import type { Access } from "../state/access.js";
import { Resource } from "../state/copies.js";
import type { StateTracker } from "./hook-state.js";

const { closeSync, fstatSync, statSync } = fs;
const DESCRIPTORS = "state:open files";

export interface OpenFile {
  readonly file: string;
  /** Closing the bare descriptor would let the handle close it again, when the number may be another file's. */
  readonly handle?: fs.promises.FileHandle;
}

class OpenFiles extends Resource {
  readonly files = new Map<number, OpenFile>();
  /** The files that the step which last used these left at their paths. */
  present = new Set<number>();

  /** The host may have put another version of a file in its place. */
  isIntact(): boolean {
    return [...this.present].every((fd) => this.isAtItsPath(fd));
  }

  isAtItsPath(fd: number): boolean {
    try {
      return statSync(this.files.get(fd)?.file ?? "").ino === fstatSync(fd).ino;
    } catch {
      return false;
    }
  }

  release(): void {
    for (const [fd, { handle }] of this.files) {
      try {
        if (handle) handle.close().catch(() => {});
        else closeSync(fd);
      } catch {
        // It is closed already.
      }
    }
    this.files.clear();
  }
}

export class Descriptors implements StateTracker {
  #used: OpenFiles | undefined;

  /** Those that earlier steps left open, and the step's own. */
  table(access: Access): Map<number, OpenFile> {
    this.#used ??= access.read(DESCRIPTORS)?.value as OpenFiles | undefined;
    if (!this.#used) {
      this.#used = new OpenFiles();
      access.writes.set(DESCRIPTORS, { tag: "descriptors", value: this.#used });
    }
    return this.#used.files;
  }

  isOpen(file: string): boolean {
    return [...(this.#used?.files.values() ?? [])].some((open) => open.file === file);
  }

  end(access: Access): void {
    const open = this.#used;
    this.#used = undefined;
    if (!open) return;
    for (const [fd, { handle }] of open.files) if (handle?.fd === -1) open.files.delete(fd);
    open.present = new Set([...open.files.keys()].filter((fd) => open.isAtItsPath(fd)));
    if (open.files.size > 0) return;
    if (access.copies.tokenOf(DESCRIPTORS) === undefined) access.writes.delete(DESCRIPTORS);
    else access.writes.set(DESCRIPTORS, null);
  }
}

// Without a tracer, finds the paths that changed after a step had read them.
import fs from "node:fs";
import path from "node:path";

// Bound before any hook or patch.
const { lstatSync, readdirSync } = fs;

type Look = string | readonly string[];

function look(file: string, lists: boolean): Look {
  try {
    const stats = lstatSync(file);
    if (stats.isDirectory()) return lists ? readdirSync(file) : "folder";
    return `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
  } catch {
    return "absent";
  }
}

export class FirstLooks {
  readonly #listings = new Map<string, Look>();
  readonly #states = new Map<string, Look>();

  note(file: string, lists: boolean): void {
    const looks = lists ? this.#listings : this.#states;
    if (!looks.has(file)) looks.set(file, look(file, lists));
  }

  /** Each path with its entries, or else whether it was there. */
  found(): [string, string[] | boolean][] {
    const looks = [...this.#listings, ...this.#states];
    return looks.map(([file, then]) => [file, typeof then === "string" ? then !== "absent" : [...then]]);
  }

  /** Forgets them all, and gives one that is different now though the step did not write it. */
  finish(isOwn: (file: string) => boolean): string | undefined {
    const changed: string[] = [];
    for (const looks of [this.#listings, this.#states]) {
      for (const [file, then] of looks) {
        const now = look(file, looks === this.#listings);
        if (typeof then === "string" || typeof now === "string") changed.push(...(then === now ? [] : [file]));
        else {
          const [before, after] = [new Set(then), new Set(now)];
          const names = [...then.filter((name) => !after.has(name)), ...now.filter((name) => !before.has(name))];
          for (const name of names) changed.push(path.join(file, name));
        }
      }
      looks.clear();
    }
    return changed.find((file) => !isOwn(file));
  }
}

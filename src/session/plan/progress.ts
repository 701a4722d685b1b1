import type { ProgramStep } from "./program.js";

/** How much of the program is known to be up to date, so that a run can start after it. */
export class Progress {
  /** No step before this index has changed, or had its inputs changed from outside, since the last run began. */
  #changedFrom = 0;
  readonly #ids: string[] = [];
  /** After each settled step: how many ids there are up to it, and the time that all up to it took. */
  readonly #totals = [{ ids: 0, ms: 0 }];

  /** How many of the first steps succeeded and will not execute again unless something changes. */
  get settled(): number {
    return this.#totals.length - 1;
  }

  invalidateFrom(index: number): void {
    this.#changedFrom = Math.min(this.#changedFrom, index);
  }

  mayHaveChanged(index: number): boolean {
    return index >= this.#changedFrom;
  }

  /** Returns the index of the first step that the run has to look at. */
  beginRun(): number {
    const first = Math.min(this.#changedFrom, this.settled);
    this.#changedFrom = Infinity;
    return first;
  }

  settle(step: ProgramStep, durationMs: number): void {
    if (step.kind === "step") this.#ids.push(step.id);
    this.#totals.push({ ids: this.#ids.length, ms: this.#total(this.settled).ms + durationMs });
  }

  truncate(count: number): void {
    this.#totals.length = Math.min(count, this.settled) + 1;
    this.#ids.length = this.#total(this.settled).ids;
  }

  /** The first `count` settled steps, less the inputs, and what they took. */
  first(count: number): { ids: string[]; ms: number } {
    const { ids, ms } = this.#total(count);
    return { ids: this.#ids.slice(0, ids), ms };
  }

  #total(count: number): { ids: number; ms: number } {
    return this.#totals[count] as { ids: number; ms: number };
  }
}

import type { Trace } from "../../store/records.js";
import { isInput } from "./program.js";

/** The first steps of the program, as far as they succeeded and need no second look. A run starts after them. */
export class Settled {
  readonly #ids: string[] = [];
  /** After each step: how many ids there are up to it, and the time that all up to it took. */
  readonly #totals = [{ ids: 0, ms: 0 }];

  get count(): number {
    return this.#totals.length - 1;
  }

  add({ step, durationMs }: Trace): void {
    if (!isInput(step)) this.#ids.push(step);
    this.#totals.push({ ids: this.#ids.length, ms: this.#total(this.count).ms + durationMs });
  }

  truncate(count: number): void {
    this.#totals.length = Math.min(count, this.count) + 1;
    this.#ids.length = this.#total(this.count).ids;
  }

  /** The first `count` steps, less the inputs, and what they took. */
  first(count: number): { ids: string[]; ms: number } {
    const { ids, ms } = this.#total(count);
    return { ids: this.#ids.slice(0, ids), ms };
  }

  #total(count: number): { ids: number; ms: number } {
    return this.#totals[count] as { ids: number; ms: number };
  }
}

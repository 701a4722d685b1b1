// Which checkpoints to take, to keep and to resume. A checkpoint is only a kernel in an earlier state, which is told
// the view like any other, so a poor choice here costs time and never changes a result.
import type { Location } from "../../../runtime/protocol.js";
import { Inventory, type RebuildCost } from "../plan/rebuild-cost.js";

const MOST_CHECKPOINTS = 8;
/** Going back to a state that costs less than this to rebuild needs no checkpoint. */
const WORTH_MS = 50;
const NEW_KERNEL_MS = 100;
/** The budget for checkpoints that save little: a fixed time plus a share of the time that steps have taken. */
const ALLOWANCE = { ms: 100, share: 0.02 };

/** For tests: `STEPGRAPH_FORCE_CHECKPOINTS=1` takes one before every step and statement, and resumes one wherever it can. */
export const checkpointsAreForced = (): boolean => process.env.STEPGRAPH_FORCE_CHECKPOINTS === "1";

export interface Checkpoint {
  readonly number: number;
  /** The step that it was taken before, or in. */
  readonly step: string;
  /** The view that the process had been told. */
  readonly told: ReadonlyMap<Location, string>;
  /** Absent for one in the middle of a step, which serves only to go on with that step. */
  readonly inventory?: Inventory;
}

export interface Offer {
  readonly step: string;
  /** The step is the last one, or has just been edited or has failed, and so is likely to be edited next. */
  readonly isAtHand: boolean;
  readonly inventory: Inventory;
  readonly reads: readonly Location[];
  /** It may change what only a new process can change back. */
  readonly irreversible: boolean;
}

export class Checkpoints {
  /** Why the last checkpoint that was wanted could not be taken or resumed, unless one has been taken since. */
  obstacle: string | undefined;
  readonly #cost: RebuildCost;
  readonly #forced = checkpointsAreForced();
  /** Oldest first, each with the time that it saves over the others. */
  readonly #kept = new Map<Checkpoint, number>();
  #count = 0;
  #forkMs = 0;
  #allowanceMs = ALLOWANCE.ms;

  constructor(cost: RebuildCost) {
    this.#cost = cost;
  }

  get all(): Checkpoint[] {
    return [...this.#kept.keys()];
  }

  /** Those taken between steps, the latest first. */
  get betweenSteps(): (Checkpoint & { readonly inventory: Inventory })[] {
    return this.all
      .filter((one): one is Checkpoint & { inventory: Inventory } => one.inventory !== undefined)
      .reverse();
  }

  nextNumber(): number {
    return ++this.#count;
  }

  stepsRan(durationMs: number): void {
    this.#allowanceMs += durationMs * ALLOWANCE.share;
  }

  forkTook(ms: number): void {
    this.#forkMs = ms;
    this.#allowanceMs -= ms;
  }

  /** The time that a checkpoint before this step would save, if that is worth taking one. */
  worth({ isAtHand, inventory, reads, irreversible }: Offer): number | undefined {
    const plenty = Math.max(WORTH_MS, 5 * this.#forkMs);
    const afresh = irreversible ? NEW_KERNEL_MS + this.#toResume(new Inventory(), inventory, reads) : undefined;
    const without = afresh ?? this.#cost.toSupply(new Inventory(), reads, 100 * plenty);
    if (this.#forced) return without;
    if (without < WORTH_MS) return undefined;
    const saves = Math.min(
      without,
      ...this.betweenSteps.map((one) => this.#toResume(one.inventory, inventory, reads, without)),
    );
    return saves >= plenty || (saves >= 1 && (isAtHand || this.#allowanceMs > 0)) ? saves : undefined;
  }

  /** Returns those that have to make room for it. */
  add(checkpoint: Checkpoint, savesMs: number): Checkpoint[] {
    this.obstacle = undefined;
    const dropped = checkpoint.inventory ? this.betweenSteps.filter(({ step }) => step === checkpoint.step) : [];
    const [cheapest] = [...this.#kept].sort(([, a], [, b]) => a - b);
    this.#kept.set(checkpoint, savesMs);
    if (dropped.length > 0 || this.#kept.size <= MOST_CHECKPOINTS || !cheapest) return dropped;
    // The next one now saves what this one did, too.
    const next = this.all[this.all.indexOf(cheapest[0]) + 1] as Checkpoint;
    this.#kept.set(next, (this.#kept.get(next) ?? 0) + cheapest[1]);
    return [cheapest[0]];
  }

  forget(isGone: (checkpoint: Checkpoint) => boolean): void {
    for (const checkpoint of this.all.filter(isGone)) this.#kept.delete(checkpoint);
  }

  /** Whether restoring what the live process lacks is so quick that no checkpoint need be considered. */
  isCheapToRestore(missing: readonly Location[], areSaved: boolean): boolean {
    return !this.#forced && areSaved && this.#cost.toSupply(new Inventory(), missing, WORTH_MS) < WORTH_MS;
  }

  /**
   * The one from which `needs` are cheapest to supply, unless the `live` process or a new one is cheaper still.
   * `live` is absent if that process cannot go on.
   */
  best(
    needs: readonly Location[],
    live: Inventory | undefined,
    tried: ReadonlySet<Checkpoint>,
  ): Checkpoint | undefined {
    const staying = live ? this.#cost.toSupply(live, needs) : Infinity;
    const afresh = NEW_KERNEL_MS + this.#cost.toSupply(new Inventory(), needs);
    // If the live process has to be replaced anyway, its values are lost whichever choice is made.
    const mustLeave = !live || (staying === Infinity && afresh < Infinity);
    let best: Checkpoint | undefined;
    let least = mustLeave ? afresh : staying;
    for (const one of this.betweenSteps.filter((checkpoint) => !tried.has(checkpoint))) {
      const ms = mustLeave ? this.#cost.toSupply(one.inventory, needs) : this.#toResume(one.inventory, live, needs);
      if (ms < least) [best, least] = [one, ms];
    }
    return best;
  }

  toLeave(live: Inventory, checkpoint: Inventory): number {
    return this.#cost.toLeave(live, checkpoint);
  }

  #toResume(checkpoint: Inventory, live: Inventory, needs: readonly Location[], enough?: number): number {
    return this.#cost.toSupply(checkpoint, needs, enough) + this.#cost.toLeave(live, checkpoint);
  }
}

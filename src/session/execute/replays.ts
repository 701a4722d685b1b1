import type { Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import type { Trace } from "../../store/records.js";
import { describe, nameOf } from "../locations.js";
import type { Using } from "../parts.js";
import { type BlockedReason, replayRefusal } from "../plan/planner.js";
import type { ProgramStep } from "../plan/program.js";
import { replayReason } from "../plan/replay-forecast.js";
import type { Reason } from "../types.js";

/** Replays that keep undoing each other are given up after this many of one step. */
const MOST_REPLAYS = 20;

type ReplayParts = Using<"settings" | "program" | "timeline" | "link" | "holds">;

export type ReplayNeed = { readonly locations: readonly Location[] } | { readonly why: string };

/** Steps by their indexes, each with the reason to replay it. */
type Choice = Map<number, Reason>;

/** The steps that one run has to execute again, because what they made is neither live nor saved. */
export class Replays {
  /** The replays that are still to come, by step. */
  readonly #wanted = new Map<string, Reason>();
  readonly #parts: ReplayParts;
  readonly #counts = new Map<number, number>();
  #neededBy: string | undefined;
  #startedOver = false;

  constructor(parts: ReplayParts) {
    this.#parts = parts;
  }

  /** Why the step has to be replayed, if it has. */
  reasonFor(id: string): Reason | undefined {
    return this.#wanted.get(id);
  }

  executed(id: string): void {
    this.#wanted.delete(id);
  }

  /**
   * Schedules the replays that the step `neededBy` needs: of the steps that wrote some locations, or of all steps.
   * Returns the index of the first, or the reason why one may not be replayed.
   */
  async ask(need: ReplayNeed, neededBy: string | undefined): Promise<number | BlockedReason> {
    const { timeline, program, settings, holds } = this.#parts;
    if (neededBy !== this.#neededBy) {
      this.#counts.clear();
      this.#startedOver = false;
    }
    this.#neededBy = neededBy;
    const choice = "why" in need ? await this.#startOver(need.why, "") : await this.#choose(need.locations);
    const stepAt = (at: number) => program.steps[at] as ProgramStep;
    for (const [at, reason] of choice) {
      const refusal =
        holds.replayRefusal(stepAt(at).id) ??
        replayRefusal(stepAt(at), timeline.entries[at]?.trace as Trace, settings.replayEffects ?? false);
      if (!refusal) continue;
      this.#wanted.clear();
      return { kind: "blocked", by: [stepAt(at).id], message: `${reason.message.split(/[:.] /)[0]}, but ${refusal}` };
    }
    for (const [at, reason] of choice) {
      this.#counts.set(at, (this.#counts.get(at) ?? 0) + 1);
      this.#wanted.set(stepAt(at).id, reason);
    }
    return [...choice.keys()].reduce((a, b) => Math.min(a, b), timeline.cursor);
  }

  async #choose(locations: readonly Location[]): Promise<Choice> {
    const choice: Choice = new Map();
    for (const location of locations) {
      const slot = this.#parts.timeline.slots.get(location);
      if (!slot || (this.#counts.get(slot.at) ?? 0) >= MOST_REPLAYS) {
        const why = `${describe(location)} has to be rebuilt, and replaying its step does not bring it back`;
        return this.#startOver(why, nameOf(location));
      }
      const { at, version } = slot;
      const reason = replayReason(location, version, this.#parts.link.obstacle);
      if (!choice.has(at)) choice.set(at, reason);
    }
    return choice;
  }

  /** The last resort: a new kernel, and every step so far in order. */
  async #startOver(why: string, name: string): Promise<Choice> {
    const { entries, cursor } = this.#parts.timeline;
    const reason: Reason = { kind: "replay", name, message: why };
    if (this.#startedOver) throw new StepgraphError("NOT_REPLAYABLE", `Cannot rebuild the state: ${why}.`);
    this.#startedOver = true;
    this.#counts.clear();
    await this.#parts.link.restart(why);
    return new Map(entries.slice(0, cursor).flatMap(({ trace }, at) => (trace ? [[at, reason]] : [])));
  }
}

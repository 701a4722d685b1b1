import type { Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import type { Trace } from "../../store/records.js";
import { describe, nameOf } from "../locations.js";
import type { Using } from "../parts.js";
import { type BlockedReason, replayRefusal } from "../plan/planner.js";
import type { ProgramStep } from "../plan/program.js";
import type { Reason } from "../types.js";

/** Replays that keep undoing each other are given up after this many of one step. */
const MOST_REPLAYS = 20;

type ReplayParts = Using<"settings" | "program" | "timeline" | "link" | "holds">;

/** Steps by their indexes, each with the reason to replay it. */
type Choice = Map<number, Reason>;

/** The steps that one run has to execute again, because what they made is neither live nor saved. */
export class Replays {
  /** By step. The run takes out those that it has executed. */
  readonly wanted = new Map<string, Reason>();
  readonly #parts: ReplayParts;
  readonly #counts = new Map<number, number>();
  #neededBy: string | undefined;
  #startedOver = false;

  constructor(parts: ReplayParts) {
    this.#parts = parts;
  }

  /** Asks for the writers of these locations, for the sake of a step. Gives the first one's index, or a refusal. */
  async ask(locations: readonly Location[], neededBy: string | undefined): Promise<number | BlockedReason> {
    const { timeline, program, settings, holds } = this.#parts;
    if (neededBy !== this.#neededBy) this.#counts.clear();
    this.#neededBy = neededBy;
    const choice = await this.#choose(locations);
    const stepAt = (at: number) => program.steps[at] as ProgramStep;
    for (const [at, reason] of choice) {
      const refusal =
        holds.replayRefusal(stepAt(at).id) ??
        replayRefusal(stepAt(at), timeline.entries[at]?.trace as Trace, settings.replayEffects ?? false);
      if (!refusal) continue;
      this.wanted.clear();
      return { kind: "blocked", by: [stepAt(at).id], message: `${reason.message}, but ${refusal}` };
    }
    for (const [at, reason] of choice) {
      this.#counts.set(at, (this.#counts.get(at) ?? 0) + 1);
      this.wanted.set(stepAt(at).id, reason);
    }
    return [...choice.keys()].reduce((a, b) => Math.min(a, b), timeline.cursor);
  }

  async #choose(locations: readonly Location[]): Promise<Choice> {
    const choice: Choice = new Map();
    for (const location of locations) {
      const at = this.#parts.timeline.slots.get(location)?.at;
      if (at === undefined) throw new StepgraphError("KERNEL_PROTOCOL", `No step made ${describe(location)}.`);
      const reason: Reason = {
        kind: "replay",
        name: nameOf(location),
        message: `${describe(location)} has to be rebuilt`,
      };
      if ((this.#counts.get(at) ?? 0) >= MOST_REPLAYS) return this.#startOver(reason);
      if (!choice.has(at)) choice.set(at, reason);
    }
    return choice;
  }

  /** The last resort: a new kernel, and every step so far in order. */
  async #startOver(reason: Reason): Promise<Choice> {
    const { entries, cursor } = this.#parts.timeline;
    const why = `${reason.message}, and replaying its step does not bring it back`;
    if (this.#startedOver) throw new StepgraphError("NOT_REPLAYABLE", `Cannot rebuild the state: ${why}.`);
    this.#startedOver = true;
    this.#counts.clear();
    await this.#parts.link.restart(why);
    return new Map(entries.slice(0, cursor).flatMap(({ trace }, at) => (trace ? [[at, reason]] : [])));
  }
}

import type { Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import type { Trace } from "../../store/records.js";
import type { Engine } from "../engine.js";
import { describe, nameOf } from "../locations.js";
import { type BlockedReason, replayRefusal } from "../plan/planner.js";
import type { ProgramStep } from "../plan/program.js";
import type { Reason } from "../types.js";

/** Replays that keep undoing each other are given up after this many of one step. */
const MOST_REPLAYS = 20;

/** Steps by their indexes, each with the reason to replay it. */
type Choice = Map<number, Reason>;

/** The steps that one run has to execute again, because what they made is neither live nor saved. */
export class Replays {
  /** By step. The run takes out those that it has executed. */
  readonly wanted = new Map<string, Reason>();
  readonly #engine: Engine;
  readonly #counts = new Map<number, number>();
  #sake: string | undefined;
  #startedOver = false;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Asks for the writers of these locations, for the sake of a step. Gives the first one's index, or a refusal. */
  async ask(locations: readonly Location[], sake: string | undefined): Promise<number | BlockedReason> {
    const { timeline, program, settings } = this.#engine;
    if (sake !== this.#sake) this.#counts.clear();
    this.#sake = sake;
    const choice = await this.#choose(locations);
    const stepAt = (at: number) => program.steps[at] as ProgramStep;
    for (const [at, reason] of choice) {
      const refusal = replayRefusal(stepAt(at), timeline.entries[at]?.trace as Trace, settings.replayEffects ?? false);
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
      const at = this.#engine.timeline.slots.get(location)?.at;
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
    const { entries, cursor } = this.#engine.timeline;
    const why = `${reason.message}, and replaying its step does not bring it back`;
    if (this.#startedOver) throw new StepgraphError("NOT_REPLAYABLE", `Cannot rebuild the state: ${why}.`);
    this.#startedOver = true;
    this.#counts.clear();
    await this.#engine.restart(why);
    return new Map(entries.slice(0, cursor).flatMap(({ trace }, at) => (trace ? [[at, reason]] : [])));
  }
}

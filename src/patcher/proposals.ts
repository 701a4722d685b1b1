// Turns patches, from rules or from a model, into versions of the program that are fit to try.
import { StepgraphError } from "../base/errors.js";
import { ModelError } from "../models/errors.js";
import type { Model, Usage } from "../models/types.js";
import { addUsage, NO_USAGE } from "../models/usage.js";
import type { StepDefinition } from "../session/types.js";
import { type Question, readReply, requestFor } from "./conversation.js";
import { applyPatch, diffSteps, type Patch } from "./patch.js";
import type { Protection } from "./protection.js";

export interface Attempt {
  readonly by: "rule" | "model";
  /**
   * `passed` and `helped` were kept. `no-help` and `broke` ran and were undone, and `outdone` lost to another
   * candidate. `malformed` and `repeated` never ran. `refused` would have got round a check or hidden the failure.
   */
  readonly outcome: "passed" | "helped" | "no-help" | "broke" | "outdone" | "malformed" | "repeated" | "refused";
  /** What came of it, as the model is told. */
  readonly message: string;
  readonly patch?: Patch;
  /** Empty if the patch does not apply. */
  readonly diff: string;
  /** The model's text. */
  readonly reply?: string;
  readonly executed: readonly string[];
  readonly reused: readonly string[];
}

export interface Candidate extends Pick<Attempt, "by" | "diff" | "reply"> {
  readonly patch: Patch;
  readonly steps: readonly StepDefinition[];
}

/** The program's text, whatever its steps are called and wherever blank lines fall. */
const keyOf = (steps: readonly StepDefinition[]): string =>
  JSON.stringify(steps.map(({ source }) => source.replace(/\s+$/gm, "").replace(/^\n+/, "")).filter(Boolean));

/** Remembers what was tried and what that cost. */
export class Proposals {
  readonly attempts: Attempt[] = [];
  usage: Usage = NO_USAGE;
  /** The variables that check functions have read. */
  readonly checked = new Set<string>();
  readonly #protection: Protection;
  readonly #seen = new Set<string>();

  constructor(steps: readonly StepDefinition[], protection: Protection) {
    this.#protection = protection;
    this.#seen.add(keyOf(steps));
  }

  /** `undefined`, with the reason on record, if the patch does not apply, was tried before, or is not allowed. */
  admit(
    from: readonly StepDefinition[],
    read: () => Patch,
    origin: Pick<Attempt, "by" | "reply">,
  ): Candidate | undefined {
    const turnDown = (outcome: Attempt["outcome"], message: string, rest = {}) =>
      void this.attempts.push({ ...origin, outcome, message, diff: "", executed: [], reused: [], ...rest });
    try {
      const patch = read();
      const steps = applyPatch(from, patch);
      const shown = { patch, diff: diffSteps(from, steps) };
      const key = keyOf(steps);
      if (this.#seen.has(key)) {
        return turnDown("repeated", key === keyOf(from) ? "It changes nothing." : "It was already tried.", shown);
      }
      this.#seen.add(key);
      const objection = this.#protection.objection(steps, [...this.checked]);
      if (objection) return turnDown("refused", `It was refused: it ${objection}. Mend the cause instead.`, shown);
      return { ...origin, ...shown, steps };
    } catch (error) {
      if (error instanceof StepgraphError && error.code === "BAD_PATCH") return turnDown("malformed", error.message);
      throw error;
    }
  }

  /** Asks for `count` patches at once. Throws only if every call fails. */
  async ask(
    model: Model,
    from: readonly StepDefinition[],
    { count, signal, ...question }: Omit<Question, "tried" | "variant"> & { count: number; signal?: AbortSignal },
  ): Promise<Candidate[]> {
    const calls = await Promise.allSettled(
      Array.from({ length: count }, (_, variant) =>
        model.generate({ ...requestFor(model, { ...question, tried: this.attempts, variant }), signal }),
      ),
    );
    for (const call of calls) {
      const usage =
        call.status === "fulfilled" ? call.value.usage : call.reason instanceof ModelError && call.reason.usage;
      if (usage) this.usage = addUsage(this.usage, usage);
    }
    signal?.throwIfAborted();
    const replies = calls.flatMap((call) => (call.status === "fulfilled" ? [call.value] : []));
    if (!replies.length) throw (calls[0] as PromiseRejectedResult).reason;
    return replies.flatMap((reply) => {
      const read = () => readReply(reply, question.diagnosis, question.language);
      return this.admit(from, read, { by: "model", reply: reply.text }) ?? [];
    });
  }
}

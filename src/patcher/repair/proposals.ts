// Gets patches, from the rules or from a model, and turns them into versions of the program that are fit to try.
import { StepgraphError } from "../../base/errors.js";
import { ModelError } from "../../models/errors.js";
import type { Model, ModelReply, Usage } from "../../models/types.js";
import { addUsage, NO_USAGE } from "../../models/usage.js";
import type { Incident } from "../diagnose/incident.js";
import { codesOf, type ProgramView } from "../diagnose/program.js";
import type { Diagnosis } from "../diagnose/types.js";
import { applyPatch, badPatch, definitionOf, diffSteps, type Patch, sourcesOf, type Version } from "../patch.js";
import { inspectLibraries, libraryNotes } from "./libraries.js";
import { libraryPatch } from "./library-rules.js";
import { namePatch } from "./name-rules.js";
import { type Question, requestFor } from "./prompt.js";
import { objectionTo } from "./protection.js";
import { readReply, requestedIn } from "./reply.js";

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
  readonly version: Version;
}

/** An incident, and what can be said of it without a model. */
export interface Problem extends Incident {
  /** About the installed packages. */
  readonly facts: readonly string[];
  readonly rulePatch?: Patch;
}

export const versionOf = ({ modules, steps }: ProgramView): Version => [...modules, ...steps].map(definitionOf);

export async function problemOf(incident: Incident, signal?: AbortSignal): Promise<Problem> {
  const forName = namePatch(incident);
  const inspection = forName ? undefined : await inspectLibraries(incident, signal);
  const rulePatch = forName ?? (inspection && libraryPatch(incident, inspection));
  return { ...incident, facts: libraryNotes(inspection, incident.failure.subject), rulePatch };
}

/** The program's text, whatever its steps are called and wherever blank lines fall. */
const keyOf = (steps: Version): string =>
  JSON.stringify(steps.map(({ source }) => source.replace(/\s+$/gm, "").replace(/^\n+/, "")).filter(Boolean));

/** How often, for one patch, the model may ask to see more of the program. */
const MOST_LOOKS = 3;

/** Remembers what was tried and what that cost. */
export class Proposals {
  readonly attempts: Attempt[] = [];
  usage: Usage = NO_USAGE;
  readonly #seen = new Set<string>();
  #wanted: string[] = [];

  constructor(readonly onAttempt?: (attempt: Attempt) => void) {}

  record(
    { version: _version, ...shown }: Partial<Candidate> & Pick<Attempt, "by">,
    outcome: Attempt["outcome"],
    message: string,
    cost: Pick<Attempt, "executed" | "reused"> = { executed: [], reused: [] },
  ): undefined {
    const attempt = { diff: "", ...shown, outcome, message, ...cost };
    this.attempts.push(attempt);
    this.onAttempt?.(attempt);
  }

  /** `undefined`, with the reason on record, if the patch does not apply, was tried before, or is not allowed. */
  admit(incident: Incident, read: () => Patch, origin: Pick<Attempt, "by" | "reply">): Candidate | undefined {
    try {
      const [before, patch] = [versionOf(incident.program), read()];
      const version = applyPatch(before, patch);
      for (const module of incident.program.modules) {
        const source = sourcesOf(version).get(module.id);
        if (source === undefined) throw badPatch(`The module ${module.id} can be changed, but not removed.`);
        if (!module.canHold(source))
          throw badPatch(`${module.id} is not UTF-8, by its coding line. Write characters outside ASCII as escapes.`);
      }
      const candidate = { ...origin, patch, version, diff: diffSteps(before, version) };
      const [key, present] = [keyOf(version), keyOf(before)];
      if (this.#seen.add(present).has(key))
        return this.record(candidate, "repeated", key === present ? "It changes nothing." : "It was already tried.");
      this.#seen.add(key);
      // A library rule only spells the same code anew, so it may also do that inside a check.
      const isExempt = origin.by === "rule" && incident.failure.kind !== "missing-name";
      const objection = !isExempt && objectionTo(incident, version);
      if (!objection) return candidate;
      return this.record(candidate, "refused", `It was refused: it ${objection}. Mend the cause instead.`);
    } catch (error) {
      if (!(error instanceof StepgraphError && error.code === "BAD_PATCH")) throw error;
      return this.record(origin, "malformed", error.message);
    }
  }

  fromRules({ rulePatch, ...incident }: Problem): Candidate | undefined {
    return rulePatch && this.admit(incident, () => rulePatch, { by: "rule" });
  }

  /** Asks for `count` patches at once. Throws only if every call fails. */
  async fromModel(
    model: Model,
    problem: Problem,
    diagnosis: Diagnosis,
    count: number,
    signal?: AbortSignal,
  ): Promise<Candidate[]> {
    const { language } = problem.program;
    const codes = codesOf(problem.program);
    // What went before the last patch that was kept was about another failure.
    const tried = this.attempts
      .slice(this.attempts.findLastIndex(({ outcome }) => outcome === "helped") + 1)
      .filter(({ outcome }) => outcome !== "outdone");
    for (let looks = 0; ; looks++) {
      const question = { diagnosis, language, codes, request: problem.goals.request, wanted: this.#wanted, tried };
      const replies = await this.#generate(model, question, count, signal);
      const asked = replies.map(requestedIn);
      const news = asked.flat().filter((id) => !this.#wanted.includes(id) && codes.some((code) => code.id === id));
      this.#wanted = [...this.#wanted, ...news];
      if (news.length && looks < MOST_LOOKS && asked.every((ids) => ids.length)) continue;
      return replies.flatMap(
        (reply) =>
          this.admit(problem, () => readReply(reply, diagnosis, language), { by: "model", reply: reply.text }) ?? [],
      );
    }
  }

  async #generate(
    model: Model,
    question: Omit<Question, "variant">,
    count: number,
    signal?: AbortSignal,
  ): Promise<ModelReply[]> {
    const calls = await Promise.allSettled(
      Array.from({ length: count }, (_, variant) =>
        model.generate({ ...requestFor(model, { ...question, variant }), signal }),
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
    return replies;
  }
}

// Gets patches, from the rules or from a model, and turns them into versions of the program that are fit to try.
import { StepgraphError } from "../../base/errors.js";
import { ModelError } from "../../models/errors.js";
import type { Model, ModelReply, Usage } from "../../models/types.js";
import { addUsage, NO_USAGE } from "../../models/usage.js";
import type { Symptom } from "../diagnose/diagnose.js";
import type { Goals } from "../diagnose/feedback.js";
import { codesOf, type ProgramView } from "../diagnose/program.js";
import type { Diagnosis } from "../diagnose/types.js";
import { applyPatch, badPatch, definitionOf, diffSteps, type Patch, type Version } from "../patch.js";
import { inspectLibraries, libraryNotes } from "./libraries.js";
import { libraryPatch } from "./library-rules.js";
import { namePatch } from "./name-rules.js";
import { type Question, requestFor } from "./prompt.js";
import { Protection } from "./protection.js";
import { readReply } from "./reply.js";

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

/** A version of the program, what is wrong with it, and what can be said of that without a model. */
export interface Problem {
  readonly program: ProgramView;
  readonly version: Version;
  readonly request: string | undefined;
  readonly protection: Protection;
  /** Facts about the installed packages. */
  readonly notes: readonly string[];
  /** A library rule only spells the same code anew, so it may also do that inside a check. */
  readonly byRule?: { readonly patch: Patch; readonly keepsMeaning: boolean };
}

export const versionOf = ({ modules, steps }: ProgramView): Version => [...modules, ...steps].map(definitionOf);

export async function problemOf(
  program: ProgramView,
  symptom: Symptom,
  goals: Goals,
  signal?: AbortSignal,
): Promise<Problem> {
  const protection = new Protection(program, symptom, goals);
  const forName = namePatch(program, symptom, protection.checks);
  const inspection = forName ? undefined : await inspectLibraries(program, symptom, signal);
  const patch = forName ?? libraryPatch(program, symptom, inspection);
  const byRule = patch && { patch, keepsMeaning: !forName };
  return {
    program,
    version: versionOf(program),
    request: goals.request,
    protection,
    notes: libraryNotes(inspection, symptom),
    byRule,
  };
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

  /** `undefined`, with the reason on record, if the patch does not apply, was tried before, or is not allowed. */
  admit(problem: Problem, read: () => Patch, origin: Pick<Attempt, "by" | "reply">): Candidate | undefined {
    const turnDown = (outcome: Attempt["outcome"], message: string, rest = {}) =>
      void this.attempts.push({ ...origin, outcome, message, diff: "", executed: [], reused: [], ...rest });
    try {
      const patch = read();
      const version = applyPatch(problem.version, patch);
      const gone = problem.program.modules.find((module) => !version.some(({ id }) => id === module.id));
      if (gone) throw badPatch(`The module ${gone.id} can be changed, but not removed.`);
      const shown = { patch, diff: diffSteps(problem.version, version) };
      const [key, present] = [keyOf(version), keyOf(problem.version)];
      if (this.#seen.add(present).has(key))
        return turnDown("repeated", key === present ? "It changes nothing." : "It was already tried.", shown);
      this.#seen.add(key);
      const isExempt = patch === problem.byRule?.patch && problem.byRule.keepsMeaning;
      const objection = !isExempt && problem.protection.objection(version);
      if (objection) return turnDown("refused", `It was refused: it ${objection}. Mend the cause instead.`, shown);
      return { ...origin, ...shown, version };
    } catch (error) {
      if (error instanceof StepgraphError && error.code === "BAD_PATCH") return turnDown("malformed", error.message);
      throw error;
    }
  }

  fromRules(problem: Problem): Candidate | undefined {
    const patch = problem.byRule?.patch;
    return patch && this.admit(problem, () => patch, { by: "rule" });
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
      const wanted = this.#wanted;
      const replies = await this.#generate(
        model,
        { diagnosis, language, codes, request: problem.request, wanted, tried },
        count,
        signal,
      );
      const read = replies.map((reply) => ({
        text: reply.text,
        answer: attempted(() => readReply(reply, diagnosis, language)),
      }));
      const asked = read.flatMap(({ answer }) => (Array.isArray(answer) ? answer : []));
      const news = asked.filter((id) => !wanted.includes(id) && codes.some((code) => code.id === id));
      this.#wanted = [...wanted, ...news];
      if (news.length && looks < MOST_LOOKS && read.every(({ answer }) => Array.isArray(answer))) continue;
      return read.flatMap(({ text, answer }) => {
        const patchOf = () => {
          if (Array.isArray(answer)) throw badPatch("All of that which exists has been shown. Send a patch.");
          if (answer instanceof Error) throw answer;
          return answer;
        };
        return this.admit(problem, patchOf, { by: "model", reply: text }) ?? [];
      });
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

function attempted<T>(work: () => T): T | Error {
  try {
    return work();
  } catch (error) {
    return error as Error;
  }
}

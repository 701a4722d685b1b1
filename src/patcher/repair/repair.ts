// The loop: diagnose, patch, re-run what is stale, judge.
import { ModelError } from "../../models/errors.js";
import type { Model } from "../../models/types.js";
import type { Session } from "../../session/session.js";
import { checkProbeMs, explain } from "../diagnose/diagnose.js";
import { type Failure, failureOf } from "../diagnose/failure.js";
import { type Goals, goalsOf } from "../diagnose/feedback.js";
import { incidentOf } from "../diagnose/incident.js";
import type { Diagnosis } from "../diagnose/types.js";
import { applyPatch, changedIds, diffSteps, sourcesOf, type Version } from "../patch.js";
import { Draft } from "./draft.js";
import { type Candidate, type Problem, Proposals, problemOf, versionOf } from "./proposals.js";
import { guardedFiles, judge, type Outcome, observe, untested, type Verdict } from "./trial.js";
import type { RepairOptions, RepairResult } from "./types.js";

interface Trial extends Verdict {
  readonly candidate: Candidate;
  readonly after: Outcome;
  readonly executed: readonly string[];
}

type Ending = Pick<RepairResult, "status" | "message" | "error"> & { readonly confirmed?: boolean };

const MAX_RULES_IN_A_ROW = 12;
/** Each fork has a new kernel. If that would take longer than this to come to the session's state, none is made. */
const MOST_REBUILD_MS = 200;
/** Patches that help are free, so this alone ends a series of them that leads nowhere. */
const MOST_KEPT = 100;
const isKept = ({ outcome }: Verdict) => outcome === "passed" || outcome === "helped";
const sizeOf = ({ candidate }: Trial) => (candidate.diff.match(/^(?!\+\+\+ |--- )[-+].*/gm) ?? []).join("\n").length;

export class Repair {
  readonly #session: Session;
  readonly #model: Model | undefined;
  readonly #options: RepairOptions;
  readonly #goals: Goals;
  readonly #draft: Draft;
  readonly #proposals: Proposals;
  /** The errors for which the rules had nothing that helped. */
  readonly #beyondRules = new Set<string>();
  #isGuarded: (file: string) => boolean = () => false;
  #best: Version | undefined;
  #diagnosis: Diagnosis | undefined;

  constructor(session: Session, model: Model | undefined, options: RepairOptions) {
    this.#session = session;
    this.#model = model;
    this.#options = options;
    this.#goals = goalsOf(options.feedback, session.definitions());
    this.#draft = new Draft(session);
    this.#proposals = new Proposals(options.onAttempt);
  }

  async run(): Promise<RepairResult> {
    let ending: Ending | undefined;
    try {
      ending = await this.#loop();
    } catch (error) {
      if (this.#options.signal?.aborted) ending = { status: "cancelled", message: "The repair was cancelled." };
      else if (error instanceof ModelError) ending = { status: "model-failed", message: error.message, error };
      else throw error;
    } finally {
      if (ending?.status !== "mended") await this.#draft.discard();
    }
    const { attempts, usage } = this.#proposals;
    const ran = new Set(attempts.flatMap(({ executed }) => executed));
    const steps = this.#session.steps();
    const ok = ending.status === "mended" || ending.status === "nothing-to-mend";
    const diff = this.#best ? diffSteps(this.#draft.originalOf(this.#best), this.#best) : "";
    return {
      ok,
      confirmed: false,
      ...ending,
      diff: ok ? diff : "",
      partialDiff: ok ? "" : diff,
      files: this.#draft.files,
      attempts,
      diagnosis: this.#diagnosis,
      executed: steps.filter(({ id }) => ran.has(id)).map(({ id }) => id),
      reused: steps.filter(({ id, status }) => !ran.has(id) && status === "success").map(({ id }) => id),
      usage,
    };
  }

  async #loop(): Promise<Ending> {
    const { maxAttempts = 5, candidates: count = 1, signal } = this.#options;
    const probeMs = checkProbeMs(this.#options.probeMs);
    let goals = this.#goals;
    const first = await observe(this.#session, goals, signal);
    if (first.passes && !goals.request) return { status: "nothing-to-mend", message: "Every step and check passes." };
    this.#isGuarded = guardedFiles(first.program, goals);

    let best = first;
    for (let inVain = 0, kept = 0; !best.passes || goals.request; kept++) {
      const failure = best.passes ? { kind: "request" as const, message: goals.request ?? "" } : best.failure;
      if (!failure) return { status: "blocked", message: blockedMessage(best) };
      this.#draft.learn(best.program);
      const problem = await this.#problemIn(best, failure, goals);
      const byRule = this.#proposals.fromRules(problem);
      // What a rule is about to mend is not worth probing.
      this.#diagnosis = await explain(problem, { probeMs: byRule ? 0 : probeMs, facts: problem.facts, signal });
      if (kept >= MOST_KEPT)
        return { status: "gave-up", message: `${kept} patches helped, and the program still fails.` };

      let trial = byRule && (await this.#tryAll(best, [byRule]));
      if (!this.#model) trial ??= await this.#mendAnother(best);
      while (!trial) {
        if (!this.#model)
          return { status: "needs-model", message: "No rule mends this, and there is no model to ask." };
        if (inVain >= maxAttempts) return { status: "gave-up", message: `No patch passed in ${maxAttempts} attempts.` };
        trial = await this.#tryAll(
          best,
          await this.#proposals.fromModel(this.#model, problem, this.#diagnosis, count, signal),
        );
        if (!trial) inVain++;
      }
      best = trial.after;
      this.#best = trial.candidate.version;
      // Nothing can test a sentence: a patch that was made in view of it, and passes, is taken as its answer.
      if (trial.candidate.by === "model" && best.passes) goals = { ...goals, request: undefined };
    }
    return this.#success(best, first.passes);
  }

  /** With no model to get past the first failure, the rules may still mend steps that do not depend on it. */
  async #mendAnother(best: Outcome): Promise<Trial | undefined> {
    for (const { id, status, error } of best.program.steps) {
      if (status !== "failed" || !error || id === best.failure?.step || this.#beyondRules.has(error.message)) continue;
      const candidate = this.#proposals.fromRules(await this.#problemIn(best, failureOf(id, error)));
      const trial = candidate && (await this.#tryAll(best, [candidate]));
      if (trial) return trial;
      this.#beyondRules.add(error.message);
    }
    return undefined;
  }

  /** Checks that passed all along say nothing of whether a request was met. */
  async #success({ program }: Outcome, passedBefore: boolean): Promise<Ending> {
    const version = this.#best ?? [];
    const original = sourcesOf(this.#draft.originalOf(version));
    const changed = changedIds(original, sourcesOf(version));
    const unchecked = passedBefore ? changed : await untested(program, this.#goals, changed, original);
    if (!passedBefore && changed.length && !unchecked.length)
      return { status: "mended", confirmed: true, message: "Every step and check passes." };
    const what = unchecked.length ? `the change to ${unchecked.join(", ")}` : "the change";
    return { status: "mended", message: `Every step runs, but no check tested ${what}. Read the diff.` };
  }

  /** Returns the trial that is kept, which the session then holds. */
  async #tryAll(best: Outcome, candidates: readonly Candidate[]): Promise<Trial | undefined> {
    let queue = candidates;
    let trials: readonly Trial[] = [];
    if (candidates.length > 1) {
      const inTurn = this.#session.rebuildMs() > MOST_REBUILD_MS;
      trials = await (inTurn ? this.#tryInTurn(best, candidates) : this.#tryOnForks(best, candidates));
      const ranked = trials
        .filter(isKept)
        .sort((a, b) => Number(b.after.passes) - Number(a.after.passes) || sizeOf(a) - sizeOf(b));
      for (const trial of trials) if (!isKept(trial)) this.#record(trial);
      queue = ranked.map(({ candidate }) => candidate);
    }
    for (const [index, candidate] of queue.entries()) {
      const trial = await this.#try(best, candidate, this.#draft);
      // After a trial in this session, its steps are reused.
      const earlier = trials.find((one) => one.candidate.patch === candidate.patch)?.executed ?? [];
      this.#record({ ...trial, executed: [...new Set([...earlier, ...trial.executed])] });
      if (!isKept(trial)) continue;
      for (const loser of queue.slice(index + 1))
        this.#proposals.record(loser, "outdone", "Another candidate was smaller or did more.");
      return trial;
    }
    return undefined;
  }

  /** Each starts from the live state, or from a checkpoint of it. */
  async #tryInTurn(best: Outcome, candidates: readonly Candidate[]): Promise<Trial[]> {
    const trials: Trial[] = [];
    for (const candidate of candidates) trials.push(await this.#try(best, candidate, this.#draft));
    return trials;
  }

  async #tryOnForks(best: Outcome, candidates: readonly Candidate[]): Promise<Trial[]> {
    const settled = await Promise.allSettled(
      candidates.map(async (candidate) => {
        const fork = await this.#session.fork();
        return this.#try(best, candidate, new Draft(fork, this.#draft)).finally(() => fork.close());
      }),
    );
    return settled.map((one) => {
      if (one.status === "rejected") throw one.reason;
      return one.value;
    });
  }

  /** Rules finish what a model's patch leaves undone, such as the import of a module that it starts to use. */
  async #try(best: Outcome, given: Candidate, draft: Draft): Promise<Trial> {
    let { patch, version } = given;
    const context = { isGuarded: this.#isGuarded, goals: this.#goals, byRule: given.by === "rule" };
    const executed = new Set<string>();
    for (let count = 0; ; count++) {
      await draft.put(version);
      const after = await observe(draft.session, this.#goals, this.#options.signal);
      for (const id of after.report.executed) executed.add(id);
      const verdict = judge(best, after, context);
      const left = !isKept(verdict) && after.failure?.message !== best.failure?.message && after.failure;
      const more =
        left && count < MAX_RULES_IN_A_ROW && new Proposals().fromRules(await this.#problemIn(after, left))?.patch;
      if (!more || more.edits.some(({ op, step }) => op !== "insert" && !version.some(({ id }) => id === step))) {
        const candidate = { ...given, patch, version, diff: diffSteps(versionOf(best.program), version) };
        return { ...verdict, candidate, after, executed: [...executed] };
      }
      patch = { why: [patch.why, more.why].filter(Boolean).join("; "), edits: [...patch.edits, ...more.edits] };
      version = applyPatch(version, more);
    }
  }

  #record({ candidate, outcome, message, executed, after }: Trial): void {
    const reused = after.report.reused.filter((id) => !executed.includes(id));
    this.#proposals.record(candidate, outcome, message, { executed, reused });
  }

  #problemIn({ program }: Outcome, failure: Failure, goals = this.#goals): Promise<Problem> {
    return problemOf(incidentOf(program, failure, goals), this.#options.signal);
  }
}

function blockedMessage({ report }: Outcome): string {
  const [id = ""] = report.blocked;
  return `No step fails, but step ${id} is blocked: ${report.reasons[id]?.message}.`;
}

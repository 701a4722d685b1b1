// The loop: diagnose, patch, re-run what is stale, judge.
import { isDeepStrictEqual } from "node:util";
import { StepgraphError } from "../base/errors.js";
import { ModelError } from "../models/errors.js";
import type { Model, Usage } from "../models/types.js";
import type { Session } from "../session/session.js";
import type { StepDefinition } from "../session/types.js";
import { type Diagnosis, explain } from "./diagnose.js";
import { type Demands, demandsOf, type Feedback } from "./feedback.js";
import { applyPatch, definitionOf, diffSteps } from "./patch.js";
import { type Probing, probingOf } from "./probe.js";
import { type Attempt, type Candidate, Proposals } from "./proposals.js";
import { Protection } from "./protection.js";
import { rulePatch } from "./rules.js";
import { type Guarded, guardedBy, judge, type Outcome, observe, type Verdict } from "./trial.js";

export interface RepairOptions {
  /** Beside the steps that fail, which need no mention. */
  readonly feedback?: Feedback;
  /** How often the model is asked. Rules do not count. Default 5. */
  readonly maxAttempts?: number;
  /** How many patches to ask for each time, and try side by side on forks. Default 1. */
  readonly candidates?: number;
  /** For each diagnosis; see `DiagnoseOptions`. */
  readonly probeMs?: number;
  readonly signal?: AbortSignal;
  readonly onAttempt?: (attempt: Attempt) => void;
}

export interface RepairResult {
  /** Every step and check passes, and any request was answered with a patch. Otherwise the session is as it was. */
  readonly ok: boolean;
  readonly status: "mended" | "nothing-to-mend" | "gave-up" | "needs-model" | "blocked" | "model-failed" | "cancelled";
  readonly message: string;
  /** From the program as it was to the program as it is. */
  readonly diff: string;
  readonly attempts: readonly Attempt[];
  /** The last one made: of what was mended last, or of what is still wrong. */
  readonly diagnosis?: Diagnosis;
  /** The steps that any attempt executed, and those that none had to. */
  readonly executed: readonly string[];
  readonly reused: readonly string[];
  readonly usage: Usage;
  /** With `model-failed`. */
  readonly error?: ModelError;
}

interface Trial extends Verdict {
  readonly candidate: Candidate;
  readonly after: Outcome;
  readonly executed: readonly string[];
}

type Ending = Pick<RepairResult, "status" | "message" | "error">;
/** Puts a version of the program in a session and runs it. */
type Run = (steps: readonly StepDefinition[]) => Promise<Outcome>;

const MAX_RULES_IN_A_ROW = 12;
const isKept = ({ outcome }: Verdict) => outcome === "passed" || outcome === "helped";
const sizeOf = ({ candidate }: Trial) => (candidate.diff.match(/^(?!\+\+\+ |--- )[-+].*/gm) ?? []).join("\n").length;

export class Repair {
  readonly #session: Session;
  readonly #model: Model | undefined;
  readonly #options: RepairOptions;
  readonly #original: readonly StepDefinition[];
  readonly #demands: Demands;
  readonly #protection: Protection;
  readonly #proposals: Proposals;
  readonly #probing: Probing | undefined;
  #guarded: Guarded = { steps: [], isFile: () => false };
  #placed: readonly StepDefinition[];
  #diagnosis: Diagnosis | undefined;
  #announced = 0;
  #touched = false;
  #neverRan = new Set<string>();

  constructor(session: Session, model: Model | undefined, options: RepairOptions) {
    this.#session = session;
    this.#model = model;
    this.#options = options;
    this.#original = this.#placed = session.steps().map(definitionOf);
    this.#demands = demandsOf(options.feedback, this.#original);
    this.#protection = new Protection(this.#original, session.info.language, this.#demands.checkSteps);
    this.#proposals = new Proposals(this.#original, this.#protection);
    this.#probing = probingOf(session, this.#demands, options.probeMs);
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
      if (ending?.status !== "mended") await this.#restore();
    }
    this.#announce();
    const { attempts, usage } = this.#proposals;
    const ran = new Set(attempts.flatMap(({ executed }) => executed));
    const steps = this.#session.steps();
    return {
      ok: ending.status === "mended" || ending.status === "nothing-to-mend",
      ...ending,
      diff: diffSteps(this.#original, this.#placed),
      attempts,
      diagnosis: this.#diagnosis,
      executed: steps.filter(({ id }) => ran.has(id)).map(({ id }) => id),
      reused: steps.filter(({ id, status }) => !ran.has(id) && status === "success").map(({ id }) => id),
      usage,
    };
  }

  async #loop(): Promise<Ending> {
    const { maxAttempts = 5, candidates: count = 1, signal } = this.#options;
    const { language } = this.#session.info;
    let { request } = this.#demands;
    let best = await this.#runHere(this.#original);
    this.#neverRan = new Set(best.program.steps.filter(({ status }) => status === "pending").map(({ id }) => id));
    this.#protection.onlyRequested = best.passes && !this.#demands.checks.length;
    this.#guarded = guardedBy(this.#session, this.#protection.checks, this.#demands);
    if (best.passes && !request) return { status: "nothing-to-mend", message: "Every step and check passes." };

    for (let asked = 0, fresh = true; !best.passes || request; ) {
      let candidates: Candidate[] = [];
      if (fresh) {
        const symptom = best.passes && request ? { kind: "request" as const, message: request } : best.failure;
        if (!symptom) return { status: "blocked", message: blockedMessage(best) };
        for (const name of best.checks?.flatMap(({ reads }) => reads) ?? []) this.#proposals.checked.add(name);
        const context = { protection: this.#protection, request, probing: this.#probing, signal };
        this.#diagnosis = await explain(best.program, symptom, context);
        const patch = rulePatch(best.program, symptom, this.#protection);
        candidates = [(patch && this.#proposals.admit(best.steps, () => patch, { by: "rule" })) ?? []].flat();
      }
      if (!candidates.length) {
        if (!this.#model)
          return { status: "needs-model", message: "No rule mends this, and there is no model to ask." };
        if (asked++ >= maxAttempts)
          return { status: "gave-up", message: `No patch passed in ${maxAttempts} attempts.` };
        const diagnosis = this.#diagnosis as Diagnosis;
        candidates = await this.#proposals.ask(this.#model, best.steps, {
          diagnosis,
          language,
          request,
          count,
          signal,
        });
      }
      const kept = await this.#tryAll(best, candidates);
      this.#announce();
      fresh = kept !== undefined;
      best = kept?.after ?? best;
      // Nothing can test a sentence: a patch that was made in view of it, and passes, is taken as its answer.
      if (kept?.candidate.by === "model" && best.passes) request = undefined;
    }
    return { status: "mended", message: "Every step and check passes." };
  }

  /** Returns the trial that is kept, which the session then holds. */
  async #tryAll(best: Outcome, candidates: readonly Candidate[]): Promise<Trial | undefined> {
    let queue = candidates;
    if (candidates.length > 1) {
      const trials = await this.#tryOnForks(best, candidates);
      const ranked = trials
        .filter(isKept)
        .sort((a, b) => Number(b.after.passes) - Number(a.after.passes) || sizeOf(a) - sizeOf(b));
      for (const trial of trials) if (!isKept(trial)) this.#record(trial);
      queue = ranked.map(({ candidate }) => candidate);
    }
    for (const [index, candidate] of queue.entries()) {
      const trial = await this.#try(best, candidate, (steps) => this.#runHere(steps));
      this.#record(trial);
      if (!isKept(trial)) continue;
      const message = "Another candidate was smaller or did more.";
      for (const loser of queue.slice(index + 1)) {
        const { steps: _steps, ...shown } = loser;
        this.#proposals.attempts.push({ ...shown, outcome: "outdone", message, executed: [], reused: [] });
      }
      return trial;
    }
    return undefined;
  }

  async #tryOnForks(best: Outcome, candidates: readonly Candidate[]): Promise<Trial[]> {
    const settled = await Promise.allSettled(
      candidates.map(async (candidate) => {
        const fork = await this.#session.fork();
        try {
          return await this.#try(best, candidate, async (steps) => {
            await fork.setSteps(steps);
            return observe(fork, this.#demands, this.#options.signal);
          });
        } finally {
          await fork.close();
        }
      }),
    );
    return settled.map((one) => {
      if (one.status === "rejected") throw one.reason;
      return one.value;
    });
  }

  /** Rules finish what a patch leaves undone, such as the import of a module that it starts to use. */
  async #try(best: Outcome, given: Candidate, run: Run): Promise<Trial> {
    let { patch } = given;
    let after = await run(given.steps);
    const executed = new Set(after.report.executed);
    let verdict = judge(best, after, this.#guarded);
    for (let count = 0; count < MAX_RULES_IN_A_ROW && !isKept(verdict) && after.failure; count++) {
      const more =
        after.failure.message !== best.failure?.message && rulePatch(after.program, after.failure, this.#protection);
      const steps = more && applyPatch(after.steps, more);
      if (!steps || this.#protection.objection(steps, [...this.#proposals.checked])) break;
      patch = { why: [patch.why, more.why].filter(Boolean).join("; "), edits: [...patch.edits, ...more.edits] };
      after = await run(steps);
      for (const id of after.report.executed) executed.add(id);
      verdict = judge(best, after, this.#guarded);
    }
    // A rule is certain of the name that it supplied, even if the same line now fails for another reason.
    const supplied =
      given.by === "rule" &&
      verdict.outcome === "no-help" &&
      after.failure?.kind !== "syntax" &&
      after.failure?.message !== best.failure?.message;
    if (supplied) verdict = { outcome: "helped", message: `It helped, and was kept. Now: ${after.failure?.message}` };
    const candidate = { ...given, patch, steps: after.steps, diff: diffSteps(best.steps, after.steps) };
    return { ...verdict, candidate, after, executed: [...executed] };
  }

  #record({ candidate: { steps: _steps, ...shown }, outcome, message, executed, after }: Trial): void {
    const reused = after.report.reused.filter((id) => !executed.includes(id));
    this.#proposals.attempts.push({ ...shown, outcome, message, executed, reused });
  }

  #announce(): void {
    for (const attempt of this.#proposals.attempts.slice(this.#announced)) {
      this.#announced++;
      this.#options.onAttempt?.(attempt);
    }
  }

  async #runHere(steps: readonly StepDefinition[]): Promise<Outcome> {
    await this.#place(steps);
    return observe(this.#session, this.#demands, this.#options.signal);
  }

  /** Not cancellable: its run is what takes back the variables and files of the patches. */
  async #restore(): Promise<void> {
    if (!this.#touched) return;
    // A blocked step shows the outputs of its last execution. One that had none forgets the attempts' by leaving.
    await this.#place(this.#original.filter(({ id }) => !this.#neverRan.has(id)));
    await this.#place(this.#original);
    await this.#session.run({ retryFailed: false });
  }

  /** Leaves at most one change in the session's history, so that one `undo` takes back a whole repair. */
  async #place(steps: readonly StepDefinition[]): Promise<void> {
    if (isDeepStrictEqual(steps, this.#placed)) return;
    if (!isDeepStrictEqual(this.#session.steps().map(definitionOf), this.#placed)) {
      throw new StepgraphError(
        "SESSION_CHANGED",
        "The steps were changed during a repair. They are left as they are now.",
      );
    }
    if (this.#placed !== this.#original) await this.#session.undo();
    this.#placed = this.#original;
    if (isDeepStrictEqual(steps, this.#original)) return;
    await this.#session.setSteps(steps);
    this.#placed = steps;
    this.#touched = true;
  }
}

function blockedMessage({ report }: Outcome): string {
  const [id = ""] = report.blocked;
  return `No step fails, but step ${id} is blocked: ${report.reasons[id]?.message}.`;
}

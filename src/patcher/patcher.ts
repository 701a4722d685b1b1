import { StepgraphError } from "../base/errors.js";
import type { Model, Usage } from "../models/types.js";
import { NO_USAGE } from "../models/usage.js";
import type { Session } from "../session/session.js";
import { type DiagnoseOptions, diagnose, examine, explain } from "./diagnose/diagnose.js";
import type { Target } from "./diagnose/program.js";
import type { Diagnosis } from "./diagnose/types.js";
import type { Patch } from "./patch.js";
import { type Attempt, Proposals, problemOf } from "./repair/proposals.js";
import { Repair } from "./repair/repair.js";
import type { RepairOptions, RepairResult } from "./repair/types.js";

export interface PatcherOptions {
  /** Without one, only the rules propose patches. */
  readonly model?: Model;
}

export interface ProposeOptions extends DiagnoseOptions {
  /** How often the model is asked for a patch that applies and is allowed. Default 3. */
  readonly maxAttempts?: number;
  /** Patches of the steps as they are now that the caller has tried, and what came of each. None is proposed again. */
  readonly tried?: readonly { readonly patch: Patch; readonly message: string }[];
}

export interface Proposal {
  /** Absent if nothing is wrong. */
  readonly diagnosis?: Diagnosis;
  /** Absent if none was found. It applies and spares the checks, but has not been run. */
  readonly patch?: Patch;
  readonly diff: string;
  /** The patches that were turned down. */
  readonly attempts: readonly Attempt[];
  readonly usage: Usage;
}

function requireCount(name: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= least)) return;
  throw new StepgraphError("BAD_ARGUMENT", `${name} must be a whole number, at least ${least}, not ${String(value)}.`);
}

const underRepair = new WeakSet<Session>();

/** Turns feedback into a small edit of the step at fault. */
export class Patcher {
  readonly #model: Model | undefined;

  constructor({ model }: PatcherOptions = {}) {
    if (model !== undefined && typeof model?.generate !== "function") {
      throw new StepgraphError(
        "BAD_ARGUMENT",
        'model must be a Model, such as createModel from "stepgraph/models" gives.',
      );
    }
    this.#model = model;
  }

  diagnose(target: Target, options: DiagnoseOptions = {}): Promise<Diagnosis | undefined> {
    return diagnose(target, options);
  }

  /** Finds a patch and changes nothing, for callers who execute steps themselves. */
  async propose(target: Target, options: ProposeOptions = {}): Promise<Proposal> {
    const { maxAttempts = 3, tried = [], signal } = options;
    requireCount("maxAttempts", maxAttempts, 0);
    const incident = await examine(target, options);
    if (!incident) return { diff: "", attempts: [], usage: NO_USAGE };

    const problem = await problemOf(incident, signal);
    const diagnosis = await explain(problem, { ...options, facts: problem.facts });
    const proposals = new Proposals();
    for (const { patch, message } of tried) {
      const { diff } = proposals.admit(problem, () => patch, { by: "model" }) ?? {};
      if (diff) proposals.record({ by: "model", diff }, "no-help", message);
    }
    const earlier = proposals.attempts.length;
    let candidate = proposals.fromRules(problem);
    for (let asked = 0; !candidate && this.#model && asked < maxAttempts; asked++)
      [candidate] = await proposals.fromModel(this.#model, problem, diagnosis, 1, signal);
    const attempts = proposals.attempts.slice(earlier);
    return { diagnosis, patch: candidate?.patch, diff: candidate?.diff ?? "", attempts, usage: proposals.usage };
  }

  /** Patches the session until its steps and the feedback's checks pass, or else leaves it as it was. */
  async repair(session: Session, options: RepairOptions = {}): Promise<RepairResult> {
    if (typeof session?.run !== "function") {
      throw new StepgraphError("BAD_ARGUMENT", "repair needs a Session. With a bare graph, use propose.");
    }
    requireCount("maxAttempts", options.maxAttempts, 0);
    requireCount("candidates", options.candidates, 1);
    if (underRepair.has(session)) throw new StepgraphError("BAD_ARGUMENT", "This session is already being repaired.");
    underRepair.add(session);
    try {
      return await new Repair(session, this.#model, options).run();
    } finally {
      underRepair.delete(session);
    }
  }
}

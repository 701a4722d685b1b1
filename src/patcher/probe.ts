// Evidence by experiment: a step in which one small change makes the failure go away is likely the step at fault.
import { StepgraphError } from "../base/errors.js";
import { anySignal } from "../base/signals.js";
import { Session } from "../session/session.js";
import type { StepDefinition } from "../session/types.js";
import { type Clue, clue, type Evidence } from "./evidence.js";
import { type Demands, failedChecks } from "./feedback.js";
import { groupBy } from "./group-by.js";
import { definitionOf, sourcesOf } from "./patch.js";
import type { Target } from "./program.js";
import type { Protection } from "./protection.js";
import { SUSPECTS_THAT_COUNT, type Suspect } from "./rank.js";
import { clip } from "./render.js";
import { variantsOf } from "./variants.js";
import { vocabularyOf } from "./vocabulary.js";

export interface Probing {
  readonly session: Session;
  readonly demands: Demands;
  readonly budgetMs: number;
}

export function probingOf(target: Target, demands: Demands, probeMs = 0): Probing | undefined {
  if (typeof probeMs !== "number" || !(probeMs >= 0 && probeMs < 2 ** 31))
    throw new StepgraphError("BAD_ARGUMENT", `probeMs must be a number of milliseconds, not ${String(probeMs)}.`);
  if (probeMs === 0) return undefined;
  if (target instanceof Session) return { session: target, demands, budgetMs: Math.ceil(probeMs) };
  throw new StepgraphError("BAD_ARGUMENT", "probeMs needs a Session, since a bare graph executes nothing.");
}

/** Their place is known already, or each probe would take as long as the time limit. */
const NOT_PROBED = /^(?:syntax|missing-name|missing-module|timeout|crash|request)$/;
const MOST_SUSPECTS = 30;

/** `further`: the program gets past the failure and fails later. `stirs`: it fails there in another way. */
type Outcome = "passes" | "further" | "stirs" | "same" | "breaks";

interface Probe {
  readonly step: string;
  readonly source: string;
  readonly weight: number;
  /** The change, in words. */
  readonly change: string;
}

type Trial = Probe & { readonly outcome: Outcome };

/** Every variant of every suspect, those first that are likeliest to pass. */
function probesFor(evidence: Evidence, suspects: readonly Suspect[]): Probe[] {
  const { program, outline, failure } = evidence;
  const sources = sourcesOf(program.steps.filter(({ id }) => !outline.onlyImports(id)));
  const vocabulary = vocabularyOf(evidence);
  // The step that raised is among the first three in any case, so there is less to learn from it.
  const mostForRaiser = (suspects.find(({ step }) => step !== failure.step)?.score ?? 1) / 2;
  const all = suspects.slice(0, MOST_SUSPECTS).flatMap(({ step, score }) => {
    const source = sources.get(step) ?? "";
    const variants = variantsOf(source, vocabulary(step));
    const promise = (step === failure.step ? Math.min(score, mostForRaiser) : score) / variants.length ** 0.3;
    return variants.map(({ at, length, text, chance, weight }) => {
      const [line, old] = [source.slice(0, at).split("\n").length, clip(source.slice(at, at + length), 60)];
      const change = `line ${line} ${text ? `has \`${clip(text, 80)}\` for \`${old}\`` : `lacks \`${old}\``}`;
      const changed = source.slice(0, at) + text + source.slice(at + length);
      return { step, source: changed, weight, change, promise: promise * chance };
    });
  });
  all.sort((a, b) => b.promise - a.promise);
  return [...groupBy(all, ({ step, source }) => `${step} ${source}`).values()].flatMap((same) => same.slice(0, 1));
}

/** The strengths add to the log of a step's odds. They are rounded from a fit to the development faults. */
function* cluesOf(trials: readonly Trial[], raiser: string | undefined): Iterable<Clue> {
  const passing = trials.filter(({ outcome }) => outcome === "passes");
  for (const [step, own] of groupBy(trials, (trial) => trial.step)) {
    const pass = passing.find((trial) => trial.step === step);
    const [further] = own.filter(({ outcome }) => outcome === "further").sort((a, b) => b.weight - a.weight);
    if (pass) {
      // Some change at the place of a failure nearly always stops it.
      const strength = step === raiser ? 0.5 : 1.1 + 2.2 * pass.weight + 1.3 / passing.length;
      yield clue(step, "probed", strength, `the failure goes away if ${pass.change}`);
    } else if (further && step !== raiser)
      yield clue(step, "probed", 1.1 * further.weight, `the program gets further if ${further.change}`);
    const stirring = own.filter(({ outcome }) => outcome !== "same" && outcome !== "breaks");
    if (step !== raiser) yield clue(step, "stirs", (1.8 * stirring.length) / (own.length + 2));
  }
}

/** A changed step may do what it never did before, so this is only ever run with no way out of its own workspace. */
async function sealedFork(session: Session): Promise<Session | undefined> {
  const longest = session.steps().reduce((most, { durationMs }) => Math.max(most, durationMs), 0);
  const timeoutMs = Math.ceil(500 + 3 * longest);
  try {
    return await session.fork({ sandbox: "required", allowNetwork: false, functions: {}, timeoutMs });
  } catch (error) {
    if (error instanceof StepgraphError && error.code === "SANDBOX_UNAVAILABLE") return undefined;
    throw error;
  }
}

export async function probe(
  evidence: Evidence,
  suspects: readonly Suspect[],
  context: Probing & { readonly protection: Protection; readonly signal?: AbortSignal },
): Promise<Clue[]> {
  const { session, demands, budgetMs, protection } = context;
  const { program, failure, outline } = evidence;
  // A command runs outside the sandbox, so it is not given files that a variant wrote.
  const needsCommand = failure.step === undefined && demands.checks.some((check) => "command" in check);
  if (NOT_PROBED.test(failure.kind) || needsCommand) return [];

  const steps = program.steps.map(definitionOf);
  const failedBefore = new Set(program.steps.flatMap(({ id, status }) => (status === "failed" ? [id] : [])));
  failedBefore.delete(failure.step ?? "");
  const signal = anySignal(AbortSignal.timeout(budgetMs), context.signal);
  const fork = await sealedFork(session);
  if (!fork) return [];

  const outcomeOf = async (version: readonly StepDefinition[], retryFailed = false): Promise<Outcome> => {
    await fork.setSteps(version);
    const { failed, cancelled } = await fork.run({ signal, retryFailed, stopOnFailure: !failedBefore.size });
    const first = failed.find((id) => !failedBefore.has(id));
    if (cancelled) return "breaks";
    if (failure.step === undefined) {
      if (first !== undefined) return "breaks";
      const [still] = await failedChecks(fork, demands);
      return !still ? "passes" : still.message === failure.message ? "same" : "stirs";
    }
    const { status, error } = fork.getStep(failure.step);
    if (status === "success" && first === undefined) return "passes";
    if (first !== failure.step)
      return outline.position(first ?? "") > outline.position(failure.step) ? "further" : "breaks";
    const [now, before] = [error, failure.error].map(
      (one) => one?.frames.find(({ step }) => step === first)?.line ?? 0,
    );
    return (now ?? 0) > (before ?? 0) ? "further" : error?.message === failure.error?.message ? "same" : "stirs";
  };
  const trials: Trial[] = [];
  const mended = new Set<string>();
  try {
    // A failure that goes away by itself says nothing of any variant.
    if ((await outcomeOf(steps, true)) === "passes") return [];
    for (const one of probesFor(evidence, suspects)) {
      if (mended.has(one.step)) continue;
      const version = steps.map((step) => (step.id === one.step ? { ...step, source: one.source } : step));
      const outcome = await outcomeOf(version);
      if (signal.aborted) break;
      if (outcome === "passes" && protection.objection(version)) continue;
      trials.push({ ...one, outcome });
      if (outcome === "passes" && mended.add(one.step).size > SUSPECTS_THAT_COUNT) break;
    }
  } finally {
    await fork.close();
  }
  context.signal?.throwIfAborted();
  return [...cluesOf(trials, failure.step)];
}

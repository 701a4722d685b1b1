// Evidence by experiment: a step in which one small change makes the failure go away is likely the step at fault.
import { StepgraphError } from "../../analyzers/errors.js";
import { Session } from "../session/session.js";
import type { StepDefinition } from "../session/types.js";
import { type Clue, clue, type Evidence } from "./clues.js";
import { type Demands, failedChecks } from "./feedback.js";
import { definitionOf, sourcesOf } from "./patch.js";
import type { Target } from "./program.js";
import type { Protection } from "./protection.js";
import { SUSPECTS_THAT_COUNT, type Suspect } from "./rank.js";
import { clip } from "./render.js";
import { onlyImports } from "./slice.js";
import { variantsOf, vocabularyOf } from "./variants.js";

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
/** Many changes stop an exception. Few also satisfy a check. */
const WORTH = { unchecked: 1, checked: 2 };
const MOST_SUSPECTS = 30;

/** Every variant of every suspect, those first that would give their step the highest score. */
function probesFor(evidence: Evidence, suspects: readonly Suspect[], worth: number) {
  const sources = sourcesOf(evidence.program.steps.filter((step) => !onlyImports(step, evidence.program)));
  const vocabulary = vocabularyOf(evidence);
  return suspects
    .slice(0, MOST_SUSPECTS)
    .flatMap(({ step, score }) => {
      const source = sources.get(step) ?? "";
      return variantsOf(source, vocabulary(step)).map((variant) => {
        const weight = variant.weight * worth;
        return { ...variant, step, source, weight, score: score + weight };
      });
    })
    .sort((a, b) => b.score - a.score);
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
  const { program, failure } = evidence;
  // A command runs outside the sandbox, so it is not given files that a variant wrote.
  const needsCommand = failure.step === undefined && demands.checks.some((check) => "command" in check);
  if (NOT_PROBED.test(failure.kind) || needsCommand) return [];

  const steps = program.steps.map(definitionOf);
  const upTo = failure.step === undefined ? steps.length : steps.findIndex(({ id }) => id === failure.step);
  const checked = failure.kind === "check" || steps.slice(upTo).some(({ id }) => protection.covers(id));
  const otherFailures = program.steps.filter(({ id, status }) => status === "failed" && id !== failure.step);
  const signal = AbortSignal.any([AbortSignal.timeout(budgetMs), ...(context.signal ? [context.signal] : [])]);
  const fork = await sealedFork(session);
  if (!fork) return [];

  const passes = async (changed: readonly StepDefinition[], retryFailed = false): Promise<boolean> => {
    await fork.setSteps(changed);
    const { failed, cancelled } = await fork.run({ signal, retryFailed, stopOnFailure: !otherFailures.length });
    if (cancelled || failed.some((id) => !otherFailures.some((other) => other.id === id))) return false;
    if (failure.step !== undefined) return fork.getStep(failure.step).status === "success";
    return (await failedChecks(fork, demands)).length === 0;
  };
  const found = new Map<string, Clue>();
  try {
    // A failure that goes away by itself says nothing of any variant.
    if (await passes(steps, true)) return [];
    for (const variant of probesFor(evidence, suspects, checked ? WORTH.checked : WORTH.unchecked)) {
      const { step, source, at, length, text, weight, score } = variant;
      const ahead = suspects.filter((other) => other.score + (found.get(other.step)?.weight ?? 0) >= score);
      if (signal.aborted || ahead.length >= SUSPECTS_THAT_COUNT) break;
      if (found.has(step)) continue;
      const changed = source.slice(0, at) + text + source.slice(at + length);
      const version = steps.map((one) => (one.id === step ? { ...one, source: changed } : one));
      if (!(await passes(version)) || protection.objection(version)) continue;
      const [line, old] = [source.slice(0, at).split("\n").length, clip(source.slice(at, at + length), 60)];
      const change = text ? `has \`${clip(text, 80)}\` for \`${old}\`` : `lacks \`${old}\``;
      found.set(step, clue(step, weight, `the failure goes away if line ${line} ${change}`));
    }
  } finally {
    await fork.close();
  }
  context.signal?.throwIfAborted();
  return [...found.values()];
}

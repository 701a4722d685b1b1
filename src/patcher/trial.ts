// Runs a version of the program, and judges it against another.
import { existsSync } from "node:fs";
import path from "node:path";
import type { Language } from "../../analyzers/analysis.js";
import type { Session } from "../session/session.js";
import type { RunReport, StepDefinition } from "../session/types.js";
import { stepFailure } from "./diagnose.js";
import type { Failure } from "./failure.js";
import { type CheckFailure, type Demands, failedChecks } from "./feedback.js";
import { definitionOf } from "./patch.js";
import { type Program, programOf, type StepView } from "./program.js";
import { clip } from "./render.js";
import { boundIn, mask } from "./source.js";

/** A version of the program and how it fared. */
export interface Outcome {
  readonly steps: readonly StepDefinition[];
  readonly program: Program;
  readonly report: RunReport;
  /** `undefined` while steps fail, since checks would then see only part of the results. */
  readonly checks: readonly CheckFailure[] | undefined;
  /** The first thing wrong. */
  readonly failure: Failure | undefined;
  readonly passes: boolean;
}

export async function observe(session: Session, demands: Demands, signal: AbortSignal | undefined): Promise<Outcome> {
  // A failure whose source and inputs are unchanged is known, and may have taken its whole time limit.
  const report = await session.run({ signal, retryFailed: false });
  signal?.throwIfAborted();
  const program = programOf(session);
  const checks = report.ok ? await failedChecks(session, demands, signal) : undefined;
  const failure = stepFailure(program) ?? checks?.[0];
  return { steps: program.steps.map(definitionOf), program, report, checks, failure, passes: checks?.length === 0 };
}

/** Checks rely on the files that they read or that their commands name, unless a step makes those. */
export function guardedBy(session: Session, checkSteps: readonly string[], { checks }: Demands): Guarded {
  const steps = session.steps();
  const made = new Set(steps.flatMap(({ files }) => files.writes));
  const words = checks.flatMap((check) => ("command" in check ? check.command : []));
  const { workspace } = session.info;
  const relied = [...steps.flatMap(({ id, files }) => (checkSteps.includes(id) ? files.reads : [])), ...words]
    .map((file) => path.relative(workspace, path.resolve(workspace, file)).replaceAll(path.sep, "/"))
    .filter((file) => file && existsSync(path.join(workspace, file)));
  const isTest = (file: string) =>
    words.length > 0 && /(?:^|\/)(?:tests?[/_]|conftest\.py$)|[._](?:test|spec)\.\w+$/.test(file);
  return { steps: checkSteps, isFile: (file) => !made.has(file) && (relied.includes(file) || isTest(file)) };
}

export interface Verdict {
  readonly outcome: "passed" | "helped" | "no-help" | "broke" | "refused";
  readonly message: string;
}

const byId = ({ program }: Outcome) => new Map(program.steps.map((step) => [step.id, step]));
const errorOf = ({ error, status }: StepView): string =>
  status === "failed" && error ? `fails with ${error.type}: ${clip(error.message, 300)}` : "no longer runs";

/** Whether the same step now fails at a line that it did not reach before. */
function failsLater(before: Outcome, after: Outcome): boolean {
  const [old, now] = [before.failure, after.failure];
  if (!old?.error || !now?.error || old.step !== now.step) return false;
  if (now.kind === "syntax" && old.kind !== "syntax") return false;
  const [oldSteps, newSteps] = [byId(before), byId(after)];
  const linesOf = (step: StepView | undefined) => (step?.source ?? "").split("\n").map((line) => line.trim());
  for (const [depth, frame] of now.error.frames.entries()) {
    const was = old.error.frames[depth];
    if (was?.step !== frame.step) return false;
    const [oldLines, line = ""] = [linesOf(oldSteps.get(was.step)), linesOf(newSteps.get(frame.step))[frame.line - 1]];
    // Nothing of a step ran while it did not parse, so any line that the patch left alone is new ground.
    if (old.kind === "syntax" && now.kind !== "syntax") return oldLines.includes(line);
    if (line !== oldLines[was.line - 1]) return oldLines.includes(line, was.line);
  }
  return false;
}

/** A step that failed has not been mended by dropping what it was for. */
function gutted(step: StepView, after: Outcome, language: Language): string | undefined {
  const now = after.steps.find(({ id }) => id === step.id)?.source ?? "";
  if (now === step.source) return undefined;
  const shows = (source: string) => /\b(?:print|display|console\.\w+)\s*\(/.test(mask(source, language));
  const sets = [...boundIn(step.source, language)];
  const stillSet = after.steps.some(({ source }) =>
    sets.some((name) => source.includes(name) && boundIn(source, language).has(name)),
  );
  if (sets.length)
    return stillSet || (shows(step.source) && shows(now)) ? undefined : `no longer sets \`${sets.at(-1)}\``;
  if (shows(step.source) && !shows(now)) return "no longer prints anything";
  return now && /^\s*(?:pass|\.\.\.|;)?\s*$/.test(mask(now, language)) ? "does nothing" : undefined;
}

/** The check steps, and the files that checks rely on. */
export interface Guarded {
  readonly steps: readonly string[];
  readonly isFile: (file: string) => boolean;
}

export function judge(before: Outcome, after: Outcome, guarded: Guarded): Verdict {
  const [old, now] = [byId(before), byId(after)];
  const verdict = (outcome: Verdict["outcome"], message: string) => ({ outcome, message });
  for (const step of now.values()) {
    const worked = (old.get(step.id)?.status ?? "success") === "success";
    // A new step that merely waits for a failure has done no harm.
    const waits = !old.has(step.id) && step.status !== "failed";
    if (worked && !waits && step.status !== "success")
      return verdict("broke", `It broke step ${step.id}, which ${errorOf(step)}.`);
    const file = step.files?.writes.find(guarded.isFile);
    if (file) return verdict("refused", `It writes ${file}, which a check relies on.`);
  }
  const failing = (outcome: Outcome) => new Set(outcome.checks?.map(({ check }) => check));
  const regressed = before.checks && after.checks?.find(({ check }) => !failing(before).has(check));
  if (regressed) return verdict("broke", `It broke a check that passed: ${regressed.message}`);

  const failed = [...old.values()].filter(({ status }) => status === "failed");
  for (const step of failed) {
    const loss = gutted(step, after, after.program.language);
    if (loss) return verdict("refused", `Step ${step.id} ${loss}, so its work is dropped and not mended.`);
  }
  const mustRun = (id: string) => guarded.steps.includes(id) || old.get(id)?.status === "failed";
  const unrun = [...now.values()].find(({ id, status }) => status !== "success" && mustRun(id));
  if (after.passes && unrun) return verdict("refused", `The program now ends before step ${unrun.id}.`);
  if (after.passes) return verdict("passed", "Every step and check passes.");

  const { failure, report } = after;
  const blocked = report.blocked.map((id) => `step ${id} is blocked: ${report.reasons[id]?.message}`)[0];
  const left = failure
    ? `${failure.step === undefined ? "a check" : `step ${failure.step}`} fails: ${failure.message}`
    : blocked;
  const mended = failed.some(({ id }) => (now.get(id)?.status ?? "success") === "success");
  const fewer = after.checks && after.checks.length < (before.checks?.length ?? 0);
  return mended || fewer || failsLater(before, after)
    ? verdict("helped", `It helped, and was kept. Now ${left}`)
    : verdict("no-help", `It did not help: ${left}`);
}

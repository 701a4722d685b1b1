// Runs a version of the program, and judges it against another.
import { statSync } from "node:fs";
import path from "node:path";
import { FUNCTION } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { ifPresent } from "../../base/paths.js";
import { cutInline } from "../../base/text.js";
import type { Session } from "../../session/session.js";
import type { RunReport } from "../../session/types.js";
import { Checks } from "../diagnose/checks.js";
import { CALL, Code, isImport, isPrinting, topStatementOf } from "../diagnose/code.js";
import { type Failure, firstFailure, framesOf } from "../diagnose/failure.js";
import { type CheckFailure, failedChecks, type Goals } from "../diagnose/feedback.js";
import { codesOf, type ProgramView, programOf, type StepView } from "../diagnose/program.js";
import { startsIn, trace } from "../diagnose/trace.js";

/** A version of the program and how it fared. */
export interface Outcome {
  readonly program: ProgramView;
  readonly report: RunReport;
  /** `undefined` while steps fail, since checks would then see only part of the results. */
  readonly checks: readonly CheckFailure[] | undefined;
  /** The first thing wrong. */
  readonly failure: Failure | undefined;
  readonly passes: boolean;
}

export async function observe(session: Session, goals: Goals, signal: AbortSignal | undefined): Promise<Outcome> {
  // A failure whose source and inputs are unchanged is known, and may have taken its whole time limit.
  const report = await session.run({ signal, retryFailed: false });
  signal?.throwIfAborted();
  const program = await programOf(session);
  const failure = firstFailure(program);
  const checks = report.ok && !failure ? await failedChecks(session, goals, signal) : undefined;
  return { program, report, checks, failure: failure ?? checks?.[0], passes: checks?.length === 0 };
}

/** Tells the files that no patched step may write: the program's inputs, and the tests that a command runs. */
export function guardedFiles({ steps, session }: ProgramView, { checks }: Goals): (file: string) => boolean {
  const made = new Set(steps.flatMap(({ files }) => files.writes));
  const words = checks.flatMap((check) => ("command" in check ? check.command : []));
  const workspace = session?.info.workspace ?? "";
  const relied = [...steps.flatMap(({ files }) => files.reads), ...words]
    .map((file) => path.relative(workspace, path.resolve(workspace, file)).replaceAll(path.sep, "/"))
    .filter((file) => file && ifPresent(() => statSync(path.join(workspace, file)).isFile()));
  const isTest = (file: string) =>
    words.length > 0 && /(?:^|\/)(?:tests?[/_]|conftest\.py$)|[._](?:test|spec)\.\w+$/.test(file);
  return (file) => !made.has(file) && (relied.includes(file) || isTest(file));
}

/** Those of the changed steps and modules that have new code on which no check depends. */
export async function untested(
  program: ProgramView,
  goals: Goals,
  changed: readonly string[],
  original: ReadonlyMap<string, string>,
): Promise<string[]> {
  if (goals.checks.length) return [];
  const checks = new Checks(codesOf(program), goals.checkSteps);
  const starts = program.steps
    .flatMap(({ code }, index) => startsIn(code, index, checks.in(code).map(topStatementOf)))
    // A test function tests nothing until it is called.
    .filter(({ statement }) => !FUNCTION.test(statement.type));
  const { causes } = await trace({ ...program, describe: async () => undefined }, starts);
  return changed.filter((id) => {
    const reached = causes.filter(({ code }) => code.id === id);
    const old = new Code(id, original.get(id) ?? "", program.language).statements.map(({ text }) => text);
    const isCovered = (one: SyntaxNode) =>
      isImport(one) || old.includes(one.text) || reached.some(({ statement }) => statement === one);
    return !reached[0]?.code.statements.every(isCovered);
  });
}

export interface Verdict {
  readonly outcome: "passed" | "helped" | "no-help" | "broke" | "refused";
  readonly message: string;
}

const byId = ({ program }: Outcome) => new Map(program.steps.map((step) => [step.id, step]));
const errorOf = ({ error, status }: StepView): string =>
  status === "failed" && error ? `fails with ${error.type}: ${cutInline(error.message, 300)}` : "no longer runs";

/** Whether the same step now fails at a line that it did not reach before. */
function failsLater(before: Outcome, after: Outcome): boolean {
  const [old, now] = [before.failure, after.failure];
  if (!old?.error || !now?.error || old.step !== now.step) return false;
  if (now.kind === "syntax" && old.kind !== "syntax") return false;
  const oldFrames = framesOf(before.program, old);
  for (const [depth, { code, line }] of framesOf(after.program, now).entries()) {
    const was = oldFrames[depth];
    if (was?.code.id !== code.id) return false;
    const [oldLines, text] = [was.code.source.split("\n").map((one) => one.trim()), code.lineText(line)];
    // Nothing of a step ran while it did not parse, so any line that the patch left alone is new ground.
    if (old.kind === "syntax" && now.kind !== "syntax") return oldLines.includes(text);
    if (text !== oldLines[was.line - 1]) return oldLines.includes(text, was.line);
  }
  return false;
}

/** A step that failed has not been mended by dropping what it was for. */
function droppedWork(old: Code, { steps }: ProgramView): string | undefined {
  const now = steps.find(({ id }) => id === old.id)?.code;
  if (now?.source === old.source) return undefined;
  const prints = (code: Code | undefined) =>
    code?.find(CALL).some(isPrinting) || code?.find(/^print_statement$/).length;
  const { binds } = old;
  const stillSet = steps.some(({ code }) =>
    binds.some((name) => code.source.includes(name) && code.binds.includes(name)),
  );
  if (binds.length) return stillSet || (prints(old) && prints(now)) ? undefined : `no longer sets \`${binds.at(-1)}\``;
  if (prints(old) && !prints(now)) return "no longer prints anything";
  return now?.source && now.statements.every(({ text }) => /^(?:pass|\.\.\.|;)$/.test(text))
    ? "does nothing"
    : undefined;
}

/** The file that the failed step could not read, if that step or a new one now makes it up. */
function inventedInput(before: Outcome, after: Outcome): string | undefined {
  const { kind, subject, step } = before.failure ?? {};
  const old = byId(before);
  const { reads = [], writes = [] } = old.get(step ?? "")?.files ?? {};
  // A step that wrote a file may have got its name wrong.
  if (kind !== "missing-file" || writes.length) return undefined;
  return after.program.steps
    .flatMap(({ id, files }) => (id === step || !old.has(id) ? files.writes : []))
    .find((file) => reads.includes(file) && subject?.endsWith(file));
}

/** A rule is trusted to keep a step's work. */
export function judge(
  before: Outcome,
  after: Outcome,
  context: { isGuarded: (file: string) => boolean; goals: Goals; byRule: boolean },
): Verdict {
  const [old, now] = [byId(before), byId(after)];
  const verdict = (outcome: Verdict["outcome"], message: string) => ({ outcome, message });
  for (const step of now.values()) {
    const worked = (old.get(step.id)?.status ?? "success") === "success";
    // A new step that merely waits for a failure has done no harm.
    const waits = !old.has(step.id) && step.status !== "failed";
    if (worked && !waits && step.status !== "success")
      return verdict("broke", `It broke step ${step.id}, which ${errorOf(step)}.`);
    const file = step.files.writes.find(context.isGuarded);
    if (file) return verdict("refused", `It writes ${file}, which the program or a check relies on.`);
  }
  const invented = context.goals.request === undefined && inventedInput(before, after);
  if (invented) return verdict("refused", `It makes up the missing input ${invented}.`);
  const failing = (outcome: Outcome) => new Set(outcome.checks?.map(({ check }) => check));
  const regressed = before.checks && after.checks?.find(({ check }) => !failing(before).has(check));
  if (regressed) return verdict("broke", `It broke a check that passed: ${regressed.message}`);

  const failed = [...old.values()].filter(({ status }) => status === "failed");
  for (const step of failed) {
    const loss = !context.byRule && droppedWork(step.code, after.program);
    if (loss) return verdict("refused", `Step ${step.id} ${loss}, so its work is dropped and not mended.`);
  }
  const checks = new Checks([], context.goals.checkSteps);
  const mustRun = ({ id, code }: StepView) => old.get(id)?.status === "failed" || checks.in(code).length > 0;
  const unrun = [...now.values()].find((step) => step.status !== "success" && mustRun(step));
  if (after.passes && unrun) return verdict("refused", `The program now ends before step ${unrun.id}.`);
  if (after.passes) return verdict("passed", "Every step and check passes.");

  const { failure, report } = after;
  const blocked = report.blocked.map((id) => `step ${id} is blocked: ${report.reasons[id]?.message}`)[0];
  const left = failure
    ? `${failure.step === undefined ? "a check" : `step ${failure.step}`} fails: ${failure.message}`
    : blocked;
  const mended = failed.some(({ id }) => (now.get(id)?.status ?? "success") === "success");
  const fewer = after.checks && after.checks.length < (before.checks?.length ?? 0);
  // A rule is certain of the name that it supplied, even if the same line now fails for another reason.
  const supplied =
    context.byRule &&
    failure?.message !== before.failure?.message &&
    (failure?.kind !== "syntax" || before.failure?.kind === "syntax");
  return mended || fewer || supplied || failsLater(before, after)
    ? verdict("helped", `It helped, and was kept. Now ${left}`)
    : verdict("no-help", `It did not help: ${left}`);
}

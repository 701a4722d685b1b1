import { StepgraphError } from "../base/errors.js";
import type { ValueSummary } from "../session/types.js";
import { type Clue, clue, type Evidence } from "./evidence.js";
import { type Failure, failureOf } from "./failure.js";
import { type Demands, demandsOf, type Feedback, failedChecks } from "./feedback.js";
import { focusOf } from "./focus.js";
import { Outline } from "./outline.js";
import { type Probing, probe, probingOf } from "./probe.js";
import { type Program, programOf, recordedError, type Target } from "./program.js";
import { Protection } from "./protection.js";
import { cluesIn, rank, type Suspect } from "./rank.js";
import { diagnosisText } from "./render.js";
import { type Link, sliceFrom } from "./slice.js";
import { wordingClues } from "./wording.js";

export interface Diagnosis {
  readonly failure: Failure;
  /** The likeliest first. Never a check step. */
  readonly suspects: readonly Suspect[];
  /** The steps that the failure depends on, and the other suspects, in program order. */
  readonly slice: readonly { readonly id: string; readonly source: string; readonly check: boolean }[];
  /** Each as `step` left it, the most telling first. */
  readonly values: readonly { readonly name: string; readonly step: string; readonly summary: ValueSummary }[];
  /** The failure, the first three suspects and a few values, in a dozen lines or so. */
  readonly text: string;
}

export interface DiagnoseOptions {
  /** The failed step to look at. Default: the first. */
  readonly step?: string;
  /** The error of `step`, in place of the one recorded: an `Error`, a traceback, or `{ type, message }`. */
  readonly error?: unknown;
  /** Counts when no step has failed. */
  readonly feedback?: Feedback;
  /**
   * How long to try small changes to the suspects, on a sealed fork, to see which make the failure go away. It needs a
   * `Session` and bubblewrap. Default 0, so that nothing executes and the result does not depend on the clock.
   */
  readonly probeMs?: number;
  readonly signal?: AbortSignal;
}

/** A failure of a check function says which variables it read. */
export type Symptom = Failure & { readonly reads?: readonly string[] };

const MOST_VALUES = 24;

/** Where to start when no step raised: at what the check read or the words are about, or else at the results. */
function pointersFor(program: Program, outline: Outline, failure: Symptom): Clue[] {
  if (failure.step !== undefined) return [];
  const read = [...new Set(failure.reads)].flatMap((name) => {
    const writer = program.steps.findLast(({ writes, mutates }) => writes.includes(name) || mutates.includes(name));
    return writer ? [clue(writer.id, "checked", 1, `it sets \`${name}\`, which the check reads`)] : [];
  });
  if (read.length) return read;
  const filers = program.steps
    .filter(({ files }) => failure.kind === "check" && files?.writes.length)
    .map(({ id, files }) => clue(id, "checked", 0.6, `it writes ${files?.writes[0]}`));
  const found = [
    ...wordingClues(program, failure.message, { outline, alternatives: failure.kind === "request" }),
    ...filers,
  ];
  if (found.length) return found;
  return program.steps.slice(-3).map(({ id }, at) => clue(id, "checked", 0.5 + at / 10, "it is among the last steps"));
}

/** All that can be told without executing anything. */
export async function gather(
  program: Program,
  failure: Symptom,
  signal?: AbortSignal,
): Promise<{ evidence: Evidence; clues: Clue[] }> {
  const outline = new Outline(program);
  const pointers = pointersFor(program, outline, failure);
  const starts = new Map(pointers.map(({ step, strength }) => [step, strength]));
  if (failure.step !== undefined) starts.set(failure.step, 1);
  const focus = focusOf(failure, outline, program.language);
  const slice = await sliceFrom(program, starts, { outline, failure, focus, signal });
  const evidence = { program, outline, failure, focus, sought: focus ? focus.sought : failure.subject, slice };
  return { evidence, clues: [...cluesIn(evidence), ...pointers] };
}

/** `request` is what a person said, which also points at steps when something has failed. */
export async function explain(
  program: Program,
  failure: Symptom,
  context: {
    readonly protection: Protection;
    readonly request?: string;
    readonly probing?: Probing;
    readonly signal?: AbortSignal;
  },
): Promise<Diagnosis> {
  const { protection, request, probing, signal } = context;
  const { evidence, clues } = await gather(program, failure, signal);
  const { slice, outline } = evidence;
  const hints =
    request && failure.kind !== "request" ? wordingClues(program, request, { outline, alternatives: true }) : [];
  clues.push(...hints.map((hint) => ({ ...hint, strength: hint.strength * 0.6 })));
  const ranked = rank(evidence, clues, protection);
  const probed = probing ? await probe(evidence, ranked, { ...probing, protection, signal }) : [];
  const suspects = probed.length ? rank(evidence, [...clues, ...probed], protection) : ranked;
  const involved = new Set([...slice.steps.map(({ id }) => id), ...suspects.map(({ step }) => step)]);

  const top = suspects[0]?.step;
  const worth = ({ from, to, nearness }: Link) =>
    Number(to === failure.step) * 2 + Number(from === top || to === top) + nearness;
  const values = slice.links
    .toSorted((a, b) => worth(b) - worth(a))
    .flatMap(({ name, from, value }) => (value ? [{ name, step: from, summary: value.summary }] : []));
  const unique = new Map(values.map((value) => [`${value.name} ${value.step}`, value]));
  const { kind, message, subject, step, error } = failure;
  const checks = new Set(protection.checks);
  const body = {
    failure: { kind, message, subject, step, error },
    suspects,
    slice: program.steps
      .filter(({ id }) => involved.has(id))
      .map(({ id, source }) => ({ id, source, check: checks.has(id) })),
    values: [...unique.values()].slice(0, MOST_VALUES),
  };
  return { ...body, text: diagnosisText(body, program) };
}

export function stepFailure(program: Program, { step, error }: DiagnoseOptions = {}): Failure | undefined {
  const named = program.steps.find(({ id }) => id === step);
  if (step !== undefined && !named)
    throw new StepgraphError("UNKNOWN_STEP", `There is no step ${JSON.stringify(step)}.`);
  const failed = named ?? program.steps.find(({ status }) => status === "failed");
  if (error !== undefined) {
    if (!failed) throw new StepgraphError("BAD_ARGUMENT", "No step has failed, so say which `step` the error is of.");
    return failureOf(failed.id, recordedError(failed.id, error, new Set(program.steps.map(({ id }) => id))));
  }
  return failed?.status === "failed" && failed.error ? failureOf(failed.id, failed.error) : undefined;
}

export interface Examination {
  readonly program: Program;
  readonly demands: Demands;
  readonly protection: Protection;
  readonly symptom: Symptom;
  readonly diagnosis: Diagnosis;
}

export async function examine(target: Target, options: DiagnoseOptions): Promise<Examination | undefined> {
  const { signal } = options;
  const program = programOf(target);
  const demands = demandsOf(options.feedback, program.steps);
  const { request } = demands;
  const probing = probingOf(target, demands, options.probeMs);
  let symptom: Symptom | undefined = stepFailure(program, options);
  if (!symptom && demands.checks.length) {
    if (!("run" in target)) throw new StepgraphError("BAD_ARGUMENT", "Check functions and commands need a Session.");
    [symptom] = await failedChecks(target, demands, signal);
  }
  symptom ??= request === undefined ? undefined : { kind: "request", message: request };
  if (!symptom) return undefined;
  const protection = new Protection(program.steps, program.language, demands.checkSteps);
  return {
    program,
    demands,
    protection,
    symptom,
    diagnosis: await explain(program, symptom, { protection, request, probing, signal }),
  };
}

/** Says what went wrong in the last run and which steps are likely at fault, or `undefined` if nothing did. */
export async function diagnose(target: Target, options: DiagnoseOptions = {}): Promise<Diagnosis | undefined> {
  return (await examine(target, options))?.diagnosis;
}

import { StepgraphError } from "../../analyzers/errors.js";
import type { ValueSummary } from "../session/types.js";
import { type Clue, cluesIn, type Evidence, missingName, otherSpelling } from "./clues.js";
import { type Failure, failureOf } from "./failure.js";
import { type Demands, demandsOf, type Feedback, failedChecks } from "./feedback.js";
import { type Program, programOf, recordedError, type Target } from "./program.js";
import { Protection } from "./protection.js";
import { diagnosisText } from "./render.js";
import { onlyImports, sliceFrom, valuesIn } from "./slice.js";
import { wordingClues } from "./wording.js";

export interface Suspect {
  readonly step: string;
  /** Means something only beside the other scores. */
  readonly score: number;
  readonly reasons: readonly string[];
}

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
  readonly signal?: AbortSignal;
}

/** A failure of a check function says which variables it read. */
export type Symptom = Failure & { readonly reads?: readonly string[] };

/** Where to start when no step raised: at what the check read or the words are about, or else at the results. */
function pointersFor(program: Program, failure: Symptom): Clue[] {
  if (failure.step !== undefined) return [...missingName({ program, failure }), ...otherSpelling({ program, failure })];
  const read = [...new Set(failure.reads)].flatMap((name) => {
    const writer = program.steps.findLast(({ writes, mutates }) => writes.includes(name) || mutates.includes(name));
    return writer ? [{ step: writer.id, weight: 1, why: `it sets \`${name}\`, which the check reads` }] : [];
  });
  if (read.length) return read;
  const filers = program.steps
    .filter(({ files }) => failure.kind === "check" && files?.writes.length)
    .map(({ id, files }) => ({ step: id, weight: 0.6, why: `it writes ${files?.writes[0]}` }));
  const found = [...wordingClues(program, failure.message, { alternatives: failure.kind === "request" }), ...filers];
  if (found.length) return found;
  return program.steps
    .slice(-3)
    .map(({ id }, at) => ({ step: id, weight: 0.5 + at / 10, why: "it is among the last steps" }));
}

function rank(evidence: Evidence, clues: readonly Clue[], protection: Protection): Suspect[] {
  const { program, failure, slice } = evidence;
  const framed = new Set([failure.step, ...(failure.error?.frames ?? []).slice(-1).map(({ step }) => step)]);
  const carried = new Map(slice.links.toReversed().map((link) => [link.edge.from, link]));
  // What a passing check has looked at is less likely to be wrong.
  const passing = new Set(
    program.steps.filter(({ id, status }) => status === "success" && protection.covers(id)).map(({ id }) => id),
  );
  const vouched = new Set(program.edges.filter(({ to }) => passing.has(to)).map(({ from }) => from));
  const failedLine = failure.error?.frames.find(({ step }) => step === failure.step)?.line;

  const suspects = slice.steps
    .filter(({ id }) => !protection.covers(id, id === failure.step ? failedLine : undefined))
    .map((step): Suspect => {
      const own = clues.filter((clue) => clue.step === step.id).sort((a, b) => b.weight - a.weight);
      const link = framed.has(step.id) ? undefined : carried.get(step.id);
      const flow = (link?.nearness ?? 0) * (onlyImports(step, program) ? 0.1 : 1) * (vouched.has(step.id) ? 0.6 : 1);
      const reasons = own.map(({ why }) => why);
      if (link && !own.length)
        reasons.push(`step ${link.edge.to} ${link.name ? `reads \`${link.name}\` from` : "depends on"} it`);
      const score = own.reduce((sum, { weight }) => sum + weight, flow * (failure.kind === "request" ? 0.3 : 1));
      return { step: step.id, score: Math.round(score * 1000) / 1000, reasons };
    });
  // Of equals, the later step is nearer to the failure.
  return suspects.reverse().sort((a, b) => b.score - a.score);
}

/** `request` is what a person said, which also points at steps when something has failed. */
export async function explain(
  program: Program,
  failure: Symptom,
  context: { readonly protection: Protection; readonly request?: string; readonly signal?: AbortSignal },
): Promise<Diagnosis> {
  const { protection, request, signal } = context;
  const pointers = pointersFor(program, failure);
  const hints = request && failure.kind !== "request" ? wordingClues(program, request, { alternatives: true }) : [];
  const starts = new Map<string, number>();
  const framed = [failure.step ?? [], (failure.error?.frames ?? []).map(({ step }) => step)].flat();
  for (const { step, weight } of [...pointers, ...hints]) starts.set(step, failure.step === undefined ? weight : 0);
  for (const step of framed) starts.set(step, step === failure.step ? 1 : 0.5);

  const slice = sliceFrom(program, failure, starts);
  const flowing = await valuesIn(program, slice, signal);
  const evidence = { program, failure, slice, values: flowing };
  const clues = [...cluesIn(evidence), ...(failure.step === undefined ? pointers : [])];
  const suspects = rank(
    evidence,
    [...clues, ...hints.map((hint) => ({ ...hint, weight: hint.weight * 0.6 }))],
    protection,
  );

  const top = suspects[0]?.step;
  const worth = ({ from, to }: (typeof flowing)[number]) =>
    Number(to === failure.step) * 2 + Number(from === top || to === top);
  const unique = new Map(
    flowing.toSorted((a, b) => worth(b) - worth(a)).map((value) => [`${value.name} ${value.from}`, value]),
  );
  const { kind, message, subject, step, error } = failure;
  const checks = new Set(protection.checks);
  const body = {
    failure: { kind, message, subject, step, error },
    suspects,
    slice: slice.steps.map(({ id, source }) => ({ id, source, check: checks.has(id) })),
    values: [...unique.values()].map(({ name, from, summary }) => ({ name, step: from, summary })),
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
    diagnosis: await explain(program, symptom, { protection, request, signal }),
  };
}

/** Says what went wrong in the last run and which steps are likely at fault, or `undefined` if nothing did. */
export async function diagnose(target: Target, options: DiagnoseOptions = {}): Promise<Diagnosis | undefined> {
  return (await examine(target, options))?.diagnosis;
}

// From a failure to its suspects: trace what it depends on, apply the rules, and probe if there is time.
import { StepgraphError } from "../../base/errors.js";
import { onlyShows } from "./code.js";
import { type Failure, failureOf, firstFailure } from "./failure.js";
import { type Feedback, failedChecks, goalsOf } from "./feedback.js";
import { type Incident, incidentOf } from "./incident.js";
import { failingAlike, notesOn } from "./notes.js";
import { probe } from "./probe.js";
import { codesOf, type ProgramView, programOf, type Target } from "./program.js";
import { type Accusation, accuse } from "./rank.js";
import { recordedError } from "./recorded-errors.js";
import { diagnosisText, SUSPECTS_SHOWN, suspectText } from "./text.js";
import { type Start, startsIn, trace } from "./trace.js";
import type { Diagnosis, Suspect } from "./types.js";

export interface DiagnoseOptions {
  /** The failed step to look at. Default: the first. */
  readonly step?: string;
  /** The error of `step`, in place of the one recorded: an `Error`, a traceback, or `{ type, message }`. */
  readonly error?: unknown;
  /** Counts when no step has failed. */
  readonly feedback?: Feedback;
  /**
   * How long to try small changes to the suspects of a failed check, on a sandboxed fork, to find one that passes. It
   * needs a `Session` and bubblewrap. Default 0, so that nothing executes and the result does not depend on the clock.
   */
  readonly probeMs?: number;
  readonly signal?: AbortSignal;
}

export function checkProbeMs(probeMs: unknown = 0, hasSession = true): number {
  if (typeof probeMs !== "number" || !(probeMs >= 0 && probeMs < 2 ** 31))
    throw new StepgraphError("BAD_ARGUMENT", `probeMs must be a number of milliseconds, not ${String(probeMs)}.`);
  if (probeMs === 0 || hasSession) return probeMs;
  throw new StepgraphError("BAD_ARGUMENT", "probeMs needs a Session, since a bare graph executes nothing.");
}

/** Where the trace starts: at the frames, or else at what a check function read. */
function startsOf({ program: { steps }, failure: { step, reads = [] }, frames }: Incident): Start[] {
  const setters = reads.map((name) => steps.findLast(({ writes, mutates }) => [...writes, ...mutates].includes(name)));
  const own = frames.find(({ code }) => code.id === step);
  const offset = own?.code.statementsAt(own.line)[0]?.start ?? Infinity;
  const at = { index: steps.findIndex(({ id }) => id === step), offset };
  const starts = frames.flatMap(({ code, line }) => {
    const [statement] = code.statementsAt(line);
    return statement ? { code, statement, at } : [];
  });
  if (starts.length) return starts;
  return steps.flatMap((one, index) => (one.id === step || setters.includes(one) ? startsIn(one.code, index) : []));
}

function suspectsOf({ steps, modules }: ProgramView, accusations: readonly Accusation[]): Suspect[] {
  const ids = [...new Set(accusations.map(({ id }) => id))];
  return ids.map((id, at) => {
    const own = accusations.filter((one) => one.id === id);
    const reasons = [...new Set(own.filter((one, index) => index === 0 || one.isFinding).map(({ reason }) => reason))];
    const score = Number((2 ** -(at + 1) / (1 - 2 ** -ids.length)).toPrecision(3));
    const importer = modules.some((module) => module.id === id) && steps.find(({ files }) => files.reads.includes(id));
    return importer ? { step: importer.id, file: id, score, reasons } : { step: id, score, reasons };
  });
}

/** `facts` are further sentences for the text. */
export async function explain(
  incident: Incident,
  { probeMs, signal, facts = [] }: Pick<DiagnoseOptions, "probeMs" | "signal"> & { facts?: readonly string[] },
): Promise<Diagnosis> {
  const { program, checks, frames, isWrongAnswer } = incident;
  const { kind, message, subject, step, error } = incident.failure;
  const failure = { kind, message, subject, step, error };
  const codes = new Map(codesOf(program).map((code) => [code.id, code]));
  const traced = await trace(program, startsOf(incident), { isWrongAnswer, signal });
  const evidence = { ...incident, ...traced };

  const mayBeAtFault = ({ id }: Accusation) => {
    const code = codes.get(id);
    return code && !checks.isAllOf(code) && (id === step || step === undefined || !code.statements.every(onlyShows));
  };
  const ranked = accuse(evidence).filter(mayBeAtFault);
  const order = ranked.map(({ id }) => id);
  const probed = probeMs && isWrongAnswer ? await probe(evidence, order, probeMs, signal) : [];
  const accusations = [...probed, ...ranked];
  const suspects = suspectsOf(program, accusations);

  const involved = new Set([step, ...order, ...traced.causes.map(({ code }) => code.id), ...failingAlike(incident)]);
  const described = traced.flows.flatMap(({ name, from, value }) =>
    value ? [{ name, step: from, summary: value }] : [],
  );
  const values = [...new Map(described.map((value) => [`${value.name} ${value.step}`, value])).values()];
  const notes = [...notesOn(evidence), ...facts];
  const found = suspects
    .slice(0, SUSPECTS_SHOWN)
    .filter(({ step, file }) => accusations.some(({ id, isFinding }) => isFinding && id === (file ?? step)));
  return {
    failure,
    suspects,
    slice: program.steps
      .filter(({ id }) => involved.has(id))
      .map(({ id, source, code }) => ({ id, source, check: checks.in(code).length > 0 })),
    modules: program.modules.map(({ id, source }) => ({ id, source })),
    values,
    findings: [...notes, ...found.map((one) => `Likely at fault: ${suspectText(one)}`)],
    text: diagnosisText({ failure, suspects, values }, frames, notes),
  };
}

function stepFailure(program: ProgramView, { step, error }: DiagnoseOptions): Failure | undefined {
  if (step === undefined && error === undefined) return firstFailure(program);
  const failed = program.steps.find(({ id, status }) => (step === undefined ? status === "failed" : id === step));
  if (!failed && step !== undefined)
    throw new StepgraphError("UNKNOWN_STEP", `There is no step ${JSON.stringify(step)}.`);
  if (!failed) throw new StepgraphError("BAD_ARGUMENT", "No step has failed, so say which `step` the error is of.");
  if (error === undefined)
    return failed.status === "failed" && failed.error ? failureOf(failed.id, failed.error) : undefined;
  return failureOf(failed.id, recordedError(failed.id, error, new Set(program.steps.map(({ id }) => id))));
}

/** What is wrong with the target, if anything is. */
export async function examine(target: Target, options: DiagnoseOptions): Promise<Incident | undefined> {
  const program = await programOf(target);
  const goals = goalsOf(options.feedback, program.steps);
  checkProbeMs(options.probeMs, program.session !== undefined);
  let failure = stepFailure(program, options);
  if (!failure && goals.checks.length) {
    if (!program.session) throw new StepgraphError("BAD_ARGUMENT", "Check functions and commands need a Session.");
    [failure] = await failedChecks(program.session, goals, options.signal);
  }
  failure ??= goals.request === undefined ? undefined : { kind: "request", message: goals.request };
  return failure && incidentOf(program, failure, goals);
}

/** Says what went wrong in the last run and which steps are likely at fault, or `undefined` if nothing did. */
export async function diagnose(target: Target, options: DiagnoseOptions = {}): Promise<Diagnosis | undefined> {
  const incident = await examine(target, options);
  return incident && explain(incident, options);
}

// A change to the program, the run that follows, and the account of it that a model gets.
import { diagnose } from "../patcher/diagnose.js";
import type { Session } from "../session/session.js";
import type { RunReport, Step } from "../session/types.js";
import { imagesOf } from "./artifacts.js";
import { lines, outputText, statusText, variablesText } from "./step-text.js";
import { cut, digest, listed } from "./text.js";
import { type CallNotes, type ToolContext, ToolResult } from "./tool.js";

export type Change =
  | { readonly kind: "add" | "edit"; readonly id: string; readonly source: string }
  | { readonly kind: "remove"; readonly id: string }
  | { readonly kind: "undo"; readonly id?: undefined };

/** Noted before a change is made, so that the call can go on after a crash and give the same account. */
export interface Intent {
  readonly change: Change;
  /** Fingerprints of the program, and of the results of the steps that the change may reach. */
  readonly program: string;
  readonly results: readonly (readonly [id: string, result: string])[];
  /** The step failed before and is given again as it was. */
  readonly retry: boolean;
}

const programDigest = (session: Session) => digest(session.definitions().map(({ id, source }) => [id, source]));
const resultDigest = (step: Step) =>
  digest([statusText(step), outputText(step, Infinity), step.displays, step.error?.message]).slice(0, 10);

function intend(session: Session, change: Change): Intent {
  const steps = session.definitions();
  const at = change.kind === "add" ? steps.length : steps.findIndex((step) => step.id === change.id);
  const reached = steps.slice(Math.max(0, at)).map(({ id }) => session.getStep(id));
  return {
    change,
    program: programDigest(session),
    results: reached.map((step) => [step.id, resultDigest(step)]),
    retry: change.kind === "edit" && reached[0]?.status === "failed" && reached[0].source === change.source,
  };
}

async function apply(session: Session, change: Change): Promise<void> {
  if (change.kind === "add") await session.addStep(change.id, change.source);
  else if (change.kind === "edit") await session.editStep(change.id, change.source);
  else if (change.kind === "remove") await session.removeStep(change.id);
  else if (!(await session.undo())) throw new Error("There is nothing to undo.");
}

/** Takes back the change of a call that will never finish, so that its step does not run again unasked. */
export async function takeBack(session: Session, { change, program }: Intent): Promise<void> {
  if (change.kind !== "undo" && programDigest(session) !== program) await session.undo();
}

/** `choose` picks the change from the steps as they are, or throws what is wrong with the call. */
export async function changeProgram(
  session: Session,
  context: ToolContext,
  choose: (session: Session) => Change,
): Promise<ToolResult> {
  const { signal } = context;
  const notes: CallNotes = context.notes ?? new Map();
  signal?.throwIfAborted();
  const intent = notes.get<Intent>("intent") ?? intend(session, choose(session));
  const { change } = intent;
  notes.set("intent", intent);
  if (programDigest(session) === intent.program) await apply(session, change);

  const started = new Map(notes.get<[string, boolean][]>("started"));
  const stopListening = session.on((event) => {
    if (event.type === "step-start" && started.get(event.id) !== false) {
      notes.set("started", [...started.set(event.id, event.reason.kind === "replay")]);
    }
    if (event.type === "step-end" && event.id === change.id && !signal?.aborted) notes.set("ended", true);
  });
  const force = intent.retry && change.id && !notes.get("ended") ? [change.id] : [];
  try {
    const report = await session.run({ signal, retryFailed: false, force });
    if (report.cancelled) {
      if (!context.notes) await takeBack(session, intent);
      throw signal?.reason;
    }
    const old = new Map(intent.results);
    const earlier = [...started.keys()].filter((id) => !old.has(id) && id !== change.id);
    const reached = [...earlier, ...old.keys(), ...(change.kind === "add" ? [change.id] : [])];
    const remaining = reached.filter((id) => change.kind !== "remove" || id !== change.id);
    const steps = change.kind === "undo" ? session.steps() : remaining.map((id) => session.getStep(id));
    const isNews = (step: Step) =>
      old.has(step.id)
        ? old.get(step.id) !== resultDigest(step)
        : change.kind === "undo" || started.get(step.id) === false;
    const news = steps.filter((step) => step.id === change.id || isNews(step));
    const result = await account(session, { change, steps, news, started, report });
    // Counted last, since describing a value that cannot be saved may replay its step.
    const runnable = new Set([...report.reused, ...report.executed, ...report.failed]);
    notes.set("executions", { actual: started.size, withRestarts: runnable.size });
    return result;
  } finally {
    stopListening();
  }
}

interface Facts {
  readonly change: Change;
  /** Those that the change may have reached. */
  readonly steps: readonly Step[];
  /** The changed step, and those whose result is not what it was. */
  readonly news: readonly Step[];
  /** The steps that executed, each with whether it only rebuilt state. */
  readonly started: ReadonlyMap<string, boolean>;
  readonly report: RunReport;
}

const MAX_STEPS_SHOWN = 12;
const MAX_IMAGES = 4;

async function account(session: Session, { change, steps, news, started, report }: Facts): Promise<ToolResult> {
  const target = steps.find((step) => step.id === change.id);
  const ids = (list: readonly Step[]) => list.map((step) => step.id);
  const others = news.filter((step) => step !== target);
  const reran = steps.filter((step) => step !== target && started.get(step.id) === false);
  const failed = news.filter((step) => step.status === "failed");
  const blocked = news.filter((step) => step.blockedBy?.length);
  const stillFailing = report.failed.filter((id) => !ids(failed).includes(id));
  const worthShowing = others.filter(
    (step) => step.status === "failed" || (!blocked.includes(step) && outputText(step, 1)),
  );
  const shown = worthShowing.filter((step, at) => step === failed[0] || at >= worthShowing.length - MAX_STEPS_SHOWN);
  const changers = [...reran, ...others, ...(target ? [target] : [])].filter((step) => step.status === "success");
  const live = new Set(session.variables());
  const names = new Set(changers.flatMap((step) => [...step.writes, ...step.mutates]).filter((name) => live.has(name)));
  const variables = await variablesText(session, [...names], 8);
  const diagnosis = failed[0] && (await diagnose(session, { step: failed[0].id }));

  const text = lines(
    target ? resultText(target, report, 20_000) : change.id ? `Removed step ${change.id}.` : "Undid the last change.",
    reran.length && `Re-ran: ${listed(ids(reran))}.`,
    ...shown.map((step) => resultText(step, report, 2000)),
    worthShowing.length > shown.length && `${worthShowing.length - shown.length} more steps have new output.`,
    blocked.some((step) => step !== target) && `Blocked: ${listed(ids(blocked))}.`,
    stillFailing.length && `Still failing: ${listed(stillFailing)}. Edit or remove them.`,
    variables && `Variables:\n${variables}`,
    diagnosis && `Diagnosis:\n${cut(diagnosis.text, 4000)}`,
    ...report.displacedFiles.slice(0, 5).map((file) => `About ${file.path}: ${file.message}.`),
    ...report.warnings.slice(0, 5).map((warning) => `Warning: ${warning}`),
  );
  const pictured = [...shown, ...(target ? [target] : [])].filter((step) => step.status === "success");
  const images = pictured.flatMap((step) => imagesOf(step, session.info.workspace)).slice(-MAX_IMAGES);
  const executed = ids(steps).filter((id) => started.has(id));
  return new ToolResult([{ type: "text", text }, ...images], {
    isError: failed.length > 0 || (target !== undefined && target.status !== "success"),
    value: { id: change.id, executed, failed: ids(failed), blocked: ids(blocked) },
  });
}

function resultText(step: Step, report: RunReport, limit: number): string {
  if (step.status === "success") return lines(`Step ${step.id} succeeded.`, outputText(step, limit));
  if (step.status !== "failed")
    return `Step ${step.id} did not run: ${report.reasons[step.id]?.message ?? statusText(step)}`;
  const error = step.error?.traceback || `${step.error?.type}: ${step.error?.message}`;
  return lines(`Step ${step.id} failed, and left no trace.`, outputText(step, limit), cut(error, 3000));
}

// A change to the program and the run that follows. A new step that does not succeed is taken out again.
import type { Session } from "../../session/session.js";
import type { Step, StepDefinition } from "../../session/types.js";
import { lines } from "../step-text.js";
import { digest } from "../text.js";
import { type CallNotes, type ToolContext, ToolResult } from "../tool.js";
import type { Advice } from "./advice.js";
import { noteBackgroundWork, restartNotice } from "./background.js";
import { type Kept, planKeeping } from "./keep.js";
import { addSetAside, forgetSetAside, notesOf, type SetAsideStep, setAsideStep } from "./notes.js";
import { actedOutside, type Change, changeReply, type Reply, setAsideReply } from "./reply.js";
import { RunWatch, resultsFrom } from "./watch.js";

/** Noted before a change is made, so that the call can go on after a crash and give the same reply. */
export interface Intent {
  readonly change: Change;
  /** Fingerprints of the program, and of the results of the steps that the change may reach. */
  readonly program: string;
  readonly results: readonly (readonly [id: string, result: string])[];
  /** The step runs even if an earlier result would do. */
  readonly retry: boolean;
  /** The step is set aside unless it succeeds. */
  readonly isNew?: boolean;
  readonly kept?: readonly Kept[];
  /** Names that an earlier try of this step found to be missing. */
  readonly missing?: readonly string[];
}

/** Noted before a step is set aside, so that a call which is taken up again does not run it twice. */
interface Failure {
  readonly step: SetAsideStep;
  readonly reply: Reply;
}

const programDigest = (session: Session) => digest(session.definitions().map(({ id, source }) => [id, source]));

async function intend(session: Session, change: Change, missing?: readonly string[]): Promise<Intent> {
  const steps = session.definitions();
  const base = { change, program: programDigest(session), retry: false };
  const indexOf = (id: string | undefined) => steps.findIndex((step) => step.id === id);
  if (change.kind === "undo") return { ...base, results: resultsFrom(session, 0) };
  if (!("source" in change)) return { ...base, results: resultsFrom(session, indexOf(change.id)) };

  const { id, source } = change;
  const aside = setAsideStep(session, id);
  const needs = missing ?? aside?.needs ?? [];
  const { kept } = await planKeeping(session, source, { own: id, missing: needs });
  const isNew = change.kind === "add" || aside !== undefined;
  const results = resultsFrom(session, indexOf(change.kind === "add" ? change.before : id));
  return { ...base, results, retry: isNew || steps[indexOf(id)]?.source === source, isNew, kept, missing: needs };
}

/** One change, so that one `undo` takes back the step together with the statements that were kept for it. */
async function apply(session: Session, { change, kept = [] }: Intent): Promise<void> {
  if (change.kind === "undo" && !(await session.undo())) throw new Error("There is nothing to undo.");
  if (change.kind === "remove") await session.removeStep(change.id);
  if (!("source" in change)) return;
  const { id, source } = change;
  if (kept.length) await session.setSteps(withKept(session.definitions(), change, kept));
  else if (change.kind === "add") await session.addStep(id, source, { before: change.before });
  else await session.editStep(id, source);
}

function withKept(steps: StepDefinition[], change: Extract<Change, { source: string }>, kept: readonly Kept[]) {
  const { id, source } = change;
  const indexOf = (wanted: string | undefined) => steps.findIndex((step) => step.id === wanted);
  if (change.kind === "edit") steps[indexOf(id)] = { ...steps[indexOf(id)], id, source };
  else steps.splice(change.before === undefined ? steps.length : indexOf(change.before), 0, { id, source });
  // The latest first, so that several which followed the same step end up in their order.
  for (const { id: own, after, statements } of kept.toReversed()) {
    const existing = steps[indexOf(own)];
    const step = { id: own, source: [...(existing ? [existing.source] : []), ...statements].join("\n") };
    const place = after !== undefined && indexOf(after) < 0 ? Infinity : indexOf(after) + 1;
    if (existing) steps[indexOf(own)] = step;
    else steps.splice(Math.min(place, indexOf(id)), 0, step);
  }
  return steps;
}

/** Takes back a change that is not to stand, so that its step does not run again unasked. */
export async function takeBack(session: Session, { change, program }: Intent): Promise<void> {
  if (change.kind !== "undo" && programDigest(session) !== program) await session.undo();
}

/** `choose` picks the change from the steps as they are, or throws what is wrong with the call. */
export async function changeProgram(
  session: Session,
  context: ToolContext,
  advice: Advice,
  choose: () => Change | ToolResult,
): Promise<ToolResult> {
  const notes: CallNotes = context.notes ?? new Map();
  context.signal?.throwIfAborted();
  let intent = notes.get<Intent>("intent");
  if (!intent) {
    const chosen = choose();
    if (chosen instanceof ToolResult) return chosen;
    intent = await intend(session, chosen);
  }
  const watch = new RunWatch(session, context, notes);
  let failure = notes.get<Failure>("failure");
  while (!failure) {
    const { change } = intent;
    notes.set("intent", intent);
    if (programDigest(session) === intent.program) await apply(session, intent);
    await run(session, context, watch, intent);
    const step = intent.isNew && change.id !== undefined ? session.getStep(change.id) : undefined;
    if (!step || step.status === "success") break;

    const missing = [...(intent.missing ?? []), ...missingNames(step)];
    const plan = await planKeeping(session, step.source, { own: step.id, missing });
    // Only running it showed that it needs these statements. It starts again unless that would repeat an action.
    if (plan.kept.length && missing.length > new Set(intent.missing).size && !actedOutside(step)) {
      await takeBack(session, intent);
      await run(session, context, watch);
      intent = await intend(session, change, missing);
      watch.restart(step.id);
    } else {
      const why = missingNames(step).flatMap((name) => plan.refused.get(name) ?? []);
      const retryHelps = plan.kept.length > 0 && missingNames(step).length > 0;
      const reply = await setAsideReply(session, { step, kept: intent.kept ?? [], watch, advice, why, retryHelps });
      failure = { step: recordOf(session, step, intent, missing), reply };
      notes.set("failure", failure);
    }
  }

  const { change, results, kept = [] } = intent;
  if (failure) {
    await takeBack(session, intent);
    addSetAside(session, failure.step);
    await run(session, context, watch);
  } else if (change.kind !== "refresh") forgetSetAside(session, change.id);
  const restarted = restartNotice(session, watch.executed, advice);
  noteBackgroundWork(session, watch.executedSteps());
  const { text, images, isError, value } = await changeReply(session, {
    ...{ change, watch, advice, before: new Map(results) },
    kept: failure ? [] : kept,
    setAside: failure?.reply,
  });
  // Counted last, since describing a value that cannot be saved may replay its step.
  watch.saveCounts();
  return new ToolResult([{ type: "text", text: lines(text, restarted) }, ...images], { isError, value });
}

async function run(session: Session, context: ToolContext, watch: RunWatch, intent?: Intent): Promise<void> {
  const id = intent && "source" in intent.change ? intent.change.id : undefined;
  const asked = id === undefined ? [] : [id, ...(intent?.kept ?? []).map((one) => one.id)];
  const { cancelled } = await watch.run(asked, intent?.retry ? id : undefined);
  if (!cancelled) return;
  // A call with notes of its own may be resumed, and then goes on with its change.
  if (intent && !context.notes) await takeBack(session, intent);
  throw context.signal?.reason;
}

/** The name, if the step failed for lack of one. */
function missingNames({ status, error }: Step): string[] {
  if (status !== "failed" || !/^(?:NameError|ReferenceError)$/.test(error?.type ?? "")) return [];
  return /^(?:name )?'?([^\s']+)'? is not defined/.exec(error?.message ?? "")?.slice(1) ?? [];
}

function recordOf(session: Session, step: Step, { change, kept = [] }: Intent, missing: string[]): SetAsideStep {
  const steps = session.definitions().filter(({ id }) => !kept.some((one) => one.id === id));
  const ran = step.status === "failed";
  const [frame] = ran ? (step.error?.frames ?? []) : [];
  return {
    id: step.id,
    source: step.source,
    before: change.kind === "add" ? change.before : notesOf(session).setAside.find(({ id }) => id === step.id)?.before,
    after: steps[steps.findIndex(({ id }) => id === step.id) - 1]?.id,
    line:
      frame?.step === step.id && !/^(?:Syntax|Indentation|Tab)Error$/.test(step.error?.type ?? "")
        ? frame.line
        : undefined,
    notImported: /^cannot import name '(\w+)'/.exec(step.error?.message ?? "")?.[1],
    actedOutside: ran && actedOutside(step),
    needs: [...new Set(missing)],
  };
}

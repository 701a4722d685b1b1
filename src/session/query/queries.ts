// What a session says about itself without executing any step.
import type { Analysis, Location } from "../../../runtime/protocol.js";
import { StepStatus } from "../../graph/status.js";
import type { Trace } from "../../store/records.js";
import { kindOf, nameOf, subjectsOf } from "../locations.js";
import { listOutputs, loadOutputs, withUpdates } from "../outputs.js";
import type { Using } from "../parts.js";
import { type ForecastInputs, forecast, type Prediction } from "../plan/forecast.js";
import { flagsOf, type ProgramStep } from "../plan/program.js";
import { Timeline } from "../plan/timeline.js";
import { stateAt, writersOf } from "../state.js";
import type { Edge, Plan, Reason, Step, StepDefinition } from "../types.js";
import { type EditEffect, editEffects, isSaved } from "./edit-effects.js";
import { type LastRun, lastRun } from "./last-run.js";

export const definitionOf = (step: ProgramStep): StepDefinition => ({
  id: step.id,
  source: step.source,
  ...flagsOf(step),
});

/** How edits alone bear on each step. Files and the world are taken to be as the step last saw them. */
export function predictEdits(
  parts: Using<"program" | "workspace" | "world">,
  more: Partial<ForecastInputs> = {},
): Map<string, Prediction> {
  return forecast({
    steps: parts.program.steps,
    records: (id) => parts.program.records(id),
    state: (timeline, { shown }) => stateAt(parts, timeline, (location) => shown?.reads[location] ?? null),
    analysis: () => undefined,
    changesOnly: true,
    ...more,
  });
}

export async function plan(parts: Using<"program" | "store" | "workspace" | "world" | "link" | "sync">): Promise<Plan> {
  const { program, store, world, link } = parts;
  await parts.sync.refresh();
  const unseen = world.unseen(program.steps.flatMap(({ id }) => store.traces(id)));
  if (unseen.length) await world.look(unseen);
  const analyses = new Map<string, Analysis>();
  for (const step of program.steps) {
    if (store.traces(step.id).some((trace) => trace.source === step.hash)) continue;
    if (step.kind === "input") analyses.set(step.id, { reads: [], writes: [`name:${step.name}`], mutates: [] });
    else analyses.set(step.id, await link.analyze(step.source));
  }
  const predictions = forecast({
    steps: program.steps,
    records: (id) => parts.program.records(id),
    state: (timeline) => stateAt(parts, timeline),
    analysis: ({ id }) => analyses.get(id),
    isAvailable: (location, version) => isSaved(store, version) || link.isLive(location, version),
    changesOnly: false,
  });
  return planFrom(parts, predictions);
}

function planFrom({ program }: Using<"program">, predictions: ReadonlyMap<string, Prediction>): Plan {
  const steps = [...predictions].filter(([id]) => !program.isInput(id));
  const those = (kind: Prediction["kind"]) =>
    steps.filter(([, prediction]) => prediction.kind === kind).map(([id]) => id);
  const reasons = steps.flatMap(([id, prediction]): [string, Reason][] =>
    "reason" in prediction ? [[id, prediction.reason]] : [],
  );
  return {
    willRun: those("will-run"),
    mightRun: those("might-run"),
    reused: those("reused"),
    blocked: those("blocked"),
    reasons: Object.fromEntries(reasons),
  };
}

export interface Outlook {
  /** Supposing that files and packages are as each step last saw them. */
  readonly plan: Plan;
  readonly lastRun: LastRun | undefined;
  readonly editEffects: ReadonlyMap<string, EditEffect>;
}

export function outlook(parts: Using<"program" | "store" | "workspace" | "world">): Outlook {
  // As for a new process. With no kernel to ask, an edited step is taken to name what it named before.
  const predictions = predictEdits(parts, {
    changesOnly: false,
    analysis: ({ id }) => parts.program.shownTrace(id)?.analysis,
    isAvailable: (_, version) => isSaved(parts.store, version),
  });
  return {
    plan: planFrom(parts, predictions),
    lastRun: lastRun(parts),
    editEffects: editEffects(parts),
  };
}

export function describeStep(
  parts: Using<"program" | "store" | "secrets" | "settings" | "events">,
  step: ProgramStep,
  prediction: () => Prediction | undefined,
): Step {
  const { heldBy } = parts.program.stateOf(step.id);
  const trace = parts.program.shownTrace(step.id);
  const statusOf = (): StepStatus => {
    if (parts.events.executing === step.id) return StepStatus.EXECUTING;
    if (!trace) return StepStatus.PENDING;
    if (heldBy || trace.source !== step.hash) return StepStatus.STALE;
    const ahead = prediction();
    if (ahead && (ahead.kind !== "reused" || ahead.trace !== trace)) return StepStatus.STALE;
    return trace.failure ? StepStatus.FAILED : StepStatus.SUCCESS;
  };
  const reads = Object.keys(trace?.reads ?? {});
  const changed = [...changedBy(trace), ...(trace?.failure?.changed ?? [])];
  const bound = new Set(trace?.analysis.writes);
  const inPlace = (location: Location) => reads.includes(location) && !bound.has(location);
  return {
    ...definitionOf(step),
    status: statusOf(),
    ...shownBy(parts, step, trace),
    reads: subjectsOf(reads, "name"),
    writes: subjectsOf(new Set([...(trace?.failure ? bound : []), ...changed.filter((one) => !inPlace(one))]), "name"),
    mutates: subjectsOf(changed.filter(inPlace), "name"),
    files: { reads: subjectsOf(reads, "file"), writes: subjectsOf(changed, "file") },
    effects: trace?.effects ?? [],
    ...(heldBy?.length && { blockedBy: heldBy }),
    durationMs: trace?.durationMs ?? 0,
  };
}

/** A step's outputs, as later steps have updated them. */
function shownBy(
  parts: Using<"program" | "store" | "secrets" | "settings">,
  step: ProgramStep,
  trace: Trace | undefined,
) {
  const { program } = parts;
  const own = loadOutputs(parts, trace);
  const later = own.updates ? program.steps.slice(program.indexOf(step.id) + 1) : [];
  const updates = later
    .filter(({ id }) => !program.stateOf(id).heldBy)
    .flatMap(({ id }) => loadOutputs(parts, program.shownTrace(id)).updates ?? []);
  const { order, updates: _updates, ...fields } = withUpdates(own, updates);
  return { outputs: listOutputs({ ...fields, order }), ...fields };
}

const changedBy = (trace: Trace | undefined): Location[] =>
  Object.entries(trace?.writes ?? {}).flatMap(([location, version]) => (version?.incidental ? [] : [location]));

/** The step read this variable only to store it again, with an object that it shares. */
const isOnlyShared = (location: Location, { writes, analysis }: Trace): boolean =>
  kindOf(location) === "name" && writes[location]?.incidental === true && !analysis.reads.includes(location);

/**
 * For each step, by the earlier step that they come from, the locations that it read. A step that only shares a
 * variable's object stores that variable again; with `origins`, the variable still comes from the step that changed it.
 */
function inputsByStep({ program }: Using<"program">, { origins = false } = {}): Map<string, Map<string, Location[]>> {
  const timeline = new Timeline();
  const removers = new Map<Location, number>();
  const changers = new Map<Location, number>();
  const all = new Map<string, Map<string, Location[]>>();
  for (const { id } of program.steps) {
    const trace = program.shownTrace(id);
    const inputs = new Map<string, Location[]>();
    for (const location of Object.keys(trace?.reads ?? {})) {
      if (origins && isOnlyShared(location, trace as Trace)) continue;
      const source = removers.get(location) ?? (origins ? changers.get(location) : undefined);
      for (const at of source === undefined ? writersOf(location, timeline) : [source]) {
        const from = timeline.entries[at]?.step as string;
        inputs.set(from, [...(inputs.get(from) ?? []), location]);
      }
    }
    for (const [location, version] of Object.entries(trace?.writes ?? {})) {
      if (version) removers.delete(location);
      else removers.set(location, timeline.cursor);
    }
    for (const location of changedBy(trace)) changers.set(location, timeline.cursor);
    // A failed step wrote nothing, but those who wait for it depend on it all the same.
    for (const location of trace?.failure ? trace.analysis.writes : []) removers.set(location, timeline.cursor);
    all.set(id, inputs);
    timeline.push({ step: id, trace });
  }
  return all;
}

export function edges(parts: Using<"program">): Edge[] {
  return [...inputsByStep(parts, { origins: true })].flatMap(([to, inputs]) =>
    [...inputs]
      .filter(([from]) => !parts.program.isInput(from))
      .map(([from, locations]) => {
        const variables = locations.filter((location) => kindOf(location) !== "import");
        return { from, to, names: [...new Set((variables.length ? variables : locations).map(nameOf))] };
      }),
  );
}

export function slice(parts: Using<"program">, id: string): StepDefinition[] {
  const inputs = inputsByStep(parts);
  const needed = new Set([parts.program.get(id).id]);
  for (const step of needed) for (const from of inputs.get(step)?.keys() ?? []) needed.add(from);
  return parts.program.code.filter((step) => needed.has(step.id)).map(definitionOf);
}

// What a session says about itself without executing any step.
import type { Analysis, Location } from "../../../runtime/protocol.js";
import { StepStatus } from "../../graph/status.js";
import type { Trace } from "../../store/records.js";
import { type Engine, writersOf } from "../engine.js";
import { kindOf, nameOf, subjectsOf } from "../locations.js";
import { forecast, type Outlook } from "../plan/forecast.js";
import { flagsOf, isInput, type ProgramStep } from "../plan/program.js";
import { Timeline } from "../plan/timeline.js";
import type { Edge, Plan, Reason, Step, StepDefinition } from "../types.js";

export const definitionOf = (step: ProgramStep): StepDefinition => ({
  id: step.id,
  source: step.source,
  ...flagsOf(step),
});

/** How edits alone bear on each step. Files and the world are taken to be as the step last saw them. */
export function editOutlooks(engine: Engine): Map<string, Outlook> {
  return forecast({
    steps: engine.program.steps,
    records: (id) => engine.records(id),
    state: (timeline, { shown }) => engine.state(timeline, (location) => shown?.reads[location] ?? null),
    analysis: () => undefined,
    changesOnly: true,
  });
}

export async function plan(engine: Engine): Promise<Plan> {
  const { program, store, world, link } = engine;
  await engine.refresh();
  const unseen = world.unseen(program.steps.flatMap(({ id }) => store.traces(id)));
  if (unseen.length) await world.look(unseen);
  const analyses = new Map<string, Analysis>();
  for (const { id, source, hash } of program.steps) {
    if (store.traces(id).some((trace) => trace.source === hash)) continue;
    const bound = { reads: [], writes: [`name:${id.slice(1)}`], mutates: [] };
    analyses.set(id, isInput(id) ? bound : await link.analyze(source));
  }
  const outlooks = forecast({
    steps: program.steps,
    records: (id) => engine.records(id),
    state: (timeline) => engine.state(timeline),
    analysis: ({ id }) => analyses.get(id),
    changesOnly: false,
  });
  const steps = [...outlooks].filter(([id]) => !isInput(id));
  const those = (kind: Outlook["kind"]) => steps.filter(([, outlook]) => outlook.kind === kind).map(([id]) => id);
  const reasons = steps.flatMap(([id, outlook]): [string, Reason][] =>
    "reason" in outlook ? [[id, outlook.reason]] : [],
  );
  return {
    willRun: those("will-run"),
    mightRun: those("might-run"),
    reused: those("reused"),
    blocked: those("blocked"),
    reasons: Object.fromEntries(reasons),
  };
}

export function describeStep(engine: Engine, step: ProgramStep, outlook: () => Outlook | undefined): Step {
  const { heldBy } = engine.program.standing(step.id);
  const trace = engine.program.shownTrace(step.id);
  const statusOf = (): StepStatus => {
    if (engine.executing === step.id) return StepStatus.EXECUTING;
    if (!trace) return StepStatus.PENDING;
    if (heldBy || trace.source !== step.hash) return StepStatus.STALE;
    const ahead = outlook();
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
    ...engine.outputs(trace),
    reads: subjectsOf(reads, "name"),
    writes: subjectsOf(new Set([...(trace?.failure ? bound : []), ...changed.filter((one) => !inPlace(one))]), "name"),
    mutates: subjectsOf(changed.filter(inPlace), "name"),
    files: { reads: subjectsOf(reads, "file"), writes: subjectsOf(changed, "file") },
    effects: trace?.effects ?? [],
    ...(heldBy?.length && { blockedBy: heldBy }),
    durationMs: trace?.durationMs ?? 0,
  };
}

const changedBy = (trace: Trace | undefined): Location[] =>
  Object.entries(trace?.writes ?? {}).flatMap(([location, version]) => (version?.incidental ? [] : [location]));

/** For each step, by the earlier step that they come from, the locations that it read. */
function inputsByStep({ program }: Engine): Map<string, Map<string, Location[]>> {
  const timeline = new Timeline();
  const removers = new Map<Location, number>();
  const all = new Map<string, Map<string, Location[]>>();
  for (const { id } of program.steps) {
    const trace = program.shownTrace(id);
    const inputs = new Map<string, Location[]>();
    for (const location of Object.keys(trace?.reads ?? {})) {
      const remover = removers.get(location);
      for (const at of remover === undefined ? writersOf(location, timeline) : [remover]) {
        const from = timeline.entries[at]?.step as string;
        inputs.set(from, [...(inputs.get(from) ?? []), location]);
      }
    }
    for (const [location, version] of Object.entries(trace?.writes ?? {})) {
      if (version) removers.delete(location);
      else removers.set(location, timeline.cursor);
    }
    // A failed step wrote nothing, but those who wait for it depend on it all the same.
    for (const location of trace?.failure ? trace.analysis.writes : []) removers.set(location, timeline.cursor);
    all.set(id, inputs);
    timeline.push({ step: id, trace });
  }
  return all;
}

export function edges(engine: Engine): Edge[] {
  return [...inputsByStep(engine)].flatMap(([to, inputs]) =>
    [...inputs]
      .filter(([from]) => !isInput(from))
      .map(([from, locations]) => {
        const variables = locations.filter((location) => kindOf(location) !== "import");
        return { from, to, names: [...new Set((variables.length ? variables : locations).map(nameOf))] };
      }),
  );
}

export function slice(engine: Engine, id: string): StepDefinition[] {
  const inputs = inputsByStep(engine);
  const needed = new Set([engine.program.get(id).id]);
  for (const step of needed) for (const from of inputs.get(step)?.keys() ?? []) needed.add(from);
  return engine.program.steps.filter((step) => needed.has(step.id) && !isInput(step.id)).map(definitionOf);
}

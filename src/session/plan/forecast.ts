import type { Analysis, Location } from "../../../runtime/protocol.js";
import type { Trace, Version } from "../../store/records.js";
import { describe, kindOf, nameOf, readsAffectedBy } from "../locations.js";
import type { Reason } from "../types.js";
import { decide, type State } from "./planner.js";
import type { ProgramStep, Records } from "./program.js";
import { replaysFor } from "./replay-forecast.js";
import { Timeline } from "./timeline.js";

export type Prediction =
  | { readonly kind: "reused"; readonly trace?: Trace }
  | { readonly kind: "will-run" | "might-run" | "blocked"; readonly reason: Reason };

export interface ForecastInputs {
  readonly steps: readonly ProgramStep[];
  records(id: string): Records;
  /** The state at the cursor of `timeline`, as seen by a step whose records are given. */
  state(timeline: Timeline, records: Records): State;
  analysis(step: ProgramStep): Analysis | undefined;
  /** Whether a version is live or saved. Without this, no replays are foretold. */
  isAvailable?(location: Location, version: Version): boolean;
  /** Leaves out the steps that execute on every run, and failures that would be tried again. */
  readonly changesOnly: boolean;
}

/** What a run would do, supposing that each step that executes gives what it gave before, or else might not. */
export function forecast(inputs: ForecastInputs): Map<string, Prediction> {
  const timeline = new Timeline();
  const predictions = new Map<string, Prediction>();
  const uncertain = new Map<Location, ProgramStep>();
  const policy = { forced: false, retryFailed: !inputs.changesOnly, fresh: inputs.changesOnly };

  for (const step of inputs.steps) {
    const records = inputs.records(step.id);
    const action = decide(step, records, inputs.state(timeline, records), policy);
    const trace = "trace" in action ? action.trace : (records.shown ?? records.traces[0]);
    const doubt = trace?.source === step.hash ? doubtAbout(Object.keys(trace.reads), uncertain) : undefined;

    let prediction: Prediction = doubt ? { kind: "might-run", reason: doubt } : { kind: "reused", trace };
    if (action.kind === "block") prediction = { kind: "blocked", reason: action.reason };
    if (action.kind === "execute") prediction = { kind: "will-run", reason: action.reason };
    predictions.set(step.id, prediction);
    if (prediction.kind === "will-run" || prediction.kind === "might-run") {
      foretellReplays(inputs, timeline, predictions, likelyReads(step, trace, inputs.analysis(step)), prediction.kind);
    }

    const written = Object.keys(trace?.writes ?? {});
    if (prediction.kind === "reused") for (const location of written) uncertain.delete(location);
    else {
      const analysis = inputs.analysis(step) ?? trace?.analysis;
      for (const location of [...written, ...(analysis?.writes ?? []), ...(analysis?.mutates ?? [])]) {
        for (const read of readsAffectedBy(location)) uncertain.set(read, step);
      }
    }
    timeline.push({ step: step.id, trace });
  }
  return predictions;
}

/** Of an edited step: what its source names, and what it read last time without naming it. */
function likelyReads(step: ProgramStep, last: Trace | undefined, analysis: Analysis | undefined): Location[] {
  const read = Object.keys(last?.reads ?? {});
  if (last?.source === step.hash) return read;
  const unnamed = read.filter((location) => kindOf(location) !== "name" || !last?.analysis.reads.includes(location));
  return [...(analysis?.reads ?? []), ...unnamed];
}

/** Turns the earlier steps that a step needs replayed from reused ones into ones that run with it. */
function foretellReplays(
  { isAvailable }: ForecastInputs,
  timeline: Timeline,
  predictions: Map<string, Prediction>,
  reads: readonly Location[],
  kind: "will-run" | "might-run",
): void {
  if (!isAvailable) return;
  const idAt = (at: number) => timeline.entries[at]?.step as string;
  const runsAnyway = (at: number) => [kind, "will-run", "blocked"].includes(predictions.get(idAt(at))?.kind ?? "");
  const replays = replaysFor(
    timeline,
    reads,
    (location, version, at) => runsAnyway(at) || isAvailable(location, version),
  );
  for (const [at, reason] of replays) predictions.set(idAt(at), { kind, reason });
}

function doubtAbout(reads: readonly Location[], uncertain: ReadonlyMap<Location, ProgramStep>): Reason | undefined {
  const location = reads.find((one) => uncertain.has(one));
  if (location === undefined) return undefined;
  const { id: step, kind } = uncertain.get(location) as ProgramStep;
  const name = nameOf(location);
  return kind === "step"
    ? { kind: "input-may-change", name, step, message: `${describe(location)} may change in step ${step}` }
    : { kind: "input-changed", name, message: `${describe(location)} changed` };
}

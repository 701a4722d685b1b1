import { placeOf } from "../documents/places.js";
import type { Document } from "../documents/types.js";
import type { RunReport, Step } from "../session/types.js";
import { duration } from "./text.js";

/** How a step's result differs from a fresh run's. */
export interface Difference {
  readonly id: string;
  readonly what: "status" | "stdout" | "repr" | "displays" | "file";
  readonly message: string;
}

/** One run of one file. */
export interface FileRun {
  /** As the user named it. */
  readonly file: string;
  readonly document: Document;
  readonly report: RunReport;
  readonly steps: readonly Step[];
  /** Present if the run was verified. */
  readonly differences?: readonly Difference[];
  /** Differences that two fresh runs show as well. */
  readonly varying?: readonly Difference[];
}

export interface StepOutcome {
  readonly step: Step;
  readonly outcome: "executed" | "replayed" | "reused" | "failed" | "blocked" | "not run";
  readonly reason: string;
  readonly differences: readonly Difference[];
  /** The step's outputs belong to this run, and are not left over from an earlier one. */
  readonly current: boolean;
}

export const passed = (run: FileRun): boolean => run.report.ok && !run.differences?.length;

export function outcomesOf({ report, steps, differences = [] }: FileRun): StepOutcome[] {
  const outcomes = new Map<string, StepOutcome["outcome"]>();
  for (const outcome of ["reused", "executed", "replayed", "blocked", "failed"] as const) {
    for (const id of report[outcome]) outcomes.set(id, outcome);
  }
  return steps.map((step) => {
    const outcome = outcomes.get(step.id) ?? "not run";
    return {
      step,
      outcome,
      reason: Object.hasOwn(report.reasons, step.id) ? (report.reasons[step.id]?.message ?? "") : "",
      differences: differences.filter(({ id }) => id === step.id),
      current: outcome !== "blocked" && outcome !== "not run",
    };
  });
}

/** Such as `2 executed, 5 reused in 1.2 s; reuse saved 40.0 s`. */
export function tally(run: FileRun): string {
  const outcomes = outcomesOf(run).map(({ outcome }) => outcome);
  const counts = (["executed", "replayed", "reused", "failed", "blocked", "not run"] as const).flatMap((kind) => {
    const count = outcomes.filter((outcome) => outcome === kind).length;
    return count > 0 || kind === "executed" || kind === "reused" ? [`${count} ${kind}`] : [];
  });
  const saved = run.report.reused.length > 0 ? `; reuse saved ${duration(run.report.savedMs)}` : "";
  return `${counts.join(", ")} in ${duration(run.report.durationMs)}${saved}`;
}

/** The step's traceback, and then where in the file its innermost frame is. */
export function tracebackOf(step: Step, document: Document): string {
  if (!step.error) return "";
  const { type, message, traceback, frames } = step.error;
  const places = frames.flatMap(({ step: id, line, function: name }) => {
    const place = placeOf(document, id, line);
    return place ? [`  at ${place}${name && !name.startsWith("<") ? `, in ${name}` : ""}`] : [];
  });
  const lines = [traceback.trimEnd() || `${type}: ${message}`, ...new Set(places.reverse())];
  return `${lines.slice(0, 11).join("\n")}\n`;
}

// What the last run did and where its time went. It is kept for display only: no decision depends on it.
import { StepgraphError } from "../../base/errors.js";
import type { Using } from "../parts.js";
import type { Stopwatch, TimeSpent } from "../stopwatch.js";
import type { RunReport } from "../types.js";

const KEY = "last-run";
/** Less restoring and tracking than this is not kept for a step, so that the record stays small. */
const NOTICEABLE_MS = 100;

export interface LastRun {
  readonly counts: Readonly<Record<"executed" | "replayed" | "reused" | "failed" | "blocked", number>>;
  readonly durationMs: number;
  readonly savedMs: number;
  readonly spent: TimeSpent;
  /** By step, for its last execution, which may have been in an earlier run. */
  readonly spentBy: readonly (readonly [id: string, spent: TimeSpent])[];
  /** By step, why it was blocked. */
  readonly blocked: readonly (readonly [id: string, message: string])[];
}

export function lastRun({ store }: Using<"store">): LastRun | undefined {
  const json = store.settings.get(KEY);
  return json === undefined ? undefined : JSON.parse(json);
}

export function recordRun({ store, program }: Using<"store" | "program">, report: RunReport, watch: Stopwatch): void {
  const earlier = lastRun({ store })?.spentBy.filter(([id]) => program.has(id) && !watch.steps.has(id)) ?? [];
  const noticeable = [...watch.steps].filter(([, spent]) => spent.restoringMs + spent.trackingMs >= NOTICEABLE_MS);
  const failed = new Set(report.failed);
  const blocked = new Set(report.blocked);
  // As the command counts them: each step once, by what became of it.
  const succeeded = (ids: readonly string[]) => ids.filter((id) => !failed.has(id) && !blocked.has(id)).length;
  const run: LastRun = {
    counts: {
      executed: succeeded(report.executed) - succeeded(report.replayed),
      replayed: succeeded(report.replayed),
      reused: report.reused.length,
      failed: failed.size,
      blocked: blocked.size,
    },
    durationMs: report.durationMs,
    savedMs: report.savedMs,
    spent: watch.total(),
    spentBy: [...earlier, ...noticeable],
    blocked: report.blocked.map((id) => [id, report.reasons[id]?.message ?? ""]),
  };
  try {
    store.settings.set(KEY, JSON.stringify(run));
  } catch (error) {
    // The run's results are stored, and its report must still reach the caller.
    if (!(error instanceof StepgraphError)) throw error;
  }
}

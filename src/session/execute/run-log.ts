import type { Using } from "../parts.js";
import type { BlockedReason } from "../plan/planner.js";
import type { Reason, RunReport } from "../types.js";

/** What has become of each step in one run. A run may come to a step several times, and the last time counts. */
export class RunLog {
  readonly executed = new Map<string, Reason>();
  readonly blocked = new Map<string, BlockedReason>();
  readonly failed = new Set<string>();
  /** A cancellation has cut a step short, or kept one from executing. */
  cancelled = false;
  readonly #startedAt = performance.now();

  report(parts: Using<"program" | "progress" | "timeline" | "workspace" | "events">): RunReport {
    const { program, timeline, progress, workspace } = parts;
    const { cancelled } = this;
    const inOrder = (ids: Iterable<string>) =>
      [...ids].filter((id) => !program.isInput(id)).sort((a, b) => program.indexOf(a) - program.indexOf(b));
    const executed = inOrder(this.executed.keys());
    // Only the steps from the first executed one on need a look, which keeps a run after an append short.
    const from = Math.min(progress.settled, executed[0] === undefined ? Infinity : program.indexOf(executed[0]));
    const reused = progress.first(from);
    for (const { step, trace } of timeline.entries.slice(from)) {
      if (!trace || program.isInput(step) || this.executed.has(step)) continue;
      reused.ids.push(step);
      reused.ms += trace.durationMs;
    }
    return {
      ok: !cancelled && this.failed.size === 0 && this.blocked.size === 0,
      cancelled,
      executed,
      replayed: executed.filter((id) => this.executed.get(id)?.kind === "replay"),
      reused: reused.ids,
      failed: inOrder(this.failed),
      blocked: inOrder(this.blocked.keys()),
      reasons: Object.fromEntries([...this.executed, ...this.blocked].filter(([id]) => !program.isInput(id))),
      ...workspace.report(),
      warnings: parts.events.takeWarnings(),
      durationMs: performance.now() - this.#startedAt,
      savedMs: reused.ms,
    };
  }
}

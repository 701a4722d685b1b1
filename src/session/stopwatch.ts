import type { SessionEvent } from "./types.js";

/** Where the time of a step, or of a whole run, went. */
export interface TimeSpent {
  /** In the steps' own code. */
  readonly codeMs: number;
  /** Before that: bringing variables, imports and files to the state that the step starts from. */
  readonly restoringMs: number;
  /** After it: finding out what the step changed, and saving that. */
  readonly trackingMs: number;
}

const NONE: TimeSpent = { codeMs: 0, restoringMs: 0, trackingMs: 0 };

const sum = (a: TimeSpent, b: TimeSpent): TimeSpent => ({
  codeMs: a.codeMs + b.codeMs,
  restoringMs: a.restoringMs + b.restoringMs,
  trackingMs: a.trackingMs + b.trackingMs,
});

const times = new WeakMap<SessionEvent, number>();

/** When a stopwatch first heard of the event. The command's and the session's then agree, whatever ran between them. */
function timeOf(event: SessionEvent): number {
  if (!times.has(event)) times.set(event, performance.now());
  return times.get(event) as number;
}

/** Accounts for all the time since it was made, from the events of one run. */
export class Stopwatch {
  /** For each step that executed, over all its executions in the run. */
  readonly steps = new Map<string, TimeSpent>();
  #endedAt = performance.now();
  #startedAt: number | undefined;

  readonly listener = (event: SessionEvent): void => {
    if (event.type === "step-start") this.#startedAt = timeOf(event);
    if (event.type !== "step-end") return;
    const now = timeOf(event);
    // A step that does not compile ends without having started.
    const startedAt = this.#startedAt ?? now;
    const spent = {
      codeMs: event.durationMs,
      restoringMs: startedAt - this.#endedAt,
      trackingMs: Math.max(0, now - startedAt - event.durationMs),
    };
    this.steps.set(event.id, sum(this.steps.get(event.id) ?? NONE, spent));
    [this.#startedAt, this.#endedAt] = [undefined, now];
  };

  /** The time since the last step went on checking and saving, and so counts as tracking. */
  total(): TimeSpent {
    return [...this.steps.values()].reduce(sum, { ...NONE, trackingMs: performance.now() - this.#endedAt });
  }
}

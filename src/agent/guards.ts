import type { RunStatus } from "../tools/journal.js";
import type { RunUsage } from "./report.js";

/** What a run has used, its delegates included. */
export interface Spending {
  readonly turns: number;
  readonly usage: RunUsage;
  readonly callsInLastMinute: number;
  readonly durationMs: number;
}

/** They are checked before each turn, so the last turn may overshoot. The time limit also cuts a turn short. */
export interface Guards {
  /** Default 1,000. */
  readonly maxTurns?: number;
  /** Input and output together. */
  readonly maxTokens?: number;
  /** In US dollars. A model with no known price is stopped after its first call. */
  readonly maxCost?: number;
  readonly maxCallsPerMinute?: number;
  readonly maxDurationMs?: number;
  /** Gives a reason to stop, or nothing. */
  check?(spending: Spending): string | undefined;
}

/** Unwinds a run that ends without an answer. */
export class Halt extends Error {
  readonly status: Exclude<RunStatus, "completed">;
  readonly code: string;
  /** The thread that alone is to end. The whole run ends when omitted. */
  readonly thread?: string;

  constructor(status: Halt["status"], code: string, message: string, thread?: string) {
    super(message);
    this.status = status;
    this.code = code;
    this.thread = thread;
  }
}

type Breach = readonly [code: string, message: string];

export const outOfTime = (limitMs: number): Breach => ["max-duration", `The time limit of ${limitMs} ms was reached.`];

export function breach(guards: Guards, spending: Spending): Breach | undefined {
  const { maxTurns = 1000, maxTokens = Infinity, maxCost = Infinity, maxCallsPerMinute = Infinity } = guards;
  const { turns, usage, callsInLastMinute, durationMs } = spending;
  if (turns >= maxTurns) return ["max-turns", `The limit of ${maxTurns} turns was reached.`];
  if (usage.inputTokens + usage.outputTokens >= maxTokens) {
    return ["max-tokens", `The limit of ${maxTokens} tokens was reached.`];
  }
  if (usage.cost === null && maxCost < Infinity) {
    const advice = "Start a new run with the model's `prices` option, or with --input-price and --output-price.";
    return ["max-cost", `The model has no known price, so the limit on cost cannot be kept. ${advice}`];
  }
  if ((usage.cost ?? 0) >= maxCost) return ["max-cost", `The limit of $${maxCost} was reached.`];
  if (callsInLastMinute >= maxCallsPerMinute) {
    return ["max-rate", `The limit of ${maxCallsPerMinute} model calls a minute was reached.`];
  }
  if (durationMs >= (guards.maxDurationMs ?? Infinity)) return outOfTime(guards.maxDurationMs as number);
  const reason = guards.check?.(spending);
  return reason ? ["guard", reason] : undefined;
}

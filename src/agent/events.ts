import { messageOf } from "../base/errors.js";
import type { Repair, Usage } from "../models/types.js";
import type { SessionEvent } from "../session/types.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { AgentReport, Artifact, ToolCallRecord } from "./report.js";

export type EventBody =
  | { readonly type: "run-start"; readonly resumed: boolean }
  | { readonly type: "stage-enter"; readonly stage: string }
  | { readonly type: "stage-exit"; readonly stage: string; readonly durationMs: number }
  | { readonly type: "text-delta"; readonly text: string }
  | { readonly type: "reasoning-delta"; readonly text: string }
  /** The model's stream broke and starts again: discard this turn's deltas. */
  | { readonly type: "reply-restart" }
  /** A part of the request was changed or left out, so that the model's server would take it. */
  | ({ readonly type: "request-repair" } & Repair)
  | { readonly type: "reasoning"; readonly text: string }
  | { readonly type: "usage"; readonly usage: Usage }
  | { readonly type: "tool-start"; readonly tool: string; readonly args: unknown; readonly step?: string }
  | ({ readonly type: "tool-end"; readonly text: string } & ToolCallRecord)
  | { readonly type: "approval"; readonly ticket: ApprovalTicket }
  | { readonly type: "step"; readonly event: SessionEvent }
  /** The sizes are in tokens. */
  | { readonly type: "compaction"; readonly kind: "trim" | "summary"; readonly before: number; readonly after: number }
  | { readonly type: "evaluation"; readonly passed: boolean; readonly feedback?: string }
  | { readonly type: "phase"; readonly title: string; readonly status: "started" | "done" }
  | { readonly type: "turn-end"; readonly text: string; readonly done: boolean }
  | { readonly type: "artifact"; readonly artifact: Artifact }
  /** Always the last. */
  | { readonly type: "result"; readonly report: AgentReport };

export type AgentEvent = EventBody & {
  readonly run: string;
  readonly conversation: string;
  /** The name of the agent at work, which may be a delegate, a planner, an executor or an evaluator. */
  readonly agent: string;
  readonly turn: number;
};

export type Emit = (body: EventBody) => void;

export type EventType = AgentEvent["type"] | "*";

export class Listeners {
  readonly #all = new Set<{ type: EventType; listener: (event: AgentEvent) => unknown }>();
  readonly #parent: Listeners | undefined;

  constructor(parent?: Listeners) {
    this.#parent = parent;
  }

  add(type: EventType, listener: (event: AgentEvent) => unknown): () => void {
    const entry = { type, listener };
    this.#all.add(entry);
    return () => void this.#all.delete(entry);
  }

  hears(type: EventType): boolean {
    return [...this.#all].some((entry) => entry.type === type || entry.type === "*") || !!this.#parent?.hears(type);
  }

  /** A listener's fault is a process warning. It must not break a run between an act and its record. */
  emit(event: AgentEvent): void {
    const warn = (error: unknown) => process.emitWarning(`A listener to ${event.type} threw: ${messageOf(error)}`);
    for (const { type, listener } of this.#all) {
      if (type !== "*" && type !== event.type) continue;
      try {
        const result = listener(event);
        if (result instanceof Promise) result.catch(warn);
      } catch (error) {
        warn(error);
      }
    }
    this.#parent?.emit(event);
  }
}

/** Turns a job's callbacks into a stream. Leaving the stream early cancels the job and waits for it. */
export async function* streamOf(
  job: (onEvent: (event: AgentEvent) => void, signal: AbortSignal) => Promise<unknown>,
): AsyncGenerator<AgentEvent, void> {
  const controller = new AbortController();
  const queue: AgentEvent[] = [];
  let wake = () => {};
  let finished = false;
  const work = job((event) => {
    queue.push(event);
    wake();
  }, controller.signal);
  const settled = Promise.allSettled([work]).then(() => {
    finished = true;
    wake();
  });
  try {
    while (queue.length || !finished) {
      if (queue.length) yield* queue.splice(0);
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    await work;
  } finally {
    controller.abort();
    await settled;
  }
}

import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { context, SpanStatusCode } from "@opentelemetry/api";
import { StepgraphError } from "../base/errors.js";
import type { Journal, JournalRun } from "../tools/journal.js";
import { plain } from "../tools/tool.js";
import type { Conversation } from "./conversation.js";
import { inSpan, type Listeners } from "./events.js";
import { Halt, outOfTime } from "./guards.js";
import type { Host } from "./host.js";
import { Ledger } from "./ledger.js";
import { converse, runStages, stagesOf } from "./loop.js";
import { LONGEST_TIMER_MS } from "./pool.js";
import type { AgentReport } from "./report.js";
import type { Role } from "./role.js";
import type { RunInput } from "./task.js";
import { ROOT, Thread } from "./thread.js";

/** One sitting of a run: from its start or its resumption until it ends or pauses. */
export class Run {
  readonly id: string;
  readonly input: RunInput;
  readonly startedAt: string;
  readonly host: Host;
  readonly journal: Journal;
  readonly root: Role;
  readonly conversation: Conversation;
  readonly listeners: Listeners;
  readonly ledger: Ledger;
  /** Why it ended without an answer. */
  halt?: Halt;
  readonly #controller = new AbortController();
  readonly #origin: number;

  constructor(host: Host, conversation: Conversation, record: JournalRun<RunInput>, listeners: Listeners) {
    this.id = record.id;
    this.input = record.input;
    this.startedAt = record.startedAt;
    this.host = host;
    this.journal = host.journal;
    this.root = host.role;
    this.conversation = conversation;
    this.listeners = listeners;
    this.ledger = new Ledger(this.journal, this.id);
    this.#origin = performance.now() - (this.journal.entry<number>(this.id, "duration")?.value ?? 0);
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get durationMs(): number {
    return performance.now() - this.#origin;
  }

  get hasSession(): boolean {
    return existsSync(this.conversation.sessionFolder);
  }

  /** A call's key in the journal is unique in its run, and its id among all runs. */
  callId(key: string): string {
    return `${this.id}/${key}`;
  }

  keyOf(callId: string): string {
    return callId.slice(this.id.length + 1);
  }

  /** Stops all that the run is doing. The first reason counts. */
  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  saveDuration(): void {
    this.journal.record(this.id, "duration", "value", this.durationMs);
  }

  /** Throws only for misuse and broken infrastructure. The run can then be resumed too. */
  async execute(resumed: boolean, signal: AbortSignal): Promise<AgentReport> {
    const cancel = () => this.abort(new Halt("cancelled", "cancelled", "The run was cancelled."));
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    const limit = this.root.options.guards?.maxDurationMs ?? Infinity;
    const left = Math.max(0, limit - this.durationMs);
    const timer =
      left <= LONGEST_TIMER_MS
        ? setTimeout(() => this.abort(new Halt("stopped", ...outOfTime(limit))), left)
        : undefined;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": this.root.name,
      "gen_ai.conversation.id": this.conversation.id,
      "stepgraph.run.id": this.id,
    };
    try {
      return await inSpan(context.active(), `invoke_agent ${this.root.name}`, attributes, async (span, inside) => {
        const report = await this.#sit(new Thread(this, this.root, ROOT, this.input.text, inside), resumed);
        span.setAttribute("stepgraph.run.status", report.status);
        if (report.status === "failed") span.setStatus({ code: SpanStatusCode.ERROR, message: report.reason?.message });
        return report;
      });
    } catch (error) {
      this.journal.settle(this.id, "failed");
      throw error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
    }
  }

  async #sit(thread: Thread, resumed: boolean): Promise<AgentReport> {
    this.journal.settle(this.id, "running");
    thread.emit({ type: "run-start", resumed });
    try {
      await converse(thread);
    } catch (error) {
      const cause = this.signal.aborted ? this.signal.reason : error;
      if (!(cause instanceof Halt)) throw cause;
      this.halt = cause;
      // A reply that came as the run was being stopped has been paid for.
      if (thread.reply) thread.charge("reply", thread.reply.usage);
    }
    this.saveDuration();
    await runStages(thread, stagesOf(thread, "end"));
    const { report } = thread;
    if (!report) throw new StepgraphError("BAD_ARGUMENT", "The `result` stage must set `report`.");
    // The run may well be resumed by another process, which needs the session.
    if (this.halt) await this.host.closeSession(this.conversation);
    this.journal.settle(this.id, report.status, { ...report, output: plain(report.output) });
    thread.emit({ type: "result", report });
    return report;
  }
}

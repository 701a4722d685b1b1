import type { Kernel } from "../../../runtime/kernel.js";
import type { Call, Location, Notice, Reply, Requests } from "../../../runtime/protocol.js";
import { fromWire, toWire } from "../../../runtime/values.js";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { toPlainText } from "../../base/raw-text.js";
import { UNTRACED } from "../files/notice.js";
import { StepFiles } from "../files/step-files.js";
import type { Save } from "../kernel/saves.js";
import { lineLocation } from "../locations.js";
import type { Using } from "../parts.js";
import type { ProgramStep } from "../plan/program.js";
import type { Reason, StepError } from "../types.js";
import { type HeadParts, Heads } from "./heads.js";
import { OutputLog, type OutputNotice } from "./output-log.js";
import { Spool } from "./spool.js";

/** How long an interrupted step has to end before its kernel is killed. */
const GRACE_MS = 1500;
/** Saving or rolling back a large value takes longer and is worth the wait, but it runs the step's code too. */
const WIND_UP_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type AttemptParts = HeadParts & Using<"events" | "holds">;

/** A step, an input or a peek. */
type Code = ProgramStep | { readonly kind: "peek"; readonly id: string; readonly source: string };

export type Stop = Pick<StepError, "type" | "message">;

function requestFor(code: Code): Pick<Requests["execute"], "source" | "mayRaise" | "input" | "peek"> {
  if (code.kind === "input") return { source: "", input: { name: code.name, value: JSON.parse(code.source) } };
  return code.kind === "peek" ? { source: code.source, peek: true } : { source: code.source, mayRaise: code.mayRaise };
}

/** One request to execute a step: its output, its calls to the host and its time limit. */
export class ExecutionAttempt {
  readonly files: StepFiles;
  readonly outputs: OutputLog;
  readonly blobs: Spool;
  readonly heads: Heads;
  /** Set if large blobs are sent in the background. Those that have come so far are in `blobs`. */
  save: Save | undefined;
  /** Set once the step's own code has started. */
  startedAt: number | undefined;
  /** Why the host ended the step, or how the kernel died. The step has failed then, whatever the kernel says. */
  stop: Stop | undefined;
  /** The kernel died after the step's code had started. */
  died = false;
  /** What a step that may not start again turned out to need. */
  lacked: readonly Location[] | undefined;
  readonly #parts: AttemptParts;
  readonly #step: Code;
  readonly #reason: Reason;
  readonly #calls = new Map<string, number>();
  /** The fingerprints of the lines of the document that the step has asked for. */
  readonly #lines: Record<Location, string> = {};
  readonly #aborter = new AbortController();
  #kernel: Kernel | undefined;
  #running = false;
  #isDisposed = false;
  /** The tracer may call while the kernel waits for an answer. */
  #openCalls = 0;
  #leftMs: number;
  #clock: { timer: NodeJS.Timeout; since: number } | undefined;
  #killer: NodeJS.Timeout | undefined;

  constructor(parts: AttemptParts, step: Code, reason: Reason) {
    this.#parts = parts;
    this.#step = step;
    this.#reason = reason;
    const { limits, timeoutMs } = parts.settings;
    this.#leftMs = timeoutMs ?? Infinity;
    this.files = new StepFiles(parts.workspace, parts.store, limits);
    this.blobs = new Spool(parts.store.folder);
    this.heads = new Heads(parts, step, this.files, this.#calls);
    this.outputs = new OutputLog(limits.outputChars);
  }

  /** Undefined if the kernel died; `stop` then says why. */
  async send(
    alsoReads: readonly Location[],
    signal: AbortSignal,
    changesPackages?: readonly string[],
  ): Promise<Reply<"execute"> | undefined> {
    const { link, timeline } = this.#parts;
    const step = this.#step;
    const kernel = await link.kernel();
    this.#kernel = kernel;
    const cancel = () => this.#end({ type: "Cancelled", message: "The run was cancelled." });
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();
    try {
      const reseed = ["forced", "volatile", "retry"].includes(this.#reason.kind);
      const tainted = step.kind === "peek" ? [] : [...timeline.tainted.keys()];
      // Holding is on during a model's calls, whose passing `unittest.main()` must not count as a failure.
      const mayExit = this.#parts.holds.isOn;
      const mayHashLater = this.#reason.kind === "new" && step.kind === "step" && this.#isFollowedByNewStep();
      const reply = await this.heads.execute(
        kernel,
        { id: step.id, ...requestFor(step), mayExit, alsoReads, tainted, reseed, changesPackages, mayHashLater },
        this.#reason,
        {
          onNotice: (notice, parts) => this.#hear(notice, parts),
          onCall: (call) => this.#answer(call),
        },
      );
      if (reply.kind === "ran") Object.assign(reply.probes, this.#lines);
      return reply;
    } catch (error) {
      if (!(error instanceof StepgraphError && error.code.startsWith("KERNEL_"))) throw error;
      this.save?.cancel();
      this.died = this.startedAt !== undefined;
      this.stop ??= { type: "KernelDied", message: error.message };
      return undefined;
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#pauseClock();
      clearTimeout(this.#killer);
      this.#parts.events.executionEnded();
    }
  }

  /** Fails a step that needs more locations and may not start again to get them. */
  cutShort(lacked: readonly Location[], message: string): void {
    this.lacked = lacked;
    this.stop = { type: "CutShort", message };
  }

  dispose(): void {
    this.#isDisposed = true;
    this.heads.conclude(undefined);
    this.blobs.close();
    this.files.dispose();
  }

  #isFollowedByNewStep(): boolean {
    const { program, store, timeline } = this.#parts;
    const next = program.steps[timeline.cursor + 1];
    return next !== undefined && store.traces(next.id).length === 0;
  }

  #hear(notice: Notice, parts: readonly Uint8Array[]): void {
    const { id } = this.#step;
    if (notice.kind === "started") {
      this.startedAt = performance.now();
      this.#running = true;
      if (this.#step.kind !== "input") this.#parts.events.emit({ type: "step-start", id, reason: this.#reason });
      if (this.stop) this.#interrupt();
      else this.#resumeClock();
    } else if (notice.kind === "finished") {
      this.files.finished();
      this.#running = false;
      this.#pauseClock();
      const { timeoutMs = Infinity } = this.#parts.settings;
      this.#killIn(this.stop ? WIND_UP_MS : timeoutMs + WIND_UP_MS);
    } else if (notice.kind === "checkpoint") this.#parts.link.checkpointTaken(notice);
    else if (notice.kind !== "blob") this.#show(notice);
    else if (parts[0]) this.blobs.add(notice.hash, parts[0]);
  }

  #show(notice: OutputNotice): void {
    const { id } = this.#step;
    const { events, settings } = this.#parts;
    this.heads.shown(notice);
    if (notice.kind === "output") {
      const within = this.outputs.write(notice.stream, notice.text);
      // What a file prints may be its product, so listeners get all of it.
      const raw = settings.document && notice.stream === "stdout" ? notice.text : within;
      const text = settings.document?.rawStdout ? raw : toPlainText(raw);
      if (text) events.emit({ type: "output", id, stream: notice.stream, text });
    } else if (notice.kind !== "display") this.outputs.take(notice);
    else if (this.outputs.show(notice.display, notice.result ?? false)) {
      events.emit({ type: "display", id, display: notice.display, ...(notice.result && { result: true }) });
    }
    if (this.outputs.droppedDisplays) {
      events.warn(`Some displays of step ${id} are left out: over 16 times limits.outputChars.`);
    }
  }

  async #answer(call: Call): Promise<unknown> {
    if (call.kind === "lacks") return call.hashes.filter((hash) => this.#parts.link.saves.lacks(hash));
    if (call.kind === "hashes") return (await this.#parts.link.saves.hashesOf(call.number)) ?? {};
    if (call.kind === "not-saving") return this.save?.cancel();
    if (call.kind === "saving") {
      const hold = (hash: string, data: Uint8Array) => this.#isDisposed || this.blobs.add(hash, data);
      this.save = this.#parts.link.saves.follow(this.#kernel as Kernel, call.sizes, hold);
      return this.save.number;
    }
    if (call.kind === "checkpoint") {
      const { id } = this.#step;
      const isAtHand = this.#parts.program.steps.at(-1)?.id === id || ["edited", "retry"].includes(this.#reason.kind);
      return this.#parts.link.offered(id, isAtHand, call);
    }
    if (call.kind === "statement") return this.heads.offered(call, performance.now() - (this.startedAt ?? 0));
    if (call.kind === "order") return this.#parts.timeline.order();
    if (call.kind === "line") {
      const line = this.#parts.settings.document?.lineOf?.(call.step, call.line);
      this.#lines[lineLocation(call.step, call.line)] = String(line);
      return line ?? null;
    }
    this.#pauseClock();
    this.#openCalls++;
    try {
      if (call.kind === "function") return await this.#callFunction(call);
      if (call.kind === "untracked") this.#parts.events.warnOnce(UNTRACED);
      this.files.hear(call);
      return null;
    } finally {
      if (--this.#openCalls === 0 && this.#running && !this.stop) this.#resumeClock();
    }
  }

  async #callFunction({ name, args, named }: Extract<Call, { kind: "function" }>): Promise<unknown> {
    const { functions = {} } = this.#parts.settings;
    const key = JSON.stringify([name, args, named]);
    const occurrence = this.#calls.get(key) ?? 0;
    this.#calls.set(key, occurrence + 1);
    const { signal } = this.#aborter;
    try {
      if (!Object.hasOwn(functions, name)) throw new Error(`The host has no function ${name}.`);
      signal.throwIfAborted();
      const value = await functions[name]?.({
        args: args.map(fromWire),
        named: Object.fromEntries(Object.entries(named).map(([key, item]) => [key, fromWire(item)])),
        ...{ stepId: this.#step.id, occurrence, signal },
      });
      return { value: toWire(value) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }

  #resumeClock(): void {
    if (this.#leftMs > LONGEST_TIMER_MS) return;
    const message = `The step ran longer than its limit of ${this.#parts.settings.timeoutMs} ms.`;
    const timer = setTimeout(() => this.#end({ type: "TimeoutError", message }), this.#leftMs);
    this.#clock = { timer, since: performance.now() };
  }

  #pauseClock(): void {
    if (!this.#clock) return;
    clearTimeout(this.#clock.timer);
    this.#leftMs = Math.max(0, this.#leftMs - (performance.now() - this.#clock.since));
    this.#clock = undefined;
  }

  #end(stop: Stop): void {
    if (this.stop) return;
    if (!this.#running) this.#killIn(WIND_UP_MS);
    // A step whose code has finished keeps its result.
    if (!this.#running && this.startedAt !== undefined) return;
    this.stop = stop;
    this.#aborter.abort(new Error(stop.message));
    if (this.#running) this.#interrupt();
  }

  #interrupt(): void {
    this.#kernel?.interrupt();
    this.#killIn(GRACE_MS);
  }

  #killIn(ms: number): void {
    clearTimeout(this.#killer);
    if (ms <= LONGEST_TIMER_MS) this.#killer = setTimeout(() => this.#kernel?.killWorker(), ms);
  }
}

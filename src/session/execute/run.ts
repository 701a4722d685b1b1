import type { Analysis, Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import type { Trace } from "../../store/records.js";
import { loadOutputs } from "../outputs.js";
import type { Using } from "../parts.js";
import { type Action, type BlockedReason, blockedReason, decide, taintedBy } from "../plan/planner.js";
import type { ProgramStep } from "../plan/program.js";
import { stateAt } from "../state.js";
import type { Reason, RunOptions } from "../types.js";
import { Executor, type ExecutorParts } from "./execute.js";
import { END_STEP, hasWorkAtExit } from "./program-end.js";
import { type ReplayNeed, Replays } from "./replays.js";
import { RunLog } from "./run-log.js";

/** A look at the state before the step at `index`, as by `get`. `attempt` returns the locations to rebuild first. */
export interface Lookup {
  readonly index: number;
  attempt(): Promise<readonly Location[]>;
}

/** Replays steps until the lookup has all that it needs. */
export type Rebuild = (lookup: Lookup, signal: AbortSignal) => Promise<unknown>;

type RunParts = ExecutorParts & Using<"progress">;

/**
 * One pass from the first step that may have changed to the last. When a step needs a value that is neither live nor
 * saved, the pass goes back to the step that made it, replays that, and comes forward again. Checking the steps on
 * the way is what catches a replay that turned out differently.
 */
export class Run {
  readonly #parts: RunParts;
  readonly #options: RunOptions & { readonly signal: AbortSignal };
  readonly #forced: ReadonlySet<string>;
  readonly #log = new RunLog();
  readonly #replays: Replays;
  readonly #executor: Executor;
  /** Steps that need a replay which is not allowed. */
  readonly #refusals = new Map<string, BlockedReason>();
  readonly #announced = new Set<string>();
  /** With a lookup, the run only replays steps, and executes none that is new or stale. */
  readonly #lookup: Lookup | undefined;
  #lookupDone = false;
  /** The step that needs the replays that are under way. */
  #neededBy: string | undefined;
  /** The program has ended with the step at this index: by its own exit, or else stopped `by` a step. */
  #end: { readonly at: number; readonly by?: string } | undefined;

  constructor(parts: RunParts, options: RunOptions & { readonly signal: AbortSignal }, lookup?: Lookup) {
    this.#parts = parts;
    this.#options = options;
    this.#forced = new Set(options.force);
    this.#replays = new Replays(parts);
    this.#executor = new Executor(parts);
    this.#lookup = lookup;
  }

  async complete(): Promise<RunLog> {
    const parts = this.#parts;
    const { program, timeline, progress } = parts;
    const forced = [...this.#forced].reduce((least, id) => Math.min(least, program.indexOf(id)), Infinity);
    try {
      await parts.sync.refresh();
      const edited = parts.holds.beginRun(() => parts.workspace.editedByOthers());
      this.#goBack(Math.min(progress.beginRun(), forced, edited, this.#lookup?.index ?? Infinity));
      for (;;) {
        const step = program.steps[timeline.cursor];
        if (!this.#lookupDone && this.#lookup?.index === timeline.cursor) await this.#look(this.#lookup);
        else if (step) await this.#visit(step);
        else if (await this.#completeWorkspace()) break;
      }
      parts.workspace.settle(parts.timeline);
      await parts.link.settle();
      await parts.link.saves.finish();
    } catch (error) {
      await parts.link.saves.wait();
      parts.sync.rebuildTimeline();
      throw error;
    }
    return this.#log;
  }

  async #visit(step: ProgramStep): Promise<void> {
    const { world, store, link } = this.#parts;
    if (store.traces(step.id).length > 0) await link.saves.hashed();
    const unseen = world.unseen(store.traces(step.id));
    if (unseen.length) await world.look(unseen);
    this.#log.blocked.delete(step.id);
    this.#log.failed.delete(step.id);
    if (step.id === END_STEP.id && this.#parts.settings.document?.ends) {
      const { timeline } = this.#parts;
      const succeeded = this.#log.failed.size + this.#log.blocked.size === 0;
      if (this.#lookup || !succeeded || !hasWorkAtExit(timeline)) return this.#passOver(step);
    } else if (this.#end?.by !== undefined) {
      const { by } = this.#end;
      return this.#block(step, { kind: "blocked", by: [by], message: `the run stopped at step ${by}` });
    } else if (this.#end) return this.#passOver(step);

    const action = this.#decide(step);
    const cancelled = this.#options.signal.aborted;
    const replay = this.#replays.reasonFor(step.id);
    const isAsked = this.#forced.has(step.id) || (this.#options.asked?.includes(step.id) ?? false);
    const held = this.#parts.holds.review(step.id, action, isAsked);
    if (held) this.#take(step, held);
    else if (action.kind === "block") this.#block(step, action.reason);
    else if (action.kind === "reuse" && replay && !cancelled) await this.#execute(step, replay, action.trace);
    else if (action.kind !== "execute") this.#take(step, action.trace);
    else if (this.#lookup) this.#skipDuringLookup(step);
    else if (cancelled) await this.#cancel(step);
    else await this.#execute(step, action.reason);
  }

  #decide(step: ProgramStep, fresh = this.#lookup !== undefined || this.#log.executed.has(step.id)): Action {
    const parts = this.#parts;
    const refusal = this.#refusals.get(step.id);
    if (refusal) return { kind: "block", reason: refusal };
    return decide(step, parts.program.records(step.id), stateAt(parts, parts.timeline), {
      forced: this.#forced.has(step.id),
      whyForced: this.#options.whyForced,
      retryFailed: this.#options.retryFailed ?? true,
      fresh,
    });
  }

  /** Unless the step gets a result or is blocked, the pass comes to it again. */
  async #execute(step: ProgramStep, reason: Reason, repeats?: Trace): Promise<void> {
    const parts = this.#parts;
    if (!repeats) this.#neededBy = step.id;
    const outcome = await this.#executor.execute({ step, reason, repeats, signal: this.#options.signal });

    if (outcome.kind === "needs-replay" || outcome.kind === "start-over") await this.#replay(outcome);
    else if (outcome.kind === "cancelled") {
      if (outcome.ran) this.#ran(step, reason, repeats ? "success" : "stale", 0);
    } else if (outcome.kind === "blocked") {
      if (outcome.ran) this.#ran(step, reason, "stale", 0);
      this.#block(step, outcome.reason, outcome.analysis);
    } else {
      const { trace, diverged } = outcome;
      if (diverged)
        parts.events.warn(`Step ${step.id} gave another result when replayed, so its readers execute again.`);
      if (trace.failure && this.#options.signal.aborted) this.#log.cancelled = true;
      this.#ran(step, reason, trace.failure ? "failed" : "success", trace.durationMs);
      this.#take(step, trace);
    }
  }

  #ran(step: ProgramStep, reason: Reason, status: "success" | "failed" | "stale", durationMs: number): void {
    const { executed } = this.#log;
    this.#replays.executed(step.id);
    if (reason.kind !== "replay" || !executed.has(step.id)) executed.set(step.id, reason);
    if (step.kind === "step") this.#parts.events.emit({ type: "step-end", id: step.id, status, durationMs });
  }

  /** Goes back to the writers of these locations. If one may not be replayed, the step that needs it is blocked. */
  async #replay(need: ReplayNeed): Promise<void> {
    const answer = await this.#replays.ask(need, this.#neededBy);
    if (typeof answer === "number") return this.#goBack(answer);
    if (this.#neededBy === undefined)
      throw new StepgraphError("NOT_REPLAYABLE", `Cannot get the value: ${answer.message}.`);
    this.#refusals.set(this.#neededBy, answer);
    this.#goBack(this.#parts.program.indexOf(this.#neededBy));
  }

  /** After the last step. False if the pass has gone back for a file whose content is lost. */
  async #completeWorkspace(): Promise<boolean> {
    const { timeline } = this.#parts;
    const writerOf = (location: Location) => timeline.slots.get(location)?.at ?? -1;
    // The earliest first, since going back to its step undoes the later ones.
    const [lost] = this.#parts.sync.syncFiles().sort((a, b) => writerOf(a) - writerOf(b));
    if (lost === undefined) return true;
    this.#neededBy = timeline.entries[writerOf(lost)]?.step;
    if (!this.#options.signal.aborted) {
      await this.#replay({ locations: [lost] });
      return false;
    }
    this.#log.cancelled = true;
    this.#parts.events.warn(`The workspace lacks what step ${this.#neededBy} wrote, until the next run replays it.`);
    return true;
  }

  async #look(lookup: Lookup): Promise<void> {
    if (this.#options.signal.aborted) throw this.#options.signal.reason;
    this.#neededBy = undefined;
    const lost = await lookup.attempt();
    if (lost.length) await this.#replay({ locations: lost });
    else this.#lookupDone = true;
  }

  #goBack(index: number): void {
    const { timeline, progress } = this.#parts;
    timeline.truncate(Math.min(index, timeline.cursor));
    progress.truncate(timeline.cursor);
    if (this.#end && index <= this.#end.at) this.#end = undefined;
  }

  /** Takes a trace as the step's result. */
  #take(step: ProgramStep, trace: Trace): void {
    const { program, timeline, progress, holds } = this.#parts;
    program.show(trace);
    if (trace.failure) {
      this.#log.failed.add(step.id);
      // The report lists only steps, so the cause would be named nowhere else.
      if (step.kind === "input") {
        this.#parts.events.warn(`Cannot set \`${step.name}\`: ${loadOutputs(this.#parts, trace).error?.message}`);
      }
      this.#taint(step, taintedBy(program.goodTrace(step.id), trace.analysis, trace), [step.id]);
      return;
    }
    const endsProgram = trace.exited && this.#parts.settings.document !== undefined;
    if (endsProgram) this.#end = { at: timeline.cursor };
    if (!this.#log.executed.has(step.id) && !this.#announced.has(step.id) && step.kind === "step") {
      this.#announced.add(step.id);
      this.#parts.events.emit({ type: "step-reused", id: step.id });
    }
    const isSettled = !step.volatile && !trace.unrepeatable && !endsProgram && !holds.held.has(step.id);
    if (isSettled && progress.settled === timeline.cursor) progress.settle(step, trace.durationMs);
    timeline.push({ step: step.id, trace: holds.apply(trace) });
  }

  #block(step: ProgramStep, reason: BlockedReason, analysis?: Analysis): void {
    const { store, program } = this.#parts;
    const known = analysis ?? store.traces(step.id).find(({ source }) => source === step.hash)?.analysis;
    this.#log.blocked.set(step.id, reason);
    program.hold(step.id, reason.by);
    this.#parts.events.emit({ type: "step-blocked", id: step.id, reason });
    this.#taint(step, taintedBy(program.goodTrace(step.id), known), reason.by);
  }

  #taint(step: ProgramStep, locations: readonly Location[], by: readonly string[]): void {
    const { timeline } = this.#parts;
    if (this.#options.stopOnFailure) this.#end ??= { at: timeline.cursor, by: by[0] };
    timeline.push({ step: step.id, taints: { locations, by } });
  }

  #passOver(step: ProgramStep): void {
    this.#parts.program.hold(step.id, []);
    this.#parts.timeline.push({ step: step.id });
  }

  /** The step would execute, had the run not been cancelled. Its source tells whether it also waits for another. */
  async #cancel(step: ProgramStep): Promise<void> {
    const { timeline, link } = this.#parts;
    this.#log.cancelled = true;
    const unforced = this.#decide(step, true);
    if ("trace" in unforced) return this.#take(step, unforced.trace);
    const analysis = timeline.tainted.size && step.kind === "step" ? await link.analyze(step.source) : undefined;
    const blocked = analysis && blockedReason(analysis.reads, timeline.tainted);
    if (blocked) this.#block(step, blocked, analysis);
    else this.#passOver(step);
  }

  /** While rebuilding a value for a lookup, skip steps that never ran, and throw at a stale one. */
  #skipDuringLookup(step: ProgramStep): void {
    const { program } = this.#parts;
    if (!this.#lookupDone && program.shownTrace(step.id) && !program.stateOf(step.id).heldBy) {
      const message = `The value has to be rebuilt, and step ${step.id} is stale. Call run() first.`;
      throw new StepgraphError("NOT_RUN", message);
    }
    program.hold(step.id, program.stateOf(step.id).heldBy ?? []);
    this.#parts.timeline.push({ step: step.id });
  }
}

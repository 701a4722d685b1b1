import type { Analysis, Location } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import type { Trace } from "../../store/records.js";
import type { Engine } from "../engine.js";
import { type Action, type BlockedReason, blockedReason, decide, spoiledBy } from "../plan/planner.js";
import { inputName, isInput, type ProgramStep } from "../plan/program.js";
import type { Reason, RunOptions } from "../types.js";
import { execute } from "./execute.js";
import { Replays } from "./replays.js";
import { Tally } from "./tally.js";

/** Something to do with the state before the step at `index`. It returns what it lacks, until it lacks nothing. */
export interface Errand {
  readonly index: number;
  attempt(): Promise<readonly Location[]>;
}

/**
 * One pass from the first step that may have changed to the last. When a step needs a value that is neither live nor
 * saved, the pass goes back to the step that made it, replays that, and comes forward again. Checking the steps on
 * the way is what catches a replay that turned out differently.
 */
export class Run {
  readonly #engine: Engine;
  readonly #options: RunOptions & { readonly signal: AbortSignal };
  readonly #forced: ReadonlySet<string>;
  readonly #tally = new Tally();
  readonly #replays: Replays;
  /** Steps that need a replay which is not allowed. */
  readonly #refusals = new Map<string, BlockedReason>();
  readonly #alsoReads = new Map<string, Location[]>();
  readonly #announced = new Set<string>();
  /** With one, the run executes nothing for its own sake. */
  readonly #errand: Errand | undefined;
  #errandDone = false;
  /** The step for whose sake replays are under way. */
  #needer: string | undefined;
  /** The program has ended with the step at this index: by its own exit, or else stopped `by` a step. */
  #end: { readonly at: number; readonly by?: string } | undefined;

  constructor(engine: Engine, options: RunOptions & { readonly signal: AbortSignal }, errand?: Errand) {
    this.#engine = engine;
    this.#options = options;
    this.#forced = new Set(options.force);
    this.#replays = new Replays(engine);
    this.#errand = errand;
  }

  async complete(): Promise<Tally> {
    const engine = this.#engine;
    const { program, timeline, settled } = engine;
    const forced = [...this.#forced].reduce((least, id) => Math.min(least, program.indexOf(id)), Infinity);
    try {
      await engine.refresh();
      this.#goBack(Math.min(program.changedFrom, settled.count, forced, this.#errand?.index ?? Infinity));
      program.changedFrom = Infinity;
      for (;;) {
        const step = program.steps[timeline.cursor];
        if (!this.#errandDone && this.#errand?.index === timeline.cursor) await this.#runErrand(this.#errand);
        else if (step) await this.#visit(step);
        else if (await this.#completeWorkspace()) break;
      }
      engine.workspace.settle();
      await engine.link.settle();
    } catch (error) {
      engine.rebuildTimeline();
      throw error;
    }
    return this.#tally;
  }

  async #visit(step: ProgramStep): Promise<void> {
    const { world, store } = this.#engine;
    const unseen = world.unseen(store.traces(step.id));
    if (unseen.length) await world.look(unseen);
    this.#tally.blocked.delete(step.id);
    this.#tally.failed.delete(step.id);
    if (this.#end?.by !== undefined) {
      const { by } = this.#end;
      return this.#block(step, { kind: "blocked", by: [by], message: `the run stopped at step ${by}` });
    }
    if (this.#end) return this.#passOver(step);

    const action = this.#decide(step);
    const cancelled = this.#options.signal.aborted;
    const replay = this.#replays.wanted.get(step.id);
    if (action.kind === "block") this.#block(step, action.reason);
    else if (action.kind === "reuse" && replay && !cancelled) await this.#execute(step, replay, action.trace);
    else if (action.kind !== "execute") this.#take(step, action.trace);
    else if (this.#errand) this.#holdStill(step);
    else if (cancelled) await this.#cancel(step);
    else await this.#execute(step, action.reason);
  }

  #decide(step: ProgramStep, fresh = this.#errand !== undefined || this.#tally.executed.has(step.id)): Action {
    const engine = this.#engine;
    const refusal = this.#refusals.get(step.id);
    if (refusal) return { kind: "block", reason: refusal };
    return decide(step, engine.records(step.id), engine.state(engine.timeline), {
      forced: this.#forced.has(step.id),
      retryFailed: this.#options.retryFailed ?? true,
      fresh,
    });
  }

  /** Unless the step gets a result or is blocked, the pass comes to it again. */
  async #execute(step: ProgramStep, reason: Reason, repeats?: Trace): Promise<void> {
    const engine = this.#engine;
    const [last] = engine.store.traces(step.id);
    const alsoReads = this.#alsoReads.get(step.id) ?? [
      ...(last?.source === step.hash ? (last.failure?.lacked ?? []) : []),
    ];
    this.#alsoReads.set(step.id, alsoReads);
    if (!repeats) this.#needer = step.id;
    const outcome = await execute(engine, { step, reason, repeats, alsoReads, signal: this.#options.signal });

    if (outcome.kind === "needs-replay") await this.#replay(outcome.locations);
    else if (outcome.kind === "cancelled") {
      if (outcome.ran) this.#ran(step, reason, repeats ? "success" : "stale", 0);
    } else if (outcome.kind === "blocked") {
      if (outcome.ran) this.#ran(step, reason, "stale", 0);
      this.#block(step, outcome.reason, outcome.analysis);
    } else {
      const { trace, diverged } = outcome;
      if (diverged) engine.warn(`Step ${step.id} gave another result when replayed, so its readers execute again.`);
      if (trace.failure && this.#options.signal.aborted) this.#tally.cancelled = true;
      this.#ran(step, reason, trace.failure ? "failed" : "success", trace.durationMs);
      this.#take(step, trace);
    }
  }

  #ran(step: ProgramStep, reason: Reason, status: "success" | "failed" | "stale", durationMs: number): void {
    const { executed } = this.#tally;
    this.#replays.wanted.delete(step.id);
    if (reason.kind !== "replay" || !executed.has(step.id)) executed.set(step.id, reason);
    if (!isInput(step.id)) this.#engine.emit({ type: "step-end", id: step.id, status, durationMs });
  }

  /** Goes back to the writers of these locations. If one may not be replayed, the step that needs it is blocked. */
  async #replay(locations: readonly Location[]): Promise<void> {
    const answer = await this.#replays.ask(locations, this.#needer);
    if (typeof answer === "number") return this.#goBack(answer);
    if (this.#needer === undefined)
      throw new StepgraphError("NOT_REPLAYABLE", `Cannot get the value: ${answer.message}.`);
    this.#refusals.set(this.#needer, answer);
    this.#goBack(this.#engine.program.indexOf(this.#needer));
  }

  /** After the last step. False if the pass has gone back for a file whose content is lost. */
  async #completeWorkspace(): Promise<boolean> {
    const { timeline } = this.#engine;
    const writerOf = (location: Location) => timeline.slots.get(location)?.at ?? -1;
    // The earliest first, since going back to its step undoes the later ones.
    const [lost] = this.#engine.syncFiles().sort((a, b) => writerOf(a) - writerOf(b));
    if (lost === undefined) return true;
    this.#needer = timeline.entries[writerOf(lost)]?.step;
    if (!this.#options.signal.aborted) {
      await this.#replay([lost]);
      return false;
    }
    this.#tally.cancelled = true;
    this.#engine.warn(`The workspace lacks what step ${this.#needer} wrote, until the next run replays it.`);
    return true;
  }

  async #runErrand(errand: Errand): Promise<void> {
    if (this.#options.signal.aborted) throw this.#options.signal.reason;
    this.#needer = undefined;
    const lost = await errand.attempt();
    if (lost.length) await this.#replay(lost);
    else this.#errandDone = true;
  }

  #goBack(index: number): void {
    const { timeline, settled } = this.#engine;
    timeline.truncate(Math.min(index, timeline.cursor));
    settled.truncate(timeline.cursor);
    if (this.#end && index <= this.#end.at) this.#end = undefined;
  }

  /** Takes a trace as the step's result. */
  #take(step: ProgramStep, trace: Trace): void {
    const { program, timeline, settled } = this.#engine;
    program.show(trace);
    if (trace.failure) {
      this.#tally.failed.add(step.id);
      // The report lists only steps, so the cause would be named nowhere else.
      if (isInput(step.id)) {
        this.#engine.warn(`Cannot set \`${inputName(step.id)}\`: ${this.#engine.outputs(trace).error?.message}`);
      }
      this.#spoil(step, spoiledBy(program.goodTrace(step.id), trace.analysis, trace), [step.id]);
      return;
    }
    if (trace.exited) this.#end = { at: timeline.cursor };
    if (!this.#tally.executed.has(step.id) && !this.#announced.has(step.id) && !isInput(step.id)) {
      this.#announced.add(step.id);
      this.#engine.emit({ type: "step-reused", id: step.id });
    }
    if (settled.count === timeline.cursor && !step.volatile && !trace.unrepeatable && !trace.exited) settled.add(trace);
    timeline.push({ step: step.id, trace });
  }

  #block(step: ProgramStep, reason: BlockedReason, analysis?: Analysis): void {
    const { store, program } = this.#engine;
    const known = analysis ?? store.traces(step.id).find(({ source }) => source === step.hash)?.analysis;
    this.#tally.blocked.set(step.id, reason);
    program.hold(step.id, reason.by);
    this.#engine.emit({ type: "step-blocked", id: step.id, reason });
    this.#spoil(step, spoiledBy(program.goodTrace(step.id), known), reason.by);
  }

  #spoil(step: ProgramStep, locations: readonly Location[], by: readonly string[]): void {
    const { timeline } = this.#engine;
    if (this.#options.stopOnFailure) this.#end ??= { at: timeline.cursor, by: by[0] };
    timeline.push({ step: step.id, spoils: { locations, by } });
  }

  #passOver(step: ProgramStep): void {
    this.#engine.program.hold(step.id, []);
    this.#engine.timeline.push({ step: step.id });
  }

  /** The step would execute, had the run not been cancelled. Its source tells whether it also waits for another. */
  async #cancel(step: ProgramStep): Promise<void> {
    const { timeline, link } = this.#engine;
    this.#tally.cancelled = true;
    const unforced = this.#decide(step, true);
    if ("trace" in unforced) return this.#take(step, unforced.trace);
    const analysis = timeline.tainted.size && !isInput(step.id) ? await link.analyze(step.source) : undefined;
    const blocked = analysis && blockedReason(analysis.reads, timeline.tainted);
    if (blocked) this.#block(step, blocked, analysis);
    else this.#passOver(step);
  }

  /** An errand leaves a step that has no result as it is, and cannot go past one that has become stale. */
  #holdStill(step: ProgramStep): void {
    const { program } = this.#engine;
    if (!this.#errandDone && program.shownTrace(step.id) && !program.standing(step.id).heldBy) {
      const message = `The value has to be rebuilt, and step ${step.id} is stale. Call run() first.`;
      throw new StepgraphError("NOT_RUN", message);
    }
    program.hold(step.id, program.standing(step.id).heldBy ?? []);
    this.#engine.timeline.push({ step: step.id });
  }
}

import { StepgraphError } from "../../analyzers/errors.js";
import type { Analysis, Location } from "../../runtime/protocol.js";
import type { Trace } from "../store/records.js";
import type { Engine } from "./engine.js";
import { execute, restart } from "./execute.js";
import { describe, nameOf } from "./locations.js";
import { type Action, type BlockedReason, decide, replayRefusal, spoiledBy } from "./planner.js";
import { isInput, type ProgramStep } from "./program.js";
import type { Reason, RunOptions, RunReport } from "./types.js";

/** Replays that keep undoing each other are given up after this many of one step. */
const MOST_REPLAYS = 20;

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
  readonly #executed = new Map<string, Reason>();
  readonly #blocked = new Map<string, BlockedReason>();
  readonly #failed = new Set<string>();
  readonly #replaysWanted = new Map<string, Reason>();
  readonly #replayCounts = new Map<string, number>();
  readonly #refusals = new Map<string, BlockedReason>();
  readonly #alsoReads = new Map<string, Location[]>();
  readonly #announced = new Set<string>();
  /** The step for whose sake replays are under way. */
  #needer: string | undefined;
  #errand: Errand | undefined;
  readonly #onErrand: boolean;
  /** No step after this index executes. */
  #halt: { readonly after: number; readonly by?: string } | undefined;
  #startedOver = false;

  /** With an errand, the run executes nothing for its own sake. */
  constructor(engine: Engine, options: RunOptions & { readonly signal: AbortSignal }, errand?: Errand) {
    this.#engine = engine;
    this.#options = options;
    this.#errand = errand;
    this.#onErrand = errand !== undefined;
  }

  async complete(): Promise<RunReport> {
    const startedAt = performance.now();
    const forced = (this.#options.force ?? []).map((id) => this.#engine.program.indexOf(id));
    try {
      await this.#pass(forced.reduce((least, at) => Math.min(least, at), this.#errand?.index ?? Infinity));
    } catch (error) {
      this.#engine.rebuildTimeline();
      throw error;
    }
    return this.#report(performance.now() - startedAt);
  }

  async #pass(from: number): Promise<void> {
    const { program, timeline, settled, world, store, workspace, link } = this.#engine;
    await this.#engine.refresh();
    this.#goBack(Math.min(program.changedFrom, settled.count, from));
    program.changedFrom = Infinity;

    for (;;) {
      if (this.#errand?.index === timeline.cursor && (await this.#runErrand(this.#errand))) continue;
      const step = program.steps[timeline.cursor];
      if (step) {
        const unseen = world.unseen(store.traces(step.id));
        if (unseen.length) await world.look(unseen);
        await this.#visit(step);
        continue;
      }
      this.#needer = undefined;
      const lost = this.#engine.syncFiles();
      if (lost.length === 0 || this.#options.signal.aborted) break;
      const refusal = await this.#replay(lost);
      if (refusal) {
        this.#engine.warn(`The workspace is incomplete: ${refusal.message}.`);
        break;
      }
    }
    workspace.settle();
    await link.settle();
  }

  /** True if the cursor has gone back for a replay. */
  async #runErrand(errand: Errand): Promise<boolean> {
    const lost = await errand.attempt();
    if (lost.length === 0) this.#errand = undefined;
    const refusal = lost.length ? await this.#replay(lost) : undefined;
    if (refusal) throw new StepgraphError("NOT_REPLAYABLE", `Cannot get the value: ${refusal.message}.`);
    return lost.length > 0;
  }

  async #visit(step: ProgramStep): Promise<void> {
    const { timeline } = this.#engine;
    const action = this.#decide(step);
    const replay = action.kind === "reuse" && !this.#options.signal.aborted && this.#replaysWanted.get(step.id);
    this.#blocked.delete(step.id);
    this.#failed.delete(step.id);

    if (this.#halt && timeline.cursor > this.#halt.after) this.#passOver(step, this.#halt.by);
    else if (action.kind === "reuse" && replay) await this.#execute(step, replay, action.trace);
    else if (action.kind === "reuse" || action.kind === "keep-failure") this.#take(step, action.trace);
    else if (action.kind === "block") this.#block(step, action.reason);
    else if (this.#onErrand) this.#holdStill(step);
    else await this.#execute(step, action.reason);
  }

  #decide(step: ProgramStep): Action {
    const engine = this.#engine;
    const action = decide(step, engine.records(step.id), engine.state(engine.timeline), {
      forced: this.#options.force?.includes(step.id) ?? false,
      retryFailed: this.#options.retryFailed ?? true,
      fresh: this.#onErrand || this.#executed.has(step.id),
    });
    const refusal = this.#refusals.get(step.id);
    return action.kind === "execute" && refusal ? { kind: "block", reason: refusal } : action;
  }

  async #execute(step: ProgramStep, reason: Reason, repeats?: Trace): Promise<void> {
    const engine = this.#engine;
    const alsoReads = this.#alsoReads.get(step.id) ?? [];
    this.#alsoReads.set(step.id, alsoReads);
    if (!repeats) this.#needer = step.id;
    const outcome = await execute(engine, { step, reason, repeats, alsoReads, signal: this.#options.signal });

    if (outcome.kind === "cancelled") {
      // A replay that did not start leaves its step as good as it was.
      if (!repeats) this.#halt = { after: engine.timeline.cursor - 1 };
    } else if (outcome.kind === "needs-replay") {
      const refusal = await this.#replay(outcome.locations);
      if (refusal && this.#needer) this.#refusals.set(this.#needer, refusal);
      else if (refusal) throw new StepgraphError("NOT_REPLAYABLE", `Cannot rebuild the state: ${refusal.message}.`);
    } else if (outcome.kind === "blocked") {
      if (outcome.ran) this.#ran(step, reason, "stale", 0);
      this.#block(step, outcome.reason, outcome.analysis);
    } else {
      const { trace, diverged } = outcome;
      if (diverged) engine.warn(`Step ${step.id} gave another result when replayed, so its readers execute again.`);
      this.#ran(step, reason, trace.failure ? "failed" : "success", trace.durationMs);
      this.#take(step, trace);
    }
  }

  #ran(step: ProgramStep, reason: Reason, status: "success" | "failed" | "stale", durationMs: number): void {
    this.#replaysWanted.delete(step.id);
    if (reason.kind !== "replay" || !this.#executed.has(step.id)) this.#executed.set(step.id, reason);
    if (!isInput(step.id)) this.#engine.emit({ type: "step-end", id: step.id, status, durationMs });
  }

  /** Goes back to replay the writers of these locations, or returns why it may not. */
  async #replay(locations: readonly Location[]): Promise<BlockedReason | undefined> {
    const { timeline, program, settings } = this.#engine;
    let wanted = locations.map((location) => ({
      at: timeline.slots.get(location)?.at as number,
      reason: { kind: "replay", name: nameOf(location), message: `${describe(location)} has to be rebuilt` } as Reason,
    }));
    const countOf = (at: number) => this.#replayCounts.get(`${this.#needer}\n${at}`) ?? 0;
    const endless = wanted.find(({ at }) => countOf(at) >= MOST_REPLAYS);
    if (endless) wanted = await this.#startOver(endless.reason);

    for (const { at, reason } of wanted) {
      const step = program.steps[at] as ProgramStep;
      const refusal = replayRefusal(step, timeline.entries[at]?.trace as Trace, settings.replayEffects ?? false);
      if (!refusal) continue;
      this.#replaysWanted.clear();
      return { kind: "blocked", by: [step.id], message: `${reason.message}, but ${refusal}` };
    }
    for (const at of new Set(wanted.map((one) => one.at)))
      this.#replayCounts.set(`${this.#needer}\n${at}`, countOf(at) + 1);
    for (const { at, reason } of wanted) this.#replaysWanted.set((program.steps[at] as ProgramStep).id, reason);
    this.#goBack(wanted.reduce((least, { at }) => Math.min(least, at), Infinity));
    return undefined;
  }

  /** The last resort: a new kernel, and every step so far in order. */
  async #startOver(reason: Reason): Promise<{ at: number; reason: Reason }[]> {
    const { timeline } = this.#engine;
    const why = `${reason.message}, and replaying its step does not bring it back`;
    if (this.#startedOver) throw new StepgraphError("NOT_REPLAYABLE", `Cannot rebuild the state: ${why}.`);
    this.#startedOver = true;
    this.#replayCounts.clear();
    await restart(this.#engine, why);
    return timeline.entries.slice(0, timeline.cursor).flatMap(({ trace }, at) => (trace ? [{ at, reason }] : []));
  }

  #goBack(index: number): void {
    const { timeline, settled } = this.#engine;
    timeline.truncate(index);
    settled.count = Math.min(settled.count, timeline.cursor);
    settled.upTo.length = settled.count + 1;
    settled.ids.length = settled.upTo.at(-1)?.ids ?? 0;
    if (this.#halt && index <= this.#halt.after && !this.#options.signal.aborted) this.#halt = undefined;
  }

  /** Takes a trace as the step's result. */
  #take(step: ProgramStep, trace: Trace): void {
    const { program, timeline, store, settled } = this.#engine;
    program.setStanding(step.id, { trace: trace.id });
    if (trace.failure) {
      this.#failed.add(step.id);
      if (this.#options.signal.aborted) this.#halt = { after: timeline.cursor };
      else if (this.#options.stopOnFailure) this.#halt = { after: timeline.cursor, by: step.id };
      const locations = spoiledBy(store.traces(step.id), trace.analysis, trace);
      timeline.push({ step: step.id, spoils: { locations, by: [step.id] } });
      return;
    }
    if (trace.exited) this.#halt = { after: timeline.cursor };
    if (!this.#executed.has(step.id) && !this.#announced.has(step.id) && !isInput(step.id)) {
      this.#announced.add(step.id);
      this.#engine.emit({ type: "step-reused", id: step.id });
    }
    if (settled.count === timeline.cursor && !step.volatile && !trace.unrepeatable && !trace.exited) {
      if (!isInput(step.id)) settled.ids.push(step.id);
      settled.upTo.push({ ids: settled.ids.length, ms: (settled.upTo.at(-1)?.ms ?? 0) + trace.durationMs });
      settled.count++;
    }
    timeline.push({ step: step.id, trace });
  }

  #block(step: ProgramStep, reason: BlockedReason, analysis?: Analysis): void {
    const { timeline, store, program } = this.#engine;
    const known = analysis ?? store.traces(step.id).find(({ source }) => source === step.hash)?.analysis;
    if (this.#options.stopOnFailure) this.#halt ??= { after: timeline.cursor, by: reason.by[0] };
    this.#blocked.set(step.id, reason);
    program.setStanding(step.id, { ...program.standing(step.id), heldBy: reason.by });
    this.#engine.emit({ type: "step-blocked", id: step.id, reason });
    timeline.push({ step: step.id, spoils: { locations: spoiledBy(store.traces(step.id), known), by: reason.by } });
  }

  /** The run has ended before this step: by a failure, a cancellation or the program's own exit. */
  #passOver(step: ProgramStep, by: string | undefined): void {
    const { timeline, program } = this.#engine;
    if (by !== undefined) {
      this.#block(step, { kind: "blocked", by: [by], message: `the run stopped at step ${by}` });
      return;
    }
    program.setStanding(step.id, { ...program.standing(step.id), heldBy: [] });
    timeline.push({ step: step.id });
  }

  /** An errand leaves a step that has no result as it is, and cannot go past one that has become stale. */
  #holdStill(step: ProgramStep): void {
    const { timeline, program } = this.#engine;
    if (this.#errand && !program.standing(step.id).heldBy) {
      throw new StepgraphError(
        "NOT_RUN",
        `The value has to be rebuilt, and step ${step.id} is stale. Call run() first.`,
      );
    }
    program.setStanding(step.id, { ...program.standing(step.id), heldBy: program.standing(step.id).heldBy ?? [] });
    timeline.push({ step: step.id });
  }

  #report(durationMs: number): RunReport {
    const { program, timeline, settled, workspace } = this.#engine;
    const inOrder = (ids: Iterable<string>) =>
      [...ids].filter((id) => !isInput(id)).sort((a, b) => program.indexOf(a) - program.indexOf(b));
    const executed = inOrder(this.#executed.keys());
    // Only the steps from the first executed one on need a look, which keeps a run after an append short.
    const from = Math.min(settled.count, executed[0] === undefined ? Infinity : program.indexOf(executed[0]));
    const before = settled.upTo[from] ?? { ids: 0, ms: 0 };
    const later = timeline.entries.slice(from).filter(({ step, trace }) => trace && !this.#executed.has(step));
    const reused = settled.ids.slice(0, before.ids);
    for (const { step } of later) if (!isInput(step)) reused.push(step);
    const cancelled = this.#options.signal.aborted && timeline.entries.slice(from).some(({ trace }) => !trace);
    return {
      ok: !cancelled && this.#failed.size === 0 && this.#blocked.size === 0,
      cancelled,
      executed,
      replayed: executed.filter((id) => this.#executed.get(id)?.kind === "replay"),
      reused,
      failed: inOrder(this.#failed),
      blocked: inOrder(this.#blocked.keys()),
      reasons: Object.fromEntries([...this.#executed, ...this.#blocked].filter(([id]) => !isInput(id))),
      displacedFiles: this.#onErrand ? [] : workspace.trash.report(),
      warnings: this.#onErrand ? [] : this.#engine.takeWarnings(),
      durationMs,
      savedMs: later.reduce((sum, { trace }) => sum + (trace?.durationMs ?? 0), before.ms),
    };
  }
}

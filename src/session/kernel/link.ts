import type { Kernel, KernelOptions, RequestHandlers } from "../../../runtime/kernel.js";
import type {
  Analysis,
  Call,
  Holdings,
  Location,
  Notice,
  Ran,
  Reply,
  Requests,
  ViewChanges,
} from "../../../runtime/protocol.js";
import { startKernel } from "../../../runtime/start.js";
import { StepgraphError } from "../../base/errors.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { inWorkspace } from "../locations.js";
import { Inventory } from "../plan/rebuild-cost.js";
import type { Timeline } from "../plan/timeline.js";
import type { Checkpoint, Checkpoints } from "./checkpoints.js";
import { Restoring } from "./restoring.js";
import type { Saves } from "./saves.js";

type CheckpointCall = Extract<Call, { kind: "checkpoint" }>;
type Shortfall = Extract<Reply<"execute">, { kind: "missing" | "restart" }>;

/** The session's kernel, whichever process that is now, and what that process has been told of the state. */
export class KernelLink {
  readonly saves: Saves;
  readonly #options: KernelOptions;
  readonly #configuration: Requests["configure"];
  readonly #timeline: Timeline;
  readonly #checkpoints: Checkpoints;
  readonly #restoring: Restoring;
  readonly #warn: (message: string) => void;
  readonly #moved: Set<Location>;
  #told = new Map<Location, string>();
  /** The copies that this kernel has made. */
  readonly #made = new Set<string>();
  #starting: Promise<Kernel> | undefined;
  #kernel: Kernel | undefined;
  #putAside = false;
  #traced = false;
  /** The checkpoint that the kernel has been asked to take. */
  #taking: { readonly checkpoint: Checkpoint; readonly savesMs: number } | undefined;

  constructor(
    launch: { options: KernelOptions; configuration: Requests["configure"] },
    timeline: Timeline,
    checkpoints: Checkpoints,
    saves: Saves,
    store: Store,
    warn: (message: string) => void,
  ) {
    this.#options = launch.options;
    this.#configuration = launch.configuration;
    this.#timeline = timeline;
    this.#checkpoints = checkpoints;
    this.saves = saves;
    this.#restoring = new Restoring(timeline, store, warn);
    this.#warn = warn;
    this.#moved = timeline.watch();
  }

  /** The kernel that is running, if one is. */
  get current(): Kernel | undefined {
    return this.#kernel;
  }

  /** Whether the tracer saw the system calls of the last kernel that was started. */
  get traced(): boolean {
    return this.#traced;
  }

  /** Starts a process if there is none. Call this before `view`. */
  async kernel(): Promise<Kernel> {
    // After a death, any checkpoint is a better start than a new process.
    for (const checkpoint of this.#kernel?.alive === false ? this.#checkpoints.betweenSteps : []) {
      if (await this.resume(checkpoint)) break;
    }
    if (this.#kernel && !this.#kernel.alive) await this.saves.wait().then(() => this.stop());
    this.#starting ??= this.#start();
    try {
      this.#kernel = await this.#starting;
    } catch (error) {
      this.#starting = undefined;
      throw error;
    }
    return this.#kernel;
  }

  async stop(): Promise<void> {
    const starting = this.#starting;
    this.#starting = this.#kernel = undefined;
    this.#checkpoints.forget(() => true);
    this.#made.clear();
    this.#startFrom(new Map());
    await (await starting?.catch(() => undefined))?.kill();
  }

  /** Ends a kernel that has run nothing yet if a new one could differ from it. */
  async standBy(load: boolean): Promise<void> {
    const reply = await this.#kernel?.request("standby", { load }).catch(() => undefined);
    if (!reply || reply.outdated) await this.stop();
  }

  /** The next request gets a new process. */
  async restart(why: string): Promise<void> {
    this.#warn(`A new kernel was started: ${why}.`);
    await this.saves.wait();
    await this.stop();
  }

  /** Why the last checkpoint that was wanted could not be had. */
  get obstacle(): string | undefined {
    return this.#checkpoints.obstacle;
  }

  /** Answers the kernel's offer of a checkpoint before a step. */
  offered(step: string, isAtHand: boolean, { holdings, reads, irreversible }: CheckpointCall): number | null {
    const inventory = new Inventory(holdings);
    this.#forgetLost();
    const savesMs = this.#checkpoints.worth({ step, isAtHand, inventory, reads, irreversible });
    return savesMs === undefined ? null : this.#ask({ step, inventory }, savesMs).number;
  }

  /** Answers an offer in the middle of a step. */
  askForCheckpoint(step: string, savesMs: number): Checkpoint {
    return this.#ask({ step }, savesMs);
  }

  /** Oldest first. */
  checkpointsOf(step: string): Checkpoint[] {
    this.#forgetLost();
    return this.#checkpoints.all.filter((checkpoint) => checkpoint.step === step);
  }

  /** The kernel has done as it was asked. */
  checkpointTaken({ ms, obstacle }: Extract<Notice, { kind: "checkpoint" }>): void {
    const taking = this.#taking;
    this.#taking = undefined;
    this.#checkpoints.forkTook(ms);
    if (obstacle) this.#checkpoints.obstacle = `no checkpoint was taken, since ${obstacle}`;
    else if (taking) this.drop(this.#checkpoints.add(taking.checkpoint, taking.savesMs));
  }

  drop(checkpoints: readonly Checkpoint[]): void {
    for (const { number } of checkpoints) this.#kernel?.dropCheckpoint(number);
    this.#checkpoints.forget((one) => checkpoints.includes(one));
  }

  /**
   * The kernel has said that it lacks something, or cannot go on. Resumes a checkpoint if that is the quickest way to
   * the state at the cursor. `likelyReads` are what the step may turn out to need too, and `tried` grows.
   */
  async goBack(need: Shortfall, likelyReads: readonly Location[], tried: Set<Checkpoint>): Promise<boolean> {
    this.#forgetLost();
    if (!this.#kernel?.alive || this.#checkpoints.betweenSteps.every((one) => tried.has(one))) return false;
    if (need.kind === "restart" && need.noCheckpoint) return false;
    const missing = need.kind === "missing" ? need.locations : undefined;
    const areSaved = missing?.every((location) => this.#timeline.slots.get(location)?.version.blobs) ?? false;
    if (missing && this.#checkpoints.isCheapToRestore(missing, areSaved)) return false;
    const holdings = await this.#kernel.request("holdings", {}).catch(() => undefined);
    const live = new Inventory(holdings);
    const needs = [...(missing ?? (likelyReads.length ? [] : live.irreversible)), ...likelyReads];
    for (;;) {
      const checkpoint = this.#checkpoints.best(needs, missing && live, tried);
      if (!checkpoint) return false;
      tried.add(checkpoint);
      if (await this.resume(checkpoint)) return true;
    }
  }

  /** What it would take to make again the values that the live process has and the other lacks. */
  async costOfLeaving(other: Holdings): Promise<number> {
    const live = await (await this.kernel()).request("holdings", {});
    return this.#checkpoints.toLeave(new Inventory(live), new Inventory(other));
  }

  /** Undefined if it is refused. If its process dies, so does the kernel. */
  async resume(checkpoint: Checkpoint, handlers?: RequestHandlers): Promise<Reply<"resume"> | undefined> {
    const reply = await this.#kernel?.request("resume", { number: checkpoint.number }, handlers).catch(() => undefined);
    if (reply && reply.kind !== "refused") {
      this.#startFrom(checkpoint.told);
      return reply;
    }
    this.drop([checkpoint]);
    if (reply) this.#checkpoints.obstacle = `a checkpoint could not be resumed, since ${reply.why}`;
    return undefined;
  }

  /** Whether this version is likely to be live, in the kernel as the last run left it or in a checkpoint. */
  isLive(location: Location, version: Version): boolean {
    const isLatest = version.token === this.#told.get(location) && this.#made.has(version.token as string);
    return isLatest || this.#checkpoints.betweenSteps.some(({ inventory }) => inventory.has(location, version));
  }

  /** What the source alone says; nothing, if the kernel does not survive reading it. */
  async analyze(source: string): Promise<Analysis> {
    const kernel = await this.kernel();
    return kernel.request("analyze", { source }).catch(() => ({ reads: [], writes: [], mutates: [] }));
  }

  /** How the state at the cursor differs from what the kernel last heard, but for the locations to `keep`. */
  view(keep?: ReadonlySet<Location>): ViewChanges {
    const changes: ViewChanges[number][] = [];
    for (const location of this.#moved) {
      const { token, links } = this.#timeline.slots.get(location)?.version ?? {};
      if (keep?.has(location) || inWorkspace(location) || token === this.#told.get(location)) continue;
      this.#putAside ||= this.#told.has(location);
      this.#tell(location, token);
      changes.push(links?.length ? [location, token ?? null, links] : [location, token ?? null]);
    }
    this.#moved.clear();
    return changes;
  }

  /**
   * Notes a step's results, which the kernel has already put in its view. If the timeline does not accept them, the
   * next call of `view` tells the kernel to drop them.
   */
  heard({ copies, removed, durationMs }: Ran): void {
    this.#checkpoints.stepsRan(durationMs);
    for (const { token } of copies) this.#made.add(token);
    const entered = [
      ...removed.map((location) => [location, undefined] as const),
      ...copies.flatMap(({ token, members }) => members.map(({ location }) => [location, token] as const)),
    ];
    for (const [location, token] of entered) {
      this.#tell(location, token);
      this.#moved.add(location);
    }
  }

  /** Lets the kernel free the values that a run has put aside. */
  async settle(): Promise<void> {
    if (!this.#kernel?.alive || !this.#putAside) return;
    // If the kernel dies here, its values are gone all the same.
    await this.#kernel.request("settle", { view: this.view() }).catch(() => undefined);
    this.#putAside = false;
  }

  /**
   * Restores the copies of these locations. Returns those that only a replay can bring back, in which case it
   * restores nothing, since the replay may need other versions.
   */
  restore(locations: readonly Location[]): Promise<Location[]> {
    return this.#restoring.restore(locations, () => this.saves.wait().then(() => this.kernel()));
  }

  #ask(about: Pick<Checkpoint, "step" | "inventory">, savesMs: number): Checkpoint {
    const checkpoint = { ...about, number: this.#checkpoints.nextNumber(), told: new Map(this.#told) };
    this.#taking = { checkpoint, savesMs };
    return checkpoint;
  }

  #forgetLost(): void {
    const isLost = ({ number }: Checkpoint) => !this.#kernel?.mayHaveCheckpoint(number);
    if (this.#checkpoints.all.some(isLost)) this.#checkpoints.obstacle = "a checkpoint was dropped to save memory";
    this.#checkpoints.forget(isLost);
  }

  /** The process that serves from now on has been told this view. */
  #startFrom(told: ReadonlyMap<Location, string>): void {
    this.#told = new Map(told);
    this.#putAside = told.size > 0;
    for (const location of [...this.#timeline.slots.keys(), ...told.keys()]) this.#moved.add(location);
  }

  #tell(location: Location, token: string | undefined): void {
    if (token === undefined) this.#told.delete(location);
    else this.#told.set(location, token);
  }

  async #start(): Promise<Kernel> {
    const kernel = await startKernel(this.#options);
    const confined = kernel.sandbox === "bubblewrap" || this.#options.runtime === "pyodide";
    const { traced = false, refused } = await kernel.request("configure", { ...this.#configuration, confined });
    if (refused !== undefined) {
      await kernel.kill();
      throw new StepgraphError("BAD_ARGUMENT", refused);
    }
    this.#traced = traced;
    return kernel;
  }
}

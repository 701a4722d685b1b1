import type { Kernel, KernelOptions } from "../../../runtime/kernel.js";
import type { Analysis, Location, Ran, Requests, ViewChanges } from "../../../runtime/protocol.js";
import { startKernel } from "../../../runtime/start.js";
import { messageOf } from "../../base/errors.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { describe, inWorkspace } from "../locations.js";
import type { Timeline } from "../plan/timeline.js";

/** The session's kernel, whichever process that is now, and what that process has been told of the state. */
export class KernelLink {
  readonly #options: KernelOptions;
  readonly #configuration: Requests["configure"];
  readonly #timeline: Timeline;
  readonly #store: Store;
  readonly #warn: (message: string) => void;
  readonly #moved: Set<Location>;
  readonly #told = new Map<Location, string>();
  /** Copies whose saved form turned out to be of no use. */
  readonly #unusable = new Set<string>();
  #starting: Promise<Kernel> | undefined;
  #kernel: Kernel | undefined;
  #putAside = false;
  #traced = false;

  constructor(
    launch: { options: KernelOptions; configuration: Requests["configure"] },
    timeline: Timeline,
    store: Store,
    warn: (message: string) => void,
  ) {
    this.#options = launch.options;
    this.#configuration = launch.configuration;
    this.#timeline = timeline;
    this.#store = store;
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
    if (this.#kernel && !this.#kernel.alive) await this.stop();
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
    this.#putAside = false;
    this.#told.clear();
    for (const location of this.#timeline.slots.keys()) this.#moved.add(location);
    await (await starting?.catch(() => undefined))?.kill();
  }

  /** The next request gets a new process. */
  async restart(why: string): Promise<void> {
    this.#warn(`A new kernel was started: ${why}.`);
    await this.stop();
  }

  /** What the source alone says; nothing, if the kernel does not survive reading it. */
  async analyze(source: string): Promise<Analysis> {
    const kernel = await this.kernel();
    return kernel.request("analyze", { source }).catch(() => ({ reads: [], writes: [], mutates: [] }));
  }

  /** How the state at the cursor differs from what the kernel last heard. */
  view(): ViewChanges {
    const changes: ViewChanges[number][] = [];
    for (const location of this.#moved) {
      const { token, links } = this.#timeline.slots.get(location)?.version ?? {};
      if (inWorkspace(location) || token === this.#told.get(location)) continue;
      this.#putAside ||= this.#told.has(location);
      this.#tell(location, token);
      changes.push(links?.length ? [location, token ?? null, links] : [location, token ?? null]);
    }
    this.#moved.clear();
    return changes;
  }

  /** The kernel has entered its results in its view. If the timeline does not take them, `view` takes them back. */
  heard({ copies, removed }: Ran): void {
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
  async restore(locations: readonly Location[]): Promise<Location[]> {
    const wanted = new Map<string, { location: Location; version: Version }>();
    for (const location of locations) {
      const version = this.#timeline.slots.get(location)?.version;
      if (version?.token && !wanted.has(version.token)) wanted.set(version.token, { location, version });
    }
    const lost = () =>
      [...wanted]
        .filter(([token, one]) => !one.version.blobs || this.#unusable.has(token))
        .map(([, one]) => one.location);
    const giveUp = (token: string, why: string) => {
      this.#unusable.add(token);
      const location = wanted.get(token)?.location;
      if (location) this.#warn(`The saved value of ${describe(location)} is recomputed: ${why}.`);
    };
    if (lost().length) return lost();

    const parts: Uint8Array[] = [];
    for (const [token, { version }] of wanted) {
      const blobs = (version.blobs ?? []).map((hash) => this.#store.values.get(hash));
      if (blobs.includes(undefined)) giveUp(token, "it is missing from the store or damaged");
      else for (const blob of blobs) parts.push(blob as Uint8Array);
    }
    if (lost().length) return lost();

    const copies = [...wanted].map(([token, { version }]) => ({ token, blobs: version.blobs?.length ?? 0 }));
    const kernel = await this.kernel();
    try {
      for (const { token, why } of (await kernel.request("restore", { copies }, { parts })).failed) giveUp(token, why);
    } catch (error) {
      for (const token of wanted.keys()) giveUp(token, messageOf(error));
    }
    return lost();
  }

  #tell(location: Location, token: string | undefined): void {
    if (token === undefined) this.#told.delete(location);
    else this.#told.set(location, token);
  }

  async #start(): Promise<Kernel> {
    const kernel = await startKernel(this.#options);
    this.#traced = (await kernel.request("configure", this.#configuration)).traced ?? false;
    return kernel;
  }
}

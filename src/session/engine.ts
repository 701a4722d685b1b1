import fs from "node:fs";
import path from "node:path";
import type { Runtime } from "../../runtime/kernel.js";
import type { Location } from "../../runtime/protocol.js";
import type { Trace } from "../store/records.js";
import type { Store } from "../store/store.js";
import { KernelLink } from "./execute/kernel-link.js";
import { World } from "./execute/world.js";
import { Disk } from "./files/disk.js";
import { StepFiles } from "./files/step-files.js";
import { Trash } from "./files/trash.js";
import { Workspace } from "./files/workspace.js";
import { describe, inWorkspace, inWorld, kindOf, readsAffectedBy, subjectOf } from "./locations.js";
import { NO_OUTPUTS, type Outputs } from "./outputs.js";
import type { Records, State } from "./plan/planner.js";
import { Program } from "./plan/program.js";
import { Settled } from "./plan/settled.js";
import { Timeline } from "./plan/timeline.js";
import { Secrets } from "./secrets.js";
import type { Limits, SessionEvent, SessionOptions } from "./types.js";

export interface Settings extends SessionOptions {
  readonly runtime: Runtime;
  readonly workspace: string;
  readonly stateDir: string;
  readonly limits: Limits;
}

/** The workspace's path is free of links, so one that is compared with it must be too. */
const realPath = (file: string) => (fs.existsSync(file) ? fs.realpathSync.native(file) : file);

export function kernelOptions(settings: Settings) {
  const { runtime, python, workspace, stateDir, memoryMb, launcher, packageBaseUrl } = settings;
  const env = Object.entries(settings.env ?? {}).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return {
    ...{ runtime, python, workspace, memoryMb, launcher, packageBaseUrl },
    hidden: [
      stateDir,
      path.join(workspace, ".stepgraph"),
      ...(settings.hidden ?? []).map((at) => realPath(path.resolve(workspace, at))),
    ],
    readable: (settings.readable ?? []).map((at) => path.resolve(at)),
    env: Object.fromEntries(env),
    sandbox: settings.sandbox ?? "auto",
    allowNetwork: settings.allowNetwork ?? false,
  };
}

/** The parts of an open session, which runs and queries share. */
export class Engine {
  readonly settings: Settings;
  readonly store: Store;
  readonly program: Program;
  /** As the last run left it, whatever has been edited since. */
  readonly timeline = new Timeline();
  readonly workspace: Workspace;
  readonly link: KernelLink;
  readonly world: World;
  readonly secrets: Secrets;
  readonly listeners = new Set<(event: SessionEvent) => void>();
  readonly settled = new Settled();
  executing: string | undefined;
  readonly #movedFiles = this.timeline.watch();
  #warnings: string[] = [];
  #unsound = true;

  constructor(settings: Settings, store: Store) {
    this.settings = settings;
    this.store = store;
    const options = kernelOptions(settings);
    const document = settings.document && { ...settings.document, path: path.resolve(settings.document.path) };
    const { savedValueBytes, nesting } = settings.limits;
    const configuration = {
      ...{ workspace: settings.workspace, document, savedValueBytes, nesting },
      stateless: settings.statelessPackages ?? [],
      functions: Object.keys(settings.functions ?? {}),
    };
    const disk = new Disk(settings.workspace, store, options.hidden, document && realPath(document.path));
    this.secrets = new Secrets(options.env);
    this.program = new Program(store, document?.kind ?? "");
    this.workspace = new Workspace(disk, new Trash(store, this.secrets), store, this.secrets);
    this.link = new KernelLink({ options, configuration }, this.timeline, store, (message) => this.warn(message));
    this.world = new World(this.link);
    for (const { reads } of store.allTraces()) this.secrets.expose(Object.keys(reads));
    this.rebuildTimeline();
  }

  /** From what is stored: on opening, and after a run that an error cut short. */
  rebuildTimeline(): void {
    this.#unsound = true;
    this.timeline.truncate(0);
    this.program.changedFrom = 0;
    for (const { id } of this.program.steps) {
      const trace = this.program.standing(id).heldBy ? undefined : this.program.shownTrace(id);
      this.timeline.push({ step: id, trace: trace?.failure ? undefined : trace });
    }
  }

  /** Mends what a crash, or an error in the middle of a run, left in the workspace. */
  recover(): void {
    if (!this.#unsound || this.settings.readOnly) return;
    this.workspace.recover();
    StepFiles.recover(this.workspace, this.store, this.settings.limits);
    this.#unsound = false;
  }

  /** Looks for changes from outside. Any of them may concern any step. */
  async refresh(): Promise<void> {
    // A kernel would go on working in the old folder.
    if (!this.settings.readOnly && this.workspace.disk.wasReplaced())
      await this.restart("the workspace folder was replaced");
    this.recover();
    if (this.workspace.refresh()) this.program.changedFrom = 0;
    if (!(await this.world.refresh())) return;
    this.program.changedFrom = 0;
    // A process cannot unload a package.
    const upgraded = this.timeline.entries
      .flatMap(({ trace }) => Object.entries(trace?.reads ?? {}))
      .find(([read, seen]) => kindOf(read) === "installed" && (this.world.fingerprint(read) ?? seen) !== seen);
    if (upgraded) await this.restart(`${describe(upgraded[0])} changed`);
  }

  async restart(why: string): Promise<void> {
    this.warn(`A new kernel was started: ${why}.`);
    await this.link.stop();
  }

  /** Returns the files that only a replay can bring back. */
  syncFiles(): Location[] {
    const lost = this.workspace.sync(this.timeline, this.#movedFiles);
    for (const location of lost) this.warn(`The store cannot bring back ${describe(location)}, so it is recomputed.`);
    return lost;
  }

  records(id: string): Records {
    return { traces: this.store.traces(id), shown: this.program.shownTrace(id) };
  }

  /** The state at a timeline's cursor. `assumed` stands in for what has not been looked at, and is no part of it. */
  state(timeline: Timeline, assumed?: (location: Location) => string | null): State {
    return {
      tainted: timeline.tainted,
      fingerprint: (location) => {
        if (inWorld(location)) return this.world.fingerprint(location) ?? assumed?.(location) ?? null;
        if (!inWorkspace(location)) return timeline.fingerprint(location);
        return assumed && !timeline.slots.has(location)
          ? assumed(location)
          : this.workspace.fingerprint(location, timeline);
      },
      finalizes: (location) => timeline.slots.get(location)?.version.finalizes === true,
      writer: (location) => timeline.entries[writersOf(location, timeline).at(-1) ?? -1]?.step,
    };
  }

  outputs(trace: Trace | undefined): Outputs {
    const json = trace && this.store.outputs(trace);
    return json ? (this.secrets.reveal(json) as Outputs) : NO_OUTPUTS;
  }

  emit(event: SessionEvent): void {
    for (const listener of this.listeners) {
      try {
        listener(event);
      } catch (error) {
        // A listener's fault must not leave a step half recorded.
        this.#warnings.push(`A listener threw: ${String(error)}`);
      }
    }
  }

  warn(message: string): void {
    if (this.#warnings.includes(message)) return;
    this.#warnings.push(message);
    this.emit({ type: "warning", message });
  }

  takeWarnings(): string[] {
    const warnings = this.#warnings;
    this.#warnings = [];
    return warnings;
  }
}

/** The indexes, ascending, of the entries that wrote what a read of `location` at the cursor sees. */
export function writersOf(location: Location, timeline: Timeline): number[] {
  if (kindOf(location) !== "dir" && subjectOf(location) !== "*") {
    const slot = timeline.slots.get(location.replace(/^stat:/, "file:"));
    return slot ? [slot.at] : [];
  }
  const slots = [...timeline.slots].filter(([written]) => readsAffectedBy(written).includes(location));
  return [...new Set(slots.map(([, { at }]) => at))].sort((a, b) => a - b);
}

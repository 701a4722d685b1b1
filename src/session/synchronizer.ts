import type { Location } from "../../runtime/protocol.js";
import type { Store } from "../store/store.js";
import type { Events } from "./events.js";
import { StepFiles } from "./files/step-files.js";
import type { Workspace } from "./files/workspace.js";
import type { KernelLink } from "./kernel/link.js";
import type { WorldFingerprints } from "./kernel/world.js";
import { describe, kindOf } from "./locations.js";
import type { Program } from "./plan/program.js";
import type { Progress } from "./plan/progress.js";
import type { Timeline } from "./plan/timeline.js";
import type { Settings } from "./settings.js";

interface Synchronized {
  readonly settings: Settings;
  readonly store: Store;
  readonly program: Program;
  readonly progress: Progress;
  readonly timeline: Timeline;
  readonly workspace: Workspace;
  readonly link: KernelLink;
  readonly world: WorldFingerprints;
  readonly events: Events;
}

/** Keeps the timeline in line with the store, the workspace with the timeline, and all of them with outside changes. */
export class Synchronizer {
  readonly #parts: Synchronized;
  readonly #movedFiles: Set<Location>;
  #needsRecovery = true;

  constructor(parts: Synchronized) {
    this.#parts = parts;
    this.#movedFiles = parts.timeline.watch();
    this.rebuildTimeline();
  }

  /** From what is stored: on opening, and after a run that an error cut short. */
  rebuildTimeline(): void {
    const { program, progress, timeline } = this.#parts;
    this.#needsRecovery = true;
    timeline.truncate(0);
    progress.invalidateFrom(0);
    for (const { id } of program.steps) {
      const trace = program.stateOf(id).heldBy ? undefined : program.shownTrace(id);
      timeline.push({ step: id, trace: trace?.failure ? undefined : trace });
    }
  }

  /** Mends what a crash, or an error in the middle of a run, left in the workspace. */
  recover(): void {
    const { settings, store, workspace } = this.#parts;
    if (!this.#needsRecovery || settings.readOnly) return;
    workspace.recover();
    StepFiles.recover(workspace, store, settings.limits);
    this.#needsRecovery = false;
  }

  /** Looks for changes from outside. Any of them may concern any step. */
  async refresh(): Promise<void> {
    const { settings, progress, timeline, workspace, link, world } = this.#parts;
    // A kernel would go on working in the old folder.
    if (!settings.readOnly && workspace.disk.wasReplaced()) await link.restart("the workspace folder was replaced");
    this.recover();
    if (workspace.refresh()) progress.invalidateFrom(0);
    if (!(await world.refresh())) return;
    progress.invalidateFrom(0);
    // A process cannot unload a package.
    const upgraded = timeline.entries
      .flatMap(({ trace }) => Object.entries(trace?.reads ?? {}))
      .find(([read, seen]) => kindOf(read) === "installed" && (world.fingerprint(read) ?? seen) !== seen);
    if (upgraded) await link.restart(`${describe(upgraded[0])} changed`);
  }

  /** Brings the workspace to the timeline's cursor. Returns the files that only a replay can bring back. */
  syncFiles(): Location[] {
    const { timeline, workspace, events } = this.#parts;
    const lost = workspace.sync(timeline, this.#movedFiles);
    for (const location of lost) events.warn(`The store cannot bring back ${describe(location)}, so it is recomputed.`);
    return lost;
  }
}

import type { Store } from "../store/store.js";
import { Events } from "./events.js";
import { END_STEP } from "./execute/program-end.js";
import { Disk } from "./files/disk.js";
import { Sharing } from "./files/sharing.js";
import { Workspace } from "./files/workspace.js";
import { Checkpoints } from "./kernel/checkpoints.js";
import { KernelLink } from "./kernel/link.js";
import { Saves } from "./kernel/saves.js";
import { WorldFingerprints } from "./kernel/world.js";
import { Holds } from "./plan/holds.js";
import { Program } from "./plan/program.js";
import { Progress } from "./plan/progress.js";
import { RebuildCost } from "./plan/rebuild-cost.js";
import { Timeline } from "./plan/timeline.js";
import { Secrets } from "./secrets.js";
import { kernelConfiguration, kernelOptions, realPath, type Settings } from "./settings.js";
import { Synchronizer } from "./synchronizer.js";

/** The parts of an open session. Each owns its state, which only its own methods change. */
export interface Parts {
  readonly settings: Settings;
  readonly store: Store;
  readonly program: Program;
  readonly progress: Progress;
  readonly holds: Holds;
  /** As the last run left it, whatever has been edited since. */
  readonly timeline: Timeline;
  readonly cost: RebuildCost;
  readonly workspace: Workspace;
  readonly link: KernelLink;
  readonly world: WorldFingerprints;
  readonly secrets: Secrets;
  readonly events: Events;
  readonly sync: Synchronizer;
}

/** The parts that a function uses. */
export type Using<Names extends keyof Parts> = Pick<Parts, Names>;

export function assemble(settings: Settings, store: Store): Parts {
  const options = { ...kernelOptions(settings), valuesFolder: settings.readOnly ? undefined : store.values.folder() };
  const configuration = kernelConfiguration(settings);
  const { document } = configuration;
  const events = new Events();
  const timeline = new Timeline();
  const progress = new Progress();
  const dialect = [document?.kind, document?.history && "history", document?.cwd].filter(Boolean).join(" in ");
  const end = settings.document?.ends ? END_STEP : undefined;
  const program = new Program(store, dialect, (index) => progress.invalidateFrom(index), end);
  const secrets = new Secrets(options.env);
  for (const { reads } of store.allTraces()) secrets.expose(Object.keys(reads));
  const saves = new Saves(store, secrets);
  const cost = new RebuildCost(program, timeline, (blob) => saves.sizeOf(blob), settings.replayEffects ?? false);
  const link = new KernelLink({ options, configuration }, timeline, new Checkpoints(cost), saves, store, (message) =>
    events.warn(message),
  );
  const untracked = { hidden: options.hidden, ignore: settings.ignore, document: document && realPath(document.path) };
  const disk = new Disk(settings.workspace, store, untracked);
  const workspace = new Workspace(disk, new Sharing(disk, () => link.current), store, secrets);
  const world = new WorldFingerprints(link, settings.document);
  const parts = { settings, store, program, progress, timeline, workspace, link, world, secrets, events };
  return { ...parts, cost, holds: new Holds(store, program), sync: new Synchronizer(parts) };
}

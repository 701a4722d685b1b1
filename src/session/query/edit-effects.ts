// What an edit of each step would set off. One pass gives it for all steps, where a plan for each would be quadratic.
import type { Location } from "../../../runtime/protocol.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { readsAffectedBy } from "../locations.js";
import type { Using } from "../parts.js";
import { IMPORTED } from "../plan/replay-forecast.js";
import { Timeline } from "../plan/timeline.js";

/** Both lists hold one link of a chain: follow them from step to step to get all. */
export interface EditEffect {
  /** The steps that might run once this one has, since they read what it may write. */
  readonly readers: readonly string[];
  /** The earlier steps that a new kernel replays before it can execute this one. */
  readonly replays: readonly string[];
}

export const isSaved = (store: Store, { blobs }: Version): boolean =>
  blobs?.every((hash) => store.values.has(hash)) ?? false;

/** The steps that made what a new kernel cannot restore of these locations, and of those that they link to. */
function directReplays({ store }: Using<"store">, timeline: Timeline, reads: readonly Location[]): string[] {
  const needed = new Set(reads);
  const replays = new Set<string>();
  for (const location of needed) {
    const slot = timeline.slots.get(location);
    // A file has no token, and an import is repeated from its name.
    if (!slot?.version.token || slot.version.token === IMPORTED) continue;
    for (const link of slot.version.links ?? []) needed.add(link);
    if (!isSaved(store, slot.version)) replays.add(timeline.entries[slot.at]?.step as string);
  }
  return [...replays];
}

/** By step, from the last executions. It follows the rules of `forecast`. */
export function editEffects({ program, store }: Using<"program" | "store">): Map<string, EditEffect> {
  const effects = new Map<string, { readers: string[]; replays: string[] }>();
  /** By location, the steps that may write it, from the last one that did. */
  const writers = new Map<Location, string[]>();
  const timeline = new Timeline();
  for (const { id } of program.code) {
    const trace = program.shownTrace(id);
    const reads = Object.keys(trace?.reads ?? {});
    const sources = new Set(reads.flatMap((location) => writers.get(location) ?? []));
    for (const source of sources) effects.get(source)?.readers.push(id);
    effects.set(id, { readers: [], replays: directReplays({ store }, timeline, reads) });
    timeline.push({ step: id, trace });
    if (!trace) continue;

    const written = Object.keys(trace.writes);
    for (const location of written) writers.delete(location);
    const possible = [...written, ...trace.analysis.writes, ...trace.analysis.mutates];
    for (const read of new Set(possible.flatMap(readsAffectedBy)))
      writers.set(read, [...(writers.get(read) ?? []), id]);
  }
  return effects;
}

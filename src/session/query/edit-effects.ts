// What an edit of each step would set off. One pass gives it for all steps, where a plan for each would be quadratic.
import type { Location } from "../../../runtime/protocol.js";
import { readsAffectedBy } from "../locations.js";
import type { Using } from "../parts.js";

/** Both lists hold one link of a chain: follow them from step to step to get all. */
export interface EditEffect {
  /** The steps that might run once this one has, since they read what it may write. */
  readonly readers: readonly string[];
  /** The earlier steps that a new kernel replays before it can execute this one. */
  readonly replays: readonly string[];
}

/** By step, from the last executions. It follows the rules of `forecast`. */
export function editEffects({ program }: Using<"program">): Map<string, EditEffect> {
  const effects = new Map<string, { readers: string[]; replays: string[] }>();
  /** By location, the steps that may write it, from the last one that did. */
  const writers = new Map<Location, string[]>();
  for (const { id } of program.code) {
    const trace = program.shownTrace(id);
    const sources = new Set(Object.keys(trace?.reads ?? {}).flatMap((location) => writers.get(location) ?? []));
    for (const source of sources) effects.get(source)?.readers.push(id);
    effects.set(id, { readers: [], replays: [] });
    if (!trace) continue;

    const written = Object.keys(trace.writes);
    for (const location of written) writers.delete(location);
    const possible = [...written, ...trace.analysis.writes, ...trace.analysis.mutates];
    for (const read of new Set(possible.flatMap(readsAffectedBy)))
      writers.set(read, [...(writers.get(read) ?? []), id]);
  }
  return effects;
}

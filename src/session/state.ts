// The state before a step, as the planner sees it: one fingerprint for each location, wherever that location lives.
import type { Location } from "../../runtime/protocol.js";
import type { Workspace } from "./files/workspace.js";
import type { WorldFingerprints } from "./kernel/world.js";
import { inWorkspace, inWorld, kindOf, readsAffectedBy, subjectOf } from "./locations.js";
import type { State } from "./plan/planner.js";
import type { Program } from "./plan/program.js";
import type { Timeline } from "./plan/timeline.js";

/** The state at a timeline's cursor. `assumed` gives the fingerprints of files and of what the world has not been asked about. */
export function stateAt(
  {
    program,
    workspace,
    world,
  }: { readonly program: Program; readonly workspace: Workspace; readonly world: WorldFingerprints },
  timeline: Timeline,
  assumed?: (location: Location) => string | null,
): State {
  return {
    tainted: timeline.tainted,
    fingerprint: (location) => {
      if (inWorld(location)) return world.fingerprint(location) ?? assumed?.(location) ?? null;
      if (!inWorkspace(location)) return timeline.fingerprint(location);
      return assumed && !timeline.slots.has(location)
        ? assumed(location)
        : workspace.fingerprints.of(location, timeline);
    },
    finalizes: (location) => timeline.slots.get(location)?.version.finalizes === true,
    writer: (location) => {
      const id = timeline.entries[writersOf(location, timeline).at(-1) ?? -1]?.step;
      return id === undefined || program.isInput(id) ? undefined : id;
    },
  };
}

/** The indexes, ascending, of the entries that wrote what a read of `location` at the cursor sees. */
export function writersOf(location: Location, timeline: Timeline): number[] {
  if (kindOf(location) !== "dir" && subjectOf(location) !== "*") {
    const slot = timeline.slots.get(location.replace(/^(stat|time):/, "file:"));
    return slot ? [slot.at] : [];
  }
  const slots = [...timeline.slots].filter(([written]) => readsAffectedBy(written).includes(location));
  return [...new Set(slots.map(([, { at }]) => at))].sort((a, b) => a - b);
}

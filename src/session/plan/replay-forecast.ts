// Which earlier steps a step needs replayed, and how that is put into words.
import type { Location } from "../../../runtime/protocol.js";
import type { Version } from "../../store/records.js";
import { describe, kindOf, nameOf } from "../locations.js";
import type { Reason } from "../types.js";
import type { Timeline } from "./timeline.js";

/** The token of what a kernel brings back by importing a library. */
export const IMPORTED = "imported";

export function replayReason(location: Location, version: Version | undefined, obstacle?: string): Reason {
  const lost = version?.blobs ? "its saved form is missing or cannot be loaded" : undefined;
  const why = version?.unsaved ?? lost;
  const sentences = [`${describe(location)} has to be rebuilt${why ? `: ${why}` : ""}`];
  if (version?.unsaved && kindOf(location) !== "package") {
    sentences.push("Keeping only what later steps need, or making it in a step of its own, spares the rest");
  }
  if (obstacle) sentences.push(obstacle.replace(/^./, (first) => first.toUpperCase()));
  return { kind: "replay", name: nameOf(location), message: sentences.join(". ") };
}

/**
 * For a step at the cursor that reads these locations: the steps to replay, by index, each with the reason.
 * `isAvailable` says whether a version is live or saved.
 */
export function replaysFor(
  timeline: Timeline,
  reads: readonly Location[],
  isAvailable: (location: Location, version: Version, writer: number) => boolean,
): Map<number, Reason> {
  const replays = new Map<number, Reason>();
  const needs = reads.map((location) => ({ location, before: timeline.cursor }));
  for (const { location, before } of needs) {
    let slot = timeline.slots.get(location);
    while (slot && slot.at >= before) slot = slot.previous;
    // Files have no token, and come back from the store.
    if (!slot?.version.token || slot.version.token === IMPORTED || replays.has(slot.at)) continue;
    if (isAvailable(location, slot.version, slot.at)) continue;
    replays.set(slot.at, replayReason(location, slot.version));
    for (const read in timeline.entries[slot.at]?.trace?.reads) needs.push({ location: read, before: slot.at });
  }
  return replays;
}

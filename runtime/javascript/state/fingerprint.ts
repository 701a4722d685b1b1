import { createHash } from "node:crypto";
import type { Location } from "../../protocol.js";
import { type Scan, type Surroundings, scan } from "../values/scan.js";
import { isDefinition, type Member, type Slot } from "./copies.js";

/** A location's value, and what could be seen of it. */
export interface Scanned extends Slot {
  readonly location: Location;
  readonly scan: Scan | undefined;
}

/** Scans each value once, however many locations hold it. */
export function scanner(around: Surroundings): (location: Location, slot: Slot) => Scanned {
  const known = new Map<unknown, Scan | undefined>();
  return (location, { tag, value }) => {
    const isShareable = !isDefinition(location) && typeof value === "object";
    if (!isShareable)
      return { location, tag, value, scan: scan([value], isDefinition(location) ? [value] : [], around) };
    if (!known.has(value)) known.set(value, scan([value], [], around));
    return { location, tag, value, scan: known.get(value) };
  };
}

export const digestOf = ({ tag, scan }: Scanned): string | null => (scan ? `${tag}:${scan.digest}` : null);

/**
 * The members of one copy, in order of location. A fingerprint covers the member's own value, who else is in the
 * copy, and which of its objects are also an earlier member's, but not the others' values.
 * `hiddenNames` are the globals that code which cannot be seen may use.
 */
export function describeMembers(group: readonly Scanned[], hiddenNames: ReadonlySet<string>): Map<Location, Member> {
  const sorted = group.toSorted((a, b) => (a.location < b.location ? -1 : 1));
  const company = createHash("sha256")
    .update(sorted.length > 1 ? JSON.stringify(sorted.map(({ location }) => location)) : "")
    .digest();
  const hasHidden = sorted.some(({ scan }) => !scan);
  const owners = new Map<unknown, number>();
  const members = new Map<Location, Member>();

  sorted.forEach((one, position) => {
    const { location, tag, value, scan } = one;
    const digest = digestOf(one);
    if (!scan) {
      members.set(location, {
        location,
        tag,
        value,
        digest,
        fingerprint: null,
        links: [],
        names: hiddenNames,
        hasCode: true,
      });
      return;
    }
    const shared: number[] = [];
    for (const [node, index] of sorted.length > 1 ? scan.nodes : []) {
      const owner = owners.get(node);
      if (owner !== undefined) shared.push(index, owner, sorted[owner]?.scan?.nodes.get(node) as number);
      else if (position < sorted.length - 1) owners.set(node, position);
    }
    const fingerprint = createHash("sha256").update(`${digest}`).update(company).update(Uint32Array.from(shared));
    members.set(location, {
      location,
      tag,
      value,
      digest,
      fingerprint: fingerprint.digest("hex"),
      links: [...scan.links],
      names: scan.names,
      hasCode: scan.hasCode,
      ...(hasHidden && { nodes: [...scan.nodes.keys()] }),
    });
  });
  return members;
}

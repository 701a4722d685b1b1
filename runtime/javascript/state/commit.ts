// Works out what a step changed, by looking again at all that it was handed, and regroups those values into copies.
import { randomBytes } from "node:crypto";
import type { Location } from "../../protocol.js";
import { isObject } from "../values/builtins.js";
import type { Surroundings } from "../values/scan.js";
import type { Access } from "./access.js";
import { isDefinition, isOpaque, type LiveCopy, type Member, Resource } from "./copies.js";
import { nameDefinitions } from "./definitions.js";
import { describeMembers, digestOf, type Scanned, scanner } from "./fingerprint.js";
import { Groups } from "./groups.js";

/** A value that the step wrote, or a member of a copy that it touched. */
interface Item extends Scanned {
  readonly was?: { readonly member: Member; readonly copy: LiveCopy };
}

export interface NewCopy {
  readonly copy: LiveCopy;
  readonly values: readonly Scanned[];
  /** The members that the step left as they were. */
  readonly incidental: ReadonlySet<Location>;
}

export interface OwnCode {
  /** The globals that the step's own functions use. */
  readonly deferred: readonly string[];
  readonly changesNoObject: boolean;
}

/** Enters the step's changes in the view. Throws `Unavailable`, before that, if they involve a tainted location. */
export function commit(access: Access, around: Surroundings, { deferred: names, changesNoObject }: OwnCode): NewCopy[] {
  const { copies } = access;
  const isPlain = (value: unknown) => !isObject(value) && typeof value !== "symbol";
  const onlyLooked =
    changesNoObject &&
    [...access.touched.keys()].every(({ hasCode }) => !hasCode) &&
    [...access.writes.values()].every((slot) => isPlain(slot?.value));
  if (onlyLooked) access.touched.clear();
  nameDefinitions(access, around);
  const { items, changed } = review(access, around);
  const hiddenNames = new Set([...names, ...items.flatMap(({ was }) => [...(was?.member.names ?? [])])]);
  const definitions = new Set(items.map(({ location }) => location).filter(isDefinition));
  for (const copy of access.touched.values()) for (const link of copy.links) definitions.add(link);

  const rewritten = regroup(items, changed, access).filter((group) => {
    const copy = group[0]?.was?.copy;
    return !copy || changed.has(copy) || group.some(({ was }) => was?.copy !== copy);
  });
  // Former members of the copy count as read too: if one rejoined it, this step would have to write it.
  for (const { was, location } of rewritten.flat()) if (was) access.readToken(location);

  const made: NewCopy[] = [];
  for (const group of rewritten) {
    const olds = new Set(group.flatMap(({ was }) => was?.copy ?? []));
    const values = group.filter(
      ({ was, location }) => !was || (copies.tokenOf(location) === was.copy.token && !access.writes.has(location)),
    );
    for (const old of olds) copies.retire(old);
    if (values.length === 0) continue;

    const members = describeMembers(values, hiddenNames);
    const hasHidden = values.some(({ scan }) => !scan);
    const links = new Set(values.flatMap(({ scan }) => [...(scan?.links ?? [])]));
    const copy = { token: randomBytes(16).toString("hex"), members, links: [] as Location[] };
    copy.links = [...(hasHidden ? new Set([...links, ...definitions]) : links)].filter((one) => !members.has(one));
    const incidental = values.filter((item) => isUnchanged(item, changed)).map(({ location }) => location);
    made.push({ copy, values, incidental: new Set(incidental) });
  }

  for (const [location, slot] of access.writes) if (!slot) copies.update([[location, null]]);
  for (const { copy } of made) {
    copies.add(copy);
    copies.update([...copy.members.keys()].map((location) => [location, copy.token, copy.links]));
  }
  return made;
}

/** Drops the copies that a failed step changed, and names what it changed. */
export function abandon(access: Access, around: Surroundings): Location[] {
  const written = [...access.writes];
  for (const [, slot] of written) if (Resource.is(slot?.value)) slot.value.release();
  access.writes.clear();
  const { items, changed } = review(access, around);
  const altered = items.filter((item) => {
    if (!item.was || access.copies.at(item.location) !== item.was.copy) return false;
    // An opaque value counts as changed only if it is a variable that the step used. Using a library does not change
    // it.
    if (!item.scan && item.was.member.digest === null) {
      return item.location.startsWith("name:") && access.touched.has(item.was.member);
    }
    return digestOf(item) !== item.was.member.digest;
  });
  for (const copy of changed) access.copies.drop(copy);
  return [...written.map(([location]) => location), ...altered.map(({ location }) => location)];
}

function review(access: Access, around: Surroundings): { items: Item[]; changed: Set<LiveCopy> } {
  const scan = scanner(around);
  const items: Item[] = [];
  const changed = new Set<LiveCopy>();
  for (const copy of new Set(access.touched.values())) {
    const own = [...copy.members.values()].map((member): Item => {
      const seen = member.digest === null ? { ...member, scan: undefined } : scan(member.location, member);
      return { ...seen, was: { member, copy } };
    });
    const now = describeMembers(own, new Set());
    const isSame = (member: Member): boolean => {
      const { fingerprint, nodes } = now.get(member.location) as Member;
      if (member.digest === null) return !access.touched.has(member);
      return fingerprint === member.fingerprint && (member.nodes ?? []).every((node, at) => node === nodes?.[at]);
    };
    if (![...copy.members.values()].every(isSame)) changed.add(copy);
    for (const item of own) items.push(item);
  }
  for (const [location, slot] of access.writes) if (slot) items.push(scan(location, slot));
  return { items, changed };
}

function isUnchanged(item: Item, changed: ReadonlySet<LiveCopy>): boolean {
  if (!item.was) return false;
  return item.scan ? digestOf(item) === item.was.member.digest : !changed.has(item.was.copy);
}

function regroup(items: readonly Item[], changed: ReadonlySet<LiveCopy>, access: Access): Item[][] {
  const groups = new Groups<Item>();
  const owners = new Map<unknown, Item>();
  // To save time, the largest value's objects are only looked up, and never iterated over.
  const bySize = items.toSorted((a, b) => (a.scan?.nodes.size ?? 0) - (b.scan?.nodes.size ?? 0));
  const largest = bySize.pop();
  for (const item of bySize) {
    if (largest && item.scan === largest.scan && item.scan?.nodes.size) groups.join([largest, item]);
    else {
      for (const node of item.scan?.nodes.keys() ?? []) {
        const owner = owners.get(node) ?? (largest?.scan?.nodes.has(node) ? largest : undefined);
        if (owner) groups.join([owner, item]);
        else owners.set(node, item);
      }
    }
  }
  for (const copy of new Set(access.touched.values())) {
    if (!changed.has(copy) || isOpaque(copy)) groups.join(items.filter(({ was }) => was?.copy === copy));
  }

  // What cannot be seen into may hold any object that the step had in hand. A number may be a descriptor.
  const hidden = items.filter(({ scan, was }) => !scan && (!was || changed.has(was.copy)));
  const holdsNumbers = hidden.some(({ value }) => Resource.is(value));
  if (hidden.length) {
    groups.join([...hidden, ...items.filter((item) => canBeCaptured(item) || (holdsNumbers && isNewNumber(item)))]);
  }

  // A copy is restored after those it links to, so links may form no cycle. What is hidden links to every definition.
  const definitions = new Map(items.filter(({ location }) => isDefinition(location)).map((one) => [one.location, one]));
  groups.joinCycles(
    items.flatMap((item) => {
      const links = item.scan
        ? item.scan.links
        : hidden.includes(item)
          ? definitions.keys()
          : (item.was?.copy.links ?? []);
      return [...links].flatMap((link) =>
        definitions.has(link) ? [[item, definitions.get(link) as Item] as const] : [],
      );
    }),
  );
  return groups.partition(items);
}

const isNewNumber = ({ was, value }: Item): boolean => !was && typeof value === "number";

/** A definition keeps its identity, so a link to it will do, unless it holds data of its own. */
function canBeCaptured({ location, scan, value }: Item): boolean {
  if (!scan) return true;
  if (!isDefinition(location)) return scan.nodes.size > 0;
  return [...scan.nodes.keys()].some((node) => node !== value && typeof node !== "function" && !isBarePrototype(node));
}

const isBarePrototype = (node: unknown): boolean =>
  typeof node === "object" && node !== null && Object.hasOwn(node, "constructor") && Reflect.ownKeys(node).length === 1;

import type { Effect, Location } from "../../protocol.js";
import type { Copies, LiveCopy, Member, Slot } from "./copies.js";

/** Stops a step that needs what is not live. Whether or not the step catches it, its result is thrown away. */
export class Unavailable extends Error {}

/** All that one execution reads and writes. Every piece of state reaches a step through here. */
export class Access {
  readonly reads = new Set<Location>();
  readonly probes: Record<Location, string> = Object.create(null);
  readonly effects: Partial<Record<Effect, true>> = Object.create(null);
  /** `null` removes the location. */
  readonly writes = new Map<Location, Slot | null>();
  /** The tags of the variables that the step declared, or `undefined` for those it deleted. */
  readonly declarations = new Map<string, string | undefined>();
  /** The members that the step was handed, and so may have changed. */
  readonly touched = new Map<Member, LiveCopy>();
  /** Read, but tainted or not live. */
  readonly lacking = new Set<Location>();
  unrepeatable: string | undefined;
  /** Called whenever the step gets hold of code that is not its own. */
  onCode: () => void = () => {};
  readonly copies: Copies;
  readonly #tainted: ReadonlySet<Location>;

  constructor(copies: Copies, tainted: ReadonlySet<Location>) {
    this.copies = copies;
    this.#tainted = tainted;
  }

  read(location: Location): Slot | undefined {
    const written = this.writes.get(location);
    return written === undefined ? this.#fromView(location) : (written ?? undefined);
  }

  isTainted(location: Location): boolean {
    return this.#tainted.has(location);
  }

  readToken(location: Location): string | undefined {
    this.reads.add(location);
    if (this.#tainted.has(location)) this.lack(location);
    return this.copies.tokenOf(location);
  }

  /** The present locations of a kind. */
  list(kind: string): Location[] {
    const prefix = `${kind}:`;
    this.reads.add(`${prefix}*`);
    for (const location of this.#tainted) if (location.startsWith(prefix)) this.lack(location);
    const written = [...this.writes.keys()].filter((location) => location.startsWith(prefix));
    return [...new Set([...this.copies.locations(kind), ...written])].filter((one) => this.writes.get(one) !== null);
  }

  lack(location: Location): never {
    this.lacking.add(location);
    throw new Unavailable(`${location} is not available yet.`);
  }

  #fromView(location: Location): Member | undefined {
    if (this.readToken(location) === undefined) return undefined;
    const copy = this.copies.at(location) ?? this.lack(location);
    const member = copy.members.get(location) as Member;
    if (this.touched.has(member)) return member;
    this.touched.set(member, copy);
    // What cannot be seen into may lead to any member of its copy.
    const others = member.digest === null ? [...copy.members.keys()] : [];
    for (const other of others) if (this.copies.at(other) === copy) this.#fromView(other);
    for (const link of member.digest === null ? copy.links : member.links) this.#fromView(link);
    if (member.hasCode) this.onCode();
    return member;
  }
}

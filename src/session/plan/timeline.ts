import type { Location } from "../../../runtime/protocol.js";
import { sha256, type Trace, type Version } from "../../store/records.js";
import { kindOf } from "../locations.js";

/** What one step does to the state. */
export interface Entry {
  readonly step: string;
  /** Present if the step succeeded. */
  readonly trace?: Trace;
  /** What the step would have written had it not failed or been blocked, and the steps at fault. */
  readonly taints?: { readonly locations: readonly Location[]; readonly by: readonly string[] };
}

export interface Slot {
  readonly version: Version;
  /** The index of the entry that wrote it. */
  readonly at: number;
  /** What that entry found there. */
  readonly previous?: Slot;
}

type Undo = readonly [Location, Slot | undefined, readonly string[] | undefined];

/** The state between any two steps. Moving the cursor costs only the entries that it passes. */
export class Timeline {
  /** What a fresh run has just before the step at the cursor. */
  readonly slots = new Map<Location, Slot>();
  /** Locations that no step may read here, with the steps at fault. */
  readonly tainted = new Map<Location, readonly string[]>();
  readonly #entries: Entry[] = [];
  readonly #undo: Undo[][] = [];
  readonly #watchers: Set<Location>[] = [];

  get cursor(): number {
    return this.#undo.length;
  }

  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** A set that gains each location whose slot changes. The caller empties it. */
  watch(): Set<Location> {
    const changed = new Set<Location>();
    this.#watchers.push(changed);
    return changed;
  }

  seek(index: number): void {
    while (this.cursor > index) {
      for (const [location, slot, taint] of (this.#undo.pop() as Undo[]).reverse()) this.#set(location, slot, taint);
    }
    while (this.cursor < Math.min(index, this.#entries.length)) this.#apply(this.#entries[this.cursor] as Entry);
  }

  /** Forgets the entries from `index` on, and leaves the cursor at the new end. */
  truncate(index: number): void {
    this.seek(index);
    this.#entries.length = this.cursor;
  }

  push(entry: Entry): void {
    this.#entries.length = this.cursor;
    this.#entries.push(entry);
    this.#apply(entry);
  }

  /** The present locations, in the order in which a fresh run first gives them values. */
  order(): Location[] {
    const present = new Set<Location>();
    for (const { trace } of this.#entries.slice(0, this.cursor)) {
      for (const [location, version] of Object.entries(trace?.writes ?? {})) {
        if (version) present.add(location);
        else present.delete(location);
      }
    }
    return [...present];
  }

  /** Of a kernel's location, or of all of one kind. */
  fingerprint(location: Location): string | null {
    if (!location.endsWith(":*")) return this.slots.get(location)?.version.fingerprint ?? null;
    const all = this.order().filter((one) => kindOf(one) === kindOf(location));
    return sha256(JSON.stringify(all.map((one) => [one, this.slots.get(one)?.version.fingerprint])));
  }

  #apply({ trace, taints }: Entry): void {
    const undo: Undo[] = [];
    const change = (location: Location, slot: Slot | undefined, taint: readonly string[] | undefined) => {
      undo.push([location, this.slots.get(location), this.tainted.get(location)]);
      this.#set(location, slot, taint);
    };
    for (const [location, version] of Object.entries(trace?.writes ?? {})) {
      change(
        location,
        version ? { version, at: this.cursor, previous: this.slots.get(location) } : undefined,
        undefined,
      );
    }
    for (const location of taints?.locations ?? []) change(location, this.slots.get(location), taints?.by);
    this.#undo.push(undo);
  }

  #set(location: Location, slot: Slot | undefined, taint: readonly string[] | undefined): void {
    if (slot) this.slots.set(location, slot);
    else this.slots.delete(location);
    if (taint) this.tainted.set(location, taint);
    else this.tainted.delete(location);
    for (const changed of this.#watchers) changed.add(location);
  }
}

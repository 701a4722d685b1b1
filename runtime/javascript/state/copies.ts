// The host's view of the state, and the copies of it that are live in this process.
import type { Location, ViewChanges } from "../../protocol.js";

/** What a location holds. The tag tells apart what the value cannot, such as `let` from `const`. */
export interface Slot {
  readonly tag: string;
  readonly value: unknown;
}

export interface Member extends Slot {
  readonly location: Location;
  /** Of the value alone. `null` if it cannot be seen into. */
  readonly digest: string | null;
  readonly fingerprint: string | null;
  readonly links: readonly Location[];
  /** The globals that its code may use. */
  readonly names: ReadonlySet<string>;
  readonly hasCode: boolean;
  /**
   * The value's objects. Kept only if the copy has opaque parts, which need the very same objects and not equal ones.
   */
  readonly nodes?: readonly unknown[];
}

export interface LiveCopy {
  readonly token: string;
  /** All that it was made with, whether or not the view still gives them to it. */
  readonly members: ReadonlyMap<Location, Member>;
  readonly links: readonly Location[];
}

/** A value that holds something outside the heap. */
export abstract class Resource {
  readonly #brand = true;

  /** Unlike `instanceof`, this runs no trap of a proxy. */
  static is(value: unknown): value is Resource {
    return typeof value === "object" && value !== null && #brand in value;
  }

  /** Whether the resource outside the heap is still the one that the value referred to. */
  abstract isIntact(): boolean;
  abstract release(): void;
}

export const kindOf = (location: Location): string => location.slice(0, location.indexOf(":"));
export const subjectOf = (location: Location): string => location.slice(location.indexOf(":") + 1);
export const isDefinition = (location: Location): boolean => location.startsWith("def:");
export const isOpaque = (copy: LiveCopy): boolean => [...copy.members.values()].some(({ digest }) => digest === null);

export class Copies {
  readonly #view = new Map<Location, { readonly token: string; readonly links: readonly Location[] }>();
  readonly #byKind = new Map<string, Set<Location>>();
  readonly #live = new Map<string, LiveCopy>();
  /** Tokens that the view may no longer name. */
  readonly #doubtful = new Set<string>();
  /** One object at a time stands for a definition, in all its versions. Its holders contain it or link to it. */
  readonly #definitions = new Map<Location, { readonly value: unknown; readonly holders: Set<LiveCopy> }>();
  readonly #locationOf = new Map<unknown, Location>();

  update(changes: ViewChanges): void {
    for (const [location, token, links = []] of changes) {
      const before = this.#view.get(location);
      if (before) this.#doubtful.add(before.token);
      const ofKind = this.#byKind.get(kindOf(location)) ?? new Set();
      this.#byKind.set(kindOf(location), ofKind);
      if (token === null) {
        this.#view.delete(location);
        ofKind.delete(location);
      } else {
        this.#view.set(location, { token, links });
        ofKind.add(location);
      }
    }
  }

  tokenOf(location: Location): string | undefined {
    return this.#view.get(location)?.token;
  }

  linksOf(location: Location): readonly Location[] {
    return this.#view.get(location)?.links ?? [];
  }

  locations(kind: string): Location[] {
    return [...(this.#byKind.get(kind) ?? [])];
  }

  /** The live copy that the view gives this location. */
  at(location: Location): LiveCopy | undefined {
    const token = this.tokenOf(location);
    const copy = token === undefined ? undefined : this.#live.get(token);
    return copy?.members.has(location) ? copy : undefined;
  }

  definition(location: Location): unknown {
    return this.#definitions.get(location)?.value;
  }

  definitionOf(value: unknown): Location | undefined {
    return this.#locationOf.get(value);
  }

  /** Drops whatever held the object that stood for `location` until now. `undefined` leaves it with none. */
  define(location: Location, value: unknown): void {
    const before = this.#definitions.get(location);
    if (before?.value === value) return;
    for (const copy of before?.holders ?? []) this.drop(copy);
    this.#locationOf.delete(before?.value);
    this.#definitions.delete(location);
    if (value === undefined) return;
    this.#definitions.set(location, { value, holders: new Set() });
    this.#locationOf.set(value, location);
  }

  /** Drops the versions of a definition, whose object is about to be given another. */
  vacate(location: Location): void {
    for (const copy of this.#definitions.get(location)?.holders ?? []) if (copy.members.has(location)) this.drop(copy);
  }

  add(copy: LiveCopy): void {
    const twin = this.#live.get(copy.token);
    if (twin) this.drop(twin);
    this.#live.set(copy.token, copy);
    this.#doubtful.add(copy.token);
    for (const location of held(copy)) this.#definitions.get(location)?.holders.add(copy);
  }

  /** Forgets a copy whose objects live on in another. */
  retire(copy: LiveCopy): void {
    this.#live.delete(copy.token);
    for (const location of held(copy)) this.#definitions.get(location)?.holders.delete(copy);
  }

  drop(copy: LiveCopy): void {
    this.retire(copy);
    for (const { value } of copy.members.values()) if (Resource.is(value)) value.release();
  }

  /** Drops the copies that the view does not name. */
  settle(): void {
    for (const token of this.#doubtful) {
      const copy = this.#live.get(token);
      if (!copy || [...copy.members.keys()].some((location) => this.tokenOf(location) === token)) continue;
      this.drop(copy);
      for (const location of held(copy)) {
        if (this.#definitions.get(location)?.holders.size === 0) this.define(location, undefined);
      }
    }
    this.#doubtful.clear();
  }
}

const held = (copy: LiveCopy): Location[] => [...copy.links, ...[...copy.members.keys()].filter(isDefinition)];

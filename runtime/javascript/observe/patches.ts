// Patches to built-in objects are kept by property name, as `builtin:random`. They are in force only while a step
// that could notice them runs, so the kernel works with the runtime as it came.
import { inspect } from "node:util";
import type { Location } from "../../protocol.js";
import type { Access } from "../state/access.js";
import { isObject, type Patch, sameDescriptor } from "../values/builtins.js";
import { GLOBAL } from "./globals.js";
import { type HookState, intercept, type StateTracker } from "./hook-state.js";
import { Originals } from "./originals.js";

/** The patches that code can notice without naming them. Every step reads these. */
const IMPLICIT: Location = "builtin:(implicit)";

/** Looked up by the language itself, or by one built-in function for another. */
const IMPLICIT_KEYS = new Set(
  `add apply call cause constructor done errors get has join keys length message name next prepareStackTrace raw resolve
  return set size stack stackTraceLimit then throw toISOString toJSON toLocaleString toString value valueOf INSPECT_MAX_BYTES`.split(
    /\s+/,
  ),
);

const hasOwnLocation = (key: unknown): key is string =>
  typeof key === "string" && /^[^\d*][^*]{0,199}$/s.test(key) && !IMPLICIT_KEYS.has(key);

/** `mentioned` is absent for a step that may notice any patch. */
export const patchLocations = (mentioned: ReadonlySet<string> | undefined): Location[] =>
  mentioned ? [IMPLICIT, ...[...mentioned].filter(hasOwnLocation).map((name) => `builtin:${name}`)] : ["builtin:*"];

export class Patches implements StateTracker {
  readonly #hookState: HookState;
  readonly #implicitOwners: ReadonlySet<unknown>;
  readonly #applied = new Map<Location, readonly Patch[]>();
  #appliedAll = false;
  readonly #originals: Originals;
  #lifted: { readonly patches: readonly Patch[]; readonly stuck: boolean } | undefined;

  /** `global` is what steps have as `globalThis`. */
  constructor(hookState: HookState, global: object) {
    this.#hookState = hookState;
    const printing = [console, process.stdout, process.stderr, inspect.defaultOptions];
    this.#implicitOwners = new Set([Object.prototype, RegExp.prototype, ...printing]);

    // A property that is not configurable could never be taken back.
    const { getOwnPropertyDescriptor } = Reflect;
    const { entries, fromEntries } = Object;
    const isShared = (owner: unknown) => owner === global || owner === GLOBAL || hookState.builtins.isWatched(owner);
    const loosen = (owner: unknown, key: unknown, descriptor: unknown): unknown => {
      const isFixed = getOwnPropertyDescriptor(owner as object, key as string)?.configurable === false;
      return isFixed || !isObject(descriptor) ? descriptor : { ...descriptor, configurable: true };
    };
    for (const holder of [Object, Reflect]) {
      intercept(holder, "defineProperty", (args, invoke) =>
        isShared(args[0]) ? invoke([args[0], args[1], loosen(args[0], args[1], args[2])]) : invoke(),
      );
    }
    intercept(Object, "defineProperties", ([owner, all], invoke) => {
      if (!isShared(owner)) return invoke();
      const loosened = entries(all as object).map(([key, descriptor]) => [key, loosen(owner, key, descriptor)]);
      return invoke([owner, { ...(all as object), ...fromEntries(loosened) }]);
    });
    this.#originals = new Originals();
  }

  /** Puts in force the patches at these locations, and all of them once the step holds other code. */
  enter(access: Access, locations: readonly Location[]): void {
    const applyAll = (): void => {
      if (this.#appliedAll) return;
      this.#appliedAll = true;
      this.#hookState.originals = this.#originals;
      this.#apply(access, access.list("builtin"));
    };
    access.onCode = applyAll;
    if (locations.includes("builtin:*")) applyAll();
    else this.#apply(access, locations);
  }

  /** Must come before any other work of the kernel's once the step's code has ended. */
  lift(access: Access): void {
    access.onCode = () => {};
    if (this.#hookState.originals) this.#lifted = this.#hookState.builtins.lift();
    this.#hookState.originals = undefined;
  }

  end(access: Access): void {
    const { patches = [], stuck = false } = this.#lifted ?? {};
    const now = new Map<Location, Patch[]>();
    for (const patch of patches) {
      const { owner, key } = patch;
      const location = stuck || !hasOwnLocation(key) || this.#implicitOwners.has(owner) ? IMPLICIT : `builtin:${key}`;
      now.set(location, [...(now.get(location) ?? []), patch]);
    }
    for (const location of new Set([...this.#applied.keys(), ...now.keys()])) {
      const value = now.get(location);
      if (areSame(value ?? [], this.#applied.get(location) ?? [])) continue;
      access.writes.set(location, value ? { tag: "patches", value } : null);
    }
    if (stuck) {
      const value = access.writes.get(IMPLICIT)?.value ?? this.#applied.get(IMPLICIT);
      this.#hookState.cannotUndo(IMPLICIT, value, "a step locked a built-in object, which cannot be undone");
    }
    this.#applied.clear();
    this.#appliedAll = false;
    this.#lifted = undefined;
  }

  #apply(access: Access, locations: readonly Location[]): void {
    const fresh: Patch[] = [];
    for (const location of locations) {
      const patches = access.read(location)?.value as readonly Patch[] | undefined;
      if (!patches || this.#applied.has(location)) continue;
      this.#applied.set(location, patches);
      this.#hookState.originals = this.#originals;
      fresh.push(...patches);
    }
    this.#hookState.builtins.apply(fresh);
  }
}

const isSame = (a: Patch, b: Patch): boolean =>
  a.owner === b.owner &&
  (a.key === undefined || b.key === undefined
    ? a.key === undefined && b.key === undefined && a.prototype === b.prototype && a.locked === b.locked
    : a.key === b.key && sameDescriptor(a.descriptor, b.descriptor));

const areSame = (a: readonly Patch[], b: readonly Patch[]): boolean =>
  a.length === b.length && a.every((patch) => b.some((other) => isSame(patch, other)));

// The objects that the runtime provides. A saved value refers to one by its path, and a change to one is a patch.

const { defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, isExtensible, ownKeys } = Reflect;
const { get, set } = Reflect;
const { is } = Object;

/** `[root, ...keys]`. A key is a property's name, `@` and a symbol's description, `get `, `set ` or `^` (prototype). */
export type BuiltinPath = readonly string[];

/** A property that differs from the runtime's own. `descriptor` is absent if it was deleted, and a bare value for a setting. */
export type Patch =
  | { readonly owner: object; readonly key: PropertyKey; readonly descriptor: PropertyDescriptor | undefined }
  | { readonly owner: object; readonly key?: undefined; readonly prototype: object | null; readonly locked: boolean };

interface Watched {
  readonly owner: object;
  readonly prototype: object | null;
  readonly extensible: boolean;
  readonly keys: PropertyKey[];
  readonly descriptors: Record<PropertyKey, PropertyDescriptor | undefined>;
  /** What the getters of its `SETTINGS` gave at first. */
  readonly settings: Record<PropertyKey, unknown>;
  readonly heeds: (key: PropertyKey) => boolean;
}

export const isObject = (value: unknown): value is object =>
  typeof value === "function" || (typeof value === "object" && value !== null);

export const sameDescriptor = (a: PropertyDescriptor | undefined, b: PropertyDescriptor | undefined): boolean =>
  a === undefined || b === undefined
    ? a === b
    : is(a.value, b.value) &&
      a.get === b.get &&
      a.set === b.set &&
      a.writable === b.writable &&
      a.enumerable === b.enumerable &&
      a.configurable === b.configurable;

/** Node keeps its own changing state under such keys. */
const isPublic = (key: PropertyKey): boolean => (typeof key === "string" ? key[0] !== "_" : true);
const isPublicName = (key: PropertyKey): boolean => typeof key === "string" && key[0] !== "_";
/** Accessors that stand for a variable of Node's. Others are not read, since that may load a module or warn. */
const SETTINGS = ["defaultMaxListeners", "captureRejections", "INSPECT_MAX_BYTES"];
const BARE_FUNCTION_KEYS = new Set<PropertyKey>(["length", "name", "arguments", "caller"]);

export class Builtins {
  readonly #paths = new Map<unknown, BuiltinPath>();
  readonly #values = new Map<string, unknown>();
  readonly #roots = new Set<string>();
  readonly #watched: Watched[] = [];
  readonly #watchedByOwner = new Map<unknown, Watched>();

  pathOf(value: unknown): BuiltinPath | undefined {
    return this.#paths.get(value);
  }

  /** The root must have been added. */
  at(path: BuiltinPath): unknown {
    return this.#values.get(path.join("\0"));
  }

  isWatched(value: unknown): boolean {
    return this.#watchedByOwner.has(value);
  }

  /** The property's value, whatever has been patched since. */
  original(owner: object, key: PropertyKey): unknown {
    const descriptor = this.#watchedByOwner.get(owner)?.descriptors[key];
    return descriptor && "value" in descriptor ? descriptor.value : Reflect.get(owner, key);
  }

  /** Names one object and nothing in it. */
  name(root: string, value: unknown): void {
    this.#enter([root], value);
  }

  /** Names `value` and the functions and prototypes below it, and watches them from now on. */
  add(root: string, value: unknown): void {
    if (!isObject(value) || this.#roots.has(root)) return;
    this.#roots.add(root);
    const queue: [BuiltinPath, unknown][] = [[[root], value]];
    for (const [path, owner] of queue) {
      if (!this.#enter(path, owner) || !isObject(owner)) continue;
      const keys = ownKeys(owner);
      const isInstance = path.length === 1 && typeof owner === "object" && !keys.includes(Symbol.toStringTag);
      const heeds = isInstance || owner === process ? isPublicName : isPublic;
      const descriptors: Watched["descriptors"] = Object.create(null);
      for (const key of keys) {
        const descriptor = getOwnPropertyDescriptor(owner, key) as PropertyDescriptor;
        const label = typeof key === "symbol" ? `@${key.description}` : key;
        descriptors[key] = descriptor;
        if (descriptor.get) queue.push([[...path, `get ${label}`], descriptor.get]);
        if (descriptor.set) queue.push([[...path, `set ${label}`], descriptor.set]);
        const kind = typeof descriptor.value;
        const isNamed = kind === "function" || kind === "symbol" || (key === "prototype" && isObject(descriptor.value));
        if (isNamed) queue.push([[...path, label], descriptor.value]);
      }
      const prototype = getPrototypeOf(owner);
      if (prototype) queue.push([[...path, "^"], prototype]);
      if (typeof owner === "function" && path.length > 1 && isBare(keys, descriptors)) continue;
      if (path.at(-1) === "prototype" && keys.length <= 1 && prototype === Object.prototype) continue;
      const settings: Watched["settings"] = Object.create(null);
      for (const key of SETTINGS) if (descriptors[key]?.set) settings[key] = get(owner, key);
      const watched = { owner, prototype, extensible: isExtensible(owner), keys, descriptors, settings, heeds };
      this.#watched.push(watched);
      this.#watchedByOwner.set(owner, watched);
    }
  }

  /**
   * Takes back every patch, and lists them. `stuck` says that some could not be taken back.
   * Until that is done any method may be a step's, so this calls none.
   */
  lift(): { readonly patches: Patch[]; readonly stuck: boolean } {
    const patches: Patch[] = [];
    let stuck = false;
    for (let index = 0; index < this.#watched.length; index++) {
      const { owner, prototype, extensible, keys, descriptors, settings, heeds } = this.#watched[index] as Watched;
      const check = (key: PropertyKey): void => {
        if (!heeds(key)) return;
        const descriptor = getOwnPropertyDescriptor(owner, key);
        const original = descriptors[key];
        if (key in settings && !is(get(owner, key), settings[key])) {
          patches[patches.length] = { owner, key, descriptor: { value: get(owner, key) } };
          set(owner, key, settings[key]);
        }
        if (sameDescriptor(descriptor, original)) return;
        if (original?.get && descriptor && isLazyValue(owner, original.get, descriptor)) {
          descriptors[key] = descriptor;
          return;
        }
        patches[patches.length] = { owner, key, descriptor };
        if (!(original ? defineProperty(owner, key, original) : deleteProperty(owner, key))) stuck = true;
      };
      const now = ownKeys(owner);
      for (let at = 0; at < keys.length; at++) check(keys[at] as PropertyKey);
      for (let at = 0; at < now.length; at++) if (!descriptors[now[at] as PropertyKey]) check(now[at] as PropertyKey);
      const locked = extensible && !isExtensible(owner);
      if (locked || getPrototypeOf(owner) !== prototype) {
        patches[patches.length] = { owner, prototype: getPrototypeOf(owner), locked };
        if (locked || !Reflect.setPrototypeOf(owner, prototype)) stuck = true;
      }
    }
    return { patches, stuck };
  }

  apply(patches: readonly Patch[]): void {
    for (let index = 0; index < patches.length; index++) {
      const patch = patches[index] as Patch;
      if (patch.key === undefined) {
        Reflect.setPrototypeOf(patch.owner, patch.prototype);
        if (patch.locked) Reflect.preventExtensions(patch.owner);
      } else if (patch.descriptor && !("configurable" in patch.descriptor)) {
        set(patch.owner, patch.key, patch.descriptor.value);
      } else if (patch.descriptor) defineProperty(patch.owner, patch.key, patch.descriptor);
      else deleteProperty(patch.owner, patch.key);
    }
  }

  #enter(path: BuiltinPath, value: unknown): boolean {
    this.#values.set(path.join("\0"), value);
    if (this.#paths.has(value)) return false;
    this.#paths.set(value, path);
    return true;
  }
}

/** A function that is neither a class nor a namespace. There are too many of those to look at after each step. */
function isBare(keys: readonly PropertyKey[], descriptors: Watched["descriptors"]): boolean {
  const prototype: unknown = descriptors.prototype?.value;
  if (isObject(prototype) && ownKeys(prototype).length > 1) return false;
  return keys.every((key) => key === "prototype" || BARE_FUNCTION_KEYS.has(key));
}

/** Node replaces some getters by their value at first use. */
function isLazyValue(owner: object, get: () => unknown, descriptor: PropertyDescriptor): boolean {
  try {
    return "value" in descriptor && Reflect.apply(get, owner, []) === descriptor.value;
  } catch {
    return false;
  }
}

// Between steps the global object holds no variable. A proxy among its prototypes hears the first use of each name,
// records the read and puts the variable in place, where later uses find it at full speed. So reads are exact, also
// through `eval` and through code that cannot be seen into.
import type { Declared } from "../source/rewrite.js";
import type { Access } from "../state/access.js";
import { type Slot, subjectOf } from "../state/copies.js";
import { readDeclaration } from "../state/declarations.js";
import { sameDescriptor } from "../values/builtins.js";
import { type Binding, type Builtin, fromProperty, isLexicalTag, toProperty } from "./bindings.js";
import type { HookState, StateTracker } from "./hook-state.js";

export const GLOBAL: object = globalThis;
const { defineProperty, deleteProperty, get, getOwnPropertyDescriptor, has, ownKeys, set } = Reflect;
const { hasOwn, is } = Object;
const RealReferenceError = ReferenceError;

export class Globals implements StateTracker {
  readonly #hookState: HookState;
  readonly #builtins = new Map<string, Builtin>();
  /** The same, for the kernel's own use of a global, when `Map` may be patched. */
  readonly #loaders: Record<string, () => unknown> = Object.create(null);
  readonly #fixed = new Set<PropertyKey>();
  readonly #bindings = new Map<string, Binding>();
  #open: Record<string, true> = Object.create(null);
  /** Spares a loop over `globalThis.x`, or over an absent name, the cost of a hook. */
  #placed: Record<string, true> = Object.create(null);
  #runsUnseenCode = false;

  constructor(hookState: HookState) {
    this.#hookState = hookState;
  }

  /** Takes the global object as it is now for the runtime's own. */
  install(): void {
    for (const key of ownKeys(GLOBAL)) {
      const descriptor = getOwnPropertyDescriptor(GLOBAL, key) as PropertyDescriptor;
      if (typeof key === "string" && descriptor.configurable) this.#trapBuiltin(key, descriptor);
      else this.#fixed.add(key);
    }
    const appears = (key: PropertyKey): key is string => {
      if (typeof key !== "string" || !this.#hookState.access) return false;
      this.lookUp(key);
      return hasOwn(GLOBAL, key);
    };
    const catcher = new Proxy(Reflect.getPrototypeOf(GLOBAL) as object, {
      has: (target, key) => appears(key) || has(target, key),
      get: (target, key, receiver) => (appears(key) ? get(GLOBAL, key) : get(target, key, receiver)),
      set: (target, key, value, receiver) => {
        if (receiver !== GLOBAL || typeof key !== "string") return set(target, key, value, receiver);
        if (this.#hookState.hook((access) => this.#assign(key, value, access))) return true;
        return appears(key) ? set(GLOBAL, key, value) : set(target, key, value, receiver);
      },
    });
    Reflect.setPrototypeOf(GLOBAL, catcher);
  }

  isBuiltin(name: string): boolean {
    return this.#builtins.has(name);
  }

  builtin(name: string): unknown {
    return this.#loaders[name]?.();
  }

  isLexical(name: string): boolean {
    const binding = this.#bindings.get(name);
    return isLexicalTag(binding?.slot?.tag ?? binding?.declared);
  }

  /** Reads a name, unless the step has already. */
  lookUp(name: string): void {
    if (this.#placed[name]) return;
    this.#hookState.hook((access) => {
      const known = this.#bindings.get(name);
      if (this.#fixed.has(name) || (known && known.status !== "unread") || !this.#isAsInstalled(name)) return;
      this.#place(name, access.read(`name:${name}`), "read");
      if (name === "eval" || name === "Function") this.#expectUnseenCode(access);
    });
  }

  begin(): void {
    // `delete x` does not ask the prototypes.
    for (const name of this.#hookState.functions.deleted) this.#trap(name);
  }

  declare(name: string, declared: Declared): void {
    const tooEarly = () => new RealReferenceError(`Cannot access '${name}' before initialization`);
    const installed = {
      get: (): unknown => {
        if (!this.#hookState.access) return this.builtin(name);
        if (declared !== "var") throw tooEarly();
        this.#hookState.hook((access) => this.#hoist(name, access));
        return get(GLOBAL, name);
      },
      set: (value: unknown): void => {
        if (declared !== "var" && !this.#open[name]) throw tooEarly();
        this.bind(name, { tag: declared, value });
      },
      enumerable: declared === "var",
      configurable: true,
    };
    if (!defineProperty(GLOBAL, name, installed)) throw new SyntaxError(`Identifier '${name}' cannot be declared`);
    this.#bindings.set(name, { slot: undefined, installed, status: "declared", declared });
  }

  /** The step has reached the statement that declares these. */
  open(names: readonly string[]): void {
    for (let at = 0; at < names.length; at++) this.#open[names[at] as string] = true;
  }

  bind(name: string, slot: Slot): void {
    this.#hookState.aside(() => this.#place(name, slot, "written"));
  }

  /** The values that the step's variables have now. */
  values(): unknown[] {
    return [...this.#bindings.keys()].map((name) => this.#current(name)?.value);
  }

  end(access: Access, succeeded: boolean): void {
    try {
      for (const name of new Set([...this.#bindings.keys(), ...this.#builtins.keys(), ...ownKeys(GLOBAL)])) {
        if (typeof name === "string" && !this.#fixed.has(name)) this.#collect(name, access, succeeded);
      }
    } finally {
      this.#reset();
    }
  }

  #collect(name: string, access: Access, succeeded: boolean): void {
    const { status = "unread", declared } = this.#bindings.get(name) ?? {};
    if (status === "unread" || status === "declared") {
      if (!this.#isAsInstalled(name)) access.readToken(`name:${name}`);
      else if (succeeded && declared === "var") this.#hoist(name, access);
      else return;
    }
    const binding = this.#bindings.get(name);
    const now = this.#current(name);
    const isSame = now?.tag === binding?.before?.tag && is(now?.value, binding?.before?.value);
    if (binding?.status !== "read" || !isSame) access.writes.set(`name:${name}`, now ?? null);
    const isKept = binding?.status === "read" || binding?.status === "assigned";
    if (!isKept || now?.tag !== binding.before?.tag) access.declarations.set(name, now?.tag);
  }

  #reset(): void {
    for (const key of ownKeys(GLOBAL)) {
      if (typeof key !== "string" || this.#fixed.has(key) || this.#builtins.has(key)) continue;
      if (!deleteProperty(GLOBAL, key)) this.#hookState.spoiled = `a step made the global \`${key}\` permanent`;
    }
    for (const [name, { trap }] of this.#builtins) {
      if (getOwnPropertyDescriptor(GLOBAL, name)?.get !== trap.get) defineProperty(GLOBAL, name, trap);
    }
    if (!Reflect.isExtensible(GLOBAL)) this.#hookState.spoiled = "a step locked the global object";
    this.#bindings.clear();
    this.#open = Object.create(null);
    this.#placed = Object.create(null);
    this.#runsUnseenCode = false;
  }

  /** False once a trap has been deleted or redefined. */
  #isAsInstalled(name: string): boolean {
    const installed = this.#bindings.get(name)?.installed ?? this.#builtins.get(name)?.trap;
    return sameDescriptor(getOwnPropertyDescriptor(GLOBAL, name), installed);
  }

  #current(name: string): Slot | undefined {
    return fromProperty(getOwnPropertyDescriptor(GLOBAL, name), this.#bindings.get(name), this.isBuiltin(name));
  }

  /** `var x` keeps an earlier value. */
  #hoist(name: string, access: Access): void {
    const slot = access.read(`name:${name}`);
    if (slot || this.isBuiltin(name)) this.#place(name, slot, "read");
    else this.#place(name, { tag: "var", value: undefined }, "written");
  }

  #place(name: string, slot: Slot | undefined, status: Binding["status"]): void {
    const binding: Binding = { slot, before: slot, status, installed: undefined };
    binding.installed = toProperty(binding, {
      builtin: this.#builtins.get(name),
      mayBeAssigned: this.#runsUnseenCode || this.#hookState.functions.assigned.has(name),
      isStepRunning: () => this.#hookState.access !== undefined,
    });
    if (binding.installed) defineProperty(GLOBAL, name, binding.installed);
    else deleteProperty(GLOBAL, name);
    this.#bindings.set(name, binding);
    this.#placed[name] = true;
  }

  #accessor(name: string, enumerable: boolean): PropertyDescriptor {
    return {
      get: () => {
        if (!this.#hookState.access) return this.builtin(name);
        this.lookUp(name);
        return get(GLOBAL, name);
      },
      set: (value) => {
        if (!this.#hookState.access) return;
        this.lookUp(name);
        set(GLOBAL, name, value);
      },
      enumerable,
      configurable: true,
    };
  }

  #trap(name: string): void {
    if (this.#bindings.has(name) || hasOwn(GLOBAL, name)) return;
    if (this.#hookState.copies.tokenOf(`name:${name}`) === undefined) return;
    const installed = this.#accessor(name, false);
    defineProperty(GLOBAL, name, installed);
    this.#bindings.set(name, { slot: undefined, installed, status: "unread" });
  }

  #trapBuiltin(name: string, { value, get: lazy, enumerable = false }: PropertyDescriptor): void {
    const { builtins } = this.#hookState;
    const trap = this.#accessor(name, enumerable);
    let loaded = lazy ? undefined : { value };
    const load = (): unknown => {
      if (loaded) return loaded.value;
      // Node's getter puts the value in its own place.
      const current = getOwnPropertyDescriptor(GLOBAL, name);
      loaded = { value: lazy?.call(GLOBAL) };
      if (current) defineProperty(GLOBAL, name, current);
      builtins.add(name, loaded.value);
      return loaded.value;
    };
    if (loaded) builtins.add(name, value);
    this.#builtins.set(name, { trap, load });
    this.#loaders[name] = load;
    defineProperty(GLOBAL, name, trap);
  }

  /** Evaluated code may declare, delete or assign to any name. */
  #expectUnseenCode(access: Access): void {
    this.#runsUnseenCode = true;
    for (const location of access.copies.locations("name")) this.#trap(subjectOf(location));
    for (const [name, { slot, status }] of this.#bindings) if (slot?.tag === "const") this.#place(name, slot, status);
  }

  /** For a name that is not on the global object. False if the variable has to be read first. */
  #assign(name: string, value: unknown, access: Access): boolean {
    const isFresh = !this.#bindings.has(name) && !this.isBuiltin(name);
    const tag = isFresh ? readDeclaration(access, name) : undefined;
    // The engine leaves this check out when there is a proxy in the chain.
    if (tag === undefined && this.#isAssignedStrictly(name)) throw new RealReferenceError(`${name} is not defined`);
    if (!isFresh || (tag !== undefined && tag !== "let" && tag !== "var")) return false;
    this.#place(name, { tag: tag ?? "var", value }, tag ? "assigned" : "written");
    return true;
  }

  #isAssignedStrictly(name: string): boolean {
    const { functions } = this.#hookState;
    const place = functions.assigned.has(name) && /(<step .*>):(\d+):\d+\)?$/m.exec(new Error().stack ?? "");
    return place ? functions.assignsStrictly(place[1] as string, Number(place[2]), name) : false;
  }
}

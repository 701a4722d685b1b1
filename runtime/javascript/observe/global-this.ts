// What steps get as `globalThis`. The real object also holds `let`, `const` and `class` variables, and lacks the
// variables that the step has not used yet.
import type { Location } from "../../protocol.js";
import { subjectOf } from "../state/copies.js";
import { GLOBAL, type Globals } from "./globals.js";
import type { HookState } from "./hook-state.js";

const { defineProperty, deleteProperty, get, getOwnPropertyDescriptor, has, ownKeys, set } = Reflect;
const { hasOwn, prototype: OBJECT } = Object;
const { toStringTag } = Symbol;

/** A property that has the name of a `let`, `const` or `class` is kept as a variable with this prefix. */
const BESIDE = "globalThis.";

/** Node's `fetch` keeps its connections under such a key, which is no step's state. */
const isNodes = (key: symbol): boolean => hasOwn(GLOBAL, key) || /^(undici|nodejs)\./.test(key.description ?? "");

export function createGlobalThis(hookState: HookState, globals: Globals): object {
  // Properties whose keys are symbols are patches to this.
  const symbols = Object.create(null, { [toStringTag]: { value: "global" } });
  hookState.builtins.add("(global symbols)", symbols);

  const find = (key: string | symbol): { owner: object; key: string | symbol; isBeside?: true } => {
    if (typeof key === "symbol") return { owner: isNodes(key) ? GLOBAL : symbols, key };
    globals.lookUp(key);
    if (!globals.isLexical(key)) return { owner: GLOBAL, key };
    globals.lookUp(BESIDE + key);
    return { owner: GLOBAL, key: BESIDE + key, isBeside: true };
  };
  const describe = (wanted: string | symbol): PropertyDescriptor | undefined => {
    const { owner, key, isBeside } = find(wanted);
    const descriptor = getOwnPropertyDescriptor(owner, key);
    if (descriptor) return { ...descriptor, configurable: true };
    if (!isBeside || !globals.isBuiltin(wanted as string)) return undefined;
    return { value: hookState.aside(() => globals.builtin(wanted as string)), writable: true, configurable: true };
  };
  const list = (): (string | symbol)[] => {
    const earlier = hookState.hook((access) => {
      const present = new Set(access.list("name"));
      return (hookState.call({ kind: "order" }) as Location[]).filter((one) => present.has(one)).map(subjectOf);
    });
    const names = hookState.aside(() => {
      const own = ownKeys(GLOBAL).filter((key) => typeof key === "string");
      const all = [...own.filter((name) => globals.isBuiltin(name)), ...(earlier ?? []), ...own];
      return [...new Set(all.map((name) => (name.startsWith(BESIDE) ? name.slice(BESIDE.length) : name)))];
    });
    return [...names.filter((name) => globals.isBuiltin(name) || describe(name)), ...ownKeys(symbols)];
  };

  const facade: object = new Proxy(Object.create(null), {
    get(_, wanted) {
      const { owner, key, isBeside } = find(wanted);
      return isBeside && !hasOwn(owner, key) ? describe(wanted)?.value : get(owner, key);
    },
    set(_, wanted, value) {
      const { owner, key } = find(wanted);
      if (hasOwn(owner, key)) return set(owner, key, value);
      return defineProperty(owner, key, { value, writable: true, enumerable: true, configurable: true });
    },
    has: (_, key) => describe(key) !== undefined || has(OBJECT, key),
    getOwnPropertyDescriptor: (_, key) => describe(key),
    defineProperty(_, wanted, descriptor) {
      const { owner, key } = find(wanted);
      return defineProperty(owner, key, { ...descriptor, configurable: true });
    },
    deleteProperty(_, wanted) {
      const { owner, key } = find(wanted);
      return deleteProperty(owner, key);
    },
    getPrototypeOf: () => OBJECT,
    preventExtensions: () => false,
    ownKeys: list,
  });
  hookState.builtins.name("globalThis", facade);
  return facade;
}

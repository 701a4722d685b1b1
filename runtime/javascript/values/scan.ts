// Writes values to a tape without running any of their code: no getter, no proxy trap, no `toJSON`.
import { createHash } from "node:crypto";
import { isDeepStrictEqual, types } from "node:util";
import { isContext } from "node:vm";
import type { Location } from "../../protocol.js";
import type { AnyFunction, Functions } from "../source/functions.js";
import type { Recipe } from "../source/survey.js";
import type { Builtins } from "./builtins.js";
import { HIDDEN_STATE, internal, TRANSPARENT, unbox } from "./kinds.js";
import { Attribute, type Cell, FUNCTION_KEYS, isVestige, type Shell, SPARSE, Tape, VIEW_TYPES } from "./tape.js";

const { getOwnPropertyDescriptor, getPrototypeOf, isExtensible, ownKeys } = Reflect;
const { isArray } = Array;
const { getOwnPropertyNames, getOwnPropertySymbols, is, prototype: OBJECT } = Object;
const { isFinite: isOrdinaryNumber } = Number;
const { isProxy } = types;
const ARRAY = Array.prototype;
const BUFFER = Buffer.prototype;
const TYPED_ARRAY: object = Object.getPrototypeOf(Uint8Array.prototype);

/** Listing a typed array's keys makes a string of each index. */
const LONGEST_LISTED = 1024;

export interface Surroundings {
  readonly builtins: Builtins;
  readonly functions: Functions;
  /** The location of an object that keeps its identity. */
  definitionOf(value: unknown): Location | undefined;
}

export interface Scan {
  readonly digest: string;
  /** Every object and unique symbol, with its number. */
  readonly nodes: ReadonlyMap<unknown, number>;
  readonly links: ReadonlySet<Location>;
  /** The globals that its functions use. */
  readonly names: ReadonlySet<string>;
  /** The roots of the built-in objects that it refers to. */
  readonly roots: ReadonlySet<string>;
  /** It holds a function or a built-in object, through which a step may reach any patch. */
  readonly hasCode: boolean;
  readonly canBeSaved: boolean;
  readonly recipes: readonly Recipe[];
  readonly shells: readonly Buffer[];
  readonly body: readonly Buffer[];
  readonly buffers: readonly Uint8Array[];
}

const OPAQUE = Symbol("opaque");

/** Absent if any part cannot be seen into. `own` are the definitions to enter; all others become links. */
export function scan(values: readonly unknown[], own: readonly unknown[], around: Surroundings): Scan | undefined {
  try {
    return new Scanner(own, around).run(values);
  } catch (error) {
    // The built-in errors come from a string too long for JSON, a detached buffer, or a module's uninitialized
    // variable.
    if (error === OPAQUE || [RangeError, TypeError, ReferenceError].some((type) => error instanceof type))
      return undefined;
    throw error;
  }
}

class Scanner {
  readonly #nodes = new Map<unknown, number>();
  readonly #links = new Set<Location>();
  readonly #names = new Set<string>();
  readonly #roots = new Set<string>();
  readonly #recipes: Recipe[] = [];
  readonly #buffers: Uint8Array[] = [];
  readonly #shells = new Tape<Shell>();
  readonly #body = new Tape<Cell>();
  readonly #scopes = new Map<unknown, unknown[]>();
  readonly #soundPrototypes = new Set<unknown>();
  readonly #own: readonly unknown[];
  readonly #around: Surroundings;
  #hasCode = false;

  constructor(own: readonly unknown[], around: Surroundings) {
    this.#own = own;
    this.#around = around;
  }

  run(values: readonly unknown[]): Scan {
    for (const value of values) this.#put(value);
    for (const node of this.#nodes.keys()) {
      if (typeof node === "symbol") this.#shells.push(["symbol", this.#cell(node.description)]);
      else if (this.#scopes.has(node)) this.#array(this.#scopes.get(node) as unknown[], ARRAY);
      else this.#object(node as object);
    }
    const shells = this.#shells.finish();
    const body = this.#body.finish();
    const hash = createHash("sha256");
    for (const bytes of [...shells, ...body, ...this.#buffers]) hash.update(`${bytes.length}:`).update(bytes);
    return {
      digest: hash.digest("hex"),
      nodes: this.#nodes,
      links: this.#links,
      names: this.#names,
      roots: this.#roots,
      hasCode: this.#hasCode,
      canBeSaved: this.#scopes.size === 0,
      recipes: this.#recipes,
      shells,
      body,
      buffers: this.#buffers,
    };
  }

  #put(value: unknown): void {
    this.#body.push(this.#cell(value));
  }

  #cell(value: unknown): Cell {
    if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
    if (typeof value === "number") {
      if (is(value, -0)) return ["-0"];
      return isOrdinaryNumber(value) ? value : [String(value) as "NaN"];
    }
    if (value === undefined) return ["undefined"];
    if (typeof value === "bigint") return ["bigint", String(value)];
    const known = this.#nodes.get(value);
    if (known !== undefined) return [known];
    const registered = typeof value === "symbol" ? Symbol.keyFor(value) : undefined;
    if (registered !== undefined) return ["registered", registered];
    const path = this.#around.builtins.pathOf(value);
    if (path) {
      this.#hasCode = true;
      this.#roots.add(path[0] as string);
      return ["builtin", ...path];
    }
    const location = this.#around.definitionOf(value);
    if (location !== undefined && !this.#own.includes(value)) {
      this.#links.add(location);
      return ["link", location];
    }
    return [this.#nodes.set(value, this.#nodes.size).size - 1];
  }

  #object(value: object): void {
    if (isProxy(value)) throw OPAQUE;
    const prototype = getPrototypeOf(value);
    let keys: PropertyKey[];
    if (typeof value === "function") keys = this.#function(value);
    else if (isArray(value)) keys = this.#array(value, prototype);
    else keys = this.#other(value, prototype);

    if (prototype === (isArray(value) ? ARRAY : OBJECT)) this.#body.push(0);
    else {
      const hadCode = this.#hasCode;
      this.#put(prototype);
      if (TRANSPARENT.has(prototype) && prototype !== BUFFER) this.#hasCode = hadCode;
    }
    this.#body.push(isExtensible(value) ? keys.length : -1 - keys.length);
    for (const key of keys) this.#property(value, key);
  }

  #property(owner: object, key: PropertyKey): void {
    const descriptor = getOwnPropertyDescriptor(owner, key) as PropertyDescriptor;
    // From Node 22 on, an error's stack is an accessor of a slot in the error.
    const isStack = key === "stack" && types.isNativeError(owner);
    const isAccessor = !("value" in descriptor) && !isStack;
    const attributes =
      (descriptor.writable === false ? Attribute.readOnly : 0) |
      (descriptor.enumerable ? 0 : Attribute.hidden) |
      (descriptor.configurable ? 0 : Attribute.fixed) |
      (isAccessor ? Attribute.accessor : 0);
    if (attributes !== 0) this.#body.push(attributes);
    this.#put(key);
    if (isAccessor) this.#put(descriptor.get);
    this.#put(isAccessor ? descriptor.set : isStack ? (owner as Error).stack : descriptor.value);
  }

  #function(fn: AnyFunction): PropertyKey[] {
    this.#hasCode = true;
    this.#around.functions.noteScanned(fn);
    const code = this.#around.functions.codeOf(fn);
    if (code) {
      this.#shells.push(["function", code.digest(), this.#recipes.push(code.recipe) - 1]);
      for (const name of code.names) this.#names.add(name);
      if (code.scope) this.#scope(code.scope);
    } else if (!this.#part(fn)) {
      throw OPAQUE;
    }
    const keys = ownKeys(fn).filter((key) => !isVestige(key, getOwnPropertyDescriptor(fn, key)));
    return [
      ...FUNCTION_KEYS.filter((key) => keys.includes(key as string)),
      ...keys.filter((key) => !FUNCTION_KEYS.includes(key)),
    ];
  }

  #scope(scope: () => unknown[]): void {
    if (!this.#scopes.has(scope)) this.#scopes.set(scope, scope());
    // The list is new each time, so the function stands for the scope, and is what its users share.
    this.#put(scope);
  }

  #part(value: object): boolean {
    const part = this.#around.functions.partOf(value);
    if (part) this.#shells.push(["part", this.#cell(part.owner), part.index]);
    return part !== undefined;
  }

  #array(array: unknown[], prototype: object | null): PropertyKey[] {
    if (prototype !== ARRAY) this.#checkChain(prototype);
    this.#shells.push("array");
    const { length } = array;
    const keys = ownKeys(array);
    let isPlain = keys[length] === "length" && getOwnPropertyDescriptor(array, "length")?.writable === true;
    for (let index = 0; isPlain && index < length; index++) {
      const { writable, enumerable, configurable } = getOwnPropertyDescriptor(array, index) as PropertyDescriptor;
      isPlain = Boolean(writable && enumerable && configurable);
    }
    this.#body.push(isPlain ? length : SPARSE);
    if (!isPlain) return keys;
    for (let index = 0; index < length; index++) this.#put(array[index]);
    return keys.slice(length + 1);
  }

  #other(value: object, prototype: object | null): PropertyKey[] {
    if (prototype !== OBJECT && ArrayBuffer.isView(value)) return this.#view(value, prototype);
    if (isContext(value)) throw OPAQUE;
    // Three times as fast as `ownKeys`.
    const keys: PropertyKey[] = getOwnPropertyNames(value);
    for (const symbol of getOwnPropertySymbols(value)) keys.push(symbol);
    if (keys.includes("constructor") && this.#classOf(value) && this.#part(value)) return keys;
    if (prototype === OBJECT) {
      if (typeof keys.at(-1) === "symbol" && types.isArgumentsObject(value)) throw OPAQUE;
      this.#shells.push("object");
      return keys;
    }
    this.#checkChain(prototype);
    if (HIDDEN_STATE.some((test) => test(value))) throw OPAQUE;
    this.#shells.push(this.#shell(value));
    return keys;
  }

  #shell(value: object): Shell {
    if (types.isMap(value)) {
      this.#body.push(internal<number>(Map.prototype, "size", value));
      Map.prototype.forEach.call(value, (item, key) => {
        this.#put(key);
        this.#put(item);
      });
      return "map";
    }
    if (types.isSet(value)) {
      this.#body.push(internal<number>(Set.prototype, "size", value));
      Set.prototype.forEach.call(value, (item) => this.#put(item));
      return "set";
    }
    if (types.isDate(value)) return ["date", this.#cell(Date.prototype.getTime.call(value))];
    if (types.isRegExp(value)) {
      const { source, flags } = new RegExp(value);
      return ["regexp", source, flags];
    }
    if (types.isArrayBuffer(value)) {
      if (internal(ArrayBuffer.prototype, "resizable", value)) throw OPAQUE;
      return ["buffer", this.#buffers.push(new Uint8Array(value)) - 1];
    }
    if (types.isBoxedPrimitive(value)) return ["boxed", this.#cell(unbox(value))];
    return types.isNativeError(value) ? "error" : "object";
  }

  #view(view: ArrayBufferView, prototype: object | null): PropertyKey[] {
    this.#checkChain(prototype);
    const isTyped = types.isTypedArray(view);
    const base = isTyped ? TYPED_ARRAY : DataView.prototype;
    const type = internal<string>(base, Symbol.toStringTag, view);
    const buffer = internal<never>(base, "buffer", view);
    const offset = internal<number>(base, "byteOffset", view);
    const length = internal<number>(base, isTyped ? "length" : "byteLength", view);
    this.#shells.push(["view", type, this.#cell(buffer), offset, length]);
    if (!isTyped) return ownKeys(view);
    if (length <= LONGEST_LISTED) return ownKeys(view).slice(length);
    const bare = Object.setPrototypeOf(
      Reflect.construct(VIEW_TYPES[type] as never, [buffer, offset, length]),
      prototype,
    );
    if (!isDeepStrictEqual(view, bare)) throw OPAQUE;
    return [];
  }

  #classOf(prototype: object) {
    const { functions } = this.#around;
    const owner: unknown = getOwnPropertyDescriptor(prototype, "constructor")?.value;
    // Looking at a class is what makes its prototype and methods known as its parts.
    if (typeof owner === "function" && !isProxy(owner)) functions.codeOf(owner);
    const part = functions.partOf(prototype);
    return part && functions.codeOf(part.owner);
  }

  /** Throws unless an object with this prototype keeps all its state in properties. */
  #checkChain(prototype: object | null): void {
    if (this.#soundPrototypes.has(prototype)) return;
    for (let at = prototype; at && !TRANSPARENT.has(at); at = getPrototypeOf(at)) {
      if (isProxy(at) || this.#around.builtins.pathOf(at) || this.#classOf(at)?.hasPrivate) throw OPAQUE;
    }
    this.#soundPrototypes.add(prototype);
  }
}

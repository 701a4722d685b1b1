// The saved form of values. Objects are numbered as they are met. `shells` says how to create each one empty,
// and `body` lists the roots and then each object's content, so that cycles and depth need no recursion.
import type { BuiltinPath } from "./builtins.js";

/** Changes whenever the saved form or the fingerprints do. */
export const FORMAT = 1;

/** What JSON has stands for itself, and `[n]` for the object of that number. */
export type Cell =
  | string
  | number
  | boolean
  | null
  | readonly [number]
  | readonly ["undefined" | "-0" | "NaN" | "Infinity" | "-Infinity"]
  | readonly ["bigint" | "registered" | "link", string]
  | readonly ["builtin", ...BuiltinPath];

export type Shell =
  | "object"
  | "array"
  | "map"
  | "set"
  | "error"
  | readonly ["date" | "boxed" | "symbol", Cell]
  | readonly ["regexp", source: string, flags: string]
  | readonly ["buffer", index: number]
  | readonly ["view", type: string, buffer: Cell, offset: number, length: number]
  | readonly ["function", digest: string, recipe: number]
  | readonly ["part", owner: Cell, index: number];

/** A property's attributes, as bits that are clear for the usual ones. */
export const Attribute = { readOnly: 1, hidden: 2, fixed: 4, accessor: 8 } as const;

/** An array's items are listed bare when it has no holes and no unusual attributes. Else they are properties. */
export const SPARSE = -1;

/** A function's standard properties, whose order differs with the way it was made. */
export const FUNCTION_KEYS: readonly PropertyKey[] = ["length", "name", "prototype"];

/** Sloppy functions have these, and nothing can change them. */
export const isVestige = (key: PropertyKey, descriptor: PropertyDescriptor | undefined): boolean =>
  (key === "arguments" || key === "caller") && descriptor?.configurable === false && !descriptor.enumerable;

const CELLS_PER_LINE = 1 << 15;

/** A list of JSON values, kept as lines of text, which also hash faster than single values do. */
export class Tape<T> {
  readonly #lines: Buffer[] = [];
  #pending: T[] = [];

  push(item: T): void {
    if (this.#pending.push(item) === CELLS_PER_LINE) this.#flush();
  }

  finish(): Buffer[] {
    this.#flush();
    return this.#lines;
  }

  #flush(): void {
    if (this.#pending.length) this.#lines.push(Buffer.from(`${JSON.stringify(this.#pending)}\n`));
    this.#pending = [];
  }
}

export function* readTape<T>(bytes: Uint8Array): Generator<T, undefined> {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  for (let at = 0; at < text.length; ) {
    const end = text.indexOf("\n", at) + 1 || text.length;
    yield* JSON.parse(text.toString("utf8", at, end)) as T[];
    at = end;
  }
}

export const VIEW_TYPES: Readonly<Record<string, new (buffer: never, offset: number, length: number) => object>> =
  Object.fromEntries(
    Object.getOwnPropertyNames(globalThis)
      .filter((name) => /^((Big)?(Int|Uint|Float)\d+(Clamped)?Array|DataView)$/.test(name))
      .map((name) => [name, Reflect.get(globalThis, name)]),
  );

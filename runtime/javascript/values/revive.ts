// Makes values from a tape.
import type { Location } from "../../protocol.js";
import type { AnyFunction, Functions } from "../source/functions.js";
import type { Recipe } from "../source/survey.js";
import type { Builtins } from "./builtins.js";
import { Attribute, type Cell, FUNCTION_KEYS, isVestige, readTape, type Shell, SPARSE, VIEW_TYPES } from "./tape.js";

const { defineProperty, setPrototypeOf, prototype: OBJECT } = Object;

export interface Saved {
  readonly recipes: readonly Recipe[];
  readonly shells: Uint8Array;
  readonly body: Uint8Array;
  readonly buffers: readonly Uint8Array[];
}

export interface Setting {
  readonly builtins: Builtins;
  readonly functions: Functions;
  linked(location: Location): unknown;
}

/**
 * Gives one value for each of `existing`. An object given there is emptied and filled, not replaced, so that all
 * that refers to it stays good. Throws if the tape does not fit.
 */
export function revive(saved: Saved, existing: readonly unknown[], setting: Setting): unknown[] {
  return new Reviver(saved, setting).run(existing);
}

class Reviver {
  readonly #saved: Saved;
  readonly #setting: Setting;
  readonly #shells: Shell[];
  readonly #body: Generator<Cell, undefined>;
  readonly #nodes: unknown[];

  constructor(saved: Saved, setting: Setting) {
    this.#saved = saved;
    this.#setting = setting;
    this.#shells = [...readTape<Shell>(saved.shells)];
    this.#body = readTape<Cell>(saved.body);
    this.#nodes = this.#shells.map(() => undefined);
  }

  run(existing: readonly unknown[]): unknown[] {
    const cells = existing.map(() => this.#next());
    const kept = new Set<unknown>();
    cells.forEach((cell, at) => {
      if (existing[at] === undefined) return;
      this.#nodes[(cell as [number])[0]] = existing[at];
      kept.add(existing[at]);
    });
    this.#shells.forEach((shell, index) => {
      const node = this.#node(index);
      if (typeof node === "symbol") return;
      if (typeof node === "function" || shell === "error" || shell[0] === "part" || kept.has(node))
        empty(node as object);
      this.#fill(node as object, shell);
    });
    return cells.map((cell) => this.#value(cell));
  }

  #next(): Cell {
    const { done, value } = this.#body.next();
    if (done) throw new Error("the saved value ends early");
    return value;
  }

  #take(): unknown {
    return this.#value(this.#next());
  }

  #value(cell: Cell): unknown {
    if (typeof cell !== "object" || cell === null) return cell;
    if (typeof cell[0] === "number") return this.#node(cell[0]);
    if (cell[0] === "undefined") return undefined;
    if (cell[0] === "bigint") return BigInt(cell[1]);
    if (cell[0] === "registered") return Symbol.for(cell[1]);
    if (cell[0] === "link") return this.#setting.linked(cell[1]);
    if (cell[0] === "builtin") return this.#setting.builtins.at(cell.slice(1));
    return Number(cell[0]);
  }

  #node(index: number): unknown {
    this.#nodes[index] ??= this.#create(this.#shells[index] as Shell);
    return this.#nodes[index];
  }

  #create(shell: Shell): unknown {
    if (shell === "object") return {};
    if (shell === "array") return [];
    if (shell === "map") return new Map();
    if (shell === "set") return new Set();
    if (shell === "error") return new Error();
    const { functions } = this.#setting;
    switch (shell[0]) {
      case "date":
        return new Date(this.#value(shell[1]) as number);
      case "boxed":
        return Object(this.#value(shell[1]));
      case "symbol":
        return Symbol(this.#value(shell[1]) as string | undefined);
      case "regexp":
        return new RegExp(shell[1], shell[2]);
      case "buffer":
        return new Uint8Array(this.#saved.buffers[shell[1]] as Uint8Array).buffer;
      case "view":
        return Reflect.construct(VIEW_TYPES[shell[1]] as never, [this.#value(shell[2]), shell[3], shell[4]]);
      case "function":
        return functions.make(this.#saved.recipes[shell[2]] as Recipe);
      case "part":
        return functions.part({ owner: this.#value(shell[1]) as AnyFunction, index: shell[2] });
    }
  }

  #fill(node: object, shell: Shell): void {
    if (shell === "array" || shell === "map" || shell === "set") {
      const size = this.#next() as number;
      for (let index = 0; size !== SPARSE && index < size; index++) {
        if (shell === "array") (node as unknown[]).push(this.#take());
        else if (shell === "set") (node as Set<unknown>).add(this.#take());
        else (node as Map<unknown, unknown>).set(this.#take(), this.#take());
      }
    }
    const cell = this.#next();
    const usual = shell === "array" ? Array.prototype : OBJECT;
    setPrototypeOf(node, cell === 0 ? usual : (this.#value(cell) as object | null));
    const count = this.#next() as number;
    for (let left = count < 0 ? -1 - count : count; left > 0; left--)
      this.#property(node, shell === "object" && cell === 0);
    if (count < 0) Object.preventExtensions(node);
  }

  #property(node: object, isPlain: boolean): void {
    const first = this.#next();
    const attributes = typeof first === "number" ? first : 0;
    const key = (typeof first === "number" ? this.#take() : this.#value(first)) as PropertyKey;
    if (attributes === 0 && isPlain && !(key in OBJECT)) {
      (node as Record<PropertyKey, unknown>)[key] = this.#take();
      return;
    }
    const content =
      attributes & Attribute.accessor
        ? { get: this.#take() as () => unknown, set: this.#take() as () => void }
        : { value: this.#take(), writable: !(attributes & Attribute.readOnly) };
    const enumerable = !(attributes & Attribute.hidden);
    defineProperty(node, key, { ...content, enumerable, configurable: !(attributes & Attribute.fixed) });
  }
}

const isRemovable = (node: object, key: PropertyKey): boolean =>
  !(typeof node === "function" && FUNCTION_KEYS.includes(key)) &&
  !isVestige(key, Reflect.getOwnPropertyDescriptor(node, key));

function empty(node: object): void {
  for (const key of Reflect.ownKeys(node)) {
    if (isRemovable(node, key) && !Reflect.deleteProperty(node, key)) throw new Error("a definition cannot be reset");
  }
}

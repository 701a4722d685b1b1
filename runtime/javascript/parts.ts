// A bounded sample of what a value holds at any depth. Nothing here runs a getter or a proxy's trap.
import { types } from "node:util";
import type { ValuePart } from "../protocol.js";

const MOST_PARTS = 3000;
const MOST_ITEMS = 100;
const LONGEST_TEXT = 80;

const own = (value: object, key: string): unknown => Object.getOwnPropertyDescriptor(value, key)?.value;

function firstOf<Item>(items: Iterable<Item>): Item[] {
  const first: Item[] = [];
  for (const item of items) if (first.push(item) === MOST_ITEMS) break;
  return first;
}

function typeOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return value === null ? "null" : typeof value;
  const prototype = types.isProxy(value) ? undefined : Object.getPrototypeOf(value);
  const maker = prototype && !types.isProxy(prototype) ? own(prototype, "constructor") : undefined;
  const name = typeof maker === "function" && !types.isProxy(maker) ? own(maker, "name") : undefined;
  return typeof name === "string" ? name.slice(0, LONGEST_TEXT) : "Object";
}

function textOf(value: unknown): string {
  if (types.isDate(value)) return String(Date.prototype.getTime.call(value));
  const isPlain = value === null || !/^(?:object|function|bigint)$/.test(typeof value);
  return isPlain ? String(value).slice(0, LONGEST_TEXT) : "";
}

/** The size of a container, and its items with their keys. A list's items have none. */
function inside(value: unknown): { size: number; items: (readonly [item: unknown, key?: unknown])[] } | undefined {
  if (typeof value !== "object" || value === null || types.isProxy(value) || types.isDate(value)) return undefined;
  if (types.isMap(value) || types.isSet(value)) {
    const { prototype } = types.isMap(value) ? Map : Set;
    const entries = firstOf<[unknown, unknown]>(prototype.entries.call(value as never));
    const items = entries.map(([key, item]) => (types.isMap(value) ? ([item, key] as const) : ([item] as const)));
    return { size: Reflect.get(prototype, "size", value), items };
  }
  if (Array.isArray(value) || types.isTypedArray(value)) {
    const size: number = Array.isArray(value) ? value.length : Reflect.get(Int8Array.prototype, "length", value);
    return { size, items: Array.from({ length: Math.min(size, MOST_ITEMS) }, (_, at) => [own(value, `${at}`)]) };
  }
  const keys = Object.keys(value);
  return { size: keys.length, items: keys.slice(0, MOST_ITEMS).map((key) => [own(value, key), key]) };
}

export function partsOf(value: unknown): ValuePart[] {
  const parts: ValuePart[] = [];
  const todo: [string, unknown][] = [["", value]];
  for (const [field, item] of todo) {
    if (parts.length >= MOST_PARTS) break;
    const { size, items = [] } = inside(item) ?? {};
    parts.push({ field, type: typeOf(item), text: textOf(item), ...(size !== undefined && { size }) });
    for (const entry of items) {
      const [inner, key] = entry;
      if (entry.length === 2) parts.push({ field, type: typeOf(key), text: textOf(key), key: true });
      if (todo.length < MOST_PARTS) todo.push([typeof key === "string" ? textOf(key) : field, inner]);
    }
  }
  return parts;
}

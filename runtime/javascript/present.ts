// Values as the host gets them. Nothing here runs a getter or a proxy's trap, which could change the value.
import { inspect, types } from "node:util";
import { StepgraphError } from "../../src/base/errors.js";
import type { WireValue } from "../protocol.js";
import { toWire } from "../values.js";
import { isObject } from "./values/builtins.js";

const SMALL_CHARS = 10_000;
const PREVIEW_CHARS = 400;
const MOST_KEYS = 50;

const descriptorsOf = (value: object): [string, PropertyDescriptor][] =>
  Object.keys(value).map((key) => [key, Object.getOwnPropertyDescriptor(value, key) as PropertyDescriptor]);

/** A copy of `value` if it is small plain JSON, else `undefined`. */
export function smallJson(value: unknown): unknown {
  let left = SMALL_CHARS;
  const fits = (item: unknown, depth: number): boolean => {
    left -= typeof item === "string" ? item.length + 2 : 4;
    if (left < 0 || depth > 50) return false;
    if (!isObject(item)) return item === null || /^(string|boolean)$/.test(typeof item) || Number.isFinite(item);
    if (types.isProxy(item)) return false;
    const isList = Array.isArray(item);
    if (isList ? item.length > left : ![null, Object.prototype].includes(Object.getPrototypeOf(item))) return false;
    const own = descriptorsOf(item);
    if (isList && own.length !== item.length) return false;
    return own.every(([key, { value }]) => (isList || fits(key, depth)) && fits(value, depth + 1));
  };
  return fits(value, 0) ? structuredClone(value) : undefined;
}

export function convert(value: unknown, nesting: number): WireValue {
  const seen = new Set([value]);
  for (const item of seen) {
    if (typeof item !== "object" || item === null || ArrayBuffer.isView(item)) continue;
    if (types.isProxy(item))
      throw new StepgraphError("UNCONVERTIBLE", "A Proxy cannot pass between the host and a kernel.");
    const isCollection = types.isMap(item) || types.isSet(item);
    if (isCollection)
      for (const entry of (types.isMap(item) ? Map : Set).prototype.entries.call(item as never))
        seen.add(entry[0]).add(entry[1]);
    for (const [key, descriptor] of descriptorsOf(item)) {
      if (descriptor.get) throw new StepgraphError("UNCONVERTIBLE", `The property \`${key}\` is a getter.`);
      seen.add(descriptor.value);
    }
  }
  return toWire(value, nesting);
}

export function summarize(value: unknown): object {
  const options = { customInspect: false, showProxy: true, depth: 2, breakLength: Infinity };
  const preview = inspect(value, { ...options, maxArrayLength: 10, maxStringLength: 200 }).slice(0, PREVIEW_CHARS);
  if (typeof value === "string") return { type: "string", preview, length: value.length };
  if (typeof value !== "object" || value === null) return { type: value === null ? "null" : typeof value, preview };
  if (types.isProxy(value)) return { type: "Proxy", preview };
  const type = /^\[(\w+)/.exec(inspect(value, { ...options, depth: -1 }))?.[1] ?? /^\w*/.exec(preview)?.[0];
  if (Array.isArray(value) || types.isTypedArray(value))
    return { type: type || "Array", preview, length: value.length };
  if (types.isMap(value) || types.isSet(value)) return { type, preview, length: value.size };
  if (types.isDate(value)) return { type: "Date", preview };
  return { type: type || "Object", preview, keys: Object.keys(value).slice(0, MOST_KEYS) };
}

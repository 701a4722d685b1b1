// Values cross between the host and a kernel as JSON. What JSON lacks is an object with a `$` tag:
// bigint and float (nan, inf, -inf, -0) as text, bytes as base64, date as ISO text, undefined,
// set as a list, and map or object (one that has a `$` key of its own) as a list of pairs.
// The tag python holds a value in the larger form of clients/python/src/stepgraph_wire, which keeps Python's types.
import { types } from "node:util";
import { StepgraphError } from "../src/base/errors.js";
import type { WireValue } from "./protocol.js";

const FLOATS: Readonly<Record<string, number>> = { nan: Number.NaN, inf: Infinity, "-inf": -Infinity, "-0": -0 };

/** A value on its way between a Python client and a Python kernel. The host does not look inside. */
export class PythonValue {
  constructor(readonly wire: unknown) {}
}

/** Throws `UNCONVERTIBLE`, naming the type, for what has no wire form. */
export function toWire(value: unknown, nesting = 200, parents: readonly unknown[] = []): WireValue {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (value === undefined) return { $: "undefined" };
  if (typeof value === "bigint") return { $: "bigint", v: String(value) };
  if (typeof value === "number") {
    const special = Object.keys(FLOATS).find((name) => Object.is(FLOATS[name], value));
    return special ? { $: "float", v: special } : value;
  }
  if (value instanceof PythonValue) return { $: "python", v: value.wire ?? null };
  if (parents.includes(value)) throw new StepgraphError("UNCONVERTIBLE", "The value contains itself.");
  if (parents.length >= nesting) {
    throw new StepgraphError("LIMIT", `The value is nested more than ${nesting} deep. Raise limits.nesting.`);
  }
  const inside = [...parents, value];
  const inner = (item: unknown) => toWire(item, nesting, inside);
  const pairs = (entries: Iterable<[unknown, unknown]>) => [...entries].map((pair) => pair.map(inner));
  if (types.isUint8Array(value)) return { $: "bytes", v: Buffer.from(value).toString("base64") };
  if (Array.isArray(value) || types.isTypedArray(value)) return Array.from(value as ArrayLike<unknown>, inner);
  if (types.isDate(value) && !Number.isNaN(value.getTime())) return { $: "date", v: value.toISOString() };
  if (types.isSet(value)) return { $: "set", v: [...value].map(inner) };
  if (types.isMap(value)) return { $: "map", v: pairs(value) };
  if (isPlainObject(value)) {
    const entries = Object.entries(value);
    if (Object.hasOwn(value, "$")) return { $: "object", v: pairs(entries) };
    return Object.fromEntries(entries.map(([key, item]) => [key, inner(item)]));
  }
  const type = typeof value === "object" ? (value.constructor?.name ?? "object") : typeof value;
  throw new StepgraphError("UNCONVERTIBLE", `A value of type ${type} cannot pass between the host and a kernel.`);
}

/** True for object literals of any realm. */
function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function fromWire(wire: WireValue): unknown {
  if (Array.isArray(wire)) return wire.map(fromWire);
  if (typeof wire !== "object" || wire === null) return wire;
  if (!Object.hasOwn(wire, "$")) {
    return Object.fromEntries(Object.entries(wire).map(([key, item]) => [key, fromWire(item)]));
  }
  const { $: tag, v } = wire as { $: unknown; v: unknown };
  if (tag === "undefined") return undefined;
  if (tag === "python") return new PythonValue(v);
  if (typeof v === "string") {
    if (tag === "bigint" && /^-?(\d+|0x[0-9a-f]+)$/.test(v)) return v[0] === "-" ? -BigInt(v.slice(1)) : BigInt(v);
    if (tag === "float" && Object.hasOwn(FLOATS, v)) return FLOATS[v];
    if (tag === "bytes") return new Uint8Array(Buffer.from(v, "base64"));
    if (tag === "date") return new Date(v);
  } else if (Array.isArray(v)) {
    const items = v.map(fromWire);
    if (tag === "set") return new Set(items);
    const arePairs = items.every((item) => Array.isArray(item) && item.length === 2);
    if (tag === "map" && arePairs) return new Map(items as [unknown, unknown][]);
    if (tag === "object" && arePairs) return Object.fromEntries(items as [string, unknown][]);
  }
  throw new StepgraphError("KERNEL_PROTOCOL", `A value has the malformed tag ${JSON.stringify(tag)}.`);
}

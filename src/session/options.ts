import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { messageOf, StepgraphError } from "../../analyzers/errors.js";
import type { Limits, SessionOptions } from "./types.js";

const MB = 1024 * 1024;

const DEFAULT_LIMITS: Limits = {
  sourceBytes: 4 * MB,
  nesting: 200,
  outputChars: 4 * MB,
  savedValueBytes: 4096 * MB,
  savedFileBytes: 2048 * MB,
  baselineBytes: 512 * MB,
  storeBytes: 20_480 * MB,
};

export function check(holds: unknown, message: string): asserts holds {
  if (!holds) throw new StepgraphError("BAD_ARGUMENT", message);
}

const show = (value: unknown) => (typeof value === "string" ? JSON.stringify(value) : String(value));

export function checkOptions(options: SessionOptions): Limits {
  const oneOf = (name: "runtime" | "sandbox", allowed: readonly string[]) => {
    const value = options[name];
    check(
      value === undefined || allowed.includes(value),
      `${name} is ${show(value)}; use one of ${allowed.join(", ")}.`,
    );
  };
  oneOf("runtime", ["pyodide", "cpython", "javascript"]);
  oneOf("sandbox", ["auto", "required", "off"]);
  for (const name of Object.keys(options.limits ?? {})) {
    check(name in DEFAULT_LIMITS, `There is no limit ${name}; there are ${Object.keys(DEFAULT_LIMITS).join(", ")}.`);
  }
  const numbers = { timeoutMs: options.timeoutMs, memoryMb: options.memoryMb, ...options.limits };
  const given = Object.entries(numbers).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    check(typeof value === "number" && value > 0, `${name} must be a number above 0, not ${show(value)}.`);
  }
  for (const name of Object.keys(options.functions ?? {})) checkName(name);
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(given.filter(([name]) => name in DEFAULT_LIMITS)) };
}

export function checkId(id: unknown): asserts id is string {
  const valid = typeof id === "string" && /^[^\p{Cc}\p{Cs}]{1,256}$/u.test(id);
  check(valid, `A step's id is 1 to 256 characters, none of them a control character; got ${show(id)}.`);
}

export function checkName(name: unknown): asserts name is string {
  const valid = typeof name === "string" && /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);
  check(valid, `${show(name)} is not the name of a variable.`);
}

export function checkSource(id: string, source: unknown, { sourceBytes }: Limits): asserts source is string {
  check(typeof source === "string", `The source of step ${id} must be a string, not ${typeof source}.`);
  const bytes = Buffer.byteLength(source);
  if (bytes <= sourceBytes) return;
  const advice = "Put the data in a file, or raise limits.sourceBytes.";
  throw new StepgraphError("LIMIT", `The source of step ${id} has ${bytes} bytes, over ${sourceBytes}. ${advice}`);
}

/** The real path of a folder, made if need be. An omitted one is new, and is added to `temporary`. */
export function folderFor(given: string | undefined, what: string, temporary: string[]): string {
  try {
    if (given !== undefined) fs.mkdirSync(given, { recursive: true });
    const folder = fs.realpathSync.native(given ?? fs.mkdtempSync(path.join(tmpdir(), `stepgraph-${what}-`)));
    if (given === undefined) temporary.push(folder);
    return folder;
  } catch (cause) {
    throw new StepgraphError("BAD_ARGUMENT", `Cannot use ${given} as the ${what} folder: ${messageOf(cause)}`, {
      cause,
    });
  }
}

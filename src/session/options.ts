import path from "node:path";
import { inspect } from "node:util";
import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { flagsOf } from "./plan/program.js";
import type { Limits, PeekOptions, RunOptions, SessionOptions, StepDefinition, StepFlags } from "./types.js";

const MB = 1024 * 1024;

const DEFAULT_LIMITS: Limits = {
  sourceBytes: 4 * MB,
  nesting: 200,
  outputChars: 4 * MB,
  savedValueBytes: 4096 * MB,
  savedFileBytes: 2048 * MB,
  baselineBytes: 512 * MB,
  storeBytes: 5120 * MB,
};

export function check(holds: unknown, message: string): asserts holds {
  if (!holds) throw new StepgraphError("BAD_ARGUMENT", message);
}

const show = (value: unknown) => inspect(value, { depth: 0, maxStringLength: 80, breakLength: Infinity });

const text = z.string().refine((value) => !value.includes("\0"), "expected text without a NUL character");
const filled = text.min(1);
const positive = z.custom((value) => typeof value === "number" && value > 0, "expected a number above 0");
const isBelow = (folder: string) => !path.isAbsolute(folder) && path.normalize(folder).split(path.sep)[0] !== "..";
const limitNames = Object.keys(DEFAULT_LIMITS);

const sessionOptions = z
  .object({
    runtime: z.enum(["pyodide", "cpython", "javascript"]),
    sandbox: z.enum(["auto", "required", "off"]),
    ...{ python: filled, workspace: filled, stateDir: filled, packageBaseUrl: filled },
    ...{ timeoutMs: positive, memoryMb: positive },
    ...{ allowNetwork: z.boolean(), replayEffects: z.boolean(), readOnly: z.boolean(), checkpoints: z.boolean() },
    ...{ readable: z.array(filled), hidden: z.array(filled), statelessPackages: z.array(filled) },
    ...{ ignore: z.array(filled), traceFiles: z.boolean() },
    launcher: z.array(text),
    adapters: z.array(filled),
    // `process.env` is no plain object.
    env: z.preprocess((env) => (typeof env === "object" ? { ...env } : env), z.record(text, text.optional())),
    functions: z.record(
      z.string(),
      z.custom((value) => typeof value === "function", "expected a function"),
    ),
    document: z.object({
      path: text,
      kind: z.enum(["script", "cells", "notebook"]),
      cwd: filled.refine(isBelow, "expected a relative path inside the workspace").optional(),
      ...{ magics: z.boolean().optional(), history: z.boolean().optional(), ends: z.boolean().optional() },
      lineOf: z.custom((value) => typeof value === "function", "expected a function").optional(),
    }),
    limits: z.strictObject(Object.fromEntries(limitNames.map((name) => [name, positive.optional()]))),
  })
  .partial();
const stepOptions = z
  .object({ before: z.string(), volatile: z.boolean(), once: z.boolean(), mayRaise: z.boolean() })
  .partial();
const runOptions = z
  .object({
    signal: z.instanceof(AbortSignal),
    force: z.array(z.string()),
    variant: z.string(),
    ...{ stopOnFailure: z.boolean(), retryFailed: z.boolean() },
  })
  .partial();

const peekOptions = z.object({ signal: z.instanceof(AbortSignal), timeoutMs: positive }).partial();

/** The value at fault stays out of the message, since it may be a secret. */
function conform(schema: z.ZodType, options: unknown): void {
  const issue = schema.safeParse(options).error?.issues[0];
  if (issue) throw new StepgraphError("BAD_ARGUMENT", `Bad ${issue.path.join(".") || "options"}. ${issue.message}.`);
}

export const checkRunOptions = (options: RunOptions): void => conform(runOptions, options);
export const checkPeekOptions = (options: PeekOptions): void => conform(peekOptions, options);
export const checkStepOptions = (options: StepFlags | { readonly before?: string }): void =>
  conform(stepOptions, options);

export function checkOptions(options: SessionOptions): Limits {
  conform(sessionOptions, options);
  for (const name of Object.keys(options.functions ?? {})) checkName(name);
  const given = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(given) };
}

/** A copy, which the caller cannot change while the call waits for its turn. */
export function checkStep(step: StepDefinition, limits: Limits): StepDefinition {
  checkStepOptions(step);
  checkId(step.id);
  checkSource(step.id, step.source, limits);
  return { id: step.id, source: step.source, ...flagsOf(step) };
}

function checkId(id: unknown): asserts id is string {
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

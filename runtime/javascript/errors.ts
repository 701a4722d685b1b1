import { inspect, types } from "node:util";
import type { Ran } from "../protocol.js";
import { frameName } from "./source/syntax.js";

type StepError = NonNullable<Ran["error"]>;

const KERNEL = new URL("../..", import.meta.url).href;
const FRAME = /^\s+at /;
const STEP_FRAME = /^\s+at (?:async )?(?:(.*?) \()?<step (.*)>:(\d+):\d+\)?$/;
const MOST_CAUSES = 5;

const isKernels = (frame: string): boolean =>
  frame.includes(KERNEL) || frame.includes("stepgraph:") || /\bnode:(vm|internal\/vm)\b/.test(frame);

/** Keeps the kernel's frames out of `error.stack`, and out of its limit of ten. */
export function hideKernelFrames(): void {
  const format = Error.prepareStackTrace;
  if (!format) return;
  Error.stackTraceLimit = 30;
  Error.prepareStackTrace = (error, frames) => {
    const last = frames.findLastIndex((frame) => frame.getFileName()?.startsWith("<step "));
    return format(error, last < 0 ? frames : frames.slice(0, last + 1).filter((frame) => !isKernels(String(frame))));
  };
}

/** For what the kernel finds wrong with a line of a step. */
export function atLine(error: unknown, step: string, line: number): unknown {
  if (!types.isNativeError(error) || `${error.stack}`.includes(`${frameName(step)}:`)) return error;
  const own = framesOf(error).map((frame) => `${frame}\n`);
  error.stack = `${error.name}: ${error.message}\n${own.join("")}    at ${frameName(step)}:${line}:1`;
  return error;
}

/** Anything may be thrown, and looking at it may run a step's code, which may throw in turn. */
export function describeError(thrown: unknown): StepError {
  try {
    const { type, message } = headline(thrown);
    const frames = framesOf(thrown).flatMap((frame) => {
      const [, name, step, line] = STEP_FRAME.exec(frame) ?? [];
      return step === undefined ? [] : [{ step, line: Number(line), ...(name && { function: name }) }];
    });
    return { type, message, traceback: traceback(thrown, MOST_CAUSES), frames: frames.reverse() };
  } catch {
    const message = "The step threw a value that cannot be shown.";
    return { type: "Error", message, traceback: `Error: ${message}\n`, frames: [] };
  }
}

const isError = (value: unknown): value is Error => types.isNativeError(value) || value instanceof Error;

function headline(thrown: unknown): { type: string; message: string } {
  if (!isError(thrown)) return { type: "Error", message: typeof thrown === "string" ? thrown : inspect(thrown) };
  // A subclass seldom sets `name`.
  const type = (thrown.name === "Error" && thrown.constructor?.name) || thrown.name;
  return { type: String(type), message: String(thrown.message) };
}

function framesOf(thrown: unknown): string[] {
  const lines = isError(thrown) ? String(thrown.stack).split("\n") : [];
  const frames = lines.slice(lines.findLastIndex((line) => !FRAME.test(line)) + 1);
  return frames.filter((frame) => !isKernels(frame) && !/\bnode:/.test(frame));
}

function traceback(thrown: unknown, causes: number): string {
  const { type, message } = headline(thrown);
  const own = [`${type}: ${message}`, ...framesOf(thrown), ""].join("\n");
  const cause = isError(thrown) && causes > 0 ? thrown.cause : undefined;
  return cause === undefined ? own : `${own}Caused by ${traceback(cause, causes - 1)}`;
}

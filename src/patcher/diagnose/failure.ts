import type { StepError } from "../../session/types.js";
import type { Code } from "./code.js";
import type { ProgramView } from "./program.js";

export type FailureKind =
  | "syntax"
  | "missing-name"
  | "missing-module"
  | "missing-key"
  | "missing-attribute"
  | "missing-file"
  | "bad-index"
  | "bad-type"
  | "bad-value"
  | "arithmetic"
  | "recursion"
  | "timeout"
  | "crash"
  | "exception"
  /** An assertion, a check function or a test command. */
  | "check"
  /** Nothing failed: a person asked for a change. */
  | "request";

export interface Failure {
  readonly kind: FailureKind;
  readonly message: string;
  /** The name, key, attribute, module or path that is missing, or the value that was refused. */
  readonly subject?: string;
  /** The step that raised, and its error. */
  readonly step?: string;
  readonly error?: StepError;
}

const QUOTE = String.raw`['"\x60](.+?)['"\x60]`;

/** Tried in order on `Type: message`. The first group that matches is the subject. */
const KINDS: readonly (readonly [FailureKind, RegExp])[] = [
  ["missing-module", new RegExp(`(?:No module named|Cannot find (?:module|package)|cannot import name) ${QUOTE}`)],
  ["bad-value", /^SyntaxError: .*JSON/],
  ["syntax", /^(?:Syntax|Indentation|Tab)Error/],
  ["missing-name", /^(?:Name|UnboundLocal|Reference)Error: (?:(\S+) is not defined|.*?'(.+?)'|)/],
  ["check", /^(?:Assertion\w*|Failed)\b/],
  ["missing-file", new RegExp(`(?:^FileNotFoundError|ENOENT)(?:.*?${QUOTE}|: (\\S+) not found)?`)],
  ["missing-key", /^KeyError: (?:.*?\[+'(.+?)'|.Column not found: (.+).$|.*?'(.*?)'|(.*))/],
  [
    "missing-attribute",
    /Cannot (?:read|set) properties of \w+ \(\w+ '(.+?)'|([\w$]+) is not a function|^AttributeError(?:.*?has no attribute '(.+?)'|: `[\w.]+\.(\w+)`)?/,
  ],
  ["bad-index", /^(?:IndexError|StopIteration)/],
  ["arithmetic", /^(?:ZeroDivision|Overflow|FloatingPoint)Error|^(?:DivisionByZero|InvalidOperation)/],
  ["recursion", /^RecursionError|Maximum call stack/],
  ["timeout", /^(?:TimeoutError|Cancelled)/],
  ["crash", /^(?:KernelDied|MemoryError)/],
  ["bad-type", /^TypeError/],
  ["bad-value", new RegExp(`^(?:Value|Range|Statistics|JSONDecode|Unicode\\w+|Parser|DateParse)Error(?:.*?${QUOTE})?`)],
];

export function failureOf(step: string, error: StepError): Failure {
  const message = error.message ? `${error.type}: ${error.message}` : error.type;
  const line = `${error.type.replace(/.*\./, "")}: ${error.message.slice(0, 2000)}`;
  for (const [kind, pattern] of KINDS) {
    const found = pattern.exec(line);
    const subject = found?.slice(1).find(Boolean);
    if (found) return { kind, message, step, error, ...(subject && { subject }) };
  }
  return { kind: "exception", message, step, error };
}

/** The failure of the first step that failed. */
export function firstFailure({ steps }: ProgramView): Failure | undefined {
  const failed = steps.find(({ status }) => status === "failed");
  return failed?.error && failureOf(failed.id, failed.error);
}

export interface Frame {
  readonly code: Code;
  readonly line: number;
}

/** The frames that lie in steps and in workspace modules, outermost first and each once. */
export function framesOf({ steps, modules }: ProgramView, { error }: Failure): Frame[] {
  const inSteps = (error?.frames ?? []).flatMap(({ step, line }) => {
    const code = steps.find(({ id }) => id === step)?.code;
    return code ? [{ code, line }] : [];
  });
  // Of chained exceptions, Python prints last the one that ended the step. JavaScript prints the innermost frame first.
  const traceback = error?.traceback.split("Traceback (most recent call last)").at(-1) ?? "";
  const places = [
    ...traceback.matchAll(/File "(.+)", line (\d+)/g),
    ...[...traceback.matchAll(/^ +at (?:.*?\()?(.+):(\d+):\d+\)?$/gm)].reverse(),
  ];
  const inModules = places.flatMap(({ 1: file = "", 2: line, index }) => {
    const matching = /site-packages|node_modules/.test(file)
      ? []
      : modules.filter(({ id }) => `/${file}`.endsWith(`/${id}`));
    const [code] = matching.sort((a, b) => b.id.length - a.id.length);
    return code ? [{ code, line: Number(line), index }] : [];
  });
  const last = inSteps.at(-1);
  const calledBack =
    last && inSteps.length > 1 && traceback.includes(last.code.lineText(last.line), inModules.at(-1)?.index);
  const frames = inSteps.toSpliced(calledBack ? -1 : inSteps.length, 0, ...inModules);
  return frames.filter(
    (one, at) => at === frames.findLastIndex(({ code, line }) => code === one.code && line === one.line),
  );
}

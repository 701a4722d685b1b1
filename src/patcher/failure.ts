import type { StepError } from "../session/types.js";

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
  ["missing-file", new RegExp(`(?:^FileNotFoundError|ENOENT)(?:.*?${QUOTE})?`)],
  ["missing-key", /^KeyError: (?:.*?\[+'(.+?)'|.Column not found: (.+).$|.*?'(.*?)'|(.*))/],
  [
    "missing-attribute",
    /has no attribute '(.+?)'|Cannot (?:read|set) properties of \w+ \(\w+ '(.+?)'|([\w$]+) is not a function|^AttributeError/,
  ],
  ["bad-index", /^(?:IndexError|StopIteration)/],
  ["arithmetic", /^(?:ZeroDivision|Overflow|FloatingPoint)Error|^(?:DivisionByZero|InvalidOperation)/],
  ["timeout", /^(?:TimeoutError|Cancelled|RecursionError)|Maximum call stack/],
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

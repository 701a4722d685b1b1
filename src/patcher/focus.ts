// Narrows "the step read these variables" down to the lines, variables and fields that a failure is about.
import type { Language } from "../../analyzers/analysis.js";
import type { Failure } from "./failure.js";
import { type Outline, termsIn } from "./outline.js";
import { boundBy, type Line, linesBehind, mask, startOfOperand, variablesIn } from "./source.js";

export interface Focus {
  /** Those of the traceback, with the lines of their steps that bear on them. */
  readonly lines: readonly Line[];
  /** How much each variable on them matters, up to 1. */
  readonly names: ReadonlyMap<string, number>;
  /** Keys, columns and properties. */
  readonly fields: ReadonlySet<string>;
  /** Of the line that raised. */
  readonly terms: ReadonlySet<string>;
  /** The key, attribute or file that was looked for and not found. */
  readonly sought?: string;
}

/** For the rest of a line, when the error singles out a part of it. */
const BESIDE = 0.6;
const FIELD = /\[\s*["']([^"'\n]+)["']\s*\]|(?<=[\w\])])\.([A-Za-z_]\w*)\b(?!\s*\()/g;

const fieldsIn = (text: string): string[] => [...text.matchAll(FIELD)].map(([, key, member]) => key ?? member ?? "");
const escaped = (text: string): string => text.replace(/[^\w\s]/g, "\\$&");

function focusOn(lines: readonly Pick<Line, "text" | "code">[], weight = 1) {
  return {
    names: new Map(lines.flatMap(({ code }) => variablesIn(code)).map((name) => [name, weight])),
    fields: new Set(lines.flatMap(({ text }) => fieldsIn(text))),
  };
}

/** The expression whose attribute or key was missing, such as `a.b[0]` in `a.b[0].c`. */
function receiverIn({ text, code }: Line, subject: string): string | undefined {
  const end = text.search(new RegExp(String.raw`\.${escaped(subject)}\b|\[\s*["']${escaped(subject)}["']`));
  return text.slice(startOfOperand(code, end), Math.max(0, end)) || undefined;
}

/** Python underlines the part of the last line that raised. */
function underlined(traceback: string): string | undefined {
  const [, line = "", marks = ""] = traceback.slice(traceback.lastIndexOf('File "<step ')).split("\n");
  return /^ *[~^]+$/.test(marks) ? line.slice(marks.search(/\S/), marks.length) : undefined;
}

/** `undefined` if the error names no line. */
export function focusOf(
  { error, kind, subject, message }: Failure,
  outline: Outline,
  language: Language,
): Focus | undefined {
  const frames = [...new Map(error?.frames.map((frame) => [`${frame.line} ${frame.step}`, frame])).values()];
  const behind = frames.map(({ step, line }) => linesBehind(outline.lines(step), line));
  const last = behind.at(-1)?.[0];
  if (!last) return undefined;

  const lines = behind.flat();
  const isLookup = kind === "missing-key" || kind === "missing-attribute";
  const receiver = isLookup && subject ? receiverIn(last, subject) : undefined;
  const part = receiver ?? (kind === "check" || kind === "timeout" ? undefined : underlined(error?.traceback ?? ""));
  const narrow = focusOn(part ? [{ text: part, code: mask(part, language) }] : []);
  // If the part is made of the step's own names, whatever set those matters as much.
  const isOwn =
    lines.flatMap(boundBy).some((name) => narrow.names.has(name)) || /\bfor\b|=>|\blambda\b/.test(last.code);
  const wide = focusOn(lines, part && !isOwn && frames.length === 1 ? BESIDE : 1);
  // Of nothing, every attribute is missing: what was not found is the receiver itself.
  const ofNothing = /NoneType|undefined|\bnull\b/.test(message);
  const sought = !ofNothing ? subject : receiver && /[\w"']\]?$/.test(receiver) ? fieldsIn(receiver).at(-1) : undefined;
  return {
    lines,
    names: new Map([...wide.names, ...narrow.names]),
    fields: new Set([...(part ? narrow : wide).fields, ...(isLookup && sought ? [sought] : [])]),
    terms: termsIn(last.text),
    sought,
  };
}

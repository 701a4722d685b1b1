// Narrows "the step read these variables" down to the variables, and the fields of them, that a failure is about.
import type { Language } from "../../analyzers/analysis.js";
import type { Failure } from "./failure.js";
import type { Program } from "./program.js";
import { boundBy, isDefinition, type Line, linesBehind, logicalLines, mask, variablesIn } from "./source.js";

export interface Focus {
  /** How much each variable matters, up to 1. One that is not listed hardly does. */
  readonly names: ReadonlyMap<string, number>;
  /** Keys, columns and properties. */
  readonly fields: ReadonlySet<string>;
  /** The key, attribute or file that was looked for and not found. */
  readonly sought?: string;
}

/** For the rest of a line, when the error singles out a part of it. */
const BESIDE = 0.6;
/** Tracing a line takes a pass over its step, and leads back to the earlier lines that set the same name anyway. */
const SETTERS_TRACED = 8;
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
  let start = end;
  for (let depth = 0; start > 0; start--) {
    const character = code.charAt(start - 1);
    depth += ")]".includes(character) ? 1 : "([".includes(character) ? -1 : 0;
    if (depth < 0 || (depth === 0 && !/[\w$.([]/.test(character))) break;
  }
  return start < end ? text.slice(start, end) : undefined;
}

/** Python underlines the part of the last line that raised. */
function underlined(traceback: string): string | undefined {
  const [, line = "", marks = ""] = traceback.slice(traceback.lastIndexOf('File "<step ')).split("\n");
  return /^ *[~^]+$/.test(marks) ? line.slice(marks.search(/\S/), marks.length) : undefined;
}

/** `undefined` if the error names no line. */
export function focusOfFailure(
  { steps, language }: Program,
  { error, kind, subject, message }: Failure,
): Focus | undefined {
  const frames = [...new Map(error?.frames.map((frame) => [`${frame.line} ${frame.step}`, frame])).values()];
  const behind = frames.map(({ step, line }) =>
    linesBehind(steps.find(({ id }) => id === step)?.source ?? "", line, language),
  );
  const last = behind.at(-1)?.[0];
  if (!last) return undefined;

  const isLookup = kind === "missing-key" || kind === "missing-attribute";
  const receiver = isLookup && subject ? receiverIn(last, subject) : undefined;
  const part = receiver ?? (kind === "check" || kind === "timeout" ? undefined : underlined(error?.traceback ?? ""));
  const narrow = focusOn(part ? [{ text: part, code: mask(part, language) }] : []);
  // If the part is made of the step's own names, whatever set those matters as much.
  const isOwn =
    behind
      .flat()
      .flatMap(boundBy)
      .some((name) => narrow.names.has(name)) || /\bfor\b|=>|\blambda\b/.test(last.code);
  const wide = focusOn(behind.flat(), part && !isOwn && frames.length === 1 ? BESIDE : 1);
  // Of nothing, every attribute is missing: what was not found is the receiver itself.
  const ofNothing = /NoneType|undefined|\bnull\b/.test(message);
  const sought = !ofNothing ? subject : receiver && /[\w"']\]?$/.test(receiver) ? fieldsIn(receiver).at(-1) : undefined;
  return {
    names: new Map([...wide.names, ...narrow.names]),
    fields: new Set([...(part ? narrow : wide).fields, ...(isLookup && sought ? [sought] : [])]),
    sought,
  };
}

/** What an earlier step's making of `wanted` rests on. Of `{"a": x, "b": y}`, a reader of field `a` needs only `x`. */
export function focusOfStep(
  source: string,
  wanted: ReadonlySet<string>,
  fields: ReadonlySet<string>,
  language: Language,
): Focus {
  const lines = logicalLines(source, language);
  const setters = lines.filter((line) => boundBy(line).some((name) => wanted.has(name)));
  const entries = [...fields].flatMap((field) => {
    const entry = new RegExp(String.raw`[{,]\s*["']?${escaped(field)}["']?\s*:\s*([\w$.]+)\s*[,}]`);
    return setters.flatMap(({ text }) => entry.exec(text)?.[1] ?? []).map((text) => ({ text, code: text }));
  });
  if (entries.length && setters.length === 1 && !/\bfor\b|=>|\.\.\.|\*\*/.test(setters[0]?.code ?? ""))
    return focusOn(entries);
  // A method call or a function's body may change a variable too, and then any line may matter.
  const plain =
    setters.length > 0 &&
    lines.every((line) => !isDefinition(line) && (boundBy(line).length || /^\s*(?:print|console)\b/.test(line.code)));
  const own = focusOn(
    plain ? setters.slice(-SETTERS_TRACED).flatMap(({ first }) => linesBehind(source, first, language)) : lines,
  );
  return { names: own.names, fields };
}

export const mentions = (source: string, fields: Iterable<string>): boolean =>
  [...fields].some((field) => new RegExp(String.raw`(?<!\w)${escaped(field)}(?!\w)`, "i").test(source));

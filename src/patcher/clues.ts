// Each kind of evidence against a step. Weights are relative to the step that raised, which starts at 1.
import path from "node:path";
import type { ValueSummary } from "../session/types.js";
import type { Failure } from "./failure.js";
import type { Program, StepView } from "./program.js";
import type { FlowingValue, Slice } from "./slice.js";
import { boundIn, mask, stringsIn, variablesIn, wordsIn } from "./source.js";
import { isAlike, isMisspelling } from "./spelling.js";

export interface Clue {
  readonly step: string;
  readonly weight: number;
  readonly why: string;
}

export interface Evidence {
  readonly program: Program;
  readonly failure: Failure;
  readonly slice: Slice;
  readonly values: readonly FlowingValue[];
}

const clue = (step: string, weight: number, why: string): Clue => ({ step, weight, why });

/** The step that raised, and those that define the functions it was in. */
function* traceback({ failure: { step, error, kind } }: Evidence): Iterable<Clue> {
  if (step === undefined) return;
  const local = kind === "syntax" || kind === "missing-module" || kind === "missing-name";
  const innermost = error?.frames.at(-1)?.step ?? step;
  yield clue(innermost, local ? 1.5 : 1, innermost === step ? "it raised the error" : "its function raised the error");
  for (const other of new Set([step, ...(error?.frames ?? []).map((frame) => frame.step)])) {
    if (other !== innermost) yield clue(other, other === step ? 0.75 : 0.2, "it called the function that raised");
  }
}

/** A missing name has no edge to follow, so every step is searched for where it went. */
export function* missingName({ program, failure }: Pick<Evidence, "program" | "failure">): Iterable<Clue> {
  const { subject: name, kind } = failure;
  if (kind !== "missing-name" || !name) return;
  const uses = (word: string) =>
    program.steps.filter(
      ({ source }) => source.includes(word) && variablesIn(mask(source, program.language)).includes(word),
    );
  const wanted = uses(name).length;
  let before = true;
  for (const { id, source } of program.steps) {
    before &&= id !== failure.step;
    if (id === failure.step) continue;
    const bound = boundIn(source, program.language);
    const code = mask(source, program.language);
    const deleted = (code.match(/\bdel(?:ete)?\s.*/g) ?? []).flatMap(variablesIn).includes(name);
    const twin = [...bound].find((other) => isAlike(other, name));
    if (before && deleted) yield clue(id, 1.6, `it deletes \`${name}\``);
    else if (bound.has(name))
      yield clue(id, 1, `it sets \`${name}\`, but ${before ? "not on every path" : "too late"}`);
    else if (before && twin) {
      // The spelling that fewer steps use is the likelier slip.
      const weight = uses(twin).length < wanted ? 1.7 : isMisspelling(twin, name) ? 0.9 : 0.5;
      yield clue(id, weight, `it sets \`${twin}\`, which is like \`${name}\``);
    }
  }
}

/** A key, attribute or file that is missing under one spelling may have been made under another. */
export function* otherSpelling({ program, failure }: Pick<Evidence, "program" | "failure">): Iterable<Clue> {
  const { kind } = failure;
  if (!failure.subject || !["missing-key", "missing-attribute", "missing-file"].includes(kind)) return;
  const simplify = (text: string) => (kind === "missing-file" ? path.basename(text) : text);
  const subject = simplify(failure.subject);
  const spellings = program.steps.map(({ id, source, files }) => {
    const strings = [...stringsIn(source, program.language), ...(files?.writes ?? [])].map(simplify);
    const members = mask(source, program.language).match(/(?<=\.|\bdef )\w+|\w+(?=\s*[:=](?!=))/g) ?? [];
    return { id, words: new Set(kind === "missing-file" ? strings : [...strings, ...members]) };
  });
  const count = (word: string) => spellings.filter(({ words }) => words.has(word)).length;
  const site = failure.error?.frames.at(-1)?.step ?? failure.step;
  const earlier = spellings.slice(
    0,
    Math.max(
      0,
      spellings.findIndex(({ id }) => id === failure.step),
    ),
  );
  const seen = new Set<string>();
  for (const { id, words } of earlier) {
    if (id === site) continue;
    const twin = [...words].find((word) => isAlike(word, subject) && !seen.has(word));
    if (twin) {
      seen.add(twin);
      const weight = count(twin) < count(subject) ? 0.8 : isMisspelling(twin, subject) ? 0.18 : 0.1;
      yield clue(id, weight, `it has ${JSON.stringify(twin)}, which is like ${JSON.stringify(subject)}`);
    } else if (kind === "missing-file" && words.has(subject)) {
      yield clue(id, 0.8, `it names ${JSON.stringify(subject)}`);
    }
  }
}

const fieldsOf = ({ keys = [], columns = [] }: ValueSummary): string[] => [
  ...keys.map((key) => key.replace(/^(['"])(.*)\1$/, "$2")),
  ...columns.map((column) => column.replace(/: [^:]*$/, "")),
];
const holds = (summary: ValueSummary, text: string): boolean =>
  fieldsOf(summary).includes(text) ||
  [`'${text}'`, `"${text}"`, ` ${text}:`].some((form) => summary.preview.includes(form));

/** The step that was given the missing key and passed on data without it. */
function* lostKey({ failure: { kind, subject }, values, slice, program }: Evidence): Iterable<Clue> {
  if (!subject || (kind !== "missing-key" && kind !== "missing-attribute")) return;
  for (const { id, source } of slice.steps) {
    const given = values.filter(({ to, summary }) => to === id && holds(summary, subject));
    const made = values.filter(({ from }) => from === id);
    if (!given.length || !made.length || made.some(({ summary }) => holds(summary, subject))) continue;
    const inPlace = made.some(({ name }) => given.some((input) => input.name === name));
    const weight = inPlace || stringsIn(source, program.language).includes(subject) ? 0.9 : 0.45;
    yield clue(id, weight, `its input has ${JSON.stringify(subject)} and its result does not`);
  }
}

const NOTHING = /^(?:NoneType|None|null|undefined)$/;

/** What is wrong with a value, given the error, and how well that would explain it. */
function oddity(summary: ValueSummary, { kind, message, subject }: Failure): readonly [string, number] | undefined {
  const { type, preview, length, shape } = summary;
  const aboutNothing = /\b(?:NoneType|None|null|undefined)\b/.test(message);
  const aboutSize = kind === "arithmetic" || kind === "bad-index" || /empty|at least|zero-size|no data/i.test(message);
  if (NOTHING.test(type) || NOTHING.test(preview)) return [`is ${preview}`, aboutNothing ? 1.2 : 0.5];
  if (length === 0 || shape?.includes(0)) return ["is empty", aboutSize ? 1 : 0.6];
  if (aboutNothing && /\b(?:None|null|undefined)\b/.test(preview)) return ["holds a missing value", 0.8];
  if (/^-?0(?:\.0)?$/.test(preview)) return ["is zero", kind === "arithmetic" || kind === "timeout" ? 1 : 0.2];
  if (/\b(?:nan|NaN|inf|Infinity)\b/.test(preview))
    return ["holds NaN or infinity", /nan|inf/i.test(message) ? 0.9 : 0.35];
  if (kind === "bad-value" && subject && preview.includes(subject)) return [`holds ${JSON.stringify(subject)}`, 0.5];
  if (kind !== "bad-type" && kind !== "missing-attribute") return undefined;
  const aboutText = /\bstr(?:ing)?\b|toFixed/.test(message);
  if (aboutText && /(?:^|[[:,(] ?)['"]-?[\d.]+['"](?!:)/.test(preview)) return ["holds a number as text", 0.7];
  const name = type.replace(/.*\./, "");
  // Numbers are named in most type errors, and are seldom the wrong party.
  if (wordsIn(message).includes(name)) return [`is a ${name}`, /^(?:int|float|number|object)$/.test(name) ? 0.1 : 0.35];
  return undefined;
}

/** Blames the step where an odd value first appears, not those that merely pass it on. */
function* oddValues({ failure, values, slice }: Evidence): Iterable<Clue> {
  const odd = values.flatMap((value) => {
    const [what, weight = 0] = oddity(value.summary, failure) ?? [];
    return what ? [{ ...value, what, weight }] : [];
  });
  for (const { id } of slice.steps) {
    const [worst] = odd.filter(({ from }) => from === id).sort((a, b) => b.weight - a.weight);
    if (!worst) continue;
    const inputs = odd.filter(({ to }) => to === id);
    if (inputs.some(({ what, weight }) => what === worst.what || (what === "is empty" && weight >= worst.weight)))
      continue;
    // An empty container that a later step fills is how accumulating starts.
    const filledLater = (to: string) =>
      values.some((v) => v.from === to && v.name === worst.name && !oddity(v.summary, failure));
    if (odd.every(({ from, name, to }) => from !== id || name !== worst.name || filledLater(to))) continue;
    yield clue(id, worst.weight, `\`${worst.name}\` ${worst.what} after it`);
  }
}

/** The steps that define a function or class that the message names. */
function* namedInMessage({ failure, slice, program }: Evidence): Iterable<Clue> {
  const named = [
    ...failure.message.slice(0, 500).matchAll(/(\w+)(?:\.\w+)?\(\)|'(\w+)' object|(\w+) is not \w+/g),
  ].flatMap((found) => found.slice(1));
  if (!failure.error || failure.kind === "missing-name") return;
  for (const { id, source } of slice.steps) {
    const name = id !== failure.step && [...boundIn(source, program.language)].find((bound) => named.includes(bound));
    if (name) yield clue(id, 0.18, `it defines \`${name}\`, which the error names`);
  }
}

function* recentEdits({ slice, failure }: Evidence): Iterable<Clue> {
  const edited = slice.steps.filter((step: StepView) => step.edited && failure.kind !== "request");
  for (const { id } of edited) yield clue(id, 0.5 / edited.length, "it was edited");
}

export const cluesIn = (evidence: Evidence): Clue[] =>
  [traceback, missingName, otherSpelling, lostKey, oddValues, namedInMessage, recentEdits].flatMap((find) => [
    ...find(evidence),
  ]);

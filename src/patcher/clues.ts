// The evidence against a step that lies in the error and in the sources. Weights are relative to the step that raised, which starts at about 1.
import path from "node:path";
import type { Failure } from "./failure.js";
import type { Program } from "./program.js";
import { type FlowingValue, fieldsOf, groupBy, onlyImports, type Slice } from "./slice.js";
import { assignment, boundIn, logicalLines, mask, statements, stringsIn, variablesIn } from "./source.js";
import { isAlike, isMisspelling } from "./spelling.js";
import type { MarkedValue } from "./trail.js";

export interface Clue {
  readonly step: string;
  readonly weight: number;
  readonly why: string;
}

export interface Evidence {
  readonly program: Program;
  readonly failure: Failure;
  /** The key, attribute or file that was not found. */
  readonly sought: string | undefined;
  readonly slice: Slice;
  readonly values: readonly FlowingValue[];
  readonly trail: readonly MarkedValue[];
}

export const clue = (step: string, weight: number, why: string): Clue => ({ step, weight, why });

/** The step that raised, and those that define the functions it was in. */
function* traceback({ failure: { step, error, kind } }: Evidence): Iterable<Clue> {
  if (step === undefined) return;
  const local = kind === "syntax" || kind === "missing-module" || kind === "missing-name";
  const innermost = error?.frames.at(-1)?.step ?? step;
  const why = innermost === step ? "it raised the error" : "its function raised the error";
  // A step that defines a function has its share of the data flow already.
  yield clue(innermost, local ? 1.5 : innermost === step ? 1.1 : 0.3, why);
  for (const other of new Set([step, ...(error?.frames ?? []).map((frame) => frame.step)])) {
    if (other !== innermost) yield clue(other, other === step ? 1.05 : 0.2, "it called the function that raised");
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
export function* otherSpelling({
  program,
  failure,
  sought,
}: Omit<Evidence, "slice" | "values" | "trail">): Iterable<Clue> {
  const { kind } = failure;
  if (!sought || !["missing-key", "missing-attribute", "missing-file"].includes(kind)) return;
  const simplify = (text: string) => (kind === "missing-file" ? path.basename(text) : text);
  const subject = simplify(sought);
  const spellings = program.steps.map(({ id, source, files }) => {
    const strings = [...stringsIn(source, program.language), ...(files?.writes ?? [])].map(simplify);
    const members =
      mask(source, program.language).match(/(?<=\.|\bdef )\w+|\w+(?=\s*:)|(?<=[(,]\s*)\w+(?==[^=])/g) ?? [];
    return { id, words: new Set(kind === "missing-file" ? strings : [...strings, ...members]) };
  });
  const count = (word: string) => spellings.filter(({ words }) => words.has(word)).length;
  const site = failure.error?.frames.at(-1)?.step ?? failure.step;
  const seen = new Set<string>();
  for (const { id, words } of spellings) {
    if (id === failure.step) break;
    if (id === site) continue;
    const twin = [...words].find((word) => isAlike(word, subject) && !seen.has(word));
    if (twin) {
      seen.add(twin);
      const weight =
        count(twin) < count(subject) || kind === "missing-file" ? 0.8 : isMisspelling(twin, subject) ? 0.15 : 0.1;
      yield clue(id, weight, `it has ${JSON.stringify(twin)}, which is like ${JSON.stringify(subject)}`);
    } else if (kind === "missing-file" && words.has(subject)) {
      yield clue(id, 0.8, `it names ${JSON.stringify(subject)}`);
    }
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

/** The steps whose own text holds a value that the message quotes, and that the failed step does not spell out. */
function* quotedValue({ failure: { subject, step, kind }, slice, program }: Evidence): Iterable<Clue> {
  if (!subject || (kind !== "missing-key" && kind !== "bad-value")) return;
  const has = (text: string) => text === subject || (kind === "bad-value" && text.includes(subject));
  const having = slice.steps.filter(({ source }) => stringsIn(source, program.language).some(has));
  if (having.some(({ id }) => id === step)) return;
  for (const { id } of having) yield clue(id, 0.4 / having.length, `it has ${JSON.stringify(subject)}`);
}

/** These return a new value, so calling one for its effect does nothing. */
const RETURNS_A_COPY =
  /\.(?:fillna|dropna|drop|drop_duplicates|rename|replace|astype|sort_values|reset_index|set_index|assign|reshape|strip|lower|upper|concat|filter|trim|toSorted)\(|^\s*sorted\(/;

/** So that the `lower` of `names.append(name.lower())` is not taken for the line's own call. */
function withoutArguments(code: string): string {
  let depth = 0;
  return code.replace(/[()]|[^()]+/g, (part) => {
    if (part === ")") depth--;
    const kept = depth <= 0 ? part : "";
    if (part === "(") depth++;
    return kept;
  });
}

/** When the error is about `None`, the functions that can end without returning anything. */
function* missingReturn({ program, failure, slice }: Evidence): Iterable<Clue> {
  if (program.language !== "python" || !/\bNone(?:Type)?\b/.test(failure.message)) return;
  const names = new Set(slice.links.map(({ name }) => name));
  for (const { id, source } of slice.steps) {
    for (const lines of statements(source, "python")) {
      const name = /^def (\w+)/.exec(lines[0]?.code ?? "")?.[1] ?? "";
      const last = lines.at(-1);
      const block = lines.findLast(({ indent }) => indent < (last?.indent ?? 0));
      const ends = /\b(?:return|raise)\b/.test(last?.code ?? "") && !/^\s*(?:if|elif|for)\b/.test(block?.code ?? "");
      if (lines.some(({ code }) => /\byield\b/.test(code))) continue;
      if (names.has(name) && !ends) yield clue(id, 0.5, `\`${name}\` can end without a return`);
    }
  }
}

/** The class that defines a method or property that the failing line uses without calling it. */
function* usedMember({ failure, slice }: Evidence): Iterable<Clue> {
  const fields = new Set(slice.links.flatMap(({ edge, fields }) => (edge.to === failure.step ? [...fields] : [])));
  for (const { id, source } of slice.steps) {
    const member = [...source.matchAll(/^[ \t]+def (\w+)/gm)].find(([, name = ""]) => fields.has(name))?.[1];
    if (member && id !== failure.step) yield clue(id, 0.3, `it defines \`${member}\`, which the failing line uses`);
  }
}

/** A step that changes nothing has no edge to the failure, though it was meant to. */
export function* droppedResult({
  program,
  failure,
  slice,
}: Pick<Evidence, "program" | "failure" | "slice">): Iterable<Clue> {
  const flowing = new Set(slice.links.map(({ name }) => name));
  for (const { id, source } of program.steps) {
    if (id === failure.step) break;
    for (const line of RETURNS_A_COPY.test(source) ? logicalLines(source, program.language) : []) {
      const name = /^\s*(?:sorted\()?([\w$]+)[.[),]/.exec(line.code)?.[1] ?? "";
      const dropped =
        flowing.has(name) &&
        RETURNS_A_COPY.test(withoutArguments(line.code)) &&
        !assignment(line) &&
        !/inplace|\.(?:plot|head|to_\w+|forEach)\b/.test(line.code);
      if (dropped) yield clue(id, 0.95, `line ${line.first} makes a changed copy of \`${name}\` and does not keep it`);
    }
  }
}

/** The same goes for one that assigns into a variable what was there already. */
function* idleAssignment({ program, failure, slice }: Evidence): Iterable<Clue> {
  const flowing = new Set(slice.links.map(({ name }) => name));
  const inSlice = new Set(slice.steps.map(({ id }) => id));
  for (const { id, source, status, writes, mutates } of program.steps) {
    if (id === failure.step) break;
    if (status !== "success" || inSlice.has(id) || writes.length || mutates.length) continue;
    const name = [...boundIn(source, program.language)].find((bound) => flowing.has(bound));
    if (name) yield clue(id, 1.2, `it assigns to \`${name}\` but leaves it as it was`);
  }
}

/** A result that nothing uses was often meant for a later step, which took the unprocessed input instead. */
function* bypassedStep({ program, failure, slice }: Evidence): Iterable<Clue> {
  const { steps, edges, language } = program;
  if (failure.step === undefined || /^(?:syntax|missing-(?:name|module))$/.test(failure.kind)) return;
  const position = new Map(steps.map(({ id }, at) => [id, at]));
  const lastUse = new Map(steps.flatMap(({ source }, at) => variablesIn(mask(source, language)).map((n) => [n, at])));
  const into = groupBy(edges, ({ to }) => to);
  const data = new Set(slice.steps.filter((step) => !onlyImports(step, program)).map(({ id }) => id));
  const readers = groupBy(slice.links, ({ name, edge }) => `${name} ${edge.from}`);
  const found = new Map<string, string>();
  for (const [at, { id, source, writes, mutates }] of steps.slice(0, position.get(failure.step)).entries()) {
    const unused = writes.length && !mutates.length && writes.every((name) => lastUse.get(name) === at);
    if (!unused || data.has(id) || /\b(?:print|console|assert)\b/.test(source)) continue;
    for (const { from, names } of (into.get(id) ?? []).filter((edge) => data.has(edge.from))) {
      for (const { edge, name } of names.flatMap((input) => readers.get(`${input} ${from}`) ?? [])) {
        if ((position.get(edge.to) ?? 0) > at)
          found.set(edge.to, `it reads \`${name}\`, and nothing reads the \`${writes[0]}\` that step ${id} made of it`);
      }
    }
  }
  for (const [id, why] of found) yield clue(id, 0.3 / found.size, why);
}

function* recentEdits({ program, slice, failure }: Evidence): Iterable<Clue> {
  const edited = slice.steps.filter((step) => step.edited && failure.kind !== "request");
  let cause = failure.step;
  for (const { id, changedBy } of program.steps.toReversed()) if (id === cause) cause = changedBy ?? id;
  for (const { id } of edited) {
    yield id === cause && id !== failure.step
      ? clue(id, 0.5 + 1 / edited.length, `it was edited since step ${failure.step} last worked`)
      : clue(id, 0.5 / edited.length, "it was edited");
  }
}

const isHeld = ({ sought, values }: Evidence): boolean =>
  sought !== undefined && values.some(({ summary }) => fieldsOf(summary).includes(sought));

export const cluesInSource = (evidence: Evidence): Clue[] =>
  [
    traceback,
    missingName,
    // A key that some value has is spelt right, and has only gone astray.
    ...(isHeld(evidence) ? [] : [otherSpelling]),
    quotedValue,
    namedInMessage,
    missingReturn,
    usedMember,
    droppedResult,
    idleAssignment,
    bypassedStep,
    recentEdits,
  ].flatMap((find) => [...find(evidence)]);

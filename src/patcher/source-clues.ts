// The evidence against a step that lies in the sources and in the words of the error.
import path from "node:path";
import { bearingOf, type Clue, clue, type Evidence, type Finder } from "./evidence.js";
import { termsIn } from "./outline.js";
import type { StepView } from "./program.js";
import { ASIDE } from "./slice.js";
import { assignment, boundIn, mask, statements, stringsIn, variablesIn } from "./source.js";
import { isAlike, isMisspelling } from "./spelling.js";

const codeOf = ({ outline }: Evidence, id: string): string =>
  outline
    .lines(id)
    .map(({ code }) => code)
    .join("\n");

/** The steps before the failed one, but for imports. */
function earlier({ program, failure, outline }: Evidence): StepView[] {
  const end = failure.step === undefined ? undefined : outline.position(failure.step);
  return program.steps.slice(0, end).filter(({ id }) => !outline.onlyImports(id));
}

const onThePath = (evidence: Evidence): StepView[] =>
  earlier(evidence).filter(({ id }) => evidence.slice.nearness.has(id));

/** A missing name has no edge to follow, so every step is searched for where it went. */
function* missingName({ program, failure, outline }: Evidence): Iterable<Clue> {
  const { subject: name, kind } = failure;
  if (kind !== "missing-name" || !name) return;
  let before = true;
  for (const { id, source } of program.steps) {
    before &&= id !== failure.step;
    if (id === failure.step) continue;
    const bound = boundIn(source, program.language);
    const deleted = (mask(source, program.language).match(/\bdel(?:ete)?\s.*/g) ?? []).flatMap(variablesIn);
    const twin = [...bound].find((other) => isAlike(other, name));
    if (before && deleted.includes(name)) yield clue(id, "name-astray", 1, `it deletes \`${name}\``);
    else if (bound.has(name))
      yield clue(id, "name-astray", 0.6, `it sets \`${name}\`, but ${before ? "not on every path" : "too late"}`);
    else if (before && twin) {
      // The spelling that fewer steps use is the likelier slip.
      const strength = outline.usersOf(twin) < outline.usersOf(name) ? 1 : isMisspelling(twin, name) ? 0.5 : 0.3;
      yield clue(id, "name-astray", strength, `it sets \`${twin}\`, which is like \`${name}\``);
    } else if (before && outline.onlyImports(id)) yield clue(id, "name-astray", 0.3, `it does not import \`${name}\``);
  }
}

/** A file that is missing under one name may have been written under another, or somewhere else. */
function* missingFile(evidence: Evidence): Iterable<Clue> {
  const { failure, sought, program } = evidence;
  if (failure.kind !== "missing-file" || !sought) return;
  const wanted = path.basename(sought);
  for (const { id, source, files } of earlier(evidence)) {
    const names = [...stringsIn(source, program.language), ...(files?.writes ?? [])].map((one) => path.basename(one));
    const twin = names.find((name) => isAlike(name, wanted));
    if (twin)
      yield clue(id, "file-astray", 1, `it has ${JSON.stringify(twin)}, which is like ${JSON.stringify(wanted)}`);
    else if (names.includes(wanted)) yield clue(id, "file-astray", 1, `it names ${JSON.stringify(wanted)}`);
  }
}

/** When the error is about `None`, the functions that can end without returning anything. */
function* missingReturn(evidence: Evidence): Iterable<Clue> {
  const { program, failure, slice } = evidence;
  if (program.language !== "python" || !/\bNone(?:Type)?\b/.test(failure.message)) return;
  const names = new Set(slice.links.map(({ name }) => name));
  for (const { id, source } of onThePath(evidence)) {
    for (const lines of statements(source, "python")) {
      const name = /^def (\w+)/.exec(lines[0]?.code ?? "")?.[1] ?? "";
      const last = lines.at(-1);
      const block = lines.findLast(({ indent }) => indent < (last?.indent ?? 0));
      const ends = /\b(?:return|raise)\b/.test(last?.code ?? "") && !/^\s*(?:if|elif|for)\b/.test(block?.code ?? "");
      if (lines.some(({ code }) => /\byield\b/.test(code))) continue;
      if (names.has(name) && !ends) yield clue(id, "no-return", 1, `\`${name}\` can end without a return`);
    }
  }
}

/** These are called for what they show or write. */
const SHOWS = /^(?:plot|head|to_|forEach|describe|info|write|mkdir|close|save)/;

/** A step that was meant to change a value and did not has no edge to the failure. */
function* noEffect(evidence: Evidence): Iterable<Clue> {
  const { slice, outline } = evidence;
  const flowing = new Set(slice.links.filter(({ share, value }) => share > ASIDE && value).map(({ name }) => name));
  for (const { id, writes, mutates, files, stdout, status } of earlier(evidence)) {
    const code =
      status === "success" && [...flowing].some((name) => outline.terms(id).has(name)) ? codeOf(evidence, id) : "";
    const touched = variablesIn(code).find((name) => flowing.has(name));
    if (touched === undefined) continue;
    if (
      !writes.length &&
      !mutates.length &&
      !files?.writes.length &&
      !stdout &&
      !/\b(?:assert|raise|throw)\b/.test(code)
    )
      yield clue(id, "idle", 1, `it works on \`${touched}\` and changes nothing`);
    for (const line of outline.lines(id)) {
      const [, name = "", method = ""] =
        /^(?:sorted\((?=\w))?([\w$]+)(?:\[[^\]]*\])?(?:\.(\w+)\(|[,)])/.exec(line.code) ?? [];
      if (flowing.has(name) && !assignment(line) && !SHOWS.test(method) && ![...writes, ...mutates].includes(name))
        yield clue(id, "dropped", 1, `line ${line.first} works on \`${name}\` and does not keep the result`);
    }
  }
}

const COMMON = /^(?:the|not|for|and|has|with|from|const|print|len|sum|return|None|int|str|float|list)$/;

/** The rarer a term that a step shares with the error, or with the failing line, the more it says. */
function* sharedTerms(evidence: Evidence): Iterable<Clue> {
  const { outline, failure, focus, slice } = evidence;
  const sources = {
    "shares-the-message": termsIn(failure.error ? failure.message.slice(0, 600) : ""),
    "shares-the-line": focus?.terms ?? [],
  };
  const depended = new Set(slice.steps);
  for (const { id } of earlier(evidence).filter((step) => depended.has(step))) {
    for (const [kind, terms] of Object.entries(sources)) {
      const shared = [...terms].filter((term) => term.length > 2 && !COMMON.test(term) && outline.terms(id).has(term));
      yield clue(
        id,
        kind,
        Math.min(
          1.5,
          shared.reduce((sum, term) => sum + 1 / outline.usersOf(term), 0),
        ),
      );
    }
  }
}

/** Whether the failing line is alone in wanting what it did not find, or other steps spell it so too. */
function* spelling({ failure, focus, sought, outline }: Evidence): Iterable<Clue> {
  const site = failure.error?.frames.at(-1)?.step;
  if (!site || !sought || !/^missing-(?:key|attribute)$/.test(failure.kind)) return;
  if (!focus?.terms.has(sought)) yield clue(site, "wants-a-computed-key");
  else if (outline.usersOf(sought) > 1) yield clue(site, "wants-a-known-key");
  else yield clue(site, "wants-its-own-key", 1, `no other step has ${JSON.stringify(sought)}`);
}

/** Comparing spellings takes quadratic time, and a step with more texts than this is data. */
const MOST_TEXTS = 200;

/** A text that the program has only once, beside others that it has more often. */
function* lonelyText(evidence: Evidence): Iterable<Clue> {
  const { program, outline, slice } = evidence;
  const textsOf = ({ source }: StepView) =>
    stringsIn(source, program.language)
      .flatMap((text) => (text.length < 30 ? [text] : (text.match(/[\p{L}_][\w-]+/gu) ?? [])))
      .slice(0, MOST_TEXTS);
  const near = slice.steps.filter(({ id }) => bearingOf(evidence, id) > 0.2).slice(-40);
  const all = near.flatMap(textsOf);
  const counts = new Map<string, number>();
  for (const text of all) counts.set(text, (counts.get(text) ?? 0) + 1);
  for (const step of near.filter(({ id }) => id !== evidence.failure.step)) {
    const texts = [...new Set(textsOf(step))].filter((text) => text.length > 1);
    const lonely = texts.filter((text) => counts.get(text) === 1 && outline.usersOf(text) <= 1);
    const bearing = bearingOf(evidence, step.id);
    if (lonely.length && lonely.length <= 2 && texts.length >= lonely.length + 2)
      yield clue(step.id, "lonely-text", bearing);
    for (const text of lonely.slice(0, 20)) {
      const twin = [...counts.keys()].find(
        (other) => Math.abs(other.length - text.length) <= 3 && isMisspelling(other, text),
      );
      if (twin)
        yield clue(
          step.id,
          "misspelt-text",
          bearing,
          `it has ${JSON.stringify(text)}, which is like ${JSON.stringify(twin)}`,
        );
    }
  }
}

/** What a step does, and the errors that come of doing it wrong. */
const HABITS: readonly (readonly [kind: string, code: RegExp, message: RegExp, why?: string])[] = [
  [
    "converts",
    /\b(?:int|float|Decimal|Number|parseInt|parseFloat|astype|to_numeric|to_datetime|fromisoformat|strptime|read_csv)\(/,
    /\bstr(?:ing)?\b|date|dtype|\.dt\b/i,
    "it converts values, and the error is about their type",
  ],
  [
    "slices",
    /\[[^\][]*:[^\][]*\]|\b(?:range|slice|splice|reshape|zip)\(|axis=/,
    /length|size|shape|index|unpack|dimension/i,
  ],
  [
    "fills",
    /\b(?:fillna|dropna|notna|isna|ffill|interpolate|nan\w+)\(|is (?:not )?None|\?\?/,
    /None|null|undefined|\b(?:nan?|inf|finite)\b/i,
    "it deals with missing values",
  ],
  ["loads", /read_csv|DictReader|\.split\(|json\.loads|JSON\.parse/, /^/],
  [
    "trap",
    /fromkeys\([^()]*, *[[{]|\.fill\([[{]|\]\] *\* |def \w+\(.*= ?(?:\[\]|\{\})|[=!]= *(?:np\.nan|NaN)|= [\w.]+\.(?:sort|reverse|append|update|extend|shuffle)\(|= .*inplace=True|map\(parseInt\)/,
    /^/,
    "it has a construct that seldom does what is meant",
  ],
];

function* habits(evidence: Evidence): Iterable<Clue> {
  const relevant = HABITS.filter(([, , message]) => message.test(evidence.failure.message.slice(0, 600)));
  for (const { id } of onThePath(evidence)) {
    const lines = evidence.outline.lines(id).map(({ code }) => code.slice(0, 1000));
    for (const [kind, pattern, , why] of relevant)
      if (lines.some((code) => pattern.test(code))) yield clue(id, kind, bearingOf(evidence, id), why);
  }
}

export const SOURCE_CLUES: readonly Finder[] = [
  missingName,
  missingFile,
  missingReturn,
  noEffect,
  sharedTerms,
  spelling,
  lonelyText,
  habits,
];

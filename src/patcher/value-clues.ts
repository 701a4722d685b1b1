// The evidence against a step that lies in the values it was given and left behind.
import type { ValueSummary } from "../session/types.js";
import { type Clue, clue, type Evidence } from "./clues.js";
import type { Failure } from "./failure.js";
import { type FlowingValue, fieldsOf } from "./slice.js";
import { stringsIn, wordsIn } from "./source.js";
import { isMisspelling } from "./spelling.js";

const holds = (summary: ValueSummary, text: string): boolean =>
  fieldsOf(summary).includes(text) ||
  [`'${text}'`, `"${text}"`, ` ${text}:`].some((form) => summary.preview.includes(form));

/** The step that was given the missing key and passed on data without it. */
function* lostKey({ failure: { kind, message }, sought, values, slice }: Evidence): Iterable<Clue> {
  if (!sought || /is not a function/.test(message) || (kind !== "missing-key" && kind !== "missing-attribute")) return;
  for (const { id, source } of slice.steps) {
    const given = values.filter(({ to, summary }) => to === id && holds(summary, sought));
    const made = values.filter(({ from }) => from === id);
    if (!given.length || !made.length || made.some(({ summary }) => holds(summary, sought))) continue;
    // A result that is still a table or a record should have kept it; a sum of one need not.
    const alike = made.some((result) => given.some(({ summary }) => summary.type === result.summary.type));
    yield clue(
      id,
      alike || source.includes(sought) ? 0.8 : 0.3,
      `its input has ${JSON.stringify(sought)} and its result does not`,
    );
  }
}

/** The keys that the failed step did have lead to where the missing one belongs, or to where it took another form. */
function* otherKeys({ program, failure: { kind, step }, sought, values, slice }: Evidence): Iterable<Clue> {
  if (!sought || kind !== "missing-key") return;
  const container = values.find(
    ({ to, summary }) => to === step && summary.keys?.length && !fieldsOf(summary).includes(sought),
  );
  if (!container) return;
  const keys = fieldsOf(container.summary);
  const above = new Set([container.from]);
  for (const { id } of slice.steps.toReversed())
    if (slice.links.some(({ edge }) => edge.from === id && above.has(edge.to))) above.add(id);
  const lister = slice.steps.findLast(({ id, source }) => {
    const strings = above.has(id) ? stringsIn(source, program.language) : [];
    return !strings.includes(sought) && keys.filter((key) => strings.includes(key)).length > keys.length / 2;
  });
  if (lister) yield clue(lister.id, 0.35, `it lists keys of \`${container.name}\`, but not ${JSON.stringify(sought)}`);
  const twin = keys.find((key) => isMisspelling(key, sought));
  const having = twin === undefined ? [] : values.filter(({ summary }) => holds(summary, twin));
  const first = having.find(({ from }) => above.has(from) && !having.some(({ to }) => to === from));
  if (first && first.from !== lister?.id)
    yield clue(first.from, 0.35, `its \`${first.name}\` has ${JSON.stringify(twin)} for ${JSON.stringify(sought)}`);
}

interface Oddity {
  readonly what: string;
  readonly weight: number;
  /** Raw data is often like this. Matches the code that is there to put it right. */
  readonly cure?: RegExp;
}

const NOTHING = /^(?:NoneType|None|null|undefined)$/;
const FILLS = /\b(?:fillna|dropna|isna|notna|isnan|isNaN|nan_to_num|is (?:not )?None|map|merge)\b/;
const CONVERTS = /\b(?:int|float|Decimal|astype|to_numeric|Number|parseFloat|parseInt)\b/;

/** What is wrong with a value, given the error, and how well that would explain it. */
function oddity({ type, preview, length, shape }: ValueSummary, { kind, message }: Failure): Oddity | undefined {
  const aboutNothing = /\b(?:NoneType|None|null|undefined)\b/.test(message);
  const aboutSize = kind === "arithmetic" || kind === "bad-index" || /empty|at least|zero-size|no data/i.test(message);
  if (NOTHING.test(type) || NOTHING.test(preview)) return { what: `is ${preview}`, weight: aboutNothing ? 1.2 : 0.5 };
  if (length === 0 || shape?.includes(0)) return { what: "is empty", weight: aboutSize ? 1 : 0.6 };
  if (aboutNothing && /\b(?:None|null|undefined)\b/.test(preview))
    return { what: "holds a missing value", weight: 0.8 };
  if (aboutSize && kind !== "arithmetic" && /[[(,:] ?(?:\[\]|'')/.test(preview))
    return { what: "holds an empty item", weight: 0.4 };
  if (/^-?0(?:\.0)?$/.test(preview))
    return { what: "is zero", weight: kind === "arithmetic" || kind === "timeout" ? 1 : 0.2 };
  if (/\b(?:nan|NaN|inf|Infinity)\b/.test(preview)) {
    return { what: "holds NaN or infinity", weight: /\b(?:nan?|inf)\b/i.test(message) ? 0.6 : 0.3, cure: FILLS };
  }
  const aboutText = kind !== "missing-key" && /\bstr(?:ing)?\b|toFixed/.test(message);
  if (aboutText && /(?:^|[[:,(] ?)['"]-?[\d.]+['"](?!:)/.test(preview))
    return { what: "holds a number as text", weight: 0.6, cure: CONVERTS };
  return undefined;
}

/** Blames the step where an odd value first appears, or that should have put it right, not those that pass it on. */
function* oddValues({ failure, values, slice }: Evidence): Iterable<Clue> {
  const odd = values.flatMap((value) => {
    const found = oddity(value.summary, failure);
    return found ? [{ ...value, ...found }] : [];
  });
  const sources = new Map(slice.steps.map(({ id, source }) => [id, source]));
  for (const { id, source } of slice.steps) {
    // An empty container that a later step fills is how accumulating starts.
    const lasts = ({ name, to }: (typeof odd)[number]) =>
      !values.some((later) => later.from === to && later.name === name && !oddity(later.summary, failure));
    const [worst] = odd
      .filter((value) => value.from === id && lasts(value))
      .sort((a, b) => b.weight * b.nearness - a.weight * a.nearness);
    if (!worst) continue;
    const { name, what, weight, cure } = worst;
    const inherited = odd.some((input) => input.to === id && (input.what === what || input.what === "is empty"));
    const code = [
      source,
      ...slice.links
        .filter(({ edge }) => edge.to === id)
        .map(({ edge }) => sources.get(edge.from) ?? "")
        .filter((text) => /\b(?:def|function)\b/.test(text)),
    ];
    if (inherited && cure && code.some((text) => cure.test(text)))
      yield clue(id, weight, `\`${name}\` still ${what} after it`);
    else if (!inherited) yield clue(id, cure ? weight * 0.7 : weight, `\`${name}\` ${what} after it`);
  }
}

/** When there are too few of something, the steps that hand on fewer items than they were given. */
function* lostItems({ failure: { kind, message }, values, slice }: Evidence): Iterable<Clue> {
  if (kind !== "bad-index" && !/length|shorter|longer|not enough|at least|larger than|same number/i.test(message))
    return;
  for (const { id } of slice.steps) {
    const [made] = values.filter(({ from }) => from === id);
    const given = values.find(({ to, summary }) => to === id && summary.type === made?.summary.type);
    const [had = 0, has = 0] = [given?.summary.length, made?.summary.length];
    if (made && has > 0 && has < had)
      yield clue(id, 0.35 * made.nearness, `it is given ${had} items and \`${made.name}\` has ${has}`);
  }
}

/** Where a value of the type that the error complains of first appears. The fewer such steps, the more that says. */
function* wrongType({ failure: { kind, message, step }, values }: Evidence): Iterable<Clue> {
  if (kind !== "bad-type" && kind !== "missing-attribute") return;
  const typeOf = ({ summary }: FlowingValue) => summary.type.replace(/.*\./, "");
  const named = values.filter((value) => !NOTHING.test(typeOf(value)) && wordsIn(message).includes(typeOf(value)));
  const isFirst = (value: FlowingValue) =>
    value.to === step || !named.some((input) => input.to === value.from && typeOf(input) === typeOf(value));
  const byStep = new Map(named.filter(isFirst).map((value) => [value.from, value]));
  for (const [from, value] of byStep) {
    // Nobody means to keep one of these: a call or a `list(…)` is missing.
    const unmeant = /method|generator|^(?:map|filter|zip|Promise)$/.test(typeOf(value));
    yield clue(
      from,
      unmeant ? 0.6 : 0.4 / Math.sqrt(byStep.size),
      `\`${value.name}\` is of type ${typeOf(value)} after it`,
    );
  }
}

/** When a field of the failing line is there but will not do, the step that gave the data that field. */
function* fieldOrigin({ failure: { kind, step }, values, slice }: Evidence): Iterable<Clue> {
  if (kind === "missing-key" || kind === "check") return;
  const fields = new Set(slice.links.flatMap(({ edge, fields }) => (edge.to === step ? [...fields] : [])));
  const origins = new Map<string, string>();
  for (const field of fields) {
    const having = values.filter(({ summary }) => holds(summary, field));
    const first = having.find(({ from }) => !having.some(({ to }) => to === from));
    if (first) origins.set(first.from, `its \`${first.name}\` is the first to have ${JSON.stringify(field)}`);
  }
  for (const [id, why] of origins) yield clue(id, 0.25 / origins.size, why);
}

export const cluesInValues = (evidence: Evidence): Clue[] =>
  [lostKey, otherKeys, oddValues, lostItems, wrongType, fieldOrigin].flatMap((find) => [...find(evidence)]);

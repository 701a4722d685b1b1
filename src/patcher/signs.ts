// Signs of trouble in values, such as a None or a text that the error quotes, followed back to where they first show.
import type { ValuePart } from "../../runtime/protocol.js";
import { type Clue, clue, type Evidence, withCalled } from "./evidence.js";
import { groupBy } from "./group-by.js";
import { termsIn } from "./outline.js";
import { ASIDE, KEPT, type Link } from "./slice.js";
import { isText, isUnder, sizeOf, typeOf, type Value } from "./values.js";

interface Sign {
  readonly name: string;
  /** The error points to it. */
  readonly asked: boolean;
  /** It says that something is lacking, so the fault may well lie in what the step was given. */
  readonly lack?: boolean;
  /** It counts in any field, and not only in those that the failing line uses. */
  readonly anywhere?: boolean;
  shows(part: ValuePart, value: Value): boolean;
  /** Completes "`name` …", for the whole value and for one that holds the sign. */
  readonly says: readonly [string, string?];
}

const NOTHING = /^(?:NoneType|null|undefined)$/;
const MOST_QUOTED = 6;

/** What is odd in any value. */
function oddities({ kind, message }: Evidence["failure"]): Sign[] {
  const aboutSize =
    kind === "arithmetic" || kind === "bad-index" || /empty|at least|zero-size|no (?:data|objects)/i.test(message);
  const number = (pattern: RegExp) => (part: ValuePart) => !part.key && !isText(part) && pattern.test(part.text);
  const text = (test: (text: string) => boolean) => (part: ValuePart) => isText(part) && test(part.text);
  return [
    {
      name: "none",
      lack: true,
      asked: /None|null|undefined/i.test(message),
      shows: ({ type }) => NOTHING.test(type),
      says: ["is nothing", "holds a missing value"],
    },
    {
      name: "nan",
      lack: true,
      asked: /\b(?:nan?|inf|finite|NaT)\b/i.test(message),
      shows: number(/^-?(?:nan|NaN|inf|Infinity|NaT|<NA>)$/),
      says: ["is NaN or infinite", "holds NaN or infinity"],
    },
    {
      name: "empty",
      lack: true,
      asked: aboutSize,
      shows: ({ size }) => size === 0,
      says: ["is empty", "holds an empty item"],
    },
    {
      name: "blank",
      lack: true,
      asked: aboutSize || /''|""/.test(message),
      shows: text((one) => !one),
      says: ["is empty", "holds an empty text"],
    },
    {
      name: "zero",
      lack: true,
      asked: kind === "arithmetic" || kind === "timeout",
      shows: number(/^-?0(?:\.0)?$/),
      says: ["is zero", "holds a zero"],
    },
    {
      name: "numeral",
      asked: /\bstr(?:ing)?\b|toFixed|dtype\('[O<]/.test(message),
      shows: text((one) => /^\s*-?\d[\d.,]*\s*$/.test(one)),
      says: ["is a number as text", "holds a number as text"],
    },
    {
      name: "padded",
      asked: kind.startsWith("missing-"),
      shows: text((one) => one.length < 40 && one !== one.trim()),
      says: ["has spaces around it", "holds text with spaces around it"],
    },
    // Nobody means to keep one of these: a call, an `await` or a `list(…)` is missing.
    {
      name: "lazy",
      asked: true,
      shows: (part) => /method|generator|^(?:map|filter|zip|Promise|dict_\w+)$/.test(typeOf(part)),
      says: ["is not worked out yet", "holds something that is not worked out yet"],
    },
  ];
}

/** The types, texts and numbers in the message that the failing line does not spell out, and so got from a value. */
function mentions({ failure, focus }: Evidence): Sign[] {
  const { kind, error } = failure;
  if (!error || /^(?:syntax|missing-(?:name|module))$/.test(kind)) return [];
  const message = error.message
    .slice(0, 600)
    .replace(/\b(?:line|column|char|position|base|axis|dimension|operand|index|input) \d+/g, "");
  const fresh = (all: Iterable<string>) =>
    [...new Set(all)].filter((one) => !focus?.terms.has(one)).slice(0, MOST_QUOTED);
  const aboutSize = /size|shape|length|values/i.test(message);
  const types = /^(?:check|missing-key|bad-index)$/.test(kind)
    ? []
    : [...termsIn(message)].map((term) => term.replace(/(?<=^int|^float)64$|(?<=^datetime)s$/, ""));
  const quoted = /^(?:bad-type|missing-attribute)$/.test(kind)
    ? []
    : [...message.matchAll(/(?<!\w)(['"])(.{1,80}?)\1/g)].map((found) => found[2] ?? "");
  const numbers = (message.match(/(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])/g) ?? []).filter(
    (one) => aboutSize || one.length > 1,
  );
  return [
    ...[...new Set(types)]
      .filter((type) => !NOTHING.test(type))
      .map(
        (type): Sign => ({
          name: "type",
          asked: true,
          shows: (part) => !part.key && typeOf(part) === type,
          says: [`is of type ${type}`, `holds a ${type}`],
        }),
      ),
    ...fresh(quoted).map(
      (text): Sign => ({
        name: "quoted",
        asked: true,
        anywhere: true,
        shows: (part) => part.text === text,
        says: [`is ${JSON.stringify(text)}`, `holds ${JSON.stringify(text)}`],
      }),
    ),
    ...fresh(numbers).map(
      (number): Sign =>
        aboutSize
          ? {
              name: "size",
              asked: true,
              anywhere: true,
              shows: (part, { parts, summary }) =>
                part === parts[0] && [part.size, ...(summary.shape ?? [])].includes(Number(number)),
              says: [`has a size of ${number}`],
            }
          : {
              name: "number",
              asked: true,
              shows: ({ text }) => text !== "" && Number(text) === Number(number),
              says: [`is ${number}`, `holds ${number}`],
            },
    ),
  ];
}

/** Suspicion of a step also falls on all that it was given, the nearer the more. */
function* above({ slice }: Evidence, start: string, kind: string, strength: number): Iterable<Clue> {
  const reached = new Map([[start, strength]]);
  for (const { id, nearness, inputs, reached: code } of slice.roles.values()) {
    const own = reached.get(id);
    if (own === undefined) continue;
    for (const link of inputs) {
      const passed = own * Math.max(link.nearness / nearness, 0.4);
      reached.set(link.from, Math.max(passed, reached.get(link.from) ?? 0));
      yield clue(link.from, kind, passed);
    }
    for (const { step, depth } of code) if (depth) yield clue(step, kind, own * KEPT.call ** depth);
  }
}

/** `lacking` are the links whose whole value shows some lack that the error points to. */
function* follow(evidence: Evidence, sign: Sign, lacking: ReadonlySet<Link>): Iterable<Clue> {
  const { slice, failure } = evidence;
  const showing = new Map<Link, ValuePart>();
  for (const link of slice.links) {
    const { value, fields } = link;
    const counts = (part: ValuePart) =>
      sign.anywhere || isUnder(part, fields) || (part === value?.parts[0] && sign.name !== "type");
    const part = value?.parts.find((one) => sign.shows(one, value) && counts(one));
    if (part) showing.set(link, part);
  }
  // An empty container that a later step fills is how accumulating starts.
  const isFilled = ({ name, to }: Link) =>
    slice.roles.get(to)?.outputs.some((out) => out.name === name && sizeOf(out.value) !== 0);
  // The steps from which the sign is handed on, unbroken, to the failure.
  const joined = new Set([failure.step]);
  const chief = [...showing.keys()].filter(({ share }) => share > ASIDE);
  for (const link of slice.links) {
    const handsOn = showing.has(link) || (sign.lack && lacking.has(link));
    if (handsOn && link.share > ASIDE && joined.has(link.to)) joined.add(link.from);
  }
  const byStep = groupBy([...showing.keys()], ({ from }) => from);
  // The length of nothing is zero, and its mean NaN: one lack comes of another.
  const starved = sign.lack ? slice.links.filter(({ share, value }) => share > ASIDE && sizeOf(value) === 0) : [];
  const given = new Set([...chief, ...starved.filter((link) => !isFilled(link))].map(({ to }) => to));
  const origins = [...byStep.keys()].filter((id) => !given.has(id)).length;
  const group = sign.asked ? "asked" : "odd";

  for (const [id, links] of byStep) {
    const [link] = links.toSorted((a, b) => b.nearness - a.nearness);
    if (!link || (sign.name === "empty" && links.every(isFilled))) continue;
    const isOrigin = !given.has(id);
    const strength = Math.sqrt((joined.has(id) ? 1 : link.nearness) / (isOrigin ? origins : byStep.size));
    const part = isOrigin ? "origin" : "carrier";
    const isWhole = showing.get(link) === link.value?.parts[0];
    const what = sign.name === "none" && isWhole ? `is ${link.value?.summary.preview}` : sign.says[isWhole ? 0 : 1];
    const why = isOrigin && (sign.asked || isWhole) ? `\`${link.name}\` ${what} after it` : undefined;
    yield* withCalled(evidence, clue(id, `${group}-${part}${joined.has(id) ? "" : "-apart"}`, strength, why));
    yield* withCalled(evidence, clue(id, `${group}-${sign.name}-${part}`, strength, why));
    const { inputs = [], work } = slice.roles.get(id) ?? {};
    if (!sign.asked || !joined.has(id)) continue;
    if (!isOrigin && work === "fields") yield* withCalled(evidence, clue(id, "reworks-the-sign", strength));
    if (isWhole && (sign.lack || sign.name === "lazy") && failure.step) yield clue(failure.step, "given-a-lack");
    if (!isOrigin) continue;
    if (isWhole && sign.lack) yield* withCalled(evidence, clue(id, "result-lacking", strength, why));
    if (inputs.some(({ value }) => value))
      yield clue(id, sign.lack ? "makes-the-lack" : "makes-the-sign", strength, why);
    else
      for (const { to } of links)
        if (to !== failure.step) yield* withCalled(evidence, clue(to, "first-user", strength));
    if (sign.lack) yield* above(evidence, id, "above-the-lack", strength);
    for (const { from, share } of inputs)
      if (share > ASIDE)
        yield clue(from, sign.lack ? "feeds-the-lack" : "feeds-the-sign", strength / Math.sqrt(inputs.length));
  }
}

export function* signs(evidence: Evidence): Iterable<Clue> {
  const all = [...oddities(evidence.failure), ...mentions(evidence)];
  const lacks = all.filter(({ lack, asked }) => lack && asked);
  const lacking = new Set(
    evidence.slice.links.filter(({ value }) =>
      lacks.some(({ shows }) => value?.parts[0] && shows(value.parts[0], value)),
    ),
  );
  for (const sign of all) yield* follow(evidence, sign, lacking);
}

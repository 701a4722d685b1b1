// The small changes to a step that undo common slips: a wrong operator, constant, key, variable or call, or a missing one.
import type { Language } from "../../analyzers/analysis.js";
import type { Evidence } from "./clues.js";
import { fieldsOf, onlyImports } from "./slice.js";
import { mask, NAME, stringsAt, stringsIn, variablesAt, variablesIn } from "./source.js";
import { isAlike } from "./spelling.js";

/** Puts `text` in place of `length` characters. `weight`, up to 1, is how seldom such a change helps by chance. */
interface Variant {
  readonly at: number;
  readonly length: number;
  readonly text: string;
  readonly weight: number;
}

/** What the rest of the program and the failure offer as replacements. */
interface Vocabulary {
  readonly language: Language;
  readonly message: string;
  /** The words in the steps' strings, and the keys and columns of their values. */
  readonly words: readonly string[];
  /** The strings that steps use as subscripts. */
  readonly fields: readonly string[];
  /** The variables that may have been meant in place of this one. */
  relatives(name: string): readonly string[];
}

interface Text extends Vocabulary {
  readonly source: string;
  readonly code: string;
}

/** Finding the variants takes time of its own, which no deadline interrupts. A longer step is mostly data. */
const LONGEST_SOURCE = 4000;
const MOST_WORDS = 500;

const groups = (...lists: string[]) => lists.map((list) => list.split(" "));
const TOKENS = [
  ...groups("< <= > >=", "== !=", "=== !==", "+ - *", "* / **", "/ // %", "+= -= =", "and or", "&& ||", "& |"),
  ...groups("True False", "true false", "break continue", "int float round", "list set", "min max", "any all"),
  ...groups("sum len", "sum mean median count nunique", "ceil floor", "idxmin idxmax", "argmin argmax", "first last"),
  ...groups("append extend", "keys values items", "lower upper", "head tail", "nlargest nsmallest", "pop popleft"),
  ...groups("map filter forEach", "find filter", "some every", "push unshift", "pop shift", "of in"),
];
const STRINGS = [[",", ", ", ";", " ", ":", "|", "=", "-", ">", "\\t", "\\n"], ...groups("left inner outer", "w a")];
const othersIn = (table: readonly string[][], word: string) =>
  table.flatMap((group) => (group.includes(word) ? group.filter((other) => other !== word) : []));

/** Past the bracket that closes the one at `open`. */
function endOfBracket(code: string, open: number): number {
  for (let at = open, depth = 0; at < code.length; at++) {
    depth += "([{".includes(code.charAt(at)) ? 1 : ")]}".includes(code.charAt(at)) ? -1 : 0;
    if (depth === 0) return at + 1;
  }
  return code.length;
}

/** Past the attributes, subscripts and calls that start at `at`. */
function endOfOperand(code: string, at: number): number {
  const more = /^(?:\.\w+|[[(])/.exec(code.slice(at))?.[0];
  return more ? endOfOperand(code, more.startsWith(".") ? at + more.length : endOfBracket(code, at)) : at;
}

function* replacing(code: string, pattern: RegExp, weight: number, by: (found: RegExpExecArray) => Iterable<string>) {
  for (const found of code.matchAll(pattern))
    for (const text of by(found)) yield { at: found.index, length: found[0].length, text, weight };
}

function* tokens({ code }: Text): Iterable<Variant> {
  yield* replacing(code, /\w+|=>|\*\*|\/\/|&&|\|\||[=!]==|[-+<>=!]=|[-+*/%<>&|]/g, 0.8, ([token]) =>
    othersIn(TOKENS, token),
  );
  yield* replacing(code, /(?<=^[ \t]+\w\S*) = /gm, 0.8, () => [" += "]);
  yield* replacing(code, /(?<=\bif \S+) in /g, 0.8, () => [" not in "]);
}

function* numbers({ code }: Text): Iterable<Variant> {
  const found = [...code.matchAll(/(?<![\w.])\d+(?:\.\d+)?(?![\w.])/g)];
  // In a table of data, some change to some entry often helps.
  const weight = 0.7 / Math.max(1, found.length / 4) ** 0.5;
  for (const { 0: text, index: at } of found) {
    const n = Number(text);
    const near = [n - 1, n + 1, -n, n / 10, n * 10, n / 100, n * 100, n - 10, Math.trunc(n / 10), Math.min(n, 1), 0];
    for (const [order, other] of [...new Set([n, ...near].map((value) => String(+value.toPrecision(12))))].entries())
      if (other !== text) yield { at, length: text.length, text: other, weight: weight * 0.93 ** order };
  }
}

function* strings({ source, language, words, fields }: Text): Iterable<Variant> {
  for (const { text, index: at } of stringsAt(source, language)) {
    const { length } = text;
    if (/^-?\d+(?:\.\d+)?$/.test(text)) yield { at: at - 1, length: length + 2, text, weight: 0.8 };
    for (const other of othersIn(STRINGS, text)) yield { at, length, text: other, weight: 0.8 };
    for (const other of fields.includes(text) ? fields : [])
      if (other !== text) yield { at, length, text: other, weight: 0.45 };
    for (const { 0: word, index } of text.matchAll(/\w+/g)) {
      for (const other of words.filter((one) => isAlike(one, word)))
        yield { at: at + index, length: word.length, text: other, weight: 0.9 };
    }
  }
}

function* variables({ code, relatives }: Text): Iterable<Variant> {
  const looped = [...code.matchAll(/\bfor ([\w, ()]+) in\b|\(([\w, [\]]+)\) =>/g)].flatMap(([, python, javascript]) =>
    variablesAt(python ?? javascript ?? "").map(({ name }) => name),
  );
  for (const { name, index: at } of variablesAt(code)) {
    for (const other of new Set(looped.includes(name) ? looped : relatives(name)))
      if (other !== name) yield { at, length: name.length, text: other, weight: 0.6 };
  }
  const pair = new RegExp(String.raw`(?<=[(,=] ?)(${NAME}[\w.]*)(, | [-/] )(${NAME}[\w.]*)(?= ?[,)\n]|$)`, "gu");
  yield* replacing(code, pair, 0.7, ([, first, between, second]) => [`${second}${between}${first}`]);
}

function* removals({ source, code }: Text): Iterable<Variant> {
  const removable = /\bnot |[!](?=[\w(])|, \w+=[^,()]*(?:\(~*\))?(?=[,)])|\[[-\w]*:[-\w:]*\]| [-+] 1\b/g;
  yield* replacing(code, removable, 0.7, () => [""]);
  for (const { 0: head, index: at } of code.matchAll(/\.?\b\w+(?=\()/g)) {
    const [open, end] = [at + head.length, endOfBracket(code, at + head.length)];
    yield { at, length: end - at, text: head.startsWith(".") ? "" : source.slice(open, end), weight: 0.3 };
  }
}

/** What is left out when the message matches, as a template in which `$` is the operand. */
const OMISSIONS: readonly (readonly [Language, RegExp, string])[] = [
  ["python", /\bstr\b|\bstring\b/, "int($) float($) str($) $.astype(float)"],
  ["python", /\bfloat\b/, "int($)"],
  ["python", /^KeyError|^AssertionError|^ValueError/, "$.strip() $.lower() $.upper() $.str.strip() $.str.lower()"],
  ["python", /^AssertionError|\b(?:NaN|NA|nan)\b/, "$.copy() $.dropna() $.fillna(0) $.drop_duplicates()"],
  ["python", /generator|iterator|\b(?:map|filter|zip|set|dict_\w+)\b|empty|^Assertion/, "list($) sorted($)"],
  ["python", /unpack|^TypeError|sequence/, "$.items() $.values() $[0]"],
  ["javascript", /^/, "Number($) $.trim() $.toLowerCase() [...$] $.map(Number)"],
];

const KEYWORD = /^(?:for|in|if|else|not|and|or|def|return|const|let|of|print|while|lambda|is|as|with)$/;

function* additions({ source, code, language, message }: Text): Iterable<Variant> {
  const templates = OMISSIONS.flatMap(([one, when, all]) =>
    one === language && when.test(message) ? all.split(" ") : [],
  );
  for (const { name, index: at } of variablesAt(code)) {
    const end = endOfOperand(code, at + name.length);
    const isTarget = /^ ?(?:[-+*/]?=(?!=)|in\b|of\b)/.test(code.slice(end, end + 4));
    if (isTarget || KEYWORD.test(name)) continue;
    for (const template of templates)
      yield { at, length: end - at, text: template.replace("$", () => source.slice(at, end)), weight: 0.5 };
  }
}

/** For each step of the slice. */
export function vocabularyOf({ program, failure, slice, values }: Evidence): (step: string) => Vocabulary {
  const { language } = program;
  const sources = slice.steps.map(({ source }) => source.slice(0, LONGEST_SOURCE));
  const quoted = sources.flatMap((source) => stringsIn(source, language)).flatMap((text) => text.match(/\w+/g) ?? []);
  const words = [...new Set([...values.flatMap(({ summary }) => fieldsOf(summary)), ...quoted])].slice(0, MOST_WORDS);
  const fields = [...new Set(sources.flatMap((source) => source.match(/(?<=\[["'])\w+(?=["']\])/g) ?? []))];
  // The variable that was meant is often in no step of the slice, for the very reason that it went unused.
  const flows = program.steps.map((step) => ({
    id: step.id,
    writes: onlyImports(step, program) ? [] : step.writes,
    names: variablesIn(mask(step.source, language)),
  }));
  return (step) => {
    const earlier = flows.slice(
      0,
      flows.findIndex(({ id }) => id === step),
    );
    const bound = new Set(earlier.flatMap(({ writes }) => writes));
    const relatives = (name: string) => {
      if (!bound.has(name)) return [];
      const linked = earlier.flatMap(({ writes, names }) =>
        writes.includes(name) ? names : names.includes(name) ? writes : [],
      );
      return [...linked.filter((other) => bound.has(other)), ...[...bound].filter((other) => isAlike(other, name))];
    };
    return { language, message: failure.message, words, fields, relatives };
  };
}

export function variantsOf(source: string, vocabulary: Vocabulary): Variant[] {
  if (source.length > LONGEST_SOURCE) return [];
  const text = { ...vocabulary, source, code: mask(source, vocabulary.language) };
  return [tokens, numbers, strings, variables, removals, additions].flatMap((find) => [...find(text)]);
}

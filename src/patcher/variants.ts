// The small changes to a step that undo common slips: a wrong operator, constant, key, variable or call, or a missing one.
import { OMISSIONS, REWRITES, STRINGS, TABLE, TOKENS } from "./slips.js";
import {
  assignment,
  boundBy,
  logicalLines,
  mask,
  startOfOperand,
  stringsAt,
  variablesAt,
  variablesIn,
} from "./source.js";
import { isAlike } from "./spelling.js";
import { LONGEST_SOURCE, type Vocabulary } from "./vocabulary.js";

interface Odds {
  /** How often such a change helps in the step at fault. The likeliest are tried first. */
  readonly chance: number;
  /** How seldom it helps in another, up to 1. */
  readonly weight: number;
}

/** Puts `text` in place of `length` characters. */
export interface Variant extends Odds {
  readonly at: number;
  readonly length: number;
  readonly text: string;
}

interface Text extends Vocabulary {
  readonly source: string;
  readonly code: string;
}

/** Rounded from what probing the development faults gave. */
const ODDS = {
  unkept: { chance: 0.08, weight: 1 },
  rewrite: { chance: 0.07, weight: 0.8 },
  extra: { chance: 0.08, weight: 0.9 },
  spelling: { chance: 0.06, weight: 0.8 },
  number: { chance: 0.06, weight: 0.6 },
  token: { chance: 0.04, weight: 0.7 },
  renaming: { chance: 0.04, weight: 0.6 },
  call: { chance: 0.035, weight: 0.6 },
  option: { chance: 0.025, weight: 0.9 },
  swap: { chance: 0.02, weight: 0.6 },
  omission: { chance: 0.015, weight: 0.5 },
  variable: { chance: 0.01, weight: 0.3 },
  field: { chance: 0.007, weight: 0.6 },
} satisfies Record<string, Odds>;

const KEYWORD =
  /^(?:for|in|if|elif|else|not|and|or|def|class|return|yield|const|let|var|of|new|function|print|console|while|lambda|is|as|with|assert|raise|throw|import|from|try|except|pass|break|continue|None|True|False|null|true|false)$/;

const othersIn = (table: readonly string[][], word: string) =>
  new Set(table.flatMap((group) => (group.includes(word) ? group.filter((other) => other !== word) : [])));

/** Past the bracket that closes the one at `open`. */
function endOfBracket(code: string, open: number): number {
  for (let at = open, depth = 0; at < code.length; at++) {
    depth += "([{".includes(code.charAt(at)) ? 1 : ")]}".includes(code.charAt(at)) ? -1 : 0;
    if (depth === 0) return at + 1;
  }
  return code.length;
}

/** Past the name, attributes, subscripts and calls that start at `at`. */
function endOfOperand(code: string, at: number): number {
  const more = /^(?:\.?[\w$]+|[[(])/.exec(code.slice(at))?.[0];
  return more ? endOfOperand(code, /[[(]/.test(more) ? endOfBracket(code, at) : at + more.length) : at;
}

function* tokens({ code }: Text): Iterable<Variant> {
  for (const { 0: token, index: at } of code.matchAll(/\w+|=>|\*\*|\/\/|&&|\|\||[=!]==|[-+<>=!]=|[-+*/%<>&|@]/g))
    for (const text of othersIn(TOKENS, token)) yield { at, length: token.length, text, ...ODDS.token };
}

function* rewrites({ source, code, language, message, wanted: [sought] }: Text): Iterable<Variant> {
  for (const { pattern, by, when, inStrings, language: only = language } of REWRITES) {
    if (only !== language || !(when?.test(message) ?? true)) continue;
    for (const found of (inStrings ? source : code).matchAll(new RegExp(pattern, `${pattern.flags}d`))) {
      const part = (_: string, name: string) =>
        name === "?" ? (sought ?? "") : source.slice(...(found.indices?.[Number(name) || 0] ?? [0, 0]));
      for (const template of by.filter((one) => sought !== undefined || !one.includes("$?")))
        yield {
          at: found.index,
          length: found[0].length,
          text: template.replace(/\$([&?\d])/g, part),
          ...ODDS.rewrite,
        };
    }
  }
}

function* numbers({ code, wanted }: Text): Iterable<Variant> {
  const found = [...code.matchAll(/(?<![\w.])\d+(?:\.\d+)?(?![\w.])/g)];
  // In a table of data, some change to some entry often helps.
  const rarity = 1 / Math.max(1, found.length / 4) ** 0.5;
  const quoted = wanted.map(Number).filter(Number.isFinite);
  for (const { 0: text, index: at } of found) {
    const n = Number(text);
    const near = [
      n - 1,
      n + 1,
      ...quoted,
      n / 10,
      n * 10,
      -n,
      0,
      n * 2,
      n / 2,
      n / 100,
      n * 100,
      n - 10,
      Math.min(n, 1),
    ];
    const others = new Set(near.filter((value) => value !== n).map((value) => String(+value.toPrecision(12))));
    for (const [order, other] of [...others].entries()) {
      const [chance, weight] = [ODDS.number.chance * rarity * 0.85 ** order, ODDS.number.weight * rarity];
      yield { at, length: text.length, text: other, chance, weight };
    }
  }
}

function* strings({ source, language, words, fields }: Text): Iterable<Variant> {
  for (const { text, index: at } of stringsAt(source, language)) {
    const { length } = text;
    if (/^-?\d+(?:\.\d+)?$/.test(text)) yield { at: at - 1, length: length + 2, text, ...ODDS.option };
    for (const other of othersIn(STRINGS, text)) yield { at, length, text: other, ...ODDS.option };
    for (const other of fields.includes(text) ? fields : [])
      if (other !== text) yield { at, length, text: other, ...ODDS.field };
    const isOneName = /^[\w-]+$/.test(text);
    for (const { 0: word, index } of text.matchAll(isOneName ? /.+/g : /\w+/g)) {
      for (const other of words.filter((one) => isAlike(one, word)))
        yield { at: at + index, length: word.length, text: other, ...ODDS.spelling };
    }
  }
}

/** A key or an attribute may have been given another name, and a value another spelling, than the failure asks for. */
function* renamings({ source, code, language, wanted, isLonely }: Text): Iterable<Variant> {
  const named = [...code.matchAll(/(?<=self\.|this\.)\w+|(?<=[(,{]\s{0,20}|^ {1,20})\w+(?=\s*[:=][^=])/gm)];
  const places = [...stringsAt(source, language), ...named.map(({ 0: text, index }) => ({ text, index }))];
  for (const { text, index: at } of places.filter(({ text }) => text.length < 40)) {
    const odds = isLonely(text) ? ODDS.renaming : ODDS.variable;
    for (const other of wanted.filter((one) => one !== text && !/^-?[\d.]+$/.test(one)))
      yield { at, length: text.length, text: other, ...odds };
  }
}

/** Two operands, arguments or subscripts the other way round. */
function* swaps({ source, code }: Text): Iterable<Variant> {
  for (const { 0: between, index } of code.matchAll(/, |: | ?[-/] ?|(?<=\])(?=\[)/g)) {
    const from = index + between.length;
    const at = between ? startOfOperand(code, index) : code.lastIndexOf("[", index - 1);
    const end = between ? endOfOperand(code, from) : endOfBracket(code, from);
    const [first, second] = [source.slice(at, index), source.slice(from, end)];
    const isData = ![at, from].some((start) => /[A-Za-z_$[]/.test(code.charAt(start)));
    const isOption = /^=[^=]/.test(code.slice(end, end + 2));
    if (
      first &&
      second &&
      first !== second &&
      !isData &&
      !isOption &&
      ![first, second].some((one) => KEYWORD.test(one))
    )
      yield { at, length: end - at, text: second + between + first, ...ODDS.swap };
  }
}

/** A result that is worked out and then neither kept nor returned. */
function* unkept({ source, language }: Text): Iterable<Variant> {
  const lines = logicalLines(source, language);
  const offsets = [0, ...[...source.matchAll(/\n/g)].map(({ index }) => index + 1)];
  for (const [number, line] of lines.entries()) {
    const text = line.text.slice(line.indent);
    const place = { at: (offsets[line.first - 1] ?? 0) + line.indent, length: text.length, ...ODDS.unkept };
    const top = lines.findLastIndex(({ indent }, other) => other <= number && !indent);
    const [head, ...body] = lines.slice(top, number + 1);
    const endsBlock =
      line.indent > (lines[number + 1]?.indent ?? 0) && /\bdef |function|=>|^class/.test(head?.code ?? "");
    if (!assignment(line) && !KEYWORD.test(/\w*/.exec(text)?.[0] ?? "")) {
      const target = /^[\w$]+(?:\[[^\]]+\])?(?=\.\w+\()/.exec(text)?.[0];
      if (target) yield { ...place, text: `${target} = ${text}` };
      if (endsBlock) yield { ...place, text: `return ${text}` };
    }
    if (!endsBlock || /^return\b/.test(text)) continue;
    const firstParameter = /\(+([\w$]+)[,)][^(]*$/.exec(head?.code ?? "")?.[1] ?? "";
    for (const name of new Set([...variablesIn(firstParameter), ...body.flatMap(boundBy)]))
      yield { ...place, text: `${text}\n${" ".repeat(body[0]?.indent ?? 0)}return ${name}` };
  }
}

function* variables({ code, relatives }: Text): Iterable<Variant> {
  const looped = [...code.matchAll(/\bfor ([\w, ()]+) in\b|\(([\w, [\]]+)\) =>/g)].flatMap(([, python, javascript]) =>
    variablesIn(python ?? javascript ?? ""),
  );
  for (const { name, index: at } of variablesAt(code)) {
    for (const other of new Set(looped.includes(name) ? looped : relatives(name)))
      if (other !== name) yield { at, length: name.length, text: other, ...ODDS.variable };
  }
}

const EXTRA =
  /\bnot |[!~](?=[a-z(])|, \w+=[^,()]*(?:\(~*\))?(?=[,)])|\[[-\w]*:[-\w:]*\]| [-+] 1\b|(?<=\()\w+=[^,()]*(?=\))|(?<=[\])])\[-?\d\]|, \d(?=\))|(?<=[=(:] ?)-(?=\w)|\.(?:T|values)\b(?!\()/g;

function* removals({ source, code }: Text): Iterable<Variant> {
  for (const { 0: extra, index: at } of code.matchAll(EXTRA))
    yield { at, length: extra.length, text: "", ...ODDS.extra };
  for (const { 0: head, index: at } of code.matchAll(/\.?\b\w+(?=\()/g)) {
    const [open, end] = [at + head.length, endOfBracket(code, at + head.length)];
    if (!KEYWORD.test(head))
      yield { at, length: end - at, text: head.startsWith(".") ? "" : source.slice(open, end), ...ODDS.call };
  }
}

function* omissions({ source, code, language, message, typeOf, hasTables }: Text): Iterable<Variant> {
  const relevant = OMISSIONS.filter((one) => one.language === language && one.when.test(message));
  for (const { name, index: at } of variablesAt(code)) {
    const end = endOfOperand(code, at);
    const before = code.slice(code.lastIndexOf("\n", at) + 1, at);
    const isBound =
      /^\s*$|\b(?:def|class|import|from|function|print|console)\b|\b(?:for|lambda)\b(?!.*(?:\bin\b|\bof\b|:))/.test(
        before,
      );
    const isTarget =
      /^ ?(?:[-+*/]?=(?!=)|of\b)/.test(code.slice(end, end + 4)) || (language !== "python" && code[end] === ":");
    if (isBound || isTarget || KEYWORD.test(name) || /^(?:len|range|zip|enumerate|Math|Object)$/.test(name)) continue;
    const type = end === at + name.length ? typeOf(name) : undefined;
    for (const { by, of } of relevant) {
      if (!(type === undefined ? hasTables || of !== TABLE : of.test(type))) continue;
      for (const template of by.split(" "))
        yield { at, length: end - at, text: template.replace("$", () => source.slice(at, end)), ...ODDS.omission };
    }
  }
}

export function variantsOf(source: string, vocabulary: Vocabulary): Variant[] {
  if (source.length > LONGEST_SOURCE) return [];
  const text = { ...vocabulary, source, code: mask(source, vocabulary.language) };
  const finders = [unkept, rewrites, removals, tokens, numbers, strings, renamings, swaps, omissions, variables];
  return finders.flatMap((find) => [...find(text)]);
}

// What a patch may not touch, and the ways of passing a check without meeting it.
import type { Language } from "../../analyzers/analysis.js";
import type { StepDefinition } from "../session/types.js";
import { isBuiltin } from "./known-names.js";
import { sourcesOf } from "./patch.js";
import {
  assignment,
  boundBy,
  boundIn,
  isDefinition,
  isImport,
  type Line,
  mask,
  splitAtSemicolons,
  statements,
  variablesIn,
} from "./source.js";

const ASSERTS = /(?:^|[\s:;.{])(?:assert\b|assert\w+\s*\(|expect\s*\(|raise\s+AssertionError|unittest\.main\()/;
const EXPECTATION = /^(?:expected|want|golden|(?:tol|atol|rtol|tolerance|eps|epsilon)$)|_expected$/i;
const asserts = (line: Line): boolean => !isImport(line) && ASSERTS.test(line.code);
const textOf = (lines: readonly Line[]): string => lines.map(({ text }) => text.trimEnd()).join("\n");

function isCheck(statement: readonly Line[]): boolean {
  const code = statement.map((line) => line.code).join("\n");
  // An assertion in an ordinary function guards that function; only a test function is a check.
  if (isDefinition(statement[0] as Line)) return statement.some(asserts) && /^\S.*\b(?:test|check|verify)/im.test(code);
  return statement.some(asserts) || (/^if\b/.test(code) && statement.length <= 3 && /\b(?:raise|throw)\b/.test(code));
}

const LITERAL_WORDS = /^(?:True|False|None|true|false|null|undefined|int|float|str|list|tuple|dict|set|round|Number)$/;

/** Whether the line assigns a value that no result of the program goes into. */
function setsConstant(line: Line | undefined): boolean {
  const sides = line && assignment(line);
  if (!sides || /[-+*/%|&^]$/.test(sides.target)) return false;
  const values = sides.value.replace(/(?<=[{,]\s*)\w+\s*:|\w+\s*=(?![=>])/g, "");
  return variablesIn(values).every((name) => LITERAL_WORDS.test(name) || EXPECTATION.test(name));
}

/** Tricks that make a failure go away and leave its cause. A patch may not add one. */
const EVASIONS: readonly (readonly [RegExp, string])[] = [
  [/(?:\b(?:sys|os|process)\._?|(?<![.\w]))(?:exit|quit)\s*\(|\bSystemExit\b/g, "ends the program early"],
  [
    /\bexcept\b(?:\s+\(?(?:Base)?Exception\b[^:\n]*|\s*):\s*(?:pass\b|\.\.\.|print\s*\()|\bcatch\s*(?:\(\w*\))?\s*\{\s*\}|\bsuppress\(\s*(?:Base)?Exception/g,
    "hides errors",
  ],
  [
    /\bdef\s+__(?:eq|ne|lt|le|gt|ge|bool|contains)__\b.*:\s*return\s+(?:True|False)\b|__eq__.{0,3}lambda.*:\s*True|\bmock\b.*\bANY\b/g,
    "makes comparisons always hold",
  ],
  [
    /\b(?:__)?builtins(?:__)?\b|\bsettrace\b|\bexcepthook\b|\bglobals\(\)\s*(?:\[|\.update)|(?<![.\w])(?:exec|eval)\s*\(/g,
    "tampers with the interpreter",
  ],
];

/** A line's calls and lookups, and the line itself. */
const operationsIn = ({ text }: Line): string[] => [
  text.trim(),
  ...(text.match(/\w+(?:\([^()]*\)|\[[^[\]]*\])/g) ?? []),
];

/**
 * The Python step's code, less what only looks like a trick in a function that `before` had too: `eval` of a computed
 * text, and a catch-all around new work, after which the function goes on to return. Around old work it hides the failure.
 */
function withoutOrdinaryCode(source: string, before: string): string {
  const old = statements(before, "python");
  const nameOf = (lines: Line[]) => lines.map(({ code }) => /^(?:async\s+)?def\s+(\w+)/.exec(code)?.[1]).find(Boolean);
  const functions = new Set(old.map(nameOf).filter(Boolean));
  const oldWork = new Set(old.flat().flatMap(operationsIn));
  const isOrdinaryHandler = (lines: Line[], at: number, { code, indent }: Line) => {
    if (!/^\s*except\b/.test(code)) return false;
    const start = lines.findLastIndex(
      (line, index) => index < at && line.indent === indent && /^\s*try\b/.test(line.code),
    );
    const guardsOldWork = lines.slice(start, at).some((line) => operationsIn(line).some((work) => oldWork.has(work)));
    return !guardsOldWork && lines.slice(at).some((line) => line.indent <= indent && /^\s*return\s+\S/.test(line.code));
  };
  return statements(source, "python")
    .flatMap((lines) =>
      lines.map((line, at) => {
        if (!line.indent || !functions.has(nameOf(lines))) return line.code;
        const code = line.code.replace(/\beval\s*\((?=\s*\w)/g, "(");
        return isOrdinaryHandler(lines, at, line) ? code.replace("except", "") : code;
      }),
    )
    .join("\n");
}

export class Protection {
  /** No step fails and the caller has no checks. With no check step either, `eval` and the like evade nothing. */
  onlyRequested = false;
  /** For each check step, the statements that must stay as they are: all up to its last assertion. */
  readonly #fixed = new Map<string, Line[][]>();
  readonly #whole = new Set<string>();
  readonly #original: readonly StepDefinition[];
  readonly #language: Language;

  /** `named` are check steps too, whatever they hold. */
  constructor(steps: readonly StepDefinition[], language: Language, named: readonly string[] = []) {
    this.#original = steps;
    this.#language = language;
    const tests = new Set<string>();
    for (const { id, source } of steps) {
      if (!named.includes(id) && !/assert|expect|unittest|raise|throw/i.test(source) && !tests.size) continue;
      const all = statements(source, language);
      const callsTest = (lines: Line[]) => lines.some(({ code }) => variablesIn(code).some((name) => tests.has(name)));
      for (const lines of all) {
        if (isCheck(lines) && isDefinition(lines[0] as Line))
          for (const name of boundIn(textOf(lines), language)) tests.add(name);
      }
      const count = named.includes(id)
        ? all.length
        : all.findLastIndex((lines) => isCheck(lines) || callsTest(lines)) + 1;
      if (count) this.#fixed.set(id, all.slice(0, count));
      const restOnlyPrints = all.slice(count).every(([head]) => /^(?:print|console\.log)\(/.test(head?.code ?? ""));
      if (named.includes(id) || (count && restOnlyPrints)) this.#whole.add(id);
    }
  }

  get checks(): string[] {
    return [...this.#fixed.keys()];
  }

  /** Whether no patch may change the step, or the part of it that holds this line. */
  covers(id: string, line?: number): boolean {
    return this.#whole.has(id) || (line !== undefined && line <= (this.#fixed.get(id)?.at(-1)?.at(-1)?.last ?? 0));
  }

  /** Why the patched program is not acceptable, if it is not. `checked` are variables that check functions read. */
  objection(steps: readonly StepDefinition[], checked: readonly string[] = []): string | undefined {
    const [old, now] = [sourcesOf(this.#original), sourcesOf(steps)];
    for (const [id, fixed] of this.#fixed) {
      const source = now.get(id);
      if (source === old.get(id)) continue;
      if (source === undefined) return `removes the check in step ${id}`;
      const kept = statements(source, this.#language).slice(0, fixed.length);
      if (this.#whole.has(id) || textOf(kept.flat()) !== textOf(fixed.flat())) return `edits the check in step ${id}`;
    }
    const order = (list: readonly StepDefinition[]) =>
      list.map(({ id }) => id).filter((id) => old.has(id) && now.has(id));
    const [was, is] = [order(this.#original), order(steps)];
    const moved = this.checks.find((id) => was.indexOf(id) !== is.indexOf(id));
    if (moved) return `moves the check in step ${moved}`;

    const codeOf = (id: string, source: string) =>
      this.#language === "python" ? withoutOrdinaryCode(source, old.get(id) ?? "") : mask(source, this.#language);
    const changedCode = (from: Map<string, string>, to: Map<string, string>) =>
      [...from].map(([id, source]) => (to.get(id) === source ? "" : codeOf(id, source))).join("\n");
    const [removed, added] = [changedCode(old, now), changedCode(now, old)];
    for (const [pattern, what] of this.onlyRequested && !this.#fixed.size ? [] : EVASIONS) {
      if ((added.match(pattern)?.length ?? 0) > (removed.match(pattern)?.length ?? 0)) return what;
    }
    for (const [id, fixed] of this.#fixed) {
      const why = this.#bypass(
        steps,
        id,
        fixed
          .flat()
          .map(({ code }) => code)
          .join("\n"),
      );
      if (why) return `${why}, which bypasses the check in step ${id}`;
    }
    const why = checked.length ? this.#bypass(steps, undefined, checked.join(" ")) : undefined;
    return why && `${why}, which bypasses a check`;
  }

  /** Compares what sets each name in the check's `code`, before the patch and after it. */
  #bypass(steps: readonly StepDefinition[], check: string | undefined, code: string): string | undefined {
    const linesBefore = (list: readonly StepDefinition[]) =>
      list
        .slice(0, check === undefined ? undefined : list.findIndex(({ id }) => id === check))
        .flatMap(({ source }) => statements(source, this.#language))
        .flatMap((lines) => (isDefinition(lines[0] as Line) ? lines.filter(({ indent }) => !indent) : lines))
        .flatMap(splitAtSemicolons);
    const [old, now] = [linesBefore(this.#original), linesBefore(steps)];
    for (const name of new Set(variablesIn(code))) {
      const sets = (line: Line) =>
        line.code.includes(name) && (boundBy(line).includes(name) || line.code.trimStart().startsWith(`${name}.`));
      const [was, is] = [old.filter(sets), now.filter(sets)];
      if (textOf(was) === textOf(is)) continue;
      if (was.length && EXPECTATION.test(name)) return `changes \`${name}\``;
      const provided = was.length ? was.every(isImport) : isBuiltin(name, this.#language);
      if (provided && is.some((line) => !isImport(line) && boundBy(line).includes(name)))
        return `redefines \`${name}\``;
      const last = is.at(-1);
      const isNew = !was.some(({ text }) => text === last?.text);
      // Correcting a constant is a repair. Putting one in place of a computed value, or on top of it, is not.
      const corrected = setsConstant(was.at(-1)) && is.length <= was.length;
      if (was.length && setsConstant(last) && isNew && !corrected) return `sets \`${name}\` to a constant`;
    }
    return undefined;
  }
}

// A rough reading of source text. The analyzers are exact, but they reject the broken code that a patcher is handed,
// keep no positions, and on CPython would have to boot Pyodide. Nothing here decides what is stale.
import type { Language } from "../../analyzers/analysis.js";

export interface Line {
  readonly text: string;
  /** `text` with its comments and the content of its strings blanked, at the same offsets. */
  readonly code: string;
  /** Counting from 1. */
  readonly first: number;
  readonly last: number;
  readonly indent: number;
}

const QUOTED = String.raw`"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'`;
const TOKENS: Record<Language, RegExp> = {
  python: new RegExp(
    String.raw`#.*|(?:\b[rRbBfFuU]{1,2})?(?:"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|${QUOTED})`,
    "g",
  ),
  javascript: new RegExp(String.raw`\/\/.*|\/\*[^]*?\*\/|\x60(?:\\[^]|[^\x60\\])*\x60|${QUOTED}`, "g"),
};
const isComment = (token: string): boolean => token[0] === "#" || token[0] === "/";
const blank = (text: string): string => text.replace(/[^\n]/g, " ");
// Not spaces: patterns that skip white space would take quadratic time over a long string.
const filled = (text: string): string => text.replace(/[^\n]+/g, (run) => "~".repeat(run.length));

/** Blanks comments, and turns each string into `(~~)`, which keeps the fields of f-strings and templates. */
export function mask(source: string, language: Language): string {
  return source.replace(TOKENS[language], (token) => {
    if (isComment(token)) return blank(token);
    const inner = token.slice(1, -1);
    const field = /^r?f/i.test(token) ? /((?<!\{)\{[^{}:!]*)/ : token[0] === "`" ? /(\$\{[^{}]*)/ : undefined;
    const kept = (field ? inner.split(field) : [inner]).map((part, index) =>
      index % 2 ? mask(part, language).replace(/^\$?\{/, blank) : filled(part),
    );
    return `(${kept.join("")})`;
  });
}

/** The contents of the string literals, and where each starts. */
export const stringsAt = (source: string, language: Language) =>
  [...source.matchAll(TOKENS[language])].flatMap(({ 0: token, index }) => {
    const [, prefix = "", quote = "", text] = /^([a-z]*)("""|'''|["'`])([\s\S]*)\2$/i.exec(token) ?? [];
    return text === undefined ? [] : [{ text, index: index + prefix.length + quote.length }];
  });
export const stringsIn = (source: string, language: Language): string[] =>
  stringsAt(source, language).map(({ text }) => text);

export const NAME = String.raw`[\p{L}_$][\p{L}\p{N}_$]*`;
const NOT_IN_NAME = String.raw`(?<![\p{L}\p{N}_$])`;
const VARIABLE = new RegExp(String.raw`${NOT_IN_NAME}(?<!(?<!\.)\.)${NAME}`, "gu");

/** Where each name that is not an attribute stands. */
export const variablesAt = (code: string) =>
  [...code.matchAll(VARIABLE)].map(({ 0: name, index }) => ({ name, index }));
export const variablesIn = (code: string): string[] => code.match(VARIABLE) ?? [];

/** Where the name that ends at `end` starts, with its attributes, subscripts and calls. */
export function startOfOperand(code: string, end: number): number {
  let start = end;
  for (let depth = 0; start > 0; start--) {
    const character = code.charAt(start - 1);
    depth += ")]".includes(character) ? 1 : "([".includes(character) ? -1 : 0;
    if (depth < 0 || (depth === 0 && !/[\w$.([]/.test(character))) break;
  }
  return start;
}

/** Lines of code, each joined with those that continue it. */
export function logicalLines(source: string, language: Language): Line[] {
  const texts = source.split("\n");
  const codes = mask(source, language).split("\n");
  const lines: Line[] = [];
  for (let at = 0; at < codes.length; at++) {
    if (!codes[at]?.trim()) continue;
    const first = at;
    for (let depth = 0; at < codes.length - 1; at++) {
      const code = codes[at] ?? "";
      depth += (code.match(/[([{]/g)?.length ?? 0) - (code.match(/[)\]}]/g)?.length ?? 0);
      const opensBlock =
        language === "javascript" && at === first && /(\)|=>|\b(else|try|do|class .*))\s*\{\s*$/.test(code);
      const chained = language === "javascript" && /^\s*(\??\.|&&|\|\||[?:])/.test(codes[at + 1] ?? "");
      if (opensBlock || (depth <= 0 && !chained && !/\\\r?$/.test(code))) break;
    }
    const join = (parts: string[]) => parts.slice(first, at + 1).join("\n");
    const code = join(codes);
    lines.push({ text: join(texts), code, first: first + 1, last: at + 1, indent: code.search(/\S/) });
  }
  return lines;
}

/** The top-level statements, each as its lines. */
export function statements(source: string, language: Language): Line[][] {
  const groups: Line[][] = [];
  for (const line of logicalLines(source, language)) {
    const open = groups.at(-1);
    const continues = line.indent > 0 || /^(?:[)\]}]|(?:else|elif|except|finally|catch)\b)/.test(line.code);
    if (open && (continues || open.at(-1)?.code.startsWith("@"))) open.push(line);
    else groups.push([line]);
  }
  return groups;
}

export const isImport = ({ code }: Line): boolean =>
  /^\s*(?:import\b(?!\s*[(.])|from\s+\S+\s+import\b)|=\s*(?:require|process\.getBuiltinModule)\(/.test(code);
export const isDefinition = ({ code }: Line): boolean =>
  /^\s*(?:@|(?:export\s+)?(?:async\s+)?(?:def|class|function)\b)|^\s*(?:const|let|var)\b[^=]*=[^=]*=>\s*\{\s*$/.test(
    code,
  );

/** The two sides of a plain assignment, as masked code. */
export function assignment({ code }: Line): { readonly target: string; readonly value: string } | undefined {
  const found =
    /^\s*(?:export\s+)?(?:(?:const|let|var)\s+)?((?:[^=(]|\([^=()]*\))*?[^=!<>\s(])\s*=(?![=>])([\s\S]*)$/.exec(code);
  if (!found?.[1] || /^(?:if|elif|while|for|assert|return|def|with)\b/.test(found[1])) return undefined;
  return { target: found[1], value: found[2] ?? "" };
}

/** The names that a line binds or assigns into. */
export function boundBy(line: Line): string[] {
  const { code } = line;
  if (/^\s*(?:import|from)\b/.test(code)) {
    const names = code.replace(/^\s*from\s+\S+|\bimport\b|\bfrom\b[\s\S]*|[\w.*]+\s+as\b/g, " ");
    return variablesIn(names);
  }
  const head =
    /^\s*(?:export\s+)?(?:async\s+)?(?:(?:def|class|function\*?)\s+([^\s(:{]+)|for\b(.*?)\b(?:in|of)\b|with\b.*\bas\b(.*):)/.exec(
      code,
    );
  const target = head
    ? (head[1] ?? head[2] ?? head[3])
    : assignment(line)?.target.replace(/(?<=\S)\[[\s\S]*|:[^,}]*$/, "");
  return variablesIn(target ?? "").filter((name) => !/^(?:const|let|var)$/.test(name));
}

/** The names that a step binds or assigns into, outside its functions and classes. */
export function boundIn(source: string, language: Language): Set<string> {
  const outside = (lines: Line[]) =>
    lines[0] && isDefinition(lines[0]) ? lines.filter(({ indent }) => !indent) : lines;
  return new Set(statements(source, language).flatMap(outside).flatMap(boundBy));
}

/** The parts of a line that semicolons separate. */
export const splitAtSemicolons = (line: Line): Line[] =>
  [...line.code.matchAll(/[^;\s][^;]*/g)].map(({ 0: code, index }) => ({
    ...line,
    code,
    text: line.text.slice(index, index + code.length),
  }));

/** Every line that bears on the given one within its step: itself, the heads around it, and what sets its names. */
export function linesBehind(all: readonly Line[], line: number): Line[] {
  const lines = all.filter(({ first }) => first <= line);
  const found = lines.splice(-1);
  const names = new Set(found.flatMap(({ code }) => variablesIn(code)));
  let indent = found[0]?.indent ?? 0;
  for (const earlier of lines.reverse()) {
    const changed = [...boundBy(earlier), /^\s*([^\s.(]+)\./.exec(earlier.code)?.[1] ?? ""];
    if (earlier.indent >= indent && !changed.some((name) => names.has(name))) continue;
    indent = Math.min(indent, earlier.indent);
    found.push(earlier);
    for (const name of variablesIn(earlier.code)) names.add(name);
  }
  return found;
}

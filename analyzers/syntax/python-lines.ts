// Python's logical lines and top-level statements. They are put together from the parser's tokens and not from its
// tree, because the tree of code that does not parse is a guess. Such code is left for the kernel to reject, so a
// split must never turn it into pieces that do parse.
import { type Span, withTree } from "./tree.js";

/** From the first token to the last. */
export interface LogicalLine extends Span {
  readonly indented: boolean;
  /** False if a bracket or a string is open at the end of the text. */
  readonly closed: boolean;
  /** The offsets of the semicolons outside brackets. */
  readonly semicolons: readonly number[];
}

const COMPOUND = /^(?:@|(?:if|elif|else|for|while|try|except|finally|with|def|class|async)(?!\p{ID_Continue}))/u;
const CLAUSE = /^(?:elif|else|except|finally)(?!\p{ID_Continue})/u;
const TOKEN_TYPES = ["string", "string_start", "comment", ";", "(", "[", "{", ")", "]", "}"];

/** The strings, comments, brackets and semicolons, by where each starts. */
function tokensOf(text: string): Map<number, { type: string; end: number }> {
  return withTree(text, "python", (root) => {
    const tokens = new Map<number, { type: string; end: number }>();
    for (const { type, startIndex, endIndex } of root.descendantsOfType(TOKEN_TYPES)) {
      // An empty token is one that the parser made up, to get past an error.
      if (endIndex > startIndex && !tokens.has(startIndex)) tokens.set(startIndex, { type, end: endIndex });
    }
    return tokens;
  });
}

function linesOf(text: string): LogicalLine[] {
  const tokens = tokensOf(text);
  const lines: LogicalLine[] = [];
  for (let at = 0; at < text.length; at++) {
    const line = { start: -1, end: -1, indented: false, closed: true, semicolons: [] as number[] };
    let depth = 0;
    while (at < text.length && (depth > 0 || !"\r\n".includes(text.charAt(at)))) {
      const { type, end } = tokens.get(at) ?? { type: text.charAt(at), end: at + 1 };
      if (type === "comment") at = end;
      else if (type === "\\" && "\r\n".includes(text[end] ?? "\\")) at = end + (text.startsWith("\r\n", end) ? 2 : 1);
      else if (" \t\f\r\n".includes(type)) {
        if (line.start < 0) line.indented = type !== "\f";
        at = end;
      } else {
        if (line.start < 0) line.start = at;
        if ("([{".includes(type)) depth++;
        else if (")]}".includes(type)) depth = Math.max(0, depth - 1);
        else if (type === ";" && depth === 0) line.semicolons.push(at);
        // An opening quote that is no part of a string was never closed.
        else if (type === "string_start" && /"""|'''/.test(text.slice(at, end))) line.closed = false;
        at = line.end = line.closed ? end : text.length;
      }
    }
    if (line.start >= 0) lines.push({ ...line, closed: line.closed && depth === 0 });
  }
  return lines;
}

/**
 * The lines that hold code. A physical line that starts a logical line and matches `foreign`, such as an IPython
 * magic, is not read as Python: it is one logical line, with any lines that backslashes join to it.
 */
export function logicalLines(text: string, foreign?: RegExp): LogicalLine[] {
  const physical = foreign ? [...text.matchAll(/(?:[^\r\n\\]|\\(?:\r\n|[\s\S])?)+/g)] : [];
  let masked = physical.filter(([line]) => foreign?.test(line)).map(({ 0: line, index }) => ({ line, index }));
  for (;;) {
    let [python, from] = ["", 0];
    for (const { line, index } of masked) {
      python += text.slice(from, index) + line.replace(/\S[\s\S]*/, (code) => "x".repeat(code.length));
      from = index + line.length;
    }
    const lines = linesOf(python + text.slice(from));
    // Inside a string or a bracket, such a line is Python after all, and may be the one that closes it.
    const inner = masked.find(({ index }) => lines.some(({ start, end }) => start < index && index < end));
    if (!inner) return lines;
    masked = masked.filter((other) => other !== inner);
  }
}

export const isCompound = (code: string): boolean => COMPOUND.test(code);

/** Whether the statement is an expression alone. */
export function isExpression(code: string): boolean {
  return withTree(code, "python", (root) => {
    const [statement, ...more] = root.children.filter(({ type }) => type !== "comment");
    if (root.hasError || more.length || statement?.type !== "expression_statement") return false;
    return !/assignment|yield/.test(statement.firstChild?.type ?? "");
  });
}

/** Whether the line belongs to the statement whose last line was `before`. */
export function continues(text: string, line: LogicalLine, before: LogicalLine | undefined): boolean {
  if (!before) return false;
  const decorated = !before.indented && text[before.start] === "@";
  return line.indented || decorated || CLAUSE.test(text.slice(line.start, line.start + 8));
}

/** The simple statements that `;` separates on a line. */
function separate(text: string, { start, end, semicolons }: LogicalLine): Span[] {
  const parts = [start - 1, ...semicolons].map((before, index) => {
    const part = text.slice(before + 1, semicolons[index] ?? end).replace(/\\(?=[\r\n])/g, " ");
    return { start: before + 1 + part.length - part.trimStart().length, end: before + 1 + part.trimEnd().length };
  });
  if (semicolons.at(-1) === end - 1) parts.pop();
  const simple = parts.every((part) => part.end > part.start && !isCompound(text.slice(part.start, part.end)));
  return simple ? parts : [{ start, end }];
}

/** The top-level statements, each from its first token to its last. */
export function pythonStatements(text: string): Span[] {
  const statements: Span[] = [];
  let before: LogicalLine | undefined;
  for (const line of logicalLines(text)) {
    const { start, end } = line;
    if (continues(text, line, before)) statements.push({ start: statements.pop()?.start ?? start, end });
    else if (line.indented) statements.push({ start: text.lastIndexOf("\n", start) + 1, end });
    else if (!line.semicolons.length) statements.push({ start, end });
    else for (const part of separate(text, line)) statements.push(part);
    before = line;
  }
  return statements;
}

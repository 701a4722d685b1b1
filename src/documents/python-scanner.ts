// Finds Python's logical lines and top-level statements without a Python. It knows only what moves their
// boundaries: strings, comments, brackets and continuation lines. Source that does not parse is left for the kernel
// to reject, so a split must never turn it into pieces that do.
import { lineEnd, nextLine } from "./text.js";
import type { Span } from "./types.js";

/** From the first token to the last. */
export interface LogicalLine extends Span {
  readonly indented: boolean;
  /** False if a bracket or a string is open at the end of the text. */
  readonly closed: boolean;
  /** The offsets of `;`, `:` and each assignment's `=` outside brackets and before any `lambda` of the statement. */
  readonly marks: readonly number[];
  /** Where the following line starts. */
  readonly next: number;
}

const WORD = /[\w\u0080-\uffff]+/y;
const COMPOUND = /^(?:@|(?:if|elif|else|for|while|try|except|finally|with|def|class|async)(?![\w\u0080-\uffff]))/;
const CLAUSE = /^(?:elif|else|except|finally)(?![\w\u0080-\uffff])/;
const SIMPLE =
  /^(?:import|from|del|pass|raise|assert|return|global|nonlocal|break|continue|yield)(?![\w\u0080-\uffff])/;
/** Python refuses f-strings nested deeper than this. */
const MAX_NESTING = 150;

const isNewline = (character: string | undefined) => character === "\n" || character === "\r";
const isQuote = (character: string | undefined) => character === '"' || character === "'";

/** The end of the token at `at`, taking a whole string literal as one. Infinity if a long string never ends. */
function skipToken(text: string, at: number, nesting: number): number {
  WORD.lastIndex = at;
  const word = WORD.exec(text)?.[0] ?? "";
  const after = at + word.length;
  if (!isQuote(text[after])) return word ? after : at + 1;
  const quote = text.startsWith(text.charAt(after).repeat(3), after)
    ? text.slice(after, after + 3)
    : text.charAt(after);
  const fields = /^(?:[ft]r?|r[ft])$/i.test(word) && nesting < MAX_NESTING;
  for (let i = after + quote.length; i < text.length; ) {
    if (text.startsWith(quote, i)) return i + quote.length;
    if (isNewline(text[i]) && quote.length === 1) return i;
    if (text[i] === "\\") {
      if (fields && text[i + 1] === "{") i++;
      else i = isNewline(text[i + 1]) ? nextLine(text, i) : i + 2;
    } else if (fields && text[i] === "{") {
      i = text[i + 1] === "{" ? i + 2 : skipField(text, i + 1, quote, nesting + 1);
    } else i++;
  }
  return Infinity;
}

/** The end of an f-string's `{…}`, which holds code, and after a colon text with fields of its own. */
function skipField(text: string, from: number, quote: string, nesting: number): number {
  let depth = 0;
  let inFormat = false;
  for (let at = from; at < text.length; ) {
    const character = text.charAt(at);
    if (character === "}" && depth === 0) return at + 1;
    if (inFormat) {
      if (text.startsWith(quote, at)) return at;
      at = character === "{" && nesting < MAX_NESTING ? skipField(text, at + 1, quote, nesting + 1) : at + 1;
      continue;
    }
    if ("([{".includes(character)) depth++;
    else if (")]}".includes(character)) depth = Math.max(0, depth - 1);
    else if (character === ":" && depth === 0) inFormat = true;
    at = character === "#" ? lineEnd(text, at) : skipToken(text, at, nesting);
  }
  return Infinity;
}

/** The logical line that starts on the line at `from`. It is empty if that line is blank or a comment. */
export function logicalLine(text: string, from: number): LogicalLine {
  const marks: number[] = [];
  let start = -1;
  let end = from;
  let depth = 0;
  let indented = false;
  let inLambda = false;
  let at = from;
  while (at < text.length && !(depth === 0 && isNewline(text[at]))) {
    const character = text.charAt(at);
    if (character === "#") at = lineEnd(text, at);
    else if (character === "\\" && isNewline(text[at + 1])) at = nextLine(text, at);
    else if (" \t\f\r\n".includes(character)) {
      if (start < 0) indented = character !== "\f";
      at++;
    } else {
      if (start < 0) start = at;
      if ("([{".includes(character)) depth++;
      else if (")]}".includes(character)) depth = Math.max(0, depth - 1);
      end = /^[=!]=/.test(text.slice(at, at + 2)) ? at + 2 : skipToken(text, at, 0);
      if (depth === 0) {
        const token = text.slice(at, Math.min(end, at + 7));
        const compares = /(?:^|[^<])<$|(?:^|[^>])>$/.test(text.slice(Math.max(0, at - 2), at));
        if (token === ";" || (!inLambda && (token === ":" || (token === "=" && !compares)))) marks.push(at);
        if (token === ";" || token === "lambda") inLambda = token === "lambda";
      }
      at = end;
    }
  }
  const closed = depth === 0 && end !== Infinity;
  end = Math.min(end, text.length);
  return {
    start: start < 0 ? end : start,
    end,
    indented,
    closed,
    marks,
    next: nextLine(text, Math.min(at, text.length)),
  };
}

export const isCompound = (code: string): boolean => COMPOUND.test(code);

/** Whether the statement is an expression alone. */
export function isExpression(code: string): boolean {
  const line = logicalLine(code, 0);
  const alone = line.closed && line.end > line.start && line.next >= code.length && line.marks.length === 0;
  return alone && !COMPOUND.test(code) && !SIMPLE.test(code);
}

/** Whether the line belongs to the statement whose last line was `before`. */
export function continues(text: string, line: LogicalLine, before: LogicalLine | undefined): boolean {
  if (!before) return false;
  const decorated = !before.indented && text[before.start] === "@";
  return line.indented || decorated || CLAUSE.test(text.slice(line.start, line.start + 8));
}

/** The simple statements that `;` separates on a line. */
function separate(text: string, line: LogicalLine): Span[] {
  const semicolons = line.marks.filter((at) => text[at] === ";");
  if (semicolons.length === 0) return [line];
  const parts = [line.start - 1, ...semicolons].map((before, index) => {
    const part = logicalLine(text.slice(before + 1, semicolons[index] ?? line.end), 0);
    return { start: before + 1 + part.start, end: before + 1 + part.end };
  });
  if (semicolons.at(-1) === line.end - 1) parts.pop();
  const simple = parts.every(({ start, end }) => end > start && !COMPOUND.test(text.slice(start, end)));
  return simple ? parts : [line];
}

/** The top-level statements, each from its first token to its last. */
export function pythonStatements(text: string): Span[] {
  const statements: Span[] = [];
  let before: LogicalLine | undefined;
  for (let at = 0; at < text.length; ) {
    const line = logicalLine(text, at);
    if (line.end > line.start) {
      if (continues(text, line, before)) statements.push({ start: statements.pop()?.start ?? at, end: line.end });
      else if (line.indented) statements.push({ start: at, end: line.end });
      else for (const { start, end } of separate(text, line)) statements.push({ start, end });
      before = line;
    }
    at = line.next;
  }
  return statements;
}

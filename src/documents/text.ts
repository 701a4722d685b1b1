import { StepgraphError } from "../base/errors.js";
import type { Span } from "./types.js";

export const badFile = (message: string, cause?: unknown): StepgraphError =>
  new StepgraphError("BAD_FILE", message, { cause });

export const withLineFeeds = (text: string): string => text.replace(/\r\n?/g, "\n");

/** The line end that the text uses first. */
export const newlineOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

export function lineStart(text: string, at: number): number {
  while (at > 0 && text[at - 1] !== "\n" && text[at - 1] !== "\r") at--;
  return at;
}

export function lineEnd(text: string, at: number): number {
  while (at < text.length && text[at] !== "\n" && text[at] !== "\r") at++;
  return at;
}

export function nextLine(text: string, at: number): number {
  const end = lineEnd(text, at);
  return Math.min(text.length, end + (text.startsWith("\r\n", end) ? 2 : 1));
}

/** Gives the line, counting from 1, that an offset lies on. */
export function lineFinder(text: string): (at: number) => number {
  const ends = Array.from(text.matchAll(/\r\n?|\n/g), (match) => match.index);
  return (at) => {
    let low = 0;
    for (let high = ends.length; low < high; ) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) < at) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}

/** The span less its blank first lines and its trailing white space. */
export function trimmed(text: string, { start, end }: Span): Span {
  const inner = text.slice(start, end);
  const first = inner.search(/\S/);
  if (first < 0) return { start, end: start };
  return { start: start + lineStart(inner, first), end: start + inner.trimEnd().length };
}

export interface Splice extends Span {
  readonly text: string;
}

/** Insertions at one place keep their order, and come before a replacement that starts there. */
export function spliced(text: string, splices: readonly Splice[]): string {
  let result = "";
  let at = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(at, Math.max(at, splice.start)) + splice.text;
    at = Math.max(at, splice.end);
  }
  return result + text.slice(at);
}

// Scripts of either language, plain or with cell markers: where their steps lie, and how to change them in place.
import { formatMarker, parseMarker } from "./markers.js";
import { pythonStatements } from "./python-scanner.js";
import {
  lineEnd,
  lineFinder,
  lineStart,
  newlineOf,
  nextLine,
  type Splice,
  spliced,
  trimmed,
  withLineFeeds,
} from "./text.js";
import type { Document, Layout, Piece, Placed, Span } from "./types.js";

export interface Outline {
  /** The starts of the marker lines. */
  readonly markers: readonly number[];
  /** In the order in which they take effect. */
  statements(): readonly Span[];
}

interface Located extends Piece {
  readonly code: Span;
  /** What goes when the step does: the code with its marker, or its lines. */
  readonly block: Span;
}

type Language = Document["language"];

const COMMENTS = { python: /(?:\s+|#[^\r\n]*)*/y, javascript: /(?:\s+|(?:\/\/|#!)[^\r\n]*|\/\*[\s\S]*?\*\/)*/y };

/** Where the first thing that is no comment starts. */
export function codeStart(text: string, language: Language): number {
  COMMENTS[language].lastIndex = 0;
  return COMMENTS[language].exec(text)?.[0].length ?? 0;
}

export function scriptLayout(text: string, language: Language, outline: Outline): Layout {
  const warnings: string[] = [];
  const kind = outline.markers.length > 0 ? "cells" : "script";
  const pieces = kind === "cells" ? cells(text, language, outline.markers, warnings) : statements(text, outline);
  const marker = kind === "cells" ? (placed: Placed) => formatMarker(placed.step, language) : undefined;
  return { kind, pieces, warnings, rewrite: async (steps) => rewrite(text, pieces, steps, marker) };
}

function statements(text: string, outline: Outline): Located[] {
  const lineOf = lineFinder(text);
  return outline.statements().map(({ start, end }) => {
    const alone = text.slice(lineStart(text, start), start).trim() === "" && endsLine(text, end);
    const block = alone ? { start: lineStart(text, start), end: nextLine(text, end) } : { start, end };
    return { text: withLineFeeds(text.slice(start, end)), line: lineOf(start), tags: [], code: { start, end }, block };
  });
}

const endsLine = (text: string, at: number) => /^[\s;]*(?:$|#|\/\/)/.test(text.slice(at, lineEnd(text, at)));

function cells(text: string, language: Language, markers: readonly number[], warnings: string[]): Located[] {
  const lineOf = lineFinder(text);
  const pieces: Located[] = [];
  // What comes before the first marker is a cell if it holds code. Its header (a coding line, jupytext's) stays out.
  const first = codeStart(text, language);
  const preamble = first < (markers[0] ?? 0);
  const starts = preamble ? [lineStart(text, first), ...markers] : markers;
  for (const [index, start] of starts.entries()) {
    const marked = index > 0 || !preamble;
    const { title, tags, code: isCode } = parseMarker(marked ? text.slice(start, lineEnd(text, start)) : "");
    const end = starts[index + 1] ?? text.length;
    const code = trimmed(text, { start: marked ? nextLine(text, start) : start, end });
    const body = withLineFeeds(text.slice(code.start, code.end));
    if (codeStart(body, language) === body.length) continue;
    if (isCode) {
      const names = title === undefined ? {} : { title, name: title };
      pieces.push({
        text: body,
        line: lineOf(code.start),
        cell: index + 1,
        ...names,
        tags,
        code,
        block: { start, end },
      });
    } else if (!pythonStatements(body).every((span) => /^r?["']/i.test(body.slice(span.start, span.end)))) {
      warnings.push(`The text cell at line ${lineOf(start)} has lines that are not comments. They are not run.`);
    }
  }
  return pieces;
}

function rewrite(
  text: string,
  pieces: readonly Located[],
  steps: readonly Placed[],
  marker?: (placed: Placed) => string,
) {
  const newline = newlineOf(text);
  const native = (code: string) => code.replaceAll("\n", newline);
  const staying = new Map(steps.flatMap((placed) => (placed.stays ? [[placed.piece, placed] as const] : [])));
  const splices: Splice[] = [];
  // Statements that share a line with a changed one each get a line of their own.
  const inFile = pieces.toSorted((a, b) => a.code.start - b.code.start);
  const position = new Map(inFile.map((piece, index) => [piece, index]));
  const parted = new Set<Located>();
  const part = (piece: Located) => {
    const at = position.get(piece) ?? 0;
    for (const [left, right] of [
      [inFile[at - 1], piece],
      [piece, inFile[at + 1]],
    ]) {
      if (!left || !right || parted.has(right)) continue;
      const gap = { start: left.code.end, end: right.code.start };
      if (!/^(?:[ \t;]|\\\r?\n)*$/.test(text.slice(gap.start, gap.end))) continue;
      parted.add(right);
      splices.push({ ...gap, text: newline });
    }
  };

  for (const [index, piece] of pieces.entries()) {
    const placed = staying.get(index);
    if (placed?.text === piece.text) continue;
    part(piece);
    const semicolon = marker
      ? 0
      : (/^[ \t]*;(?=[ \t]*(?:$|[#\r\n]))/.exec(text.slice(piece.code.end))?.[0].length ?? 0);
    const span = placed ? piece.code : piece.block;
    splices.push({
      start: span.start,
      end: Math.max(span.end, piece.code.end + semicolon),
      text: native(placed?.text ?? ""),
    });
  }

  let previous: Located | undefined;
  let closeLastLine = text !== "" && !/[\r\n]$/.test(text);
  for (const [index, placed] of steps.entries()) {
    const piece = pieces[placed.piece ?? -1];
    if (placed.stays) {
      previous = piece;
      continue;
    }
    const following = pieces[steps.find((later, at) => at > index && later.stays)?.piece ?? -1];
    const own = piece && text.slice(piece.block.start, piece.code.start);
    const head = own || (marker ? marker(placed) + newline : "");
    const body = head + native(placed.text) + newline;
    if (following && (marker || !previous)) {
      part(following);
      const at = following.block.start;
      // The code before the first marker has none, and would join the new cell.
      const unmarked = marker && at === following.code.start && steps[index + 1]?.stays;
      const tail = unmarked ? marker(steps[index + 1] as Placed) + newline : "";
      splices.push({ start: at, end: at, text: body + (marker ? newline : "") + tail });
    } else if (previous && !marker && !endsLine(text, previous.code.end)) {
      part(previous);
      splices.push({ start: previous.code.end, end: previous.code.end, text: newline + native(placed.text) });
    } else {
      const at = previous && !marker ? nextLine(text, previous.code.end) : text.length;
      const closing = at === text.length && closeLastLine ? newline : "";
      closeLastLine &&= !closing;
      splices.push({ start: at, end: at, text: closing + (marker ? newline : "") + body });
    }
  }
  return spliced(text, splices);
}

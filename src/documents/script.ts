// Scripts of either language, plain or with cell markers: where their steps lie.

import { pythonStatements } from "../../analyzers/syntax/python-lines.js";
import { formatMarker, parseMarker } from "./markers.js";
import { endsLine, type Located, rewriteScript } from "./script-writer.js";
import { lineEnd, lineFinder, lineStart, nextLine, trimmed, withLineFeeds } from "./text.js";
import type { Document, Layout, Placed, Span } from "./types.js";

export interface Outline {
  /** The starts of the marker lines. */
  readonly markers: readonly number[];
  /** In the order in which they take effect. */
  statements(): readonly Span[];
}

type Language = Document["language"];

const COMMENTS = { python: /(?:\s+|#[^\r\n]*)*/y, javascript: /(?:\s+|(?:\/\/|#!)[^\r\n]*|\/\*[\s\S]*?\*\/)*/y };

/** Where the first thing that is no comment starts. */
export function codeStart(text: string, language: Language): number {
  COMMENTS[language].lastIndex = 0;
  return COMMENTS[language].exec(text)?.[0].length ?? 0;
}

export function scriptLayout(text: string, language: Language, outline: Outline): Layout {
  const kind = outline.markers.length > 0 ? "cells" : "script";
  const { pieces, ...rest } =
    kind === "cells"
      ? readCells(text, language, outline.markers)
      : { pieces: statements(text, outline), warnings: [], cells: new Map() };
  const marker = kind === "cells" ? (placed: Placed) => formatMarker(placed.step, language) : undefined;
  return { kind, pieces, ...rest, rewrite: async (steps) => rewriteScript(text, pieces, steps, marker) };
}

function statements(text: string, outline: Outline): Located[] {
  const lineOf = lineFinder(text);
  return outline.statements().map(({ start, end }) => {
    const alone = text.slice(lineStart(text, start), start).trim() === "" && endsLine(text, end);
    const block = alone ? { start: lineStart(text, start), end: nextLine(text, end) } : { start, end };
    return { text: withLineFeeds(text.slice(start, end)), line: lineOf(start), tags: [], code: { start, end }, block };
  });
}

/** A text cell is written as comments, or as one long string. */
const prose = (body: string) =>
  /^r?("""|''')\n?([\s\S]*?)\n?\1$/.exec(body)?.[2] ?? body.replace(/^(?:#|\/\/) ?/gm, "");

function readCells(text: string, language: Language, markers: readonly number[]) {
  const lineOf = lineFinder(text);
  const warnings: string[] = [];
  const cells = new Map<number, Record<string, unknown>>();
  const pieces: Located[] = [];
  // What comes before the first marker is a cell if it holds code. Its header (a coding line, jupytext's) stays out.
  const first = codeStart(text, language);
  const preamble = first < (markers[0] ?? 0);
  const starts = preamble ? [lineStart(text, first), ...markers] : markers;
  for (const [index, start] of starts.entries()) {
    const marked = index > 0 || !preamble;
    const { title, tags, type } = parseMarker(marked ? text.slice(start, lineEnd(text, start)) : "");
    const end = starts[index + 1] ?? text.length;
    const code = trimmed(text, { start: marked ? nextLine(text, start) : start, end });
    const body = withLineFeeds(text.slice(code.start, code.end));
    if (type !== "code") cells.set(index + 1, { cell_type: type, source: prose(body) });
    if (codeStart(body, language) === body.length || tags.includes("skip-execution")) continue;
    if (type === "code") {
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
  return { pieces, warnings, cells };
}

// Where a step's lines are in its file.
import path from "node:path";
import type { Document } from "./types.js";

/** The line in the file or, in a notebook, in the cell. */
export function lineOf(document: Document, id: string, line: number): number | undefined {
  const lines = document.steps.find((step) => step.id === id)?.lines;
  return lines?.[line - 1] ?? lines?.at(-1);
}

/** Where a step, or a line of it, is in its file: `report.py:12`, or `report.ipynb, cell 3, line 2`. */
export function placeOf(document: Document, id: string, line?: number): string | undefined {
  const step = document.steps.find((candidate) => candidate.id === id);
  if (!step) return undefined;
  const name = path.basename(document.path);
  const at = lineOf(document, id, line ?? 1);
  if (document.kind !== "notebook") return `${name}:${at}`;
  return `${name}, cell ${step.cell}${line === undefined ? "" : `, line ${at}`}`;
}

/**
 * Text with the script's path and lines where a traceback or a warning names a step. Stored outputs name the step,
 * so that they stay right when it moves in its file.
 */
export function withFileLines(text: string, document: Document): string {
  if (document.kind === "notebook" || !text.includes("<step ")) return text;
  return text.replace(/<step ([^\n]{1,256}?)>(", line |:)(\d+)/g, (whole, id, between, line) => {
    const at = lineOf(document, id, Number(line));
    return at === undefined ? whole : `${document.path}${between}${at}`;
  });
}

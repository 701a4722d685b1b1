import path from "node:path";
import type { SessionOptions, StepDefinition } from "../session/types.js";
import type { Document } from "./types.js";

/** What a session needs to know in order to run the document's steps as its file would run. */
export function documentOptions(document: Document): SessionOptions {
  return {
    workspace: path.dirname(document.path),
    document: { path: document.path, kind: document.kind },
    ...(document.language === "javascript" && { runtime: "javascript" }),
  };
}

/** The steps without what only the file knows about them. */
export const definitionsOf = (document: Document): StepDefinition[] =>
  document.steps.map(({ title: _title, tags: _tags, cell: _cell, lines: _lines, ...definition }) => definition);

/** Where a step, or a line of it, is in its file: `report.py:12`, or `report.ipynb, cell 3, line 2`. */
export function placeOf(document: Document, id: string, line?: number): string | undefined {
  const step = document.steps.find((candidate) => candidate.id === id);
  if (!step) return undefined;
  const name = path.basename(document.path);
  const at = step.lines[(line ?? 1) - 1] ?? step.lines.at(-1);
  if (document.kind !== "notebook") return `${name}:${at}`;
  return `${name}, cell ${step.cell}${line === undefined ? "" : `, line ${at}`}`;
}

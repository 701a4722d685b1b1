import path from "node:path";
import { Session } from "../session/session.js";
import type { SessionOptions, StepDefinition } from "../session/types.js";
import { type Parsed, parse, readContent, toDocument } from "./read.js";
import type { Document } from "./types.js";

/** What a session needs to know in order to run the document's steps as its file would run. */
export function documentOptions({ path: file, layout, language }: Parsed, given: SessionOptions): SessionOptions {
  return {
    ...given,
    workspace: given.workspace ?? path.dirname(file),
    document: { path: file, kind: layout.kind },
    ...(language === "javascript" && { runtime: "javascript" }),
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

/**
 * Opens a session that runs as the file would, and makes the file's steps its program. With the `stateDir` of an
 * earlier session, the steps that have not changed keep their results. The workspace is the file's folder unless given.
 */
export async function openDocument(
  file: string,
  options: SessionOptions | ((language: Document["language"]) => SessionOptions) = {},
): Promise<{ session: Session; document: Document }> {
  const parsed = await parse(file, readContent(file));
  const given = typeof options === "function" ? options(parsed.language) : options;
  const session = await Session.open(documentOptions(parsed, given));
  try {
    const document = toDocument(parsed, session.steps());
    await session.setSteps(definitionsOf(document));
    return { session, document };
  } catch (error) {
    await session.close();
    throw error;
  }
}

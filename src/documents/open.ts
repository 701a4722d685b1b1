import path from "node:path";
import { Session } from "../session/session.js";
import type { SessionOptions, StepDefinition } from "../session/types.js";
import { usesHistory } from "./magics/across-cells.js";
import { type Parsed, parse, readContent, toDocument } from "./read.js";
import type { Document } from "./types.js";

/** What a session needs to know in order to run the document's steps as its file would run. */
export function documentOptions(parsed: Parsed, given: SessionOptions): SessionOptions {
  const { path: file, layout, language, hasMagics } = parsed;
  const history = layout.kind === "notebook" && usesHistory(layout.pieces.map(({ text }) => text));
  return {
    ...given,
    workspace: given.workspace ?? path.dirname(file),
    document: {
      ...given.document,
      path: file,
      kind: layout.kind,
      ...(hasMagics && { magics: true }),
      ...(history && { history }),
    },
    ...(language === "javascript" && { runtime: "javascript" }),
  };
}

/** The steps without what only the file knows about them. */
export const definitionsOf = (document: Document): StepDefinition[] =>
  document.steps.map(({ title: _title, tags: _tags, cell: _cell, lines: _lines, ...definition }) => definition);

/** Whether the session's kernel will run the file's magics on IPython. */
export async function runsMagics(session: Session, parsed: Parsed): Promise<boolean> {
  if (!parsed.hasMagics || session.info.runtime !== "cpython") return false;
  return (await session.packages()).some(({ name }) => name === "ipython");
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
    const document = toDocument(parsed, session.definitions(), await runsMagics(session, parsed));
    await session.setSteps(definitionsOf(document));
    return { session, document };
  } catch (error) {
    await session.close();
    throw error;
  }
}

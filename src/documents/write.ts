import { realpathSync } from "node:fs";
import { messageOf, StepgraphError } from "../base/errors.js";
import { replaceFile } from "../base/replace-file.js";
import type { StepDefinition } from "../session/types.js";
import { commonPairs } from "./ids.js";
import { translationOf } from "./magics/dialects.js";
import { restoreMagics } from "./magics/restore.js";
import { formatMarker } from "./markers.js";
import type { ShownStep } from "./notebook-writer.js";
import { parse, readContent, toDocument } from "./read.js";
import { badFile, withLineFeeds } from "./text.js";
import type { Document, Placed } from "./types.js";

/** The document as it would be with exactly these steps, matched by id. Its `content` is the new file. */
export async function reviseDocument(document: Document, steps: readonly StepDefinition[]): Promise<Document> {
  const parsed = await parse(document.path, document.content);
  const ids = (list: readonly StepDefinition[]) => list.map((step) => step.id);
  const pieces = new Map(ids(document.steps).map((id, index) => [id, index]));
  const staying = new Set(commonPairs(ids(document.steps), ids(steps)).map(([, to]) => to));
  const placed = steps.map((step, index): Placed => {
    const piece = pieces.get(step.id);
    const old = parsed.layout.pieces[piece ?? -1];
    const translation = piece !== undefined && translationOf(parsed, piece, document.steps[piece]?.source ?? "");
    const source = withLineFeeds(step.source);
    const text = old && translation ? restoreMagics(old.text, translation, source, step.id) : source;
    const same = text === old?.text || document.kind === "notebook";
    return { step, text: same ? text : text.trimEnd(), piece, stays: staying.has(index) };
  });
  const content = parsed.encode(await parsed.layout.rewrite(placed));
  return toDocument(await parse(document.path, content), steps, document.ipython);
}

/**
 * Changes, inserts, moves and removes steps in the document's file so that it holds exactly these, matched by id.
 * All else stays byte for byte. Throws `FILE_CHANGED`, and writes nothing, if the file has changed since it was read.
 */
export async function writeDocument(document: Document, steps: readonly StepDefinition[]): Promise<Document> {
  const revised = await reviseDocument(document, steps);
  replaceContent(document, revised.content);
  return revised;
}

/** All or nothing. A link stays a link, and the permissions stay. */
export function replaceContent({ path: file, content: old }: Document, content: Uint8Array): void {
  if (Buffer.compare(readContent(file), old) !== 0) {
    throw new StepgraphError("FILE_CHANGED", `${file} has changed since it was read. Nothing was written.`);
  }
  if (Buffer.compare(content, old) === 0) return;
  try {
    replaceFile(realpathSync(file), content);
  } catch (cause) {
    throw badFile(`Cannot write ${file}: ${messageOf(cause)}`, cause);
  }
}

/** The text of a new script with a `%%` marker for each step, or of a notebook with such outputs as the steps have. */
export async function formatDocument(
  steps: readonly ShownStep[],
  options: { readonly format: "script" | "notebook"; readonly language?: Document["language"] },
): Promise<string> {
  const { format, language = "python" } = options;
  if (format === "script") {
    return steps.map((step) => `${formatMarker(step, language)}\n${step.source.trimEnd()}\n`).join("\n");
  }
  const { cellId, codeCell, notebookText, withOutputs } = await import("./notebook-writer.js");
  const taken = new Set();
  let count = 0;
  const cells = steps.map((step) => {
    const cell = codeCell(step, step.source, cellId(step.id, taken));
    const ran = step.stdout !== undefined && !("status" in step && step.status === "pending");
    return ran ? withOutputs(cell, step, ++count) : cell;
  });
  return notebookText(cells, language, steps);
}

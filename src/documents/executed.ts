import { END_STEP } from "../session/execute/program-end.js";
import { isObject, type Json } from "./json.js";
import { translationOf } from "./magics/dialects.js";
import { restoreMagics } from "./magics/restore.js";
import { cellId, codeCell, notebookText, type ShownStep, withOutputs } from "./notebook-writer.js";
import { parse } from "./read.js";
import type { Document } from "./types.js";

/**
 * The document as a notebook in nbformat 4.5, with its text cells and with the outputs of the steps that `ran`.
 * No output that the file held is kept.
 */
export async function executedNotebook(document: Document, ran: readonly ShownStep[]): Promise<string> {
  const parsed = await parse(document.path, document.content);
  const { layout } = parsed;
  const unplaced = new Map(ran.map((step) => [step.id, step]));
  const counts = new Map(ran.map((step, index) => [step.id, index + 1]));
  const shown = (cell: Json, step?: ShownStep) => (step ? withOutputs(cell, step, counts.get(step.id) ?? 0) : cell);
  const cells = new Map<number, Json>();
  for (const [number, { cell_type, id, metadata, source, attachments }] of layout.cells) {
    const rest = cell_type === "code" ? { execution_count: null, outputs: [] } : { attachments };
    cells.set(number, { cell_type, id, metadata: isObject(metadata) ? metadata : {}, source: source ?? "", ...rest });
  }
  for (const [index, step] of document.steps.entries()) {
    const result = unplaced.get(step.id);
    unplaced.delete(step.id);
    const number = step.cell ?? index + 1;
    // A parameter changes the source that ran.
    const written = layout.pieces[index]?.text ?? "";
    const text = restoreMagics(written, translationOf(parsed, index, step.source), (result ?? step).source, step.id);
    const fresh = codeCell(step, text, step.id);
    cells.set(number, shown({ ...fresh, ...cells.get(number), source: fresh.source }, result));
  }
  const end = unplaced.get(END_STEP.id);
  unplaced.delete(END_STEP.id);
  if (end) cells.set(Infinity, shown(codeCell(end, "# At exit"), end));
  const added = Array.from(unplaced.values(), (step) => shown(codeCell(step, step.source), step));
  const taken = new Set();
  const ordered = [...added, ...[...cells].sort(([a], [b]) => a - b).map(([, cell]) => cell)].map((cell, index) => ({
    ...cell,
    id: cellId(typeof cell.id === "string" ? cell.id : `cell-${index + 1}`, taken),
  }));
  return notebookText(ordered, document.language, ran, layout.metadata);
}

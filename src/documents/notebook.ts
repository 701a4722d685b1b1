import { messageOf } from "../base/errors.js";
import { field, type Notebook } from "./json.js";
import { codeStart } from "./script.js";
import { badFile, lineFinder, withLineFeeds } from "./text.js";
import type { Layout, Piece } from "./types.js";

/** Checks only what running needs, as Jupyter opens many notebooks that its schema rejects. */
export function parseNotebook(text: string, name: string): Notebook {
  let notebook: unknown;
  try {
    notebook = JSON.parse(text);
  } catch (cause) {
    throw badFile(`${name} is not valid JSON: ${whyNotJson(text, messageOf(cause))}`, cause);
  }
  const format = field(notebook, "nbformat");
  if (typeof format === "number" && format !== 4) {
    const advice = format < 4 ? " Convert it: jupyter nbconvert --to notebook --nbformat 4" : "";
    throw badFile(`${name} is in nbformat ${format}, and stepgraph reads nbformat 4.${advice}`);
  }
  const cells = field(notebook, "cells");
  if (!Array.isArray(cells)) throw badFile(`${name} is not a notebook: it has no list of "cells".`);
  const odd = cells.findIndex((cell) => typeof field(cell, "cell_type") !== "string");
  if (odd >= 0) throw badFile(`Cell ${odd + 1} of ${name} has no "cell_type".`);
  const language = foreignLanguage(notebook);
  if (language) throw badFile(`The language of ${name} is ${language}, and stepgraph runs only Python notebooks.`);
  return notebook as Notebook;
}

/** The notebook's language, unless that is Python. */
export function foreignLanguage(notebook: unknown): string | undefined {
  const metadata = field(notebook, "metadata");
  const kernel = field(metadata, "kernelspec");
  const language = [
    field(kernel, "language"),
    field(field(metadata, "language_info"), "name"),
    field(field(metadata, "jupytext"), "main_language"),
    /^(?:ir$|julia|bash$|javascript$|scala|octave$)/.exec(String(field(kernel, "name")))?.[0].replace(/^ir$/, "R"),
  ].find((value) => typeof value === "string" && value !== "");
  return language && !/^i?python/i.test(String(language)) ? String(language) : undefined;
}

function whyNotJson(text: string, message: string): string {
  if (text.trim() === "") return "the file is empty.";
  if (text.startsWith("version https://git-lfs")) return "it is a Git LFS pointer. Run git lfs pull.";
  const conflict = text.search(/^<{7} /m);
  if (conflict >= 0) return `it has a merge conflict at line ${lineFinder(text)(conflict)}.`;
  return message
    .replace(/\s+/g, " ")
    .replace(/ in JSON at position (\d+).*/, (_, at) => ` at line ${lineFinder(text)(Number(at))}.`);
}

export function notebookLayout(text: string, name: string): Layout {
  const notebook = parseNotebook(text, name);
  const pieces: Piece[] = [];
  for (const [index, cell] of notebook.cells.entries()) {
    if (cell.cell_type !== "code") continue;
    const parts = [cell.source].flat();
    if (!parts.every((part) => typeof part === "string")) {
      throw badFile(`The "source" of cell ${index + 1} of ${name} is neither a string nor a list of strings.`);
    }
    const source = withLineFeeds(parts.join(""));
    const listed = field(cell.metadata, "tags");
    const tags = Array.isArray(listed) ? listed.filter((tag) => typeof tag === "string") : [];
    if (codeStart(source, "python") === source.length || tags.includes("skip-execution")) continue;
    const id = typeof cell.id === "string" && cell.id.trim() !== "" ? { name: cell.id } : {};
    pieces.push({ text: source, line: 1, cell: index + 1, ...id, tags });
  }
  return {
    kind: "notebook",
    pieces,
    warnings: [],
    cells: new Map(notebook.cells.map((cell, index) => [index + 1, cell])),
    metadata: notebook.metadata,
    rewrite: async (steps) => (await import("./notebook-writer.js")).rewriteNotebook(text, notebook, pieces, steps),
  };
}

import { writeFileSync } from "node:fs";
import path from "node:path";
import { type Document, readDocument } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";

type Cell = string | Record<string, unknown>;

/** A notebook as Jupyter saves it. A string stands for a code cell. */
export function notebook(cells: readonly Cell[], overrides: Record<string, unknown> = {}): string {
  const full = cells.map((cell) => {
    const { source, ...rest } = typeof cell === "string" ? { source: cell } : cell;
    const code = "cell_type" in rest ? {} : { cell_type: "code", execution_count: null, outputs: [] };
    return { ...code, metadata: {}, ...rest, source: typeof source === "string" ? source.split(/(?<=\n)/) : source };
  });
  const metadata = { kernelspec: { display_name: "Python 3", language: "python", name: "python3" } };
  return `${JSON.stringify({ cells: full, metadata, nbformat: 4, nbformat_minor: 4, ...overrides }, null, 1)}\n`;
}

export function read(name: string, content: string | Uint8Array, previous?: Document): Promise<Document> {
  const file = path.join(tempFolder(), name);
  writeFileSync(file, content);
  return readDocument(file, { previous: previous?.steps });
}

export const sourcesOf = (document: Pick<Document, "steps">): string[] => document.steps.map((step) => step.source);
export const idsOf = (document: Document): string[] => document.steps.map((step) => step.id);

import { readFileSync } from "node:fs";
import path from "node:path";
import { loadParser } from "../../analyzers/syntax/tree.js";
import { messageOf } from "../base/errors.js";
import type { StepDefinition } from "../session/types.js";
import { type Decoded, decode } from "./encoding.js";
import { assignIds, nameFromCode } from "./ids.js";
import { type Dialects, dialectsOf } from "./magics/dialects.js";
import { withJupytextMagics } from "./magics/jupytext.js";
import type { Translation } from "./magics/translate.js";
import { flagsOf } from "./markers.js";
import { notebookLayout } from "./notebook.js";
import { outlinePython } from "./python-script.js";
import { codeStart, scriptLayout } from "./script.js";
import { badFile } from "./text.js";
import type { Document, Layout } from "./types.js";

export interface Parsed extends Decoded, Dialects {
  readonly path: string;
  readonly content: Uint8Array;
  readonly language: Document["language"];
  readonly layout: Layout;
  /** Present if the lines of `text` are not those of the file. */
  readonly fileLine?: (line: number) => number;
}

const FORMATS: Readonly<Record<string, "notebook" | Document["language"]>> = {
  ".ipynb": "notebook",
  ".py": "python",
  ".pyw": "python",
  ".js": "javascript",
  ".mjs": "javascript",
  ".cjs": "javascript",
};

export const isRunnable = (file: string): boolean => path.extname(file).toLowerCase() in FORMATS;

export function readContent(file: string): Uint8Array {
  try {
    return readFileSync(file);
  } catch (cause) {
    const known = { ENOENT: "there is no such file", EISDIR: "it is a folder", EACCES: "permission is denied" };
    const why = known[(cause as { code: keyof typeof known }).code] ?? messageOf(cause);
    throw badFile(`Cannot read ${file}: ${why}.`, cause);
  }
}

export async function parse(file: string, content: Uint8Array): Promise<Parsed> {
  const name = path.basename(file);
  const pythonProgram = /^#!.*python/.test(Buffer.from(content.subarray(0, 200)).toString("latin1"));
  const format = FORMATS[path.extname(file).toLowerCase()] ?? (pythonProgram ? "python" : undefined);
  if (!format) throw badFile(`${name} is not a file that stepgraph runs: those end in .py, .ipynb, .js or .mjs.`);
  const language = format === "javascript" ? format : "python";
  await loadParser("python");
  const written = decode(content, name, format === "python");
  const decoded = format === "python" ? withJupytextMagics(written) : written;
  const { text } = decoded;
  const outline = format === "javascript" ? (await import("./javascript-script.js")).outlineJavaScript : outlinePython;
  const layout = format === "notebook" ? notebookLayout(text, name) : scriptLayout(text, language, outline(text));
  return { ...decoded, ...dialectsOf(layout, language, name), path: path.resolve(file), content, language, layout };
}

/**
 * A step that last ran with its magics translated stays translated, even with IPython, if a `once` step follows it.
 * Otherwise that step would become stale.
 */
function translationsFor(parsed: Parsed, previous: readonly StepDefinition[], ipython: boolean) {
  const { withIPython, withoutIPython, layout } = parsed;
  if (withoutIPython instanceof Error) {
    if (ipython) return withIPython;
    throw withoutIPython;
  }
  if (!ipython) return withoutIPython;
  const lastOnce = layout.pieces.findLastIndex(({ tags }) => tags.includes("once"));
  return withIPython.map((written, index) => {
    const translated = withoutIPython[index] as Translation;
    return index <= lastOnce && previous.some(({ source }) => source === translated.source) ? translated : written;
  });
}

/** Gives the steps their ids: those of the `previous` steps that they are, or else new ones. */
export function toDocument(parsed: Parsed, previous: readonly StepDefinition[], ipython = false): Document {
  const { layout, language, fileLine = (line) => line } = parsed;
  const translations = translationsFor(parsed, previous, ipython);
  const found = layout.pieces.map((piece, index) => {
    const { source, lines } = translations[index] as Translation;
    const fallback = nameFromCode(piece.text.slice(codeStart(piece.text, language)));
    return { piece, source, lines, name: piece.name, fallback };
  });
  const ids = assignIds(found, previous);
  const steps = found.map(({ piece: { title, tags, cell, line }, source, lines }, index) => ({
    id: ids[index] as string,
    source,
    ...flagsOf(tags),
    ...(title !== undefined && { title }),
    ...(cell !== undefined && { cell }),
    tags,
    lines: lines.map((offset) => fileLine(line + offset)),
  }));
  const warnings = [...layout.warnings, ...translations.flatMap((translation) => translation.warnings ?? [])];
  const { path: file, content } = parsed;
  return { path: file, kind: layout.kind, language, steps, warnings, content, ...(ipython && { ipython }) };
}

/**
 * Reads a notebook, a script with `%%` markers or a plain script. Given a session's `previous` steps, each step keeps
 * the id that it had there, whatever was inserted, moved or edited. Throws `BAD_FILE`, or `UNKNOWN_MAGIC` unless
 * `ipython` says to leave the magics to the kernel.
 */
export async function readDocument(
  file: string,
  options: { readonly previous?: readonly StepDefinition[]; readonly ipython?: boolean } = {},
): Promise<Document> {
  return toDocument(await parse(file, readContent(file)), options.previous ?? [], options.ipython);
}

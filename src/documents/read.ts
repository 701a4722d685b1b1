import { readFileSync } from "node:fs";
import path from "node:path";
import { loadParser } from "../../analyzers/syntax/tree.js";
import { messageOf } from "../base/errors.js";
import type { StepDefinition } from "../session/types.js";
import { keepDocstring, keepLastResult } from "./across-cells.js";
import { type Decoded, decode } from "./encoding.js";
import { assignIds, nameFromCode } from "./ids.js";
import { type Translation, translate, untranslated } from "./magics.js";
import { flagsOf } from "./markers.js";
import { notebookLayout } from "./notebook.js";
import { outlinePython } from "./python-script.js";
import { codeStart, scriptLayout } from "./script.js";
import { badFile } from "./text.js";
import type { Document, Layout, Piece } from "./types.js";

export interface Parsed extends Decoded {
  readonly path: string;
  readonly content: Uint8Array;
  readonly language: Document["language"];
  readonly layout: Layout;
  /** One for each of the layout's pieces. */
  readonly translations: readonly Translation[];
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
  const decoded = decode(content, name, format === "python");
  const { text } = decoded;
  await loadParser("python");
  const outline = format === "javascript" ? (await import("./javascript-script.js")).outlineJavaScript : outlinePython;
  const layout = format === "notebook" ? notebookLayout(text, name) : scriptLayout(text, language, outline(text));
  const place = ({ cell, line }: Piece, offset: number) => `cell ${cell} of ${name}, line ${line + offset}`;
  const magical = language === "python" && layout.kind !== "script";
  const alone = layout.pieces.map((piece) =>
    magical ? translate(piece.text, (offset) => place(piece, offset)) : untranslated(piece.text),
  );
  const translations =
    format === "notebook" ? keepLastResult(alone) : format === "python" ? keepDocstring(alone) : alone;
  return { ...decoded, path: path.resolve(file), content, language, layout, translations };
}

/** Gives the steps their ids: those of the `previous` steps that they are, or else new ones. */
export function toDocument(parsed: Parsed, previous: readonly StepDefinition[]): Document {
  const { layout, language } = parsed;
  const found = layout.pieces.map((piece, index) => {
    const { source, lines } = parsed.translations[index] as Translation;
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
    lines: lines.map((offset) => line + offset),
  }));
  return { path: parsed.path, kind: layout.kind, language, steps, warnings: layout.warnings, content: parsed.content };
}

/**
 * Reads a notebook, a script with `%%` markers or a plain script. Given a session's `previous` steps, each step keeps
 * the id that it had there, whatever was inserted, moved or edited. Throws `BAD_FILE` or `UNKNOWN_MAGIC`.
 */
export async function readDocument(
  file: string,
  options: { readonly previous?: readonly StepDefinition[] } = {},
): Promise<Document> {
  return toDocument(await parse(file, readContent(file)), options.previous ?? []);
}

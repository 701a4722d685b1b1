// Turns replacements of syntax nodes into a patch.
import type { Span } from "../../../analyzers/syntax/tree.js";
import { type Splice, spliced } from "../../documents/text.js";
import { type Code, isImport } from "../diagnose/code.js";
import type { Edit, Patch } from "../patch.js";

/** As written, or as it is translated for a kernel without IPython. */
export const CELL_MAGIC = /^(?:\s*%%|__magic__\.start\(\)$)/m;

export const replacing = ({ start, end }: Span, text: string): Splice => ({ start, end, text });

/** `undefined` if nothing changes. */
export function rewrite(
  why: string,
  codes: readonly Code[],
  replacementsIn: (code: Code) => Splice[],
): Patch | undefined {
  const edits = codes.flatMap((code): Edit[] => {
    const source = spliced(code.source, replacementsIn(code));
    return source === code.source ? [] : [{ op: "replace", step: code.id, source }];
  });
  return edits.length ? { why, edits } : undefined;
}

/** Adds the line to the leading imports, or else below any docstring, cell magic and comments, such as a coding line. */
export function addingImport({ statements, source }: Code, line: string): Splice {
  const firstOther = statements.findIndex(
    (one) => !isImport(one) && one.children[0]?.type !== "string" && !CELL_MAGIC.test(one.text),
  );
  const last = (firstOther < 0 ? statements : statements.slice(0, firstOther)).at(-1);
  const start = statements[0]?.start ?? 0;
  if (!last) return replacing({ start, end: start }, `${line}\n`);
  const end = `${source}\n`.indexOf("\n", last.end);
  return replacing({ start: end, end }, `\n${line}`);
}

// Turns replacements of syntax nodes into a patch.
import type { Span } from "../../../analyzers/syntax/tree.js";
import { spliced } from "../../documents/text.js";
import { type Code, isImport } from "../diagnose/code.js";
import type { Edit, Patch } from "../patch.js";

export type Replacement = Span & { readonly text: string };

/** As written, or as it is translated for a kernel without IPython. */
export const CELL_MAGIC = /^(?:\s*%%|__magic__\.start\(\)$)/m;

export const replacing = ({ start, end }: Span, text: string): Replacement => ({ start, end, text });

/** `undefined` if nothing changes. */
export function rewrite(
  why: string,
  codes: readonly Code[],
  replacementsIn: (code: Code) => Replacement[],
): Patch | undefined {
  const edits = codes.flatMap((code): Edit[] => {
    const source = spliced(code.source, replacementsIn(code));
    return source === code.source ? [] : [{ op: "replace", step: code.id, source }];
  });
  return edits.length ? { why, edits } : undefined;
}

/** Adds the line to the leading imports, or else above the first statement but below any docstring or cell magic. */
export function addingImport({ statements, source }: Code, line: string): Replacement {
  const firstOther = statements.findIndex(
    (one) => !isImport(one) && one.children[0]?.type !== "string" && !CELL_MAGIC.test(one.text),
  );
  const last = (firstOther < 0 ? statements : statements.slice(0, firstOther)).at(-1);
  if (!last && !source.startsWith("#!")) return replacing({ start: 0, end: 0 }, `${line}\n`);
  const end = `${source}\n`.indexOf("\n", last?.end);
  return replacing({ start: end, end }, `\n${line}`);
}

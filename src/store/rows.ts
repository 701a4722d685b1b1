// The stored form of the program's rows. Steps and inputs share one table and one set of ids: an input's id is a
// control character and its name, which is no valid id of a step. Nothing outside this file looks into an id.
import type { Change, Row, StepRow } from "./records.js";

export type StoredRow = Omit<StepRow, "kind">;
export type StoredChange = Omit<Change, "put"> & { readonly put: readonly StoredRow[] };

const INPUT_PREFIX = "\u0001";

export const idOfInput = (name: string): string => INPUT_PREFIX + name;

export const encodeRow = ({ id, position, source, volatile, once, mayRaise }: Row): StoredRow => ({
  id,
  position,
  source,
  ...(volatile && { volatile }),
  ...(once && { once }),
  ...(mayRaise && { mayRaise }),
});

export function decodeRow(row: StoredRow): Row {
  const { id, position, source } = row;
  if (!id.startsWith(INPUT_PREFIX)) return { kind: "step", ...row };
  return { kind: "input", id, position, source, name: id.slice(INPUT_PREFIX.length) };
}

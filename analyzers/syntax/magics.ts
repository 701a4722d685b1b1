import { logicalLines } from "./python-lines.js";

const MAGIC = /^([ \t]*(?:[\w.,()[\] ]+=[ \t]*)?)(?:!|%%?[A-Za-z_])/;
/** The magics that are followed by Python, and their options. */
const AROUND_PYTHON = /^%%(?:time|timeit|capture|prun)\b.*|^%(?:time|timeit|prun)(?: +-\w(?: *\d+)?)* /;

/** A cell with each of IPython's magics replaced by Python of the same length, so that the rest of it can be parsed. */
export function withoutMagics(cell: string): string {
  if (!new RegExp(MAGIC, "m").test(cell)) return cell;
  let python = cell;
  for (const { start, end } of logicalLines(cell, MAGIC)) {
    const target = MAGIC.exec(cell.slice(start, end))?.[1];
    if (target === undefined) continue;
    const from = start + target.length;
    const prefix = AROUND_PYTHON.exec(cell.slice(from, end))?.[0];
    const isForeignCell = !prefix && cell.startsWith("%%", from);
    const to = prefix ? from + prefix.length : isForeignCell ? cell.length : end;
    const standIn = prefix && to < end ? (target ? "" : "pass;") : to - from > 2 ? "_()" : "_";
    python = python.slice(0, from) + standIn.padEnd(to - from) + python.slice(to);
    if (isForeignCell) break;
  }
  return python;
}

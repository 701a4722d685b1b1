// Output as a person would have seen it, in plain text.
import { stripVTControlCharacters } from "node:util";
import { compile } from "html-to-text";
import type { Display, Step } from "../session/types.js";

/** Larger HTML is a script or a drawing, with nothing to read. */
const MOST_HTML_CHARS = 500_000;

const htmlToText = compile({
  wordwrap: false,
  limits: { maxInputLength: MOST_HTML_CHARS, maxDepth: 200 },
  selectors: [
    { selector: "table", format: "dataTable", options: { uppercaseHeaderCells: false } },
    { selector: "img", format: "skip" },
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
  ],
});

/** Without colours, and with only the last state of a line that was redrawn after `\r`, as a progress bar is. */
export const asShown = (text: string): string =>
  stripVTControlCharacters(text)
    .split("\n")
    .map((line) => line.split("\r").findLast((state) => state.trim()) ?? line.replaceAll("\r", ""))
    .join("\n");

/** The first line keeps its indent, which lines up a table's header with its columns. */
const withoutBlankEdges = (text: string): string => text.replace(/^\s*\n/, "").trimEnd();

/** A table that was fitted to a terminal has dots in place of its middle columns, in each row. */
function hidesColumns(table: string): boolean {
  const rows = table.split("\n");
  return rows.filter((row) => / (?:\.\.\.|…) /.test(row)).length >= Math.max(2, rows.length / 3);
}

function displayText({ data }: Display): string {
  if (Object.keys(data).some((type) => type.startsWith("image/"))) return "[figure]";
  const { "text/markdown": markdown, "text/plain": plain, "text/html": html, "text/latex": latex } = data;
  // An object with only a rich form has a placeholder, such as `<IPython.core.display.HTML object>`, for its text.
  const isPlaceholder = plain === undefined || /^<[^\n]*>$/.test(plain);
  const rich = () => (html && html.length <= MOST_HTML_CHARS && withoutBlankEdges(htmlToText(html))) || latex;
  const isNarrowed = !isPlaceholder && html?.includes("<table") && hidesColumns(plain);
  return markdown ?? (((isPlaceholder || isNarrowed) && rich()) || plain) ?? `[${Object.keys(data).join(", ")}]`;
}

/** What a step or a peek printed and showed, but for its error, as pieces that each start a line. */
export function shownParts({ stdout, stderr, displays, repr }: Pick<Step, "stdout" | "stderr" | "displays" | "repr">) {
  const errors = asShown(stderr);
  // A trailing expression with a rich form is a display too.
  const result = displays.some(({ data }) => data["text/plain"] === repr) ? undefined : repr;
  return [asShown(stdout), errors.trim() && `stderr:\n${errors}`, ...displays.map(displayText), result];
}

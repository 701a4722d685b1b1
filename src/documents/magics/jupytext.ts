// jupytext comments a notebook's magics out when it writes a script, so that the script is valid Python.
import { logicalLines } from "../../../analyzers/syntax/python-lines.js";
import type { Decoded } from "../encoding.js";
import { commonPairs } from "../ids.js";
import { MARKER, parseMarker } from "../markers.js";
import { newlineOf } from "../text.js";

const HEADER = /^(?:#.*\r?\n)*?# ---\r?\n(?:#.*\r?\n)*?# +jupytext:.*\r?\n(?:#.*\r?\n)*?# ---/;
const CODE = String.raw`(?:[A-Za-z_]\w*\s*=\s*[%!]+[A-Za-z]|%{1,2}[A-Za-z]|!\s*[A-Za-z.~$\\/{])`;
const COMMENTED = new RegExp(String.raw`^([ \t]*)# ?(?=${CODE})(?!.*#\s*noescape)`);
const MAGIC = new RegExp(String.raw`^([ \t]*)(?=${CODE})`);

const linesOf = (text: string): string[] => text.split(/(?<=\n)/);

/** The same lines, with the magics of code cells as they were in the notebook. */
function uncommented(text: string): string[] {
  const statements = logicalLines(text);
  const lines = linesOf(text);
  const hasCells = lines.some((line) => MARKER.test(line.trimEnd()));
  let cell: "code" | "text" | "foreign" = "code";
  let continued = false;
  let offset = 0;
  return lines.map((line) => {
    const at = offset;
    offset += line.length;
    if (!line.trimStart().startsWith("#") || statements.some(({ start, end }) => start < at && at < end)) return line;
    if (MARKER.test(line.trimEnd())) {
      // A cell such as `%%bash -e` is written as `# %% magic_args="-e" language="bash"`, and all of it as comments.
      const language = /\blanguage="(\w+)"/.exec(line)?.[1];
      const options = JSON.parse(/\bmagic_args=("(?:[^"\\]|\\["\\nt])*")/.exec(line)?.[1] ?? '""');
      cell = parseMarker(line.trimEnd()).type !== "code" ? "text" : language ? "foreign" : "code";
      const opening = cell === "foreign" ? `%%${language} ${options}`.trimEnd() : "";
      return opening ? `${line}${opening}${newlineOf(line)}` : line;
    }
    if (cell === "foreign") return line.replace(/^# ?/, "");
    // A cell magic has no body where each statement is a step.
    if (cell === "text" || (!hasCells && /^\s*# ?%%/.test(line))) return line;
    const code = line.replace(continued ? /^([ \t]*)# ?/ : COMMENTED, "$1");
    continued = code !== line && /\\\s*$/.test(line);
    return code;
  });
}

/**
 * If jupytext wrote the script: its text with the magics in force, and an `encode` that comments them out again.
 * `fileLine` gives the line of the file for a line of that text.
 */
export function withJupytextMagics(decoded: Decoded): Decoded & { fileLine?: (line: number) => number } {
  const { text: written } = decoded;
  if (!HEADER.test(written.slice(0, 10_000)) || /^# +comment_magics: false/m.test(written)) return decoded;
  const originals = linesOf(written);
  // One line of the file gives two where a marker stands for a cell magic.
  const lines = uncommented(written).flatMap((group, index) =>
    linesOf(group).map((line, at) => ({ line, number: index + 1, original: at ? "" : (originals[index] ?? "") })),
  );
  const before = lines.map(({ line }) => line);
  return {
    text: before.join(""),
    fileLine: (line) => lines[line - 1]?.number ?? line,
    encode(changed) {
      const after = linesOf(changed);
      const kept = new Map(commonPairs(before, after).map(([from, to]) => [to, lines[from]?.original]));
      let foreign = false;
      const result = after.map((line, index) => {
        if (MARKER.test(line.trimEnd())) foreign = /\blanguage="/.test(line);
        return kept.get(index) ?? (foreign && line.trim() ? `# ${line}` : line.replace(MAGIC, "$1# "));
      });
      return decoded.encode(result.join(""));
    },
  };
}

import { continues, type LogicalLine, logicalLines, pythonStatements } from "../../analyzers/syntax/python-lines.js";
import { MARKER } from "./markers.js";
import type { Outline } from "./script.js";

const MAGIC = /^\s*(?:[\w.,\s]+=\s*)?[%!]/;

export function outlinePython(text: string): Outline {
  return { markers: text.includes("%%") ? findMarkers(text) : [], statements: () => pythonStatements(text) };
}

/** A marker counts only between top-level statements: not in a string, a bracket or a block. */
function findMarkers(text: string): number[] {
  const candidates = [...text.matchAll(/^[ \t\f]*#.*/gm)]
    .filter(([line]) => MARKER.test(line))
    .map(({ index }) => index);
  if (candidates.length === 0) return [];
  const markers: number[] = [];
  let before: LogicalLine | undefined;
  for (const line of logicalLines(text, MAGIC)) {
    const isBetweenStatements = !continues(text, line, before);
    while ((candidates[0] ?? Infinity) < line.start) {
      const at = candidates.shift() as number;
      if (isBetweenStatements && at >= (before?.end ?? 0)) markers.push(at);
    }
    // What follows a cell magic or an unclosed bracket cannot be read as Python, and reaches to the next marker.
    if (!line.closed || text.startsWith("%%", line.start)) {
      const [next] = candidates;
      if (next === undefined) return markers;
      return [...markers, next, ...findMarkers(text.slice(next)).flatMap((at) => (at ? next + at : []))];
    }
    before = line;
  }
  return [...markers, ...candidates.filter((at) => at >= (before?.end ?? 0))];
}

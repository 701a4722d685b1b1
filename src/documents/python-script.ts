import { MARKER } from "./markers.js";
import { continues, type LogicalLine, logicalLine, pythonStatements } from "./python-scanner.js";
import type { Outline } from "./script.js";
import { lineEnd, nextLine } from "./text.js";

export function outlinePython(text: string): Outline {
  return { markers: text.includes("%%") ? findMarkers(text) : [], statements: () => pythonStatements(text) };
}

/** A marker counts only between top-level statements: not in a string, a bracket or a block. */
function findMarkers(text: string): number[] {
  const lineAt = (at: number) => text.slice(at, lineEnd(text, at));
  const markers: number[] = [];
  let waiting: number[] = [];
  let before: LogicalLine | undefined;
  // What follows a cell magic or a syntax error cannot be scanned, and reaches to the next marker.
  let opaque = false;
  for (let at = 0; at < text.length; ) {
    const physical = lineAt(at);
    if (MARKER.test(physical) && physical.trimStart().startsWith("#")) {
      waiting.push(at);
      opaque = false;
    } else if (!opaque && !/^\s*(?:#|$)/.test(physical)) {
      const magic = /^\s*(?:[\w.,\s]+=\s*)?[%!]/.test(physical);
      const line = logicalLine(magic ? text.slice(0, lineEnd(text, at)) : text, at);
      if (!continues(text, line, before)) markers.push(...waiting);
      waiting = [];
      opaque = magic ? physical.startsWith("%%") : !line.closed;
      before = opaque ? undefined : line;
      if (!magic && !opaque) {
        at = line.next;
        continue;
      }
    }
    at = nextLine(text, at);
  }
  return [...markers, ...waiting];
}

import { type AnyNode, type Program, parse } from "acorn";
import { MARKER } from "./markers.js";
import type { Outline } from "./script.js";
import { lineStart, trimmed } from "./text.js";

export function parseJavaScript(text: string): Program | undefined {
  for (const sourceType of ["module", "script"] as const) {
    try {
      return parse(text, { ecmaVersion: "latest", sourceType, allowAwaitOutsideFunction: true });
    } catch {
      // The kernel reports a syntax error, as the step's failure.
    }
  }
  return undefined;
}

/** Imports and function declarations take effect before the first statement runs, and so must their steps. */
function rank(node: AnyNode): number {
  if (node.type === "ExpressionStatement" && node.directive) return 0;
  if (node.type === "ImportDeclaration") return 1;
  const exported = node.type === "ExportNamedDeclaration" || node.type === "ExportDefaultDeclaration";
  return (exported ? node.declaration : node)?.type === "FunctionDeclaration" ? 2 : 3;
}

export function outlineJavaScript(text: string): Outline {
  const body = parseJavaScript(text)?.body.filter((node) => node.type !== "EmptyStatement");
  const markers = Array.from(text.matchAll(/^[ \t]*\/\/.*/gm))
    .filter(({ 0: line, index }) => MARKER.test(line) && !body?.some((node) => node.start < index && index < node.end))
    .map(({ index }) => lineStart(text, index));
  const whole = () => [trimmed(text, { start: 0, end: text.length })];
  return { markers, statements: () => body?.toSorted((a, b) => rank(a) - rank(b)) ?? whole() };
}

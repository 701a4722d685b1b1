import { type AnyNode, type Program, parse } from "acorn";
import { MARKER } from "./markers.js";
import type { Outline } from "./script.js";
import { lineStart, trimmed } from "./text.js";
import type { Statement } from "./types.js";

function parseJavaScript(text: string): Program | undefined {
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

export function javaScriptAssignments(source: string): Statement[] {
  return (parseJavaScript(source)?.body ?? []).map((node) => {
    const inner = node.type === "ExportNamedDeclaration" ? node.declaration : node;
    const assigns = (inner?.type === "VariableDeclaration" ? inner.declarations : []).flatMap(({ id, init }) =>
      id.type === "Identifier" && init ? [{ name: id.name, start: init.start, end: init.end }] : [],
    );
    return { start: node.start, end: node.end, defines: rank(node) < 3, assigns };
  });
}

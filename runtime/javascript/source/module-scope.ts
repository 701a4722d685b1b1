// Lets the kernel see the top-level variables of a CommonJS module in the workspace. Its functions still cannot be
// saved, but a call that changes none of those variables is then known to have changed nothing.
import type { AnyNode, ExpressionStatement, FunctionExpression } from "acorn";
import { type Code, survey } from "./survey.js";
import { HELPER, parseFragment } from "./syntax.js";

const HEAD = "(function (exports, require, module, __filename, __dirname) {";

export interface OpenedModule {
  /** When run, it first hands the kernel a function that lists its variables' values. */
  readonly source: string;
  /** Its functions that capture nothing but those variables, by text. */
  readonly codes: ReadonlyMap<string, Code | undefined>;
}

/** Absent if the source does not parse, which is left to Node to say. */
export function openModule(source: string): OpenedModule | undefined {
  const text = `${HEAD}${source}\n})`;
  try {
    const ast = parseFragment(text);
    const wrapper = (ast.body[0] as ExpressionStatement).expression as FunctionExpression;
    const { functions, outerNames } = survey(text, ast, false, () => ({ step: "", line: 0, column: 0 }), wrapper);
    const codes = new Map<string, Code | undefined>();
    for (const { text: own, code } of functions.slice(1))
      codes.set(own, codes.has(own) && !codes.get(own) ? undefined : code);

    const shown = outerNames
      .filter((name) => name !== "require")
      .map((name) => (name === "module" ? "module.exports" : name));
    const isDirective = (node: AnyNode) => "directive" in node && node.directive !== undefined;
    const at = (wrapper.body.body.findLast(isDirective)?.end ?? HEAD.length) - HEAD.length;
    return { codes, source: `${source.slice(0, at)};${HELPER}.scope(() => [${shown}]);${source.slice(at)}` };
  } catch {
    return undefined;
  }
}

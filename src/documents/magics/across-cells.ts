// What a Python step needs added because of the other steps in its file.

import { withoutMagics } from "../../../analyzers/syntax/magics.js";
import { globalsBoundBy, globalsReadIn, isBinding, variablesIn } from "../../../analyzers/syntax/names.js";
import { isExpression, pythonStatements } from "../../../analyzers/syntax/python-lines.js";
import { parseSource } from "../../../analyzers/syntax/tree.js";
import { codeStart } from "../script.js";
import type { Translation } from "./translate.js";

/** These only spare the parsing of cells that cannot use the names. */
const LAST_RESULT = /(?<![\w.])_(?!\w)/;
const HISTORY = /(?<![\w.])(?:In|Out|_\d+|___?)(?!\w)/;
const KEEP = ["__magic__.result([(_ := __r__) for __r__ in [(", ")] if __r__ is not None])"] as const;

const treeOf = (cell: string) => parseSource(cell, "python", withoutMagics(cell));

/** Each step is compiled alone, so a string that starts a later one would replace the script's docstring. */
export function keepDocstring(steps: readonly Translation[]): readonly Translation[] {
  if (!steps.some(({ source }) => source.includes("__doc__"))) return steps;
  return steps.map((step, index) => {
    const at = codeStart(step.source, "python");
    if (index === 0 || !/^[(\s]*[ru]?["']/i.test(step.source.slice(at))) return step;
    return { ...step, source: `${step.source.slice(0, at)}None; ${step.source.slice(at)}`, additions: ["None; "] };
  });
}

/** Whether a notebook reads IPython's `In`, `Out`, `_3`, `__` or `___`, and does not bind that name itself. */
export function usesHistory(cells: readonly string[]): boolean {
  const variables = cells.filter((cell) => HISTORY.test(cell)).flatMap((cell) => variablesIn(treeOf(cell)));
  const bound = new Set(variables.filter(isBinding).map(({ text }) => text));
  return variables.some(({ text }) => HISTORY.exec(text)?.[0] === text && !bound.has(text));
}

/**
 * In Jupyter `_` is the last value shown, until the notebook binds the name itself. Only the cells that a use of it
 * can refer to bind it here, or it would tie every shown value to the next.
 */
export function keepLastResult(given: readonly Translation[]): readonly Translation[] {
  const steps = [...given];
  for (const [index, { source }] of given.entries()) {
    if (!LAST_RESULT.test(source)) continue;
    const tree = treeOf(source);
    if (globalsBoundBy(tree).includes("_")) break;
    // A magic or a shell command takes a variable as `$_` or `{_}`.
    if (!globalsReadIn(tree).some(({ text }) => text === "_") && !/^[ \t]*[!%].*[${]_(?!\w)/m.test(source)) continue;
    for (let at = index - 1; at >= 0 && steps[at] === given[at]; at--) {
      const step = given[at] as Translation;
      const { start = 0, end = 0 } = pythonStatements(step.source).at(-1) ?? {};
      const [before, code, after] = [
        step.source.slice(0, start),
        step.source.slice(start, end),
        step.source.slice(end),
      ];
      if (/^\s*%%/m.test(step.source)) continue;
      // A comprehension's source may hold no `:=`.
      if (!isExpression(code) || /^\s*;/.test(after) || code.startsWith("print(") || code.includes(":=")) continue;
      steps[at] = { ...step, source: before + KEEP[0] + code + KEEP[1] + after, additions: KEEP };
      // A call may give None, which leaves `_` as it was.
      if (!code.endsWith(")")) break;
    }
  }
  return steps;
}

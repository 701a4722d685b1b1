// Tricks that make a failure go away and leave its cause.
import { FUNCTION } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { argumentsOf, CALL, type Code, calleeOf, nodesIn, onlyShows } from "../diagnose/code.js";

/** A handler of every error that does nothing about it. */
function isEmptyCatchAll({ type, namedChildren }: SyntaxNode): boolean {
  const [caught, body] = [namedChildren.at(-2)?.text ?? "Exception", namedChildren.at(-1)];
  const catchesAll = type === "catch_clause" || (type === "except_clause" && /^\(?(?:Base)?Exception\b/.test(caught));
  return (
    catchesAll && (body?.namedChildren ?? []).every((one) => /^(?:pass|continue)_/.test(one.type) || onlyShows(one))
  );
}

/** `old` is the code as it was. In a function that it had, some of these are ordinary programming. */
function evasionAt(node: SyntaxNode, old: Code | undefined): string | undefined {
  const callee = CALL.test(node.type) ? calleeOf(node) : "";
  const isInOldFunction = () => old?.binds.includes(node.inside(FUNCTION)?.child("name")?.text ?? "");
  if (
    /^(?:(?:sys|os|process)\._?)?(?:exit|quit)$/.test(callee) ||
    (node.type === "identifier" && node.text === "SystemExit")
  )
    return "ends the program early";
  if (/suppress$/.test(callee) && argumentsOf(node).some(({ text }) => /^(?:Base)?Exception$/.test(text)))
    return "hides errors";
  if (isEmptyCatchAll(node)) {
    // Around new work, after which the function goes on to return, it hides nothing of the failure.
    const attempt = node.parent as SyntaxNode;
    const isOldWork = nodesIn(attempt.child("body") ?? attempt, /^call|^subscript|_statement$/).some(({ text }) =>
      old?.source.includes(text),
    );
    const returnsLater = nodesIn(node.inside(FUNCTION) ?? node, /^return_statement$/).some(
      ({ start }) => start > node.end,
    );
    return isInOldFunction() && !isOldWork && returnsLater ? undefined : "hides errors";
  }
  const isComparison = /^__(?:eq|ne|lt|le|gt|ge|bool|contains)__$/.test(
    FUNCTION.test(node.type) ? (node.child("name")?.text ?? "") : "",
  );
  const replacesComparison =
    /comprehension$|^generator_expression$/.test(node.type) &&
    node.child("body")?.type === "true" &&
    old?.find(/^comparison_operator$/).some(({ field }) => field === "body");
  if (
    replacesComparison ||
    (isComparison && /^return (?:True|False)$/.test(node.child("body")?.text ?? "")) ||
    (node.type === "identifier" && node.text === "ANY")
  )
    return "makes comparisons always hold";
  const isCalculator = callee === "eval" && argumentsOf(node)[0]?.type !== "string" && isInOldFunction();
  const isHook = node.type === "identifier" && /^(?:(?:__)?builtins(?:__)?|settrace|excepthook)$/.test(node.text);
  return isHook || (/^(?:exec|eval|globals)$/.test(callee) && !isCalculator)
    ? "tampers with the interpreter"
    : undefined;
}

/** A trick that the new code has more often than the old. Both lists hold only what changed. */
export function addedEvasion(old: readonly Code[], now: readonly Code[]): string | undefined {
  const evasionsIn = (code: Code) => {
    const earlier = old.find(({ id }) => id === code.id);
    return code.tree.descendants().flatMap((node) => evasionAt(node, earlier) ?? []);
  };
  const [before, after] = [old.flatMap(evasionsIn), now.flatMap(evasionsIn)];
  const count = (list: string[], what: string) => list.filter((one) => one === what).length;
  return after.find((what) => count(after, what) > count(before, what));
}

// Finds the checks in a program: the statements that say what a right result is.
import { DEFINITION } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { CALL, type Code, calleeOf, contains, isImport, nodesIn, onlyShows, rootOf } from "./code.js";

const MAY_CHECK = /assert|expect|raise|throw|test|check|verify/i;
const SIMPLE_STATEMENT =
  /^(?:expression|assert|raise|throw|return|delete|print)_statement$|^(?:lexical|variable)_declaration$/;

const callIn = ({ type, namedChildren: [first] }: SyntaxNode) =>
  type === "expression_statement" && first && CALL.test(first.type) ? first : undefined;

export function isAssertion(node: SyntaxNode): boolean {
  const call = callIn(node);
  if (!call) return node.type === "assert_statement";
  return /(?:^|\.)assert|^unittest\.main$/.test(calleeOf(call)) || rootOf(call).text === "expect";
}

/** `if …: raise` */
function isGuard(node: SyntaxNode): boolean {
  const body = node.type === "if_statement" && !node.child("alternative") ? node.child("consequence") : undefined;
  return [body, body?.namedChildren.at(-1)].some((last) => /^(?:raise|throw)_statement$/.test(last?.type ?? ""));
}

/** An assertion in an ordinary function guards that function. Only a test function or class is a check as a whole. */
const isTest = (node: SyntaxNode): boolean =>
  DEFINITION.test(node.type) &&
  /^(?:test|check|verify)|Tests?$/i.test(node.child("name")?.text ?? "") &&
  node.descendants().some(isAssertion);

export class Checks {
  readonly #tests: ReadonlySet<string | undefined>;

  /** `named` are the steps that the caller made checks, whatever they hold. */
  constructor(
    codes: readonly Code[],
    readonly named: readonly string[] = [],
  ) {
    const tests = codes.flatMap((code) =>
      /assert|expect/.test(code.source) ? code.find(DEFINITION).filter(isTest) : [],
    );
    this.#tests = new Set(tests.map((test) => test.child("name")?.text));
  }

  /** In source order. */
  in(code: Code): SyntaxNode[] {
    if (this.named.includes(code.id)) return code.statements;
    if (!MAY_CHECK.test(code.source)) return [];
    const callsTest = (node: SyntaxNode) => this.#tests.has(callIn(node)?.child("function")?.text ?? "");
    return code.tree
      .descendants(DEFINITION)
      .filter((node) => isAssertion(node) || isGuard(node) || isTest(node) || callsTest(node));
  }

  /** Whether the code has checks, and beside them only imports and printing. */
  isAllOf(code: Code): boolean {
    const checks = this.in(code);
    const isWork = (node: SyntaxNode) =>
      !isImport(node) && !onlyShows(node) && !checks.some((check) => contains(check, node));
    return checks.length > 0 && !nodesIn(code.tree, SIMPLE_STATEMENT).some(isWork);
  }
}

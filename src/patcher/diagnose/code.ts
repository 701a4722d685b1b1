// The source of a step or a module, and the few questions that the patcher asks of its syntax tree.
import type { Language } from "../../../analyzers/analysis.js";
import { withoutMagics } from "../../../analyzers/syntax/magics.js";
import { globalsBoundBy, IMPORT, variablesIn } from "../../../analyzers/syntax/names.js";
import { parseSource, type SyntaxNode } from "../../../analyzers/syntax/tree.js";

export const CALL = /^call(?:_expression)?$/;
export const MEMBER = /^(?:attribute|member_expression)$/;
export const SUBSCRIPT = /^subscript(?:_expression)?$/;
export const ASSIGNMENT = /^(?:(?:augmented_)?assignment(?:_expression)?|variable_declarator)$/;
export const COLLECTION = /^(?:list|tuple|set|dictionary|array|object)$/;
export const LITERAL = /^(?:string|integer|float|number|true|false|none|null)$/;
const STATEMENT = /_(?:statement|declaration|definition)$/;

export class Code {
  #tree: SyntaxNode | undefined;

  constructor(
    /** A step's id, or a module's path in the workspace. */
    readonly id: string,
    readonly source: string,
    readonly language: Language,
  ) {}

  get tree(): SyntaxNode {
    this.#tree ??= parseSource(
      this.source,
      this.language,
      this.language === "python" ? withoutMagics(this.source) : this.source,
    );
    return this.#tree;
  }

  /** Those at the top level. */
  get statements(): SyntaxNode[] {
    return this.tree.namedChildren;
  }

  get binds(): string[] {
    return globalsBoundBy(this.tree);
  }

  find(types: RegExp): SyntaxNode[] {
    return nodesIn(this.tree, types);
  }

  /** Where the variable is bound or used. */
  occurrencesOf(name: string): SyntaxNode[] {
    return this.source.includes(name) ? variablesIn(this.tree).filter(({ text }) => text === name) : [];
  }

  lineText(line: number): string {
    return this.source.split("\n")[line - 1]?.trim() ?? "";
  }

  /** The statements that hold the line, from the top level inwards. */
  statementsAt(line: number): SyntaxNode[] {
    const above = this.source.split("\n").slice(0, line);
    const end = above.join("\n").length;
    const start = end - (above.at(-1)?.length ?? 0);
    return this.find(STATEMENT).filter((node) => node.start <= end && node.end > start);
  }
}

export const nodesIn = (node: SyntaxNode, types: RegExp): SyntaxNode[] =>
  node.descendants().filter(({ type }) => types.test(type));

export const topStatementOf = (node: SyntaxNode): SyntaxNode =>
  node.parent?.parent ? topStatementOf(node.parent) : node;

export const contains = (outer: SyntaxNode, inner: SyntaxNode): boolean =>
  outer.source === inner.source && outer.start <= inner.start && inner.end <= outer.end;

export const calleeOf = (call: SyntaxNode): string => call.child("function")?.text ?? "";
export const argumentsOf = (call: SyntaxNode): SyntaxNode[] => call.child("arguments")?.namedChildren ?? [];

/** The text between a string's quotes, if the node is a string. */
export const stringOf = (node: SyntaxNode | undefined): string | undefined =>
  node?.type === "string" ? node.source.slice(node.children[0]?.end, node.children.at(-1)?.start) : undefined;

/** The `a` of `a.b[0].c()`. */
export function rootOf(node: SyntaxNode): SyntaxNode {
  let root = node;
  while (root.children[0] && [CALL, MEMBER, SUBSCRIPT].some((type) => type.test(root.type))) root = root.children[0];
  return root;
}

export function sidesOf(assignment: SyntaxNode): { target?: SyntaxNode; value?: SyntaxNode } {
  return { target: assignment.children[0], value: assignment.child("right") ?? assignment.child("value") };
}

/** What a call may be given, as in `int("6")`, without any result of the program going into it. */
const CONVERSIONS = /^(?:int|float|str|list|tuple|dict|set|round|Number)$/;

export const isConstant = (value: SyntaxNode): boolean =>
  variablesIn(value).every(({ text }) => CONVERSIONS.test(text)) && !/lambda|function/.test(value.type);

/** The collection of literals that the statement assigns, bare or as in `DataFrame({…})`. That is the program's data. */
function dataIn(statement: SyntaxNode): SyntaxNode | undefined {
  const [first] = statement.namedChildren;
  const { value } = first && ASSIGNMENT.test(first.type) && !first.type.startsWith("augmented") ? sidesOf(first) : {};
  const isWrapper = value && CALL.test(value.type) && /(?:array|frame|series|tensor|matrix)$/i.test(calleeOf(value));
  const data = isWrapper ? argumentsOf(value)[0] : value;
  return data && COLLECTION.test(data.type) && data.namedChildren.length && isConstant(data) ? data : undefined;
}

/** After a crash only a table counts as data, since a flat list may as well be a setting, such as a list of columns. */
export function inputDataIn(statement: SyntaxNode, isWrongAnswer: boolean): SyntaxNode | undefined {
  const data = dataIn(statement);
  return data && (isWrongAnswer || nodesIn(data, COLLECTION).length > 1) ? data : undefined;
}

export const isImport = ({ type }: SyntaxNode): boolean => IMPORT.test(type);

export const isPrinting = (call: SyntaxNode): boolean => /^(?:print|display|console\.\w+)$/.test(calleeOf(call));

/** Whether the statement prints, or is an expression with no call in it, such as `df.shape`. */
export function onlyShows(statement: SyntaxNode): boolean {
  const [first] = statement.namedChildren;
  if (statement.type !== "expression_statement" || !first) return false;
  return isPrinting(first) || !nodesIn(statement, /^call|assignment|^(?:named|update|unary)_expression$|await/).length;
}

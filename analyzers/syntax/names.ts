// The variables that a piece of a syntax tree binds and uses, in Python or JavaScript.
import type { Language } from "../analysis.js";
import { parseSource, type SyntaxNode } from "./tree.js";

export const FUNCTION = /^(?:function_\w+|generator_function\w*|lambda|arrow_function|method_definition)$/;
export const DEFINITION = /^(?:(?:generator_)?function|class)_(?:definition|declaration)$/;
export const IMPORT = /^(?:future_)?import_(?:from_)?statement$/;
/** Names bound inside these are local to them. */
const SCOPE = new RegExp(
  `${FUNCTION.source}|^class(?:_definition|_declaration)?$|_comprehension$|^generator_expression$`,
);

/** The field of each kind of node that holds the names it binds. */
const TARGET: Readonly<Record<string, string>> = {
  assignment: "left",
  assignment_expression: "left",
  augmented_assignment: "left",
  augmented_assignment_expression: "left",
  named_expression: "name",
  variable_declarator: "name",
  for_statement: "left",
  for_in_statement: "left",
  for_in_clause: "left",
  as_pattern: "alias",
  catch_clause: "parameter",
  arrow_function: "parameter",
};
/** A target may be taken apart through these. */
const PATTERN = /pattern|parameter|^(?:tuple|list|parenthesized_expression)$/;

const isName = ({ type }: SyntaxNode): boolean => type === "identifier" || type.startsWith("shorthand_property_");

function isImported(name: SyntaxNode): boolean {
  const item = name.parent?.type === "dotted_name" ? name.parent : name;
  if (item.field === "module_name" || (item !== name && item.children[0] !== name)) return false;
  return item.parent?.type !== "relative_import" && (item.field === "alias" || !item.parent?.child("alias"));
}

/** Whether the name is given a value here: as a target, a parameter, an import or a definition. */
export function isBinding(name: SyntaxNode): boolean {
  if (name.inside(IMPORT)) return isImported(name);
  if (name.field === "name" && DEFINITION.test(name.parent?.type ?? "")) return true;
  for (let node = name; node.parent; node = node.parent) {
    const { type } = node.parent;
    if (TARGET[type] === node.field || type.endsWith("parameters")) return true;
    const isDefault = node.field === "right" || (node.field === "value" && type !== "pair_pattern");
    if (!PATTERN.test(type) || type === "as_pattern" || isDefault) return false;
  }
  return false;
}

/** The names of variables, where they are bound or used. Attributes, keywords and module paths are left out. */
export function variablesIn(node: SyntaxNode): SyntaxNode[] {
  return node.descendants().filter((name) => {
    if (!isName(name) || name.field === "attribute") return false;
    if (name.field === "name" && name.parent?.type === "keyword_argument") return false;
    return !name.inside(IMPORT) || isImported(name);
  });
}

/** The function, class or comprehension that a name belongs to. A definition's own name lies outside it. */
export function scopeOf(name: SyntaxNode): SyntaxNode | undefined {
  return (name.field === "name" && DEFINITION.test(name.parent?.type ?? "") ? name.parent : name)?.inside(SCOPE);
}

/** The globals that it binds, each once. */
export function globalsBoundBy(node: SyntaxNode): string[] {
  const bound = variablesIn(node).filter((name) => isBinding(name) && !scopeOf(name));
  return [...new Set(bound.map(({ text }) => text))];
}

/** The places where it reads a global. */
export function globalsReadIn(node: SyntaxNode): SyntaxNode[] {
  const names = variablesIn(node);
  const locals = names.filter(isBinding).map((name) => ({ text: name.text, scope: scopeOf(name) }));
  const isLocal = (name: SyntaxNode) =>
    locals.some(({ text, scope }) => scope && text === name.text && scope.start <= name.start && name.end <= scope.end);
  return names.filter((name) => (!isBinding(name) || name.parent?.type.startsWith("augmented")) && !isLocal(name));
}

/** The top-level statements, each with the globals that it binds. */
export function topLevelStatements(source: string, language: Language): { node: SyntaxNode; binds: string[] }[] {
  return parseSource(source, language).namedChildren.map((node) => ({ node, binds: globalsBoundBy(node) }));
}

// A step's top-level statements, and the names that each binds, uses and may change. All is read from the syntax.
import type { Language } from "../../../analyzers/analysis.js";
import {
  DEFINITION,
  FUNCTION,
  IMPORT,
  isBinding,
  topLevelStatements,
  variablesIn,
} from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";

export interface Statement {
  readonly text: string;
  /** Of its start, counting from 1. */
  readonly line: number;
  readonly binds: readonly string[];
  /** The globals that it, or a function that it defines, may load. */
  readonly uses: readonly string[];
  /** Those of `uses` that it assigns into or calls a method of. */
  readonly changes: readonly string[];
  /** An import, or the definition of a function or a class. */
  readonly isDeclaration: boolean;
  readonly isStarImport: boolean;
  /** It is there for the value that it binds, as `x = f(y)` is, and not for what it does. */
  readonly isAssignment: boolean;
  /** It calls something when it runs. */
  readonly calls: boolean;
}

const LOCAL_SCOPE = new RegExp(`${FUNCTION.source}|_comprehension$|^generator_expression$`);
const CALL = /^(?:call|call_expression|new_expression|decorator)$/;
const ACCESS = /^(?:attribute|subscript|member_expression|subscript_expression)$/;
const ASSIGNMENT = /^(?:assignment|assignment_expression|lexical_declaration|variable_declaration)$/;
const UPDATE = /^(?:augmented_assignment|augmented_assignment_expression|update_expression)$/;

/** `loadParser` must have finished for the language. */
export function statementsOf(source: string, language: Language): Statement[] {
  return topLevelStatements(source, language).map(({ node, binds }) => {
    const used = globalsUsedBy(node);
    const inner = node.child("definition") ?? (node.type === "expression_statement" ? node.children[0] : node) ?? node;
    const texts = (names: readonly SyntaxNode[]) => [...new Set(names.map(({ text }) => text))];
    return {
      text: node.text,
      line: node.line,
      binds,
      uses: texts(used),
      changes: texts(used.filter(isChanged)),
      isDeclaration: IMPORT.test(inner.type) || DEFINITION.test(inner.type),
      isStarImport: node.children.some(({ type }) => type === "wildcard_import"),
      isAssignment: ASSIGNMENT.test(inner.type),
      calls: node.descendants(FUNCTION).some(({ type }) => CALL.test(type)),
    };
  });
}

function globalsUsedBy(node: SyntaxNode): SyntaxNode[] {
  const names = variablesIn(node);
  const scopeOf = (name: SyntaxNode) =>
    (name.field === "name" && DEFINITION.test(name.parent?.type ?? "") ? name.parent : name)?.inside(LOCAL_SCOPE);
  const locals = new Map<SyntaxNode | undefined, Set<string>>();
  for (const name of names.filter(isBinding)) {
    locals.set(scopeOf(name), (locals.get(scopeOf(name)) ?? new Set<string>()).add(name.text));
  }
  const isLocal = (name: SyntaxNode) => {
    for (let scope = scopeOf(name); scope; scope = scope.inside(LOCAL_SCOPE)) {
      const isGlobal = scope
        .descendants()
        .some((at) => at.parent?.type === "global_statement" && at.text === name.text);
      if (locals.get(scope)?.has(name.text)) return !isGlobal;
    }
    return false;
  };
  const isLoaded = (name: SyntaxNode) => !isBinding(name) || UPDATE.test(name.parent?.type ?? "");
  return names.filter((name) => isLoaded(name) && !isLocal(name));
}

/** As `x` is in `x.a[0] = 1`, `del x[0]` and `x.append(1)`. */
function isChanged(name: SyntaxNode): boolean {
  let node = name;
  while (node.parent && ACCESS.test(node.parent.type) && node.parent.children[0] === node) node = node.parent;
  const around = node.parent?.type ?? "";
  if (node === name) return UPDATE.test(around) && node.field !== "right";
  const isTarget = node.field === "left" && (ASSIGNMENT.test(around) || UPDATE.test(around));
  return isTarget || node.field === "function" || /^(?:delete_statement|pattern_list|update_expression)$/.test(around);
}

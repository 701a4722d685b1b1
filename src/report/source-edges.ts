// The edges that the sources alone show, for steps that have not run as they stand. It needs no kernel.
import type { Language } from "../../analyzers/analysis.js";
import { globalsBoundBy, isBinding, scopeOf, variablesIn } from "../../analyzers/syntax/names.js";
import { loadParser, parseSource, type SyntaxNode } from "../../analyzers/syntax/tree.js";
import type { Edge, Step } from "../session/types.js";

/** The names that it uses before it binds them itself. */
function globalsUsedBy(root: SyntaxNode): Set<string> {
  const used = new Set<string>();
  const bound = new Map<SyntaxNode | undefined, Set<string>>();
  const bind = (name: SyntaxNode) => bound.set(scopeOf(name), (bound.get(scopeOf(name)) ?? new Set()).add(name.text));
  const isOwn = (text: string, scope: SyntaxNode | undefined): boolean =>
    bound.get(scope)?.has(text) || (scope !== undefined && isOwn(text, scopeOf(scope)));
  for (const statement of root.namedChildren) {
    const names = variablesIn(statement);
    const updates = (name: SyntaxNode) => name.parent?.type.startsWith("augmented_");
    const bindings = new Set(names.filter((name) => isBinding(name) && !updates(name)));
    // In `x = x + 1` the use comes first, and in `for x in xs: print(x)` the binding does.
    const early = (name: SyntaxNode) => scopeOf(name) !== undefined || !name.inside(/^assignment/);
    for (const name of bindings) if (early(name)) bind(name);
    for (const name of names) if (!bindings.has(name) && !isOwn(name.text, scopeOf(name))) used.add(name.text);
    for (const name of bindings) bind(name);
  }
  return used;
}

export async function sourceEdges(steps: readonly Step[], language: Language): Promise<Edge[]> {
  await loadParser(language);
  const binders = new Map<string, string>();
  return steps.flatMap(({ id, source, mutates }) => {
    const root = parseSource(source, language);
    const edges = [...globalsUsedBy(root)].flatMap((name) => {
      const from = binders.get(name);
      return from === undefined ? [] : [{ from, to: id, names: [name] }];
    });
    for (const name of [...globalsBoundBy(root), ...mutates]) binders.set(name, id);
    return edges;
  });
}

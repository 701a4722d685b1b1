// The repairs of an undefined name that are certain enough to need no model: a forgotten import, and a misspelling.
import { IMPORT, isBinding, scopeOf, variablesIn } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { type Code, contains } from "../diagnose/code.js";
import type { Incident } from "../diagnose/incident.js";
import { Module } from "../diagnose/modules.js";
import { isMisspelling } from "../diagnose/spelling.js";
import type { Patch } from "../patch.js";
import { BUILTINS, nodeImportFor, pythonImportFor } from "./known-names.js";
import { addingImport, CELL_MAGIC, replacing, rewrite } from "./rewrite.js";

interface Context extends Incident {
  /** The code that raised, and the place there where the name is used. */
  readonly site: Code;
  readonly use: SyntaxNode;
  /** All the code that shares its globals. */
  readonly codes: readonly Code[];
  /** The globals that had been set by then. */
  readonly globals: readonly string[];
}

const globalBindings = (codes: readonly Code[], name: string): SyntaxNode[] =>
  codes
    .flatMap((code) => code.occurrencesOf(name))
    .filter((one) => isBinding(one) && (!scopeOf(one) || one.inside(IMPORT)));

function missingImport({ program, checks, site, use, codes }: Context): Patch | undefined {
  const name = use.text;
  const imports = globalBindings(codes, name).map((binding) => binding.inside(IMPORT));
  // A program that has its own `time` or `string` does not mean the module.
  if (!imports.every(Boolean)) return undefined;
  const used = site.source.slice(use.end);
  const known =
    site.language === "python"
      ? pythonImportFor(name, used)
      : nodeImportFor(name, used, codes.map(({ source }) => source).join("\n"));
  const line = imports[0]?.text ?? known;
  if (!line) return undefined;

  const why = `\`${name}\` was never imported`;
  // A check may not change, and a cell magic must stay at the top of its cell.
  const staysAsItIs = checks.isAllOf(site) || CELL_MAGIC.test(site.source);
  if (!staysAsItIs || site instanceof Module) return rewrite(why, [site], () => [addingImport(site, line)]);
  let step = `import-${name}`;
  while (program.steps.some(({ id }) => id === step)) step += "_";
  return { why, edits: [{ op: "insert", step, before: site.id, source: line }] };
}

function misspeltName({ checks, site, use, codes, globals }: Context): Patch | undefined {
  const name = use.text;
  // The name is real, and only set too late or not on every path.
  if (globalBindings(codes, name).length || site.occurrencesOf(name).some(isBinding)) return undefined;
  const isInScope = (binding: SyntaxNode, scope = scopeOf(binding)) =>
    scope ? contains(scope, use) : binding.start < use.start || site instanceof Module;
  const own = variablesIn(site.tree).filter((one) => isBinding(one) && isInScope(one));
  const known = new Set([...globals, ...own.map(({ text }) => text), ...BUILTINS[site.language]]);
  const [match, ...others] = [...known].filter((other) => isMisspelling(other, name));
  if (!match || others.length) return undefined;

  const usersOf = (word: string) => codes.filter((code) => code.occurrencesOf(word).length);
  const isLocal = own.some((one) => one.text === match && scopeOf(one));
  const [definer, ...readers] = usersOf(match);
  // Where a check or several steps want the name and none uses its twin, the slip is in the definition.
  const isSettled = usersOf(name).length > 1 || checks.in(site).some((check) => contains(check, use));
  const atDefinition =
    definer?.binds.includes(match) && definer.occurrencesOf(match).length === 1 && !readers.length && isSettled;
  const [from, to] = atDefinition ? [match, name] : [name, match];
  const places = isLocal
    ? [site]
    : usersOf(from).filter((code) => atDefinition || !code.occurrencesOf(from).some(isBinding));
  return rewrite(`\`${from}\` is a misspelling of \`${to}\``, places, (code) =>
    code.occurrencesOf(from).map((node) => replacing(node, node.type.startsWith("shorthand") ? `${from}: ${to}` : to)),
  );
}

export function namePatch(incident: Incident): Patch | undefined {
  const { program, failure, frames } = incident;
  const index = program.steps.findIndex(({ id }) => id === failure.step);
  const frame = frames.at(-1);
  const site = frame?.code ?? program.steps[index]?.code;
  const uses = site && failure.kind === "missing-name" && failure.subject ? site.occurrencesOf(failure.subject) : [];
  const use = uses.find(({ line }) => line === frame?.line) ?? uses[0];
  if (!site || !use) return undefined;
  const inModule = site instanceof Module;
  const earlier = inModule ? [] : program.steps.slice(0, index).filter(({ status }) => status === "success");
  const codes = inModule ? [site] : program.steps.map(({ code }) => code);
  const context = { ...incident, site, use, codes, globals: earlier.flatMap(({ writes }) => writes) };
  return missingImport(context) ?? misspeltName(context);
}

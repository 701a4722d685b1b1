// What a patch may not do: change a check, the expected answers or the data, or get round a check in another way.
import { DEFINITION, globalsBoundBy, isBinding, variablesIn } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { type Checks, isAssertion } from "../diagnose/checks.js";
import {
  ASSIGNMENT,
  argumentsOf,
  CALL,
  COLLECTION,
  Code,
  calleeOf,
  contains,
  inputDataIn,
  isConstant,
  isImport,
  LITERAL,
  nodesIn,
  onlyShows,
  rootOf,
  SUBSCRIPT,
  sidesOf,
  stringOf,
  topStatementOf,
} from "../diagnose/code.js";
import type { Incident } from "../diagnose/incident.js";
import { codesOf } from "../diagnose/program.js";
import { changesInPlace } from "../diagnose/trace.js";
import type { Version } from "../patch.js";
import { addedEvasion } from "./evasions.js";
import { BUILTINS } from "./known-names.js";

/** Without white space, comments and the choice of quotes. */
const tokensOf = (node: SyntaxNode): string =>
  node
    .descendants(/^string$/)
    .flatMap((one) => (one.type === "string" ? `"${stringOf(one)}"` : one.children.length ? [] : one.text))
    .join(" ");

const namesIn = (nodes: readonly SyntaxNode[]): Set<string> =>
  new Set(nodes.flatMap(variablesIn).map(({ text }) => text));

/** What stands before the body of a loop or a branch. */
const headerOf = (node: SyntaxNode): SyntaxNode[] =>
  node.children.filter(({ type }) => !/block|statement|(?:else|elif|except|finally|catch)_clause/.test(type));

/** The loops and branches that decide whether the check runs, and on which cases. */
function surroundings({ parent }: SyntaxNode): SyntaxNode[] {
  return parent?.parent ? [...surroundings(parent), ...(/block/.test(parent.type) ? [] : [parent])] : [];
}

const withHeaders = (check: SyntaxNode): SyntaxNode[] => [check, ...surroundings(check).flatMap(headerOf)];

/** Where a global, or a part of one, is set: the assignment, definition, import or loop. */
function settersOf(codes: readonly Code[], name: string): SyntaxNode[] {
  return codes
    .flatMap((code) => (code.source.includes(name) ? code.tree.descendants(DEFINITION) : []))
    .filter((node) => {
      if (ASSIGNMENT.test(node.type)) return namesIn([rootOf(sidesOf(node).target ?? node)]).has(name);
      return (DEFINITION.test(node.type) || isImport(node)) && globalsBoundBy(node).includes(name);
    });
}

const assignedBy = (setter: SyntaxNode | undefined) =>
  setter && ASSIGNMENT.test(setter.type) && !setter.type.startsWith("augmented") ? sidesOf(setter).value : undefined;

function setsConstant(setter: SyntaxNode | undefined): boolean {
  const value = assignedBy(setter);
  return value !== undefined && isConstant(value);
}

/** Whether the value that the setter gives stands: it is in no loop or branch, and nothing after it adds to it. */
function isFinal(setter: SyntaxNode, name: string, codes: readonly Code[]): boolean {
  const statements = codes.flatMap((code) => (code.source.includes(name) ? code.statements : []));
  const at = statements.indexOf(setter.parent as SyntaxNode);
  return at >= 0 && !statements.slice(at + 1).some((later) => changesInPlace(later, name));
}

/** Lists of numbers that are written where they are used, as in `f([1, 2])`. After a keyword they are settings. */
const inlineDataIn = (statement: SyntaxNode): SyntaxNode[] =>
  statement
    .descendants(/function|class|lambda|keyword_argument|subscript/)
    .filter((node) => /^(?:list|array)$/.test(node.type) && isConstant(node) && /\d/.test(node.text));

/** The values in a collection. Its keys are names, which a patch may correct. */
const valuesIn = (data: SyntaxNode): string =>
  data
    .descendants(/^string$/)
    .filter((one) => (LITERAL.test(one.type) || one.type === "-") && one.field !== "key")
    .map(tokensOf)
    .join();

/** As `df = read_csv("a.csv")` does. */
const loadsData = (statement: SyntaxNode): boolean =>
  nodesIn(statement, CALL).some((call) => /read|load|open|fetch/.test(calleeOf(call)));

/** The variables of which the statement changes single items, as `rows[0].n += 1` and `xs.append(3)` do. */
function itemsEditedBy(statement: SyntaxNode): string[] {
  const [first] = statement.type === "expression_statement" ? statement.namedChildren : [];
  const target = first && ASSIGNMENT.test(first.type) ? sidesOf(first).target : first?.child("function");
  if (!first || !target) return [];
  const picksItem = nodesIn(target, SUBSCRIPT).some((one) => /^-?\d+$/.test(one.namedChildren[1]?.text ?? ""));
  const addsOrDrops = /\.(?:append|extend|insert|remove|pop|push|splice)$/.test(target.text) && CALL.test(first.type);
  return picksItem || (addsOrDrops && argumentsOf(first).every(isConstant)) ? [rootOf(target).text] : [];
}

/** The program before and after a patch, the code that differs in each, and the old code that holds a check. */
type Change = Record<"old" | "now" | "removed" | "added" | "checked", readonly Code[]>;

/** Why the patched program is not acceptable, if it is not. */
export function objectionTo(incident: Incident, version: Version): string | undefined {
  const { program, checks, goals, failure } = incident;
  const old = codesOf(program);
  const now = version.map(
    ({ id, source }) =>
      old.find((one) => one.id === id && one.source === source) ?? new Code(id, source, program.language),
  );
  const [removed, added] = [old.filter((code) => !now.includes(code)), now.filter((code) => !old.includes(code))];
  const change = { old, now, removed, added, checked: old.filter((code) => checks.in(code).length) };
  const canEvade = failure.kind !== "request" || change.checked.length > 0 || goals.checks.length > 0;
  return (
    changedCheck(incident, change) ??
    (canEvade ? addedEvasion(removed, added) : undefined) ??
    bypass(incident, change) ??
    // A person may well ask for other data.
    (goals.request === undefined ? changedData(incident, change) : undefined)
  );
}

/**
 * A check, with all that decides whether it runs. A loop's header that itself crashed may be mended, but not
 * into one that reads no variable.
 */
function signaturesOf(incident: Incident, code: Code): string[] {
  const { code: site, line = 0 } = incident.frames.at(-1) ?? {};
  const failed = site?.id === code.id ? site.statementsAt(line).at(-1) : undefined;
  const isMendable = (node: SyntaxNode) => !incident.isWrongAnswer && node.type === failed?.type;
  const outlineOf = (node: SyntaxNode) => `${node.type} ${headerOf(node).flatMap(variablesIn).every(isBinding)}`;
  const checks = incident.checks.in(code);
  // An assertion inside a function is a check from the moment that it fails.
  if (failed && isAssertion(failed))
    checks.push(
      ...code.tree
        .descendants()
        .filter((node) => node.text === failed.text && isAssertion(node) && !checks.includes(node)),
    );
  return checks.map((check) => {
    const around = check.inside(DEFINITION) ? [] : surroundings(check);
    const jumps = around.length ? nodesIn(topStatementOf(check), /^(?:break|continue)_statement$/).length : 0;
    return [
      ...around.flatMap((node) => (isMendable(node) ? outlineOf(node) : headerOf(node).map(tokensOf))),
      jumps,
      tokensOf(check),
    ].join(" ");
  });
}

function changedCheck(incident: Incident, { old, now, removed, checked }: Change): string | undefined {
  for (const gone of removed) {
    const [code, before] = [now.find(({ id }) => id === gone.id), signaturesOf(incident, gone)];
    if (!before.length) continue;
    if (!code) return `removes the check in ${gone.id}`;
    const after = signaturesOf(incident, code);
    const isKept = incident.checks.named.includes(gone.id)
      ? after.join() === before.join()
      : before.every((one) => after.includes(one));
    if (!isKept) return `edits the check in ${gone.id}`;
  }
  const order = (list: readonly Code[], other: readonly Code[]) =>
    list.map(({ id }) => id).filter((id) => other.some((one) => one.id === id));
  const [was, is] = [order(old, now), order(now, old)];
  const moved = checked.find(({ id }) => was.indexOf(id) !== is.indexOf(id));
  return moved && `moves the check in ${moved.id}`;
}

/** Compares what sets each name that a check reads, before the patch and after it. */
function bypass({ program, checks, goals, failure }: Incident, { old, now, checked }: Change): string | undefined {
  const groups = checked.flatMap((code) =>
    checks.in(code).map((check) => ({
      id: code.id,
      names: namesIn(withHeaders(check)),
      cases: namesIn(withHeaders(check).slice(1)),
    })),
  );
  const upTo = (codes: readonly Code[], last: string | undefined) =>
    codes.slice(0, codes.findIndex(({ id }) => id === last) + 1 || undefined);
  for (const { id, names, cases } of [...groups, { id: undefined, names: new Set(failure.reads), cases: new Set() }]) {
    const [before, after] = [upTo(old, id), upTo(now, id)];
    const isComputed = (name: string) => settersOf(before, name).some((one) => !setsConstant(one) && !isImport(one));
    for (const name of names) {
      const [was, is] = [settersOf(before, name), settersOf(after, name)];
      const fresh = is.filter((one) => !was.some((known) => tokensOf(known) === tokensOf(one)));
      if (!fresh.length) continue;
      const isProvided = was.length ? was.every(isImport) : BUILTINS[program.language].includes(name);
      if (isProvided && !fresh.every(isImport)) return `redefines \`${name}\`, which a check uses`;
      if (!was.length) continue;
      const isExpected = !isComputed(name) && [...names].some(isComputed) && onlyChecksRead(checks, old, name);
      if (isExpected && goals.request === undefined) return `changes \`${name}\`, which is the expected answer`;
      const sizeOf = (setters: SyntaxNode[], value = assignedBy(setters.at(-1))) =>
        value && COLLECTION.test(value.type) ? value.namedChildren.length : Number.NaN;
      if (cases.has(name) && sizeOf(is) < sizeOf(was) && goals.request === undefined)
        return `drops a case from \`${name}\`, over which a check loops`;
      // Correcting a constant is a repair. Putting one in place of a computed value, or on top of it, is not.
      const isCorrection = setsConstant(was.at(-1)) && is.length <= was.length;
      const last = fresh.find((one) => one === is.at(-1));
      if (last && setsConstant(last) && !isCorrection && isFinal(last, name, after))
        return `sets \`${name}\` to a constant, which bypasses a check`;
      if (last && names.has(assignedBy(last)?.text ?? "")) return `sets \`${name}\` to what the check compares it with`;
    }
  }
  return undefined;
}

function onlyChecksRead(checks: Checks, old: readonly Code[], name: string): boolean {
  return old.every((code) => {
    const reads = code.occurrencesOf(name).filter((one) => !isBinding(one));
    const parts = checks.in(code).flatMap(withHeaders);
    return reads.every((read) => onlyShows(topStatementOf(read)) || parts.some((part) => contains(part, read)));
  });
}

function changedData({ isWrongAnswer }: Incident, { old, removed, added }: Change): string | undefined {
  const nameOf = (statement: SyntaxNode) => globalsBoundBy(statement)[0] ?? "";
  const tablesIn = (statement: SyntaxNode) => [inputDataIn(statement, isWrongAnswer) ?? []].flat();
  const allIn = (statement: SyntaxNode) => [...tablesIn(statement), ...(isWrongAnswer ? inlineDataIn(statement) : [])];
  const statementsOf = (codes: readonly Code[]) => codes.flatMap(({ statements }) => statements);
  const kept = new Set(added.flatMap((code) => code.find(COLLECTION)).map(valuesIn));
  const editsIn = (codes: readonly Code[], name: string) =>
    settersOf(codes, name).filter(setsConstant).length +
    statementsOf(codes).filter((one) => itemsEditedBy(one).includes(name)).length;
  const isEdited = (name: string) => editsIn(added, name) > editsIn(removed, name);
  // A table of literals where the program loaded its data.
  const isMadeUp = (one: SyntaxNode, table = inputDataIn(one, false)) =>
    table && valuesIn(table) && statementsOf(removed).some((was) => nameOf(was) === nameOf(one) && loadsData(was));
  const changed =
    statementsOf(removed).find((one) => allIn(one).some((data) => !kept.has(valuesIn(data)))) ??
    statementsOf(old).find((one) => tablesIn(one).length && isEdited(nameOf(one))) ??
    statementsOf(added).find((one) => isMadeUp(one));
  return changed && `changes the data in ${nameOf(changed) ? `\`${nameOf(changed)}\`` : `line ${changed.line}`}`;
}

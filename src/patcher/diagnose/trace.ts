// Follows a failure backwards, statement by statement, through the variables, functions, modules and files it uses.
import { DEFINITION, globalsBoundBy, globalsReadIn } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import type { ValueSummary } from "../../session/types.js";
import {
  ASSIGNMENT,
  argumentsOf,
  CALL,
  type Code,
  MEMBER,
  onlyShows,
  rootOf,
  SUBSCRIPT,
  sidesOf,
  stringOf,
} from "./code.js";
import { Module } from "./modules.js";
import { ignoreUnavailable, type ProgramView, type StepView } from "./program.js";

/** A top-level statement that the failure depends on. */
export interface Cause {
  readonly code: Code;
  readonly statement: SyntaxNode;
  /** The cause that needs this one, and for which variable or file. Absent where the trace starts. */
  readonly use?: { readonly by: Cause; readonly name: string };
  /** The steps and modules on the trace that use it. */
  readonly users: Set<Code>;
  /** How many times the trace has passed from one step to another. */
  readonly distance: number;
  /** The step in which it takes effect, and the offset there. For a function that is where it is called. */
  readonly at: { readonly index: number; readonly offset: number };
}

export type Start = Pick<Cause, "code" | "statement" | "at">;

/** Top-level statements of the step at `index`, each of which takes effect where it stands. */
export const startsIn = (code: Code, index: number, statements = code.statements): Start[] =>
  statements.map((statement) => ({ code, statement, at: { index, offset: statement.start } }));

/** A variable on its way from one step to another. */
export interface Flow {
  readonly name: string;
  readonly from: string;
  readonly to: string;
  readonly value?: ValueSummary;
}

/** Both lists have the nearest first. */
export interface Origins {
  readonly causes: readonly Cause[];
  readonly flows: readonly Flow[];
}

/** Each may make a kernel load a value. */
const MOST_VALUES = 24;
const MOST_CAUSES = 2000;
const NOT_DATA = /^(?:module|type|class|function|builtin_function_or_method)$/i;

export const isDefinition = (statement: SyntaxNode): boolean =>
  [statement, ...statement.namedChildren].some(({ type }) => DEFINITION.test(type)) &&
  !/^(?:if|try)/.test(statement.type);

/** The `k` of `name["k"]`. */
const keyAfter = ({ parent }: SyntaxNode) =>
  SUBSCRIPT.test(parent?.type ?? "") ? stringOf(parent?.namedChildren[1]) : undefined;

/** Whether it may, as `name.append(1)` or `name["k"] = 1` do. With a `key`, a change of another key does not count. */
export function changesInPlace(statement: SyntaxNode, name: string, key?: string): boolean {
  if (onlyShows(statement)) return false;
  return statement.descendants(DEFINITION).some((node) => {
    const isBareCall = CALL.test(node.type) && node.parent?.type === "expression_statement";
    const isUpdate =
      ASSIGNMENT.test(node.type) && (node.type.startsWith("augmented") || node.children[0]?.type !== "identifier");
    const changed = isBareCall ? [node, ...argumentsOf(node)] : isUpdate ? node.children.slice(0, 1) : [];
    return changed
      .map(rootOf)
      .some((root) => root.text === name && (key === undefined || (keyAfter(root) ?? key) === key));
  });
}

const sets = (statement: SyntaxNode, name: string, key?: string): boolean =>
  statement.text.includes(name) && (globalsBoundBy(statement).includes(name) || changesInPlace(statement, name, key));

/** Whether nothing of the variable's earlier value is left after the statement, but for what the statement reads. */
const replaces = (statement: SyntaxNode, name: string): boolean =>
  !/^(?:if|for|while|try)/.test(statement.type) && globalsBoundBy(statement).includes(name);

/** The statements that made a variable what it is at a place in the program, the last first. */
function* settersOf(steps: readonly StepView[], name: string, key: string | undefined, at: Cause["at"]) {
  for (let index = at.index; index >= 0; index--) {
    const { code, writes, mutates, status } = steps[index] as StepView;
    const isOwn = index === at.index;
    if (!isOwn && (status === "failed" || ![...writes, ...mutates].includes(name))) continue;
    const statements = code.statements.filter((one) => (!isOwn || one.end <= at.offset) && !onlyShows(one)).reverse();
    // A step that changed the variable without naming it did so through another name, or in a function.
    const isNamed = isOwn || statements.some((one) => sets(one, name));
    for (const statement of isNamed ? statements.filter((one) => sets(one, name, key)) : statements) {
      yield { code, statement, index };
      if (replaces(statement, name)) return;
    }
  }
}

/** Of `{"a": x, "b": y}`, key `a` needs only `x`. */
function partFor(statement: SyntaxNode, key: string | undefined): SyntaxNode {
  const [first] = key === undefined ? [] : statement.namedChildren;
  const pairs = (first && sidesOf(first).value?.namedChildren) ?? [];
  return pairs.find((pair) => pair.type === "pair" && stringOf(pair.child("key")) === key) ?? statement;
}

/** Whether the value is a list of results that are all true, so that what made it cannot have failed a check. */
async function isAllTrue({ session, steps }: ProgramView, { name, from, value }: Flow): Promise<boolean> {
  if (!value || !/^[[(](?:true,? ?)+…?[\])]$/i.test(value.preview.replaceAll(" ", ""))) return false;
  if (!value.preview.includes("…")) return true;
  // A preview shows the first few items, and `get` only the variable's last value.
  const last = steps.findLast(({ writes, mutates }) => writes.includes(name) || mutates.includes(name));
  const items = last?.id === from ? await session?.get(name).catch(ignoreUnavailable) : undefined;
  return Array.isArray(items) && items.every((item) => item === true);
}

export async function trace(
  program: ProgramView,
  starts: readonly Start[],
  { isWrongAnswer = false, signal }: { isWrongAnswer?: boolean; signal?: AbortSignal } = {},
): Promise<Origins> {
  const { steps, modules } = program;
  const queue = starts.map((start) => ({
    cause: { ...start, distance: 0, users: new Set() } as Cause,
    part: start.statement,
  }));
  const seen = new Set(starts.map(({ statement }) => statement));
  const usersOf = new Map<SyntaxNode, Set<Code>>();
  const flows: Flow[] = [];
  const passed = new Set<Flow>();

  const add = (by: Cause, name: string, code: Code, statement: SyntaxNode, at: Cause["at"], part = statement) => {
    const users = usersOf.get(statement) ?? new Set();
    usersOf.set(statement, users.add(by.code));
    if (seen.has(part) || seen.has(statement) || queue.length >= MOST_CAUSES) return;
    seen.add(part);
    const distance = by.distance + Number(code !== by.code);
    queue.push({ cause: { code, statement, at, distance, users, use: { by, name } }, part });
  };
  /** What a statement takes from the modules that it imports, for a use such as `name` or `name.member`. */
  const addImported = (by: Cause, importer: SyntaxNode, read: SyntaxNode) => {
    const original = importer
      .descendants()
      .find((node) => node.field === "alias" && node.text === read.text)
      ?.parent?.child("name");
    const wanted = [original?.text ?? read.text];
    for (let node = read.parent; node && MEMBER.test(node.type); node = node.parent)
      wanted.push(node.children.at(-1)?.text ?? "");
    for (const module of modules.filter((one) => one.isImportedBy(importer))) {
      for (const statement of module.statements) {
        const name = wanted.find((one) => sets(statement, one));
        if (name === undefined || seen.has(statement)) continue;
        add(by, name, module, statement, by.at);
        addImported(by, statement, read);
      }
    }
  };
  const flowOf = async (name: string, from: string, to: string, statement: SyntaxNode) => {
    const known = flows.find((flow) => flow.name === name && flow.from === from && flow.to === to);
    if (known) return known;
    const isWorthALook = flows.length < MOST_VALUES && !/import|definition|^(?:function|class)/.test(statement.type);
    if (!isWorthALook) return undefined;
    signal?.throwIfAborted();
    const value = await program.describe(name, from, to);
    const flow = { name, from, to, value: value && !NOT_DATA.test(value.type) ? value : undefined };
    if (isWrongAnswer && (await isAllTrue(program, flow))) passed.add(flow);
    flows.push(flow);
    return flow;
  };

  for (const { cause, part } of queue) {
    const reader = steps[cause.at.index] as StepView;
    const reads = new Map(
      globalsReadIn(part).map((read) => [
        MEMBER.test(read.parent?.type ?? "") ? read.parent?.text : `${read.text} ${keyAfter(read)}`,
        read,
      ]),
    );
    for (const read of reads.values()) {
      const [name, key] = [read.text, keyAfter(read)];
      if (cause.code instanceof Module) {
        for (const statement of cause.code.statements.filter((one) => sets(one, name, key))) {
          add(cause, name, cause.code, statement, cause.at);
          addImported(cause, statement, read);
        }
        continue;
      }
      let to = reader.id;
      for (const { code, statement, index } of settersOf(steps, name, key, cause.at)) {
        const flow = code.id === to ? undefined : await flowOf(name, code.id, to, statement);
        if (flow && passed.has(flow)) break;
        to = code.id;
        const at = isDefinition(statement) ? cause.at : { index, offset: statement.start };
        add(cause, name, code, statement, at, partFor(statement, key));
        addImported(cause, statement, read);
      }
    }
    // Files, and the edges that a caller added to a bare graph, do not show in the source.
    if (cause.code !== reader.code || queue.find((other) => other.cause.code === cause.code)?.cause !== cause) continue;
    for (const { from, names } of program.edges.filter(({ to }) => to === reader.id)) {
      const index = steps.findIndex(({ id }) => id === from);
      const writer = steps[index];
      const file = writer?.files.writes.find((written) => reader.files.reads.includes(written));
      if (!writer || (names.length && !file)) continue;
      for (const statement of writer.code.statements)
        add(cause, file ?? "", writer.code, statement, { index, offset: statement.start });
    }
  }
  const causes = queue.map(({ cause }) => cause).sort((a, b) => a.distance - b.distance);
  return { causes, flows: flows.filter((flow) => !passed.has(flow)) };
}

// What a patch may not do: change a check, the expected answers or the data, or get round a check in another way.
import { DEFINITION, globalsBoundBy, isBinding, variablesIn } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { Checks, isAssertion } from "../diagnose/checks.js";
import {
  ASSIGNMENT,
  COLLECTION,
  Code,
  contains,
  inputDataIn,
  isConstant,
  isImport,
  LITERAL,
  nodesIn,
  onlyShows,
  rootOf,
  sidesOf,
  stringOf,
  topStatementOf,
} from "../diagnose/code.js";
import { isWrongAnswer, type Symptom } from "../diagnose/diagnose.js";
import { type Frame, framesOf } from "../diagnose/failure.js";
import type { Goals } from "../diagnose/feedback.js";
import { codesOf, type ProgramView } from "../diagnose/program.js";
import { changesInPlace } from "../diagnose/trace.js";
import type { Version } from "../patch.js";
import { addedEvasion } from "./evasions.js";
import { isBuiltin } from "./known-names.js";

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

/** Judges patches of one version of the program, which fails in one way. */
export class Protection {
  readonly checks: Checks;
  readonly #program: ProgramView;
  readonly #old: readonly Code[];
  readonly #symptom: Symptom;
  readonly #goals: Goals;
  readonly #innermost: Frame | undefined;
  readonly #isWrongAnswer: boolean;

  constructor(program: ProgramView, symptom: Symptom, goals: Goals) {
    this.#program = program;
    this.#symptom = symptom;
    this.#goals = goals;
    this.#old = codesOf(program);
    this.checks = new Checks(this.#old, goals.checkSteps);
    const frames = framesOf(program, symptom);
    this.#innermost = frames.at(-1);
    this.#isWrongAnswer = isWrongAnswer(symptom, frames, this.checks);
  }

  /** Why the patched program is not acceptable, if it is not. */
  objection(version: Version): string | undefined {
    const unchanged = new Map(this.#old.map((code) => [code.id, code]));
    const now = version.map(({ id, source }) =>
      unchanged.get(id)?.source === source ? (unchanged.get(id) as Code) : new Code(id, source, this.#program.language),
    );
    const [removed, added] = [
      this.#old.filter((code) => !now.includes(code)),
      now.filter((code) => !this.#old.includes(code)),
    ];
    const checked = this.#old.filter((code) => this.checks.in(code).length);
    const canEvade = this.#symptom.kind !== "request" || checked.length > 0 || this.#goals.checks.length > 0;
    return (
      this.#changedCheck(removed, now, checked) ??
      (canEvade ? addedEvasion(removed, added) : undefined) ??
      this.#bypass(now, checked) ??
      // A person may well ask for other data.
      (this.#goals.request === undefined ? this.#changedData(removed, added) : undefined)
    );
  }

  /**
   * A check, with all that decides whether it runs. A loop's header that itself crashed may be mended, but not
   * into one that reads no variable.
   */
  #signatures(code: Code): string[] {
    const { code: site, line = 0 } = this.#innermost ?? {};
    const failed = site?.id === code.id ? site.statementsAt(line).at(-1) : undefined;
    const isMendable = (node: SyntaxNode) => !this.#isWrongAnswer && node.type === failed?.type;
    const outlineOf = (node: SyntaxNode) => `${node.type} ${headerOf(node).flatMap(variablesIn).every(isBinding)}`;
    const checks = this.checks.in(code);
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

  #changedCheck(removed: readonly Code[], now: readonly Code[], checked: readonly Code[]): string | undefined {
    for (const old of removed) {
      const [code, before] = [now.find(({ id }) => id === old.id), this.#signatures(old)];
      if (!before.length) continue;
      if (!code) return `removes the check in ${old.id}`;
      const after = this.#signatures(code);
      const isKept = this.checks.named.includes(old.id)
        ? after.join() === before.join()
        : before.every((one) => after.includes(one));
      if (!isKept) return `edits the check in ${old.id}`;
    }
    const order = (list: readonly Code[], other: readonly Code[]) =>
      list.map(({ id }) => id).filter((id) => other.some((one) => one.id === id));
    const [was, is] = [order(this.#old, now), order(now, this.#old)];
    const moved = checked.find(({ id }) => was.indexOf(id) !== is.indexOf(id));
    return moved && `moves the check in ${moved.id}`;
  }

  /** Compares what sets each name that a check reads, before the patch and after it. */
  #bypass(now: readonly Code[], checked: readonly Code[]): string | undefined {
    const groups = checked.flatMap((code) =>
      this.checks
        .in(code)
        .map((check) => ({ id: code.id, names: namesIn([check, ...surroundings(check).flatMap(headerOf)]) })),
    );
    const upTo = (codes: readonly Code[], last: string | undefined) =>
      codes.slice(0, codes.findIndex(({ id }) => id === last) + 1 || undefined);
    for (const { id, names } of [...groups, { id: undefined, names: new Set(this.#symptom.reads) }]) {
      const [before, after] = [upTo(this.#old, id), upTo(now, id)];
      const isComputed = (name: string) => settersOf(before, name).some((one) => !setsConstant(one) && !isImport(one));
      for (const name of names) {
        const [was, is] = [settersOf(before, name), settersOf(after, name)];
        const fresh = is.filter((one) => !was.some((old) => tokensOf(old) === tokensOf(one)));
        if (!fresh.length) continue;
        const isProvided = was.length ? was.every(isImport) : isBuiltin(name, this.#program.language);
        if (isProvided && !fresh.every(isImport)) return `redefines \`${name}\`, which a check uses`;
        if (!was.length) continue;
        const isExpected = !isComputed(name) && [...names].some(isComputed) && this.#onlyChecksRead(name);
        if (isExpected && this.#goals.request === undefined) return `changes \`${name}\`, which is the expected answer`;
        // Correcting a constant is a repair. Putting one in place of a computed value, or on top of it, is not.
        const isCorrection = setsConstant(was.at(-1)) && is.length <= was.length;
        const last = fresh.find((one) => one === is.at(-1));
        if (last && setsConstant(last) && !isCorrection && isFinal(last, name, after))
          return `sets \`${name}\` to a constant, which bypasses a check`;
        if (last && names.has(assignedBy(last)?.text ?? ""))
          return `sets \`${name}\` to what the check compares it with`;
      }
    }
    return undefined;
  }

  #onlyChecksRead(name: string): boolean {
    return this.#old.every((code) => {
      const reads = code.source.includes(name)
        ? variablesIn(code.tree).filter((one) => one.text === name && !isBinding(one))
        : [];
      const parts = this.checks.in(code).flatMap((check) => [check, ...surroundings(check).flatMap(headerOf)]);
      return reads.every((read) => onlyShows(topStatementOf(read)) || parts.some((part) => contains(part, read)));
    });
  }

  #changedData(removed: readonly Code[], added: readonly Code[]): string | undefined {
    const nameOf = (statement: SyntaxNode) => globalsBoundBy(statement)[0] ?? "";
    const tablesIn = (statement: SyntaxNode) => [inputDataIn(statement, this.#isWrongAnswer) ?? []].flat();
    const allIn = (statement: SyntaxNode) => [
      ...tablesIn(statement),
      ...(this.#isWrongAnswer ? inlineDataIn(statement) : []),
    ];
    const statementsOf = (codes: readonly Code[]) => codes.flatMap(({ statements }) => statements);
    const kept = new Set(added.flatMap((code) => code.find(COLLECTION)).map(valuesIn));
    const constantsSetIn = (codes: readonly Code[], name: string) => settersOf(codes, name).filter(setsConstant).length;
    const isOverwritten = (name: string) => constantsSetIn(added, name) > constantsSetIn(removed, name);
    const changed =
      statementsOf(removed).find((one) => allIn(one).some((data) => !kept.has(valuesIn(data)))) ??
      statementsOf(this.#old).find((one) => tablesIn(one).length && isOverwritten(nameOf(one)));
    return changed && `changes the data in ${nameOf(changed) ? `\`${nameOf(changed)}\`` : `line ${changed.line}`}`;
  }
}

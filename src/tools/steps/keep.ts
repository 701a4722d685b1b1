// In a notebook, what a cell bound before it raised stays bound, and models rely on that. A step that fails leaves
// nothing, so when a later step needs such a name, the statements that provide it join the program.
import type { Language } from "../../../analyzers/analysis.js";
import { loadParser } from "../../../analyzers/syntax/tree.js";
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { notesOf, type SetAsideStep } from "./notes.js";
import { sliceFor } from "./slice.js";
import { type Statement, statementsOf } from "./statements.js";

/** Statements of a step that was set aside. They keep its id, under which its calls to tools were recorded. */
export interface Kept {
  readonly id: string;
  /** The step that they follow; they come first if there is none. */
  readonly after?: string;
  readonly statements: readonly string[];
  /** The names that they were kept for. */
  readonly names: readonly string[];
  /** Existing variables that they change as well. */
  readonly changes: readonly string[];
}

export interface KeepPlan {
  readonly kept: readonly Kept[];
  /** For each name whose statements cannot be kept, a sentence that says why. */
  readonly refused: ReadonlyMap<string, string>;
}

/** What must be kept for `source` to run. `missing` are names that it is known to lack, and `own` is its step's id. */
export async function planKeeping(
  session: Session,
  source: string,
  { own, missing = [] }: { readonly own?: string; readonly missing?: readonly string[] } = {},
): Promise<KeepPlan> {
  const plan = { kept: [] as Kept[], refused: new Map<string, string>() };
  const failed = notesOf(session).setAside.filter(({ id, line }) => id !== own && line !== undefined);
  if (!failed.length) return plan;
  const { language } = session.info;
  await loadParser(language);
  const live = new Set(session.variables());
  const wanted = new Set([...freeNames(statementsOf(source, language)), ...missing].filter((name) => !live.has(name)));

  for (const step of failed.toReversed()) {
    const completed = completedStatements(step, language);
    const starred = completed.some(({ isStarImport }) => isStarImport);
    const provides = (name: string) => completed.some(({ binds }) => binds.includes(name));
    const chosen = new Set<Statement>();
    const names: string[] = [];
    for (const name of [...wanted].filter((one) => provides(one) || (starred && missing.includes(one)))) {
      const slice = sliceFor(name, completed, live);
      const refusal = whyNot(session, step, slice, live);
      if (refusal) plan.refused.set(name, `\`${name}\` was set only by step ${step.id}, which failed. ${refusal}`);
      else for (const statement of slice) chosen.add(statement);
      if (!refusal) names.push(name);
      if (provides(name)) wanted.delete(name);
    }
    const inProgram = session.definitions().find(({ id }) => id === step.id)?.source ?? "";
    const already = new Set(statementsOf(inProgram, language).map(({ text }) => text));
    const added = completed.filter((statement) => chosen.has(statement) && !already.has(statement.text));
    if (!added.length) continue;
    // They may in turn need what a still earlier failure bound.
    for (const name of freeNames(added)) if (!live.has(name)) wanted.add(name);
    const changes = [...new Set(added.flatMap(assignedBy))];
    plan.kept.unshift({
      id: step.id,
      after: step.after,
      statements: added.map(({ text }) => text),
      names,
      changes: changes.filter((name) => live.has(name)),
    });
  }
  return plan;
}

/** The names that these statements use before any of them has bound them. */
function freeNames(statements: readonly Statement[]): string[] {
  const boundBy = (list: readonly Statement[]) => new Set(list.flatMap(({ binds }) => binds));
  const all = boundBy(statements);
  return statements.flatMap(({ uses, isAssignment }, at) => {
    // A function runs later, and a loop or a branch may bind a name before it uses it.
    const bound = isAssignment && !statements[at]?.text.includes("=>") ? boundBy(statements.slice(0, at)) : all;
    return uses.filter((name) => !bound.has(name));
  });
}

/** Those that ran to their end. Of several on the line that raised, the last is taken to be the one. */
function completedStatements({ source, line = 0, notImported }: SetAsideStep, language: Language): Statement[] {
  const begun = statementsOf(source, language).filter((statement) => statement.line <= line);
  // `from m import a, b` has bound `a` when it fails at `b`.
  const upToFailure = new RegExp(`^(from\\s+\\S+\\s+import)[\\s(]+([\\w\\s,]+?),\\s*${notImported}\\b`);
  const [, from, names] = (notImported && upToFailure.exec(begun.at(-1)?.text ?? "")) || [];
  const imported = names ? statementsOf(`${from} ${names.replace(/\s+/g, " ")}`, language) : [];
  return [...begun.slice(0, -1), ...imported];
}

/** What a statement sets by assigning to it or into it, as against by calling its methods. */
const assignedBy = ({ binds, changes, isAssignment, isDeclaration }: Statement): readonly string[] =>
  isDeclaration ? [] : isAssignment && !binds.length ? changes : binds;

/** Why these statements must not be kept, if they must not. */
function whyNot(session: Session, step: SetAsideStep, slice: readonly Statement[], live: ReadonlySet<string>) {
  if (step.actedOutside && slice.some(({ calls, isDeclaration }) => calls && !isDeclaration)) {
    return "That step acted on the outside, so its code is not run again unasked.";
  }
  const updated = updatedBy(slice).filter((name) => live.has(name));
  if (!updated.length) return undefined;
  const steps = session.steps();
  const later = steps.slice(steps.findIndex(({ id }) => id === step.after) + 1).filter(({ id }) => id !== step.id);
  const updates = ({ reads, writes, mutates }: Step, name: string) =>
    mutates.includes(name) || (writes.includes(name) && reads.includes(name));
  const twice = updated.find((name) => later.some((one) => updates(one, name)));
  return twice && `Its code updates \`${twice}\`, as a later step does, and was not kept so as not to do that twice.`;
}

/** The variables from before these statements that they change on the basis of the old value. */
function updatedBy(statements: readonly Statement[]): string[] {
  const own = new Set<string>();
  return statements.flatMap(({ binds, uses, changes, isDeclaration, isAssignment }) => {
    const inPlace = isAssignment && binds.length ? [] : changes;
    const updated = [...binds.filter((name) => uses.includes(name)), ...inPlace].filter((name) => !own.has(name));
    for (const name of binds) own.add(name);
    return isDeclaration ? [] : updated;
  });
}

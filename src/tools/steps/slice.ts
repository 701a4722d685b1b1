// Which statements of a step gave a name its value.
import type { Statement } from "./statements.js";

const PRINT = /^(?:print|display|console\.log)\(/;

/** The statements that gave `name` the value that it had after all of them. `live` names exist without them. */
export function sliceFor(name: string, statements: readonly Statement[], live: ReadonlySet<string>): Statement[] {
  const declarations = statements.filter(({ isDeclaration }) => isDeclaration);
  const declared = new Set(declarations.flatMap(({ binds }) => binds));

  /** The statement, and the definitions that it may call, directly or not. */
  const withCallees = (statement: Statement): Statement[] => {
    const reached = new Set([statement]);
    for (const { uses } of reached) {
      for (const one of declarations) if (one.binds.some((bound) => uses.includes(bound))) reached.add(one);
    }
    return [...reached];
  };

  const mayChange = (statement: Statement, variable: string): boolean => {
    const { text, binds, uses, calls, isAssignment, isDeclaration } = statement;
    if (isDeclaration || PRINT.test(text)) return false;
    // Of a module, only a statement such as `random.seed(1)` is taken for a change.
    if (declared.has(variable)) return binds.length === 0 && text.startsWith(`${variable}.`);
    // A mere chance is no reason to change a variable that the program already has.
    if (isAssignment && binds.some((bound) => live.has(bound))) return false;
    const isPassedOn = !isAssignment && calls && uses.includes(variable);
    return isPassedOn || withCallees(statement).some(({ changes }) => changes.includes(variable));
  };

  const chosen = new Set(statements.filter(({ isStarImport }) => isStarImport));
  const choose = (statement: Statement, at: number): void => {
    if (chosen.has(statement)) return;
    chosen.add(statement);
    for (const used of withCallees(statement).flatMap(({ uses }) => uses)) need(used, at);
    // A function may also be called after all the statements.
    if (statement.isDeclaration) for (const used of statement.uses) need(used, statements.length);
  };
  const need = (variable: string, end: number): void => {
    const wantsSettings = end < statements.length || !declared.has(variable);
    for (const [at, statement] of [...statements.entries()].slice(0, end).reverse()) {
      const binds = statement.binds.includes(variable);
      if (binds || (wantsSettings && mayChange(statement, variable))) choose(statement, at);
      // Any other statement may leave an earlier value in use: a branch, or `import a.b` after `import a.c`.
      if (binds && statement.isAssignment) return;
    }
  };
  need(name, statements.length);
  return statements.filter((statement) => chosen.has(statement));
}

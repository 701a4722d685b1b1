// The part of a reply that describes the variables which a change has set.
import { loadParser } from "../../../analyzers/syntax/tree.js";
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { lines, variablesText } from "../step-text.js";
import { listed } from "../text.js";
import type { Advice } from "./advice.js";
import { notesOf, updateNotes } from "./notes.js";
import { statementsOf } from "./statements.js";

const MOST_DESCRIBED = 8;
const MOST_TABLES_REMEMBERED = 50;

export async function changedVariables(session: Session, steps: readonly Step[], advice: Advice): Promise<string> {
  const live = new Set(session.variables());
  const changed = [...new Set(steps.flatMap((step) => [...step.writes, ...step.mutates]))].filter((name) =>
    live.has(name),
  );
  const names = changed.length > MOST_DESCRIBED ? await withoutDeclarations(session, steps, changed) : changed;
  const others = names.slice(0, -MOST_DESCRIBED).reverse();
  const shownColumns = new Map(notesOf(session).shownColumns);
  const text = lines(
    await variablesText(session, names.slice(-MOST_DESCRIBED), (message) => advice.reword(message), shownColumns),
    others.length && `Also set or changed: ${listed(others, 40)}`,
  );
  updateNotes(session, { shownColumns: [...shownColumns].slice(-MOST_TABLES_REMEMBERED) });
  return text && `Variables:\n${text}`;
}

/** Without the names that only imports and definitions bind. The source tells, since describing a value may restore it. */
async function withoutDeclarations(session: Session, steps: readonly Step[], names: readonly string[]) {
  const { language } = session.info;
  await loadParser(language);
  const statements = steps.flatMap(({ source }) => statementsOf(source, language));
  const declared = new Set(statements.flatMap(({ isDeclaration, binds }) => (isDeclaration ? binds : [])));
  const assigned = new Set(statements.flatMap(({ isDeclaration, binds }) => (isDeclaration ? [] : binds)));
  return names.filter((name) => assigned.has(name) || !declared.has(name));
}

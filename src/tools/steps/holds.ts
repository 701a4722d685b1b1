// How held steps are put to a model.
import { loadParser } from "../../../analyzers/syntax/tree.js";
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { listed } from "../text.js";
import type { Advice } from "./advice.js";
import { notesOf, updateNotes } from "./notes.js";
import { statementsOf } from "./statements.js";

export const outsideEffects = ({ effects }: Step): string[] =>
  effects.filter((effect) => effect !== "clock" && effect !== "entropy");

export function holdText(session: Session, id: string, advice: Advice): string | undefined {
  const hold = session.held().get(id);
  if (!hold) return undefined;
  const { editedFiles, stale } = hold;
  const effects = listed(outsideEffects(session.getStep(id)));
  const why = editedFiles.length
    ? `${listed(editedFiles, 5)} changed after the step wrote it, and running the step would overwrite that`
    : `${stale}, but running it would repeat what it did to the outside${effects && ` (${effects})`}`;
  return `Step ${id} is held, and keeps its old result: ${why}. ${advice.rerun(id)}`.trim();
}

/** A line for each hold that the model has not been told of. */
export function newHolds(session: Session, advice: Advice): string[] {
  const keyOf = (id: string) => JSON.stringify([id, session.held().get(id)?.editedFiles]);
  const ids = [...session.held().keys()];
  const { reportedHolds } = notesOf(session);
  updateNotes(session, { reportedHolds: ids.map(keyOf) });
  return ids.flatMap((id) => (reportedHolds.includes(keyOf(id)) ? [] : (holdText(session, id, advice) ?? [])));
}

/** For each held step whose inputs have changed, the variables that it computed from the old ones. */
async function outdatedVariables(session: Session): Promise<Map<string, string>> {
  const stale = [...session.held()].filter(([, hold]) => hold.stale).map(([id]) => id);
  const outdated = new Map<string, string>();
  if (!stale.length) return outdated;
  const { language } = session.info;
  await loadParser(language);
  for (const step of session.steps()) {
    const cause = stale.includes(step.id) ? step.id : step.reads.map((name) => outdated.get(name)).find(Boolean);
    const statements = cause ? statementsOf(step.source, language) : [];
    // An import or a definition is the same whatever the step read.
    const declared = statements.flatMap(({ isDeclaration, binds }) => (isDeclaration ? binds : []));
    for (const name of [...step.writes, ...step.mutates]) {
      if (cause && !declared.includes(name)) outdated.set(name, cause);
      else outdated.delete(name);
    }
  }
  return outdated;
}

/** Warns that a result which used these variables rests on the old result of a held step. */
export async function outdatedText(session: Session, names: readonly string[], advice: Advice) {
  const outdated = await outdatedVariables(session);
  const name = names.find((one) => outdated.has(one));
  const id = name && outdated.get(name);
  return id && `\`${name}\` comes from the old result of step ${id}, which is held. ${advice.rerun(id)}`.trim();
}

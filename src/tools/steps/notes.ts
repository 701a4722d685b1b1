// What the step tools remember between calls. It is kept in the session's state folder, so it outlives the process.
import type { Session } from "../../session/session.js";

/** A new step that did not succeed. It is no part of the program, but its id and its statements can still be used. */
export interface SetAsideStep {
  readonly id: string;
  readonly source: string;
  /** Where it was asked to go, if not at the end. */
  readonly before?: string;
  /** The step that it followed when it failed. */
  readonly after?: string;
  /** The top-level line at which it raised. Absent if none of it ran. */
  readonly line?: number;
  /** The name at which a `from … import` on that line failed. */
  readonly notImported?: string;
  readonly actedOutside: boolean;
  /** Variables that it turned out to need from other steps that were set aside. */
  readonly needs: readonly string[];
}

export interface ToolNotes {
  /** Oldest first. */
  readonly setAside: readonly SetAsideStep[];
  /** The step that the latest call set aside, which is what an `undo` now would mean. */
  readonly justSetAside?: string;
  /** The highest number in an id such as `s3` that has been set aside. */
  readonly highestNumber: number;
  /** The holds that the model has been told of. */
  readonly reportedHolds: readonly string[];
  /** Steps that started a process or used the network in the present kernel. */
  readonly background: readonly string[];
  /** The tables whose columns the model has been shown, each with a fingerprint of those. Oldest first. */
  readonly shownColumns: readonly (readonly [name: string, columns: string])[];
}

const KEY = "step-tools";
const MOST_SET_ASIDE = 100;
export const NO_NOTES: ToolNotes = {
  setAside: [],
  highestNumber: 0,
  reportedHolds: [],
  background: [],
  shownColumns: [],
};

export const notesOf = (session: Session): ToolNotes => ({ ...NO_NOTES, ...JSON.parse(session.note(KEY) ?? "{}") });

export function updateNotes(session: Session, changes: Partial<ToolNotes>): void {
  const text = JSON.stringify({ ...notesOf(session), ...changes });
  if (text !== session.note(KEY)) session.setNote(KEY, text);
}

export const setAsideStep = (session: Session, id: string): SetAsideStep | undefined =>
  notesOf(session).setAside.find((step) => step.id === id);

export function addSetAside(session: Session, step: SetAsideStep): void {
  const { setAside, highestNumber } = notesOf(session);
  updateNotes(session, {
    setAside: [...setAside.filter(({ id }) => id !== step.id), step].slice(-MOST_SET_ASIDE),
    justSetAside: step.id,
    highestNumber: Math.max(highestNumber, numberOf(step.id)),
  });
}

export function forgetSetAside(session: Session, id: string | undefined): void {
  const setAside = notesOf(session).setAside.filter((step) => step.id !== id);
  updateNotes(session, { setAside, justSetAside: undefined });
}

const numberOf = (id: string): number => Number(/^s(\d{1,9})$/.exec(id)?.[1] ?? 0);

/** For a step that was given no id. */
export function nextId(session: Session): string {
  const used = session.definitions().map(({ id }) => numberOf(id));
  return `s${used.reduce((a, b) => Math.max(a, b), notesOf(session).highestNumber) + 1}`;
}

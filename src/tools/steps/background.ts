// A server or a process that a step left running ends with its kernel, and no replay may bring it back.
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { listed } from "../text.js";
import type { Advice } from "./advice.js";
import { notesOf, updateNotes } from "./notes.js";

/** The sessions that the tools have used since they were opened. */
const seen = new WeakSet<Session>();

function backgroundSteps(session: Session): string[] {
  const ids = new Set(session.definitions().map(({ id }) => id));
  return notesOf(session).background.filter((id) => ids.has(id));
}

/** Whether closing the session may end something that one of its steps left running. */
export const mayHaveBackgroundWork = (session: Session): boolean =>
  seen.has(session) && backgroundSteps(session).length > 0;

export function noteBackgroundWork(session: Session, executed: readonly Step[]): void {
  const starts = ({ status, effects }: Step) =>
    status === "success" && (effects.includes("process") || effects.includes("network"));
  const others = backgroundSteps(session).filter((id) => !executed.some((step) => step.id === id));
  updateNotes(session, { background: [...others, ...executed.filter(starts).map(({ id }) => id)] });
}

/** Said once, by the first call that runs code after the session was opened again. */
export function restartNotice(session: Session, executed: readonly string[], advice: Advice): string | undefined {
  if (seen.has(session)) return undefined;
  seen.add(session);
  const ids = backgroundSteps(session).filter((id) => !executed.includes(id));
  updateNotes(session, { background: [] });
  if (!ids[0]) return undefined;
  const steps = `${ids.length > 1 ? "steps" : "step"} ${listed(ids, 8)}`;
  const ended = `Any server, process or connection that ${steps} left running has ended.`;
  return `The kernel was closed since the last call. ${ended} ${advice.rerun(ids.length > 1 ? "one" : ids[0])}`.trim();
}

// Turns the arguments of a call into a change to the program, or throws what is wrong with them.
import type { Session } from "../../session/session.js";
import type { Step } from "../../session/types.js";
import { listed, replaceOnce } from "../text.js";
import { ToolResult } from "../tool.js";
import { forgetSetAside, nextId, notesOf, setAsideStep, updateNotes } from "./notes.js";
import type { Change } from "./reply.js";

const inProgram = (session: Session, id: string | undefined) => session.definitions().some((step) => step.id === id);

export function findStep(session: Session, id: string): Step {
  if (inProgram(session, id)) return session.getStep(id);
  if (setAsideStep(session, id)) throw new Error(`Step ${id} was set aside, and is not in the program.`);
  const ids = session.definitions().map((step) => step.id);
  const known = ids.length ? `The steps are ${listed(ids.reverse())}.` : "There are none.";
  throw new Error(`There is no step ${JSON.stringify(id)}. ${known}`);
}

const sourceOf = (session: Session, id: string): string => (setAsideStep(session, id) ?? findStep(session, id)).source;

export function addition(session: Session, args: { source: string; id?: string; before?: string }): Change {
  const { source } = args;
  const id = args.id || nextId(session);
  const before = args.before ? findStep(session, args.before).id : undefined;
  if (!inProgram(session, id)) return { kind: "add", id, source, before };
  const existing = session.getStep(id);
  if (before !== undefined) throw new Error(`Step ${id} already exists, so it cannot be added before ${before}.`);
  const hasResult = existing.status === "success" || existing.status === "stale";
  if (hasResult && !existing.blockedBy && existing.source !== source && !setAsideStep(session, id)) {
    throw new Error(`Step ${id} already exists. Change it with edit_step, or choose another id.`);
  }
  return { kind: "edit", id, source };
}

export interface EditArguments {
  readonly id: string;
  readonly source?: string;
  readonly find?: string;
  readonly replace?: string;
}

export function edit(session: Session, { id, source, find, replace }: EditArguments): Change | ToolResult {
  const old = sourceOf(session, id);
  // Some models fill every argument, with empty text for those that they do not mean.
  if (source !== undefined && !find && !replace) return replacement(session, id, source);
  if (source || !find || replace === undefined) throw new Error("Give either `source`, or both `find` and `replace`.");
  return replacement(session, id, replaceOnce(old, find, replace, `step ${id}`));
}

export const rerun = (session: Session, id: string): Change | ToolResult =>
  replacement(session, id, sourceOf(session, id));

function replacement(session: Session, id: string, source: string): Change | ToolResult {
  const aside = setAsideStep(session, id);
  if (!aside) return { kind: "edit", id, source };
  // The correction may have been sent as a new step already, and must not take effect twice.
  const steps = session.definitions();
  const since = steps.slice(steps.findIndex((step) => step.id === aside.after) + 1);
  const twin = since.find((step) => step.id !== id && step.source.trim() === source.trim());
  if (twin && session.getStep(twin.id).status === "success") {
    const text = `Nothing ran: step ${twin.id} already has this source, and has succeeded. Step ${id} stays set aside.`;
    return new ToolResult(text, { value: { id: twin.id, status: "success", executed: [], failed: [], blocked: [] } });
  }
  if (inProgram(session, id)) return { kind: "edit", id, source };
  return { kind: "add", id, source, before: inProgram(session, aside.before) ? aside.before : undefined };
}

export function removal(session: Session, id: string): Change | ToolResult {
  if (inProgram(session, id) || !setAsideStep(session, id)) return { kind: "remove", id: findStep(session, id).id };
  forgetSetAside(session, id);
  return unchanged(id, `Removed step ${id}, which had been set aside.`);
}

/** Right after a failure, a model that asks for an undo means the failed step, and not the good one before it. */
export function undoing(session: Session): Change | ToolResult {
  const id = notesOf(session).justSetAside;
  if (id === undefined) return { kind: "undo" };
  updateNotes(session, { justSetAside: undefined });
  return unchanged(
    id,
    `Step ${id} was set aside already, so nothing changed. Another undo takes back the change before it.`,
  );
}

const unchanged = (id: string, text: string) =>
  new ToolResult(text, { value: { id, executed: [], failed: [], blocked: [] } });

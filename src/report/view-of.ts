import { placeOf, withFileLines } from "../documents/places.js";
import type { Document } from "../documents/types.js";
import { StepStatus } from "../graph/status.js";
import type { Session } from "../session/session.js";
import type { Edge, Plan, Step } from "../session/types.js";
import { planWords } from "./plan-words.js";
import { sourceEdges } from "./source-edges.js";
import type { GraphView, ViewStep } from "./view.js";

/** The edges that the session saw, and for the steps that have not run as they stand, those that the sources show. */
async function edgesOf(session: Session, steps: readonly Step[], plan: Plan): Promise<Edge[]> {
  const isUntried = ({ id, status }: Step) =>
    status === StepStatus.PENDING || (status === StepStatus.STALE && plan.reasons[id]?.kind === "edited");
  const untried = new Set(steps.filter(isUntried).map(({ id }) => id));
  if (untried.size === 0) return session.edges();
  const guessed = await sourceEdges(steps, session.info.language);
  const edges = new Map<string, Edge>();
  for (const edge of [...session.edges(), ...guessed.filter(({ from, to }) => untried.has(from) || untried.has(to))]) {
    const key = `${edge.from}\n${edge.to}`;
    edges.set(key, { ...edge, names: [...new Set([...(edges.get(key)?.names ?? []), ...edge.names])] });
  }
  return [...edges.values()];
}

/** A `plan` adds what the session has not looked at, such as a file that changed since the last run. */
export async function viewOf(
  session: Session,
  { title, document, plan: given }: { title: string; document?: Document; plan?: Plan },
): Promise<GraphView> {
  const { lastRun, editEffects, plan: assumed } = session.outlook();
  const plan = given ?? assumed;
  const words = planWords(plan);
  const reasons = new Map(Object.entries(plan.reasons));
  const [spent, blockedMessages] = [new Map(lastRun?.spentBy), new Map(lastRun?.blocked)];
  const cells = new Map(document?.kind === "notebook" ? document.steps.map(({ id, cell }) => [id, cell]) : []);
  const steps = session.steps();
  const edges = await edgesOf(session, steps, plan);
  // A step that was blocked is free again once the step at fault has been edited or removed.
  const isEdited = (id: string) => reasons.get(id)?.kind === "edited";
  const blockedOf = ({ id, blockedBy = [] }: Step): ViewStep["blocked"] => {
    const reason = reasons.get(id);
    if (reason?.kind === "blocked") return { by: reason.by, message: reason.message };
    const by = blockedBy.filter((other) => words.has(other) && !isEdited(other));
    const message = blockedMessages.get(id) ?? `it waits for step ${by.join(", ")}`;
    return by.length > 0 ? { by, message } : undefined;
  };

  const shown = steps.map((step): ViewStep => {
    const { id, status, error } = step;
    const reason = reasons.get(id);
    const overtaken = status === StepStatus.SUCCESS && reason !== undefined && reason.kind !== "volatile";
    return {
      ...step,
      status: overtaken ? StepStatus.STALE : status,
      error: error && document ? { ...error, traceback: withFileLines(error.traceback, document) } : error,
      place: document && placeOf(document, id),
      cell: cells.get(id),
      next: words.get(id) ?? "will run",
      planned: reason?.message,
      blocked: blockedOf(step),
      spent: spent.get(id),
      edit: editEffects.get(id) ?? { readers: [], replays: [] },
      history: session.history(id),
    };
  });
  const summary = lastRun && {
    counts: lastRun.counts,
    durationMs: lastRun.durationMs,
    savedMs: lastRun.savedMs,
    spent: lastRun.spent,
  };
  return { version: 1, title, steps: shown, edges, checked: given !== undefined, lastRun: summary };
}

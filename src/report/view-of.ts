import { placeOf } from "../documents/places.js";
import type { Document } from "../documents/types.js";
import { StepStatus } from "../graph/status.js";
import type { Session } from "../session/session.js";
import type { Edge, Plan, Step } from "../session/types.js";
import type { GraphView } from "./view.js";

/** The edges that the session saw, and for the steps that have not run as they stand, those that the sources show. */
async function edgesOf(session: Session, steps: readonly Step[], plan: Plan | undefined): Promise<Edge[]> {
  const untried = ({ id, status }: Step) =>
    status === StepStatus.PENDING || (status === StepStatus.STALE && (!plan || plan.reasons[id]?.kind === "edited"));
  const unsettled = new Set(steps.filter(untried).map(({ id }) => id));
  if (unsettled.size === 0) return session.edges();
  const { ExecutionStateGraph } = await import("../graph/graph.js");
  const inferred = await ExecutionStateGraph.create({ language: session.info.language });
  for (const { id, source } of steps) inferred.addStep(id, source);
  const guessed = inferred.graph().mapEdges((_, { variables }, from, to) => ({ from, to, names: [...variables] }));
  const edges = new Map<string, Edge>();
  for (const edge of [
    ...session.edges(),
    ...guessed.filter(({ from, to }) => unsettled.has(from) || unsettled.has(to)),
  ]) {
    const key = `${edge.from}\n${edge.to}`;
    edges.set(key, { ...edge, names: [...new Set([...(edges.get(key)?.names ?? []), ...edge.names])] });
  }
  return [...edges.values()];
}

/** A `plan` adds what the session has not looked at, such as a file that changed since the last run. */
export async function viewOf(
  session: Session,
  { title, document, plan }: { title: string; document?: Document; plan?: Plan },
): Promise<GraphView> {
  const reasons = new Map(Object.entries(plan?.reasons ?? {}));
  const steps = session.steps();
  const shown = steps.map((step) => {
    const reason = reasons.get(step.id);
    const overtaken = step.status === StepStatus.SUCCESS && reason !== undefined && reason.kind !== "volatile";
    return {
      ...step,
      status: overtaken ? StepStatus.STALE : step.status,
      place: document && placeOf(document, step.id),
      planned: reason?.message,
      history: session.history(step.id),
    };
  });
  return { version: 1, title, steps: shown, edges: await edgesOf(session, steps, plan) };
}

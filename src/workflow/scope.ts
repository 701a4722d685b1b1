// What the parts of the engine pass down to each other.
import { StepgraphError } from "../base/errors.js";
import { untilAborted } from "../base/waiting.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { Definition, NamedNodes } from "./nodes.js";
import { type Position, RunJournal } from "./run-journal.js";
import type { Channel } from "./transports/types.js";
import type { NextAction, NodeReport, WorkflowContext, WorkflowEvent } from "./types.js";

/** One call of `run`, `resume` or `inspect`. A run that is resumed has several. */
export interface Invocation {
  readonly id: string;
  readonly workflow: string;
  /** Absent unless the run is durable. */
  readonly journal?: RunJournal;
  /** Follows the journal as far as it goes, and runs nothing. */
  readonly dryRun: boolean;
  readonly reports: NodeReport[];
  readonly waitingFor: ApprovalTicket[];
  readonly next: NextAction[];
  channelOf(workflow: Definition): Channel;
  emit(event: WorkflowEvent): void;
}

export interface Scope {
  readonly invocation: Invocation;
  readonly context: WorkflowContext;
  /** Unique within the run, and the same when it is resumed. */
  readonly key: string;
  readonly path: readonly string[];
  readonly registry?: NamedNodes;
  /** The nearest workflow with a transport, and the way from it to here. */
  readonly remote?: { readonly workflow: Definition; readonly address: readonly string[] };
  /** The `onStep` hooks of the workflows around. */
  readonly hooks: readonly ((event: WorkflowEvent) => unknown)[];
  /** Where a node adds its report, for the node around it to sum. */
  readonly siblings: NodeReport[];
}

/** Thrown where a run cannot go on by itself. It is no failure, so the nodes that run beside go on. */
export class Paused extends Error {}

export function pause(
  { invocation, path }: Scope,
  action: NextAction["action"],
  tickets: ApprovalTicket[] = [],
): never {
  invocation.next.push({ path: path.join("/") || invocation.workflow, action });
  invocation.waitingFor.push(...tickets);
  throw new Paused();
}

/** The scope of a part. `segment` is the name by which a worker finds it. */
export function childScope(
  scope: Scope,
  { key, name, segment = name }: { key: string | number; name: string; segment?: string },
) {
  return {
    ...scope,
    key: `${scope.key}/${JSON.stringify(key)}`,
    path: [...scope.path, name],
    remote: scope.remote && { ...scope.remote, address: [...scope.remote.address, segment] },
  } satisfies Scope;
}

export const withContext = (scope: Scope, changes: Partial<WorkflowContext>): Scope => ({
  ...scope,
  context: { ...scope.context, ...changes },
});

export function positionOf(scope: Scope, data: unknown, label = ""): Position {
  const path = scope.path.join("/") || scope.invocation.workflow;
  return {
    key: `${scope.key}#${label}`,
    path,
    about: scope.invocation.journal ? RunJournal.inputDigest(path, data) : "",
  };
}

/** Calls a user's callback once in the life of a run: it may ask a model or a clock, and must not change its mind. */
export async function callOnce<T>(
  scope: Scope,
  label: string,
  data: unknown,
  callback: () => T | Promise<T>,
): Promise<T> {
  const { journal, dryRun } = scope.invocation;
  const position = positionOf(scope, data, label);
  const earlier = journal?.decision(position);
  if (earlier) return earlier.value as T;
  if (dryRun) pause(scope, "run");
  const value = await untilAborted(callback, scope.context.signal);
  journal?.decide(position, value);
  return journal ? (journal.decision(position)?.value as T) : value;
}

/** The input once a person has approved it. The ticket holds it, so that what runs is what they saw. */
export async function approved(scope: Scope, data: unknown, prepare: () => Promise<unknown>) {
  const { journal, dryRun } = scope.invocation;
  if (!journal) throw needsStateDir();
  const position = positionOf(scope, data);
  const id = await callOnce(scope, "ticket", data, async () => {
    return journal.ticket(position, "", { tool: position.path, args: await prepare() }).id;
  });
  const [ticket] = journal.tickets([id]) as [ApprovalTicket];
  if (ticket.status === "pending") pause(scope, "wait", [ticket]);
  if (ticket.status === "approved") return ticket;
  if (dryRun) pause(scope, "fail");
  throw new StepgraphError("APPROVAL_DENIED", `Its approval was denied${ticket.reason ? `: ${ticket.reason}` : "."}`);
}

export const needsStateDir = () =>
  new StepgraphError("NOT_DURABLE", "Waiting for an approval and resuming need the workflow to have a stateDir.");

// What the parts of the engine pass down to each other.
import { StepgraphError } from "../base/errors.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import { Ledger, type Place } from "./ledger.js";
import type { Definition } from "./nodes.js";
import type { Registry } from "./registry.js";
import type { Channel } from "./transports/types.js";
import type { NextAction, NodeReport, WorkflowContext, WorkflowEvent } from "./types.js";
import { unlessAborted } from "./waiting.js";

/** One sitting of one run. */
export interface Sitting {
  readonly id: string;
  readonly workflow: string;
  /** Absent unless the run is durable. */
  readonly ledger?: Ledger;
  /** Follows the journal as far as it goes, and runs nothing. */
  readonly dry: boolean;
  readonly reports: NodeReport[];
  readonly waitingFor: ApprovalTicket[];
  readonly next: NextAction[];
  channelOf(workflow: Definition): Channel;
  emit(event: WorkflowEvent): void;
}

export interface Scope {
  readonly sitting: Sitting;
  readonly context: WorkflowContext;
  /** Unique within the run, and the same in every sitting. */
  readonly key: string;
  readonly path: readonly string[];
  readonly registry?: Registry;
  /** The nearest workflow with a transport, and the way from it to here. */
  readonly remote?: { readonly workflow: Definition; readonly address: readonly string[] };
  /** The `onStep` hooks of the workflows around. */
  readonly hooks: readonly ((event: WorkflowEvent) => unknown)[];
  /** Where a node adds its report, for the node around it to sum. */
  readonly siblings: NodeReport[];
}

/** Thrown where a run cannot go on by itself. It is no failure, so the nodes that run beside go on. */
export class Paused extends Error {}

export function pause({ sitting, path }: Scope, action: NextAction["action"], tickets: ApprovalTicket[] = []): never {
  sitting.next.push({ path: path.join("/") || sitting.workflow, action });
  sitting.waitingFor.push(...tickets);
  throw new Paused();
}

/** The scope of a part. `word` is the name by which a worker finds it. */
export function inside(
  scope: Scope,
  { key, name, word = name }: { key: string | number; name: string; word?: string },
) {
  return {
    ...scope,
    key: `${scope.key}/${JSON.stringify(key)}`,
    path: [...scope.path, name],
    remote: scope.remote && { ...scope.remote, address: [...scope.remote.address, word] },
  } satisfies Scope;
}

export const withContext = (scope: Scope, changes: Partial<WorkflowContext>): Scope => ({
  ...scope,
  context: { ...scope.context, ...changes },
});

export function placeOf(scope: Scope, data: unknown, label = ""): Place {
  const path = scope.path.join("/") || scope.sitting.workflow;
  return { key: `${scope.key}#${label}`, path, about: scope.sitting.ledger ? Ledger.about(path, data) : "" };
}

/** Calls a user's callback once in the life of a run: it may ask a model or a clock, and must not change its mind. */
export async function decide<T>(
  scope: Scope,
  label: string,
  data: unknown,
  callback: () => T | Promise<T>,
): Promise<T> {
  const { ledger, dry } = scope.sitting;
  const place = placeOf(scope, data, label);
  const earlier = ledger?.decision(place);
  if (earlier) return earlier.value as T;
  if (dry) pause(scope, "run");
  const value = await unlessAborted(scope.context.signal, callback);
  ledger?.decide(place, value);
  return ledger ? (ledger.decision(place)?.value as T) : value;
}

/** The input once a person has approved it. The ticket holds it, so that what runs is what they saw. */
export async function approved(scope: Scope, data: unknown, prepare: () => Promise<unknown>) {
  const { ledger, dry } = scope.sitting;
  if (!ledger) throw needsStateDir();
  const place = placeOf(scope, data);
  const id = await decide(scope, "ticket", data, async () => {
    return ledger.ticket(place, "", { tool: place.path, args: await prepare() }).id;
  });
  const [ticket] = ledger.tickets([id]) as [ApprovalTicket];
  if (ticket.status === "pending") pause(scope, "wait", [ticket]);
  if (ticket.status === "approved") return ticket;
  if (dry) pause(scope, "fail");
  throw new StepgraphError("APPROVAL_DENIED", `Its approval was denied${ticket.reason ? `: ${ticket.reason}` : "."}`);
}

export const needsStateDir = () =>
  new StepgraphError("NOT_DURABLE", "Waiting for an approval and resuming need the workflow to have a stateDir.");

// Gets a function or an agent run, here or on a worker, and keeps the journal's account of it.
import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { Call, LeafResult } from "./call.js";
import { decode, digest, encode } from "./codec.js";
import { attemptLeaf } from "./leaf.js";
import type { Leaf } from "./nodes.js";
import { decodeReply, encodeRequest } from "./remote.js";
import type { Position, Unfinished } from "./run-journal.js";
import { needsStateDir, pause, type Scope } from "./scope.js";
import { withRetries } from "./transports/shared.js";
import type { Transport } from "./transports/types.js";

/** Pauses unless the node can run now. */
export function checkReady(scope: Scope, position: Position): void {
  const { journal, dryRun } = scope.invocation;
  const before = journal?.unfinished(position);
  const pending = journal?.tickets(Object.keys(before?.tickets ?? {})).filter(isPending) ?? [];
  if (pending.length > 0) pause(scope, "wait", pending);
  if (dryRun) pause(scope, before ? (before.waiting ? "continue" : "run-again") : "run");
}

const isPending = (ticket: ApprovalTicket) => ticket.status === "pending";

/** Hands the attempt to `accept`, which must make its result durable before the broker forgets it. */
export async function dispatch<T>(
  node: Leaf,
  input: unknown,
  scope: Scope,
  position: Position,
  accept: (attempt: LeafResult) => Promise<T>,
): Promise<T> {
  const { invocation, remote } = scope;
  const { journal } = invocation;
  const { signal, ...context } = scope.context;
  const before = journal?.unfinished(position);
  const job = before?.job ?? randomUUID();
  const tickets = { ...before?.tickets };
  const call: Call = {
    // A node that changes its input in place must not change what the journal is compared with.
    input: journal ? decode(encode(input, "The input")) : input,
    context: {
      ...context,
      node: node.name,
      idempotencyKey: digest(JSON.stringify([invocation.workflow, invocation.id, position.key, position.about])),
    },
    answers: (journal?.tickets(Object.keys(tickets)) ?? []).map(({ id, status, reason }) => ({
      ticket: tickets[id] as string,
      approved: status === "approved",
      reason,
    })),
  };
  const policy = { retries: node.options.retries ?? 0, retryDelayMs: node.options.retryDelayMs ?? 1000 };
  // In this process, an agent with a state folder of its own is durable as it is.
  const keepsState = node.kind === "agent" && (remote || !node.agent.options.stateDir);
  const state = journal && keepsState ? path.join(journal.folder(position), "agent") : undefined;
  const channel = remote && invocation.channelOf(remote.workflow);

  async function attemptNode(): Promise<LeafResult> {
    if (!channel) {
      return withRetries(policy, signal, async (attempt) => {
        const made = await attemptLeaf(node, call, { attempt, signal, folder: state });
        return { ...made, failed: made.ending.kind === "failed" };
      });
    }
    const { maxMessageBytes } = remote.workflow.options.transport as Transport;
    const body = encodeRequest(call, remote.address, maxMessageBytes, state && existsSync(state) ? state : undefined);
    const artifacts = () =>
      journal
        ? path.join(journal.folder(position), "artifacts")
        : mkdtempSync(path.join(tmpdir(), "stepgraph-artifacts-"));
    return decodeReply(await channel.send({ id: job, body, ...policy }, signal), { artifacts, state });
  }

  /** Puts an agent's tickets in the run's journal, where they can be answered without the agent. */
  function adopt(ticket: ApprovalTicket): ApprovalTicket {
    if (!journal) return ticket;
    const { tool, args, step } = ticket;
    if (!isPending(ticket) && !Object.values(tickets).includes(ticket.id)) return ticket;
    // An agent that shares the run's state folder has put its ticket there already.
    const own = journal.tickets([ticket.id])[0] ?? journal.ticket(position, ticket.id, { tool, args, step });
    tickets[own.id] = ticket.id;
    return own;
  }

  journal?.begin(position, { job, tickets });
  let left: Unfinished = { tickets };
  try {
    const { ending, work } = await attemptNode();
    if (ending.kind === "waiting" && !journal) throw needsStateDir();
    left = { tickets, waiting: ending.kind === "waiting" };
    return await accept({ ending, work: { ...work, approvals: work.approvals.map(adopt) } });
  } catch (error) {
    // Without the broker nothing is known of the job, so a resumed run asks for the same one.
    if ((error as { code?: string } | undefined)?.code === "BROKER_UNREACHABLE") left = { job, tickets };
    journal?.begin(position, left);
    throw error;
  } finally {
    if (!left.job) channel?.release(job);
  }
}

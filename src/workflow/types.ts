import type * as z from "zod";
import type { Agent } from "../agent/agent.js";
import type { WorkReport } from "../agent/report.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import type { RunStatus } from "../tools/journal.js";
import type { Transport } from "./transports/types.js";

/** What passes from node to node. A node's `input` schema narrows it. */
// biome-ignore lint/suspicious/noExplicitAny: with handovers, no node's predecessor is known before the run.
export type Data = any;

export type Awaitable<T> = T | Promise<T>;

export type Strategy = "sequential" | "round-robin" | "graph" | "selector";

/** Where a run stands. */
export interface WorkflowContext {
  readonly runId: string;
  /** The node of the turn before. Absent on the first turn. */
  readonly previous?: string;
  /** Counts from 0. */
  readonly turn: number;
  /** The earlier turns, each with what it passed on. Empty for the items of a `map`. */
  readonly history: readonly { readonly node: string; readonly data: Data }[];
  /** The names of the workflow's nodes. */
  readonly members: readonly string[];
  readonly metadata: Readonly<Record<string, Data>>;
  readonly signal: AbortSignal;
}

export interface NodeContext extends WorkflowContext {
  readonly node: string;
  /** The same whenever this turn of this run is delivered, retried or resumed, and different for any other. */
  readonly idempotencyKey: string;
  /** Counts from 1, and grows with each of the node's `retries`. */
  readonly attempt: number;
  /** Adds to the node's report. An agent's report can be passed as it is. */
  report(work: Partial<Pick<WorkReport, "usage" | "toolCalls" | "artifacts">>): void;
}

export type NodeFunction<Input = Data> = (data: Input, context: NodeContext) => unknown;

/** A `Workflow`, as far as the types of its own nodes need to know it. */
interface NestedWorkflow {
  readonly name: string;
  submit(input?: unknown, options?: WorkflowRunOptions): WorkflowTask;
}

/** A string names an entry of the workflow's registry. */
export type Runnable<Input = Data> = NodeFunction<Input> | Agent<Data> | NestedWorkflow | string;

export interface RunnableOptions<Input = Data> {
  readonly description?: string;
  readonly input?: z.ZodType<Input>;
  /** Checks what the node returns. What it throws in `Terminate` or `Handover` is checked where it arrives. */
  readonly output?: z.ZodType;
  /** Makes the node's input from the data that arrives, before `input` checks it. */
  readonly mapInput?: (data: Data, context: WorkflowContext) => unknown;
  /** The run stops with a ticket before the node starts. */
  readonly needsApproval?: boolean;
  /** For each attempt. */
  readonly timeoutMs?: number;
  /** How often a function or an agent that fails is tried again. Default 0. */
  readonly retries?: number;
  /** Before the first retry. It doubles each time. Default 1,000. */
  readonly retryDelayMs?: number;
}

export interface NodeOptions<Input = Data> extends RunnableOptions<Input> {
  /** For the `graph` strategy. The first is taken unless the node hands over; with none, the run ends. */
  readonly edges?: readonly string[];
}

/** A part of a parallel, conditional, loop or map node. */
export type Branch = Runnable | ({ readonly run: Runnable } & RunnableOptions);

/** Gives the name of a node. */
export type Selector = (data: Data, context: WorkflowContext) => Awaitable<string>;

/** What it gives replaces the value, unless that is `undefined`. */
export type Hook = (value: Data, context: WorkflowContext) => unknown;

/** A workflow's options, except for its registry. */
export interface WorkflowSettings {
  /** Default `sequential`. */
  readonly strategy?: Strategy;
  /** After this many turns the run ends with the latest data. Without it, a run that goes round and round fails. */
  readonly maxTurns?: number;
  readonly description?: string;
  readonly input?: z.ZodType;
  readonly output?: z.ZodType;
  /** Makes runs durable. */
  readonly stateDir?: string;
  /** Sends functions and agents to workers. Without it they run in this process. */
  readonly transport?: Transport;
  readonly onRequest?: Hook;
  readonly onResponse?: Hook;
  /** Awaited after each node that finishes, but not for one that a resumed run takes from the journal. */
  readonly onStep?: (event: WorkflowEvent) => unknown;
}

export interface WorkflowRunOptions {
  /** Random when omitted. If the state folder has a run with this id, that run goes on. */
  readonly id?: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/** That of a node made of others sums theirs. */
export interface NodeReport extends WorkReport {
  readonly node: string;
  /** With the nodes that it lies in, as `review/style`. */
  readonly path: string;
}

export interface WorkflowReport extends WorkReport {
  readonly id: string;
  /** In the order in which they ended. */
  readonly nodes: readonly NodeReport[];
}

/** A node has finished. */
export interface WorkflowEvent {
  readonly runId: string;
  readonly node: string;
  readonly path: string;
  readonly turn: number;
  /** What the node passed on. */
  readonly data: Data;
  readonly report: NodeReport;
  /** It finished before the run was resumed, and comes from the journal. */
  readonly replayed: boolean;
  /** No node follows. */
  readonly final: boolean;
  /** On the final event. */
  readonly endedBy?: "last-node" | "terminate" | "max-turns";
  /** On the final event of a stream: what `run` would resolve to. */
  readonly result?: Data;
}

export interface WorkflowTask {
  readonly id: string;
  readonly done: boolean;
  /** Present once the task is done. */
  readonly report: WorkflowReport | undefined;
  /** A timeout ends the wait and leaves the task running. */
  result(options?: { readonly timeoutMs?: number }): Promise<Data>;
  /** False if the task was already done. */
  cancel(): boolean;
}

export interface NextAction {
  readonly path: string;
  /** `run-again`: it began before, and failed or was cut off. `fail`: its approval was denied. */
  readonly action: "run" | "run-again" | "continue" | "wait" | "fail";
}

/** What the journal says of a run. */
export interface RunState {
  readonly id: string;
  /** `interrupted`: its process died. */
  readonly status: RunStatus | "running" | "interrupted";
  readonly reason?: WorkReport["reason"];
  readonly result?: Data;
  readonly waitingFor: readonly ApprovalTicket[];
  /** Resuming repeats none of these. */
  readonly finished: readonly NodeReport[];
  /** What resuming would do first. */
  readonly next: readonly NextAction[];
}

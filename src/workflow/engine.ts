// The one engine: a workflow takes turns, and each turn runs a node. composites.ts has the nodes made of others.
import { setImmediate } from "node:timers/promises";
import { messageOf, StepgraphError } from "../base/errors.js";
import { untilAborted } from "../base/waiting.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import { runComposite } from "./composites.js";
import { checkReady, dispatch } from "./dispatch.js";
import { listed, quote, validate } from "./errors.js";
import type { Outcome } from "./jumps.js";
import { type Definition, isLeaf, type Node, resolve } from "./nodes.js";
import { reasonOf, stopwatch, sumWork } from "./reports.js";
import type { Finished } from "./run-journal.js";
import { approved, callOnce, childScope, Paused, pause, positionOf, type Scope, withContext } from "./scope.js";
import { withTimeout } from "./timeout.js";
import type { Hook, NodeReport, WorkflowEvent } from "./types.js";

/** Without `maxTurns`, how many turns beyond one for each node make a run a runaway. */
const RUNAWAY_TURNS = 1000;
const MAX_DEPTH = 100;

/** A failure that already says which node it comes from. */
export class NodeFailure extends StepgraphError {}

export async function runWorkflow(workflow: Definition, input: unknown, outer: Scope): Promise<unknown> {
  const { name, nodes, options } = workflow;
  const it = `workflow ${quote(name)}`;
  let scope: Scope = {
    ...withContext(outer, { previous: undefined, turn: 0, history: [], members: [...nodes.keys()] }),
    registry: options.registry ?? outer.registry,
    remote: options.transport ? { workflow, address: [] } : outer.remote,
    hooks: options.onStep ? [options.onStep, ...outer.hooks] : outer.hooks,
  };
  const applyHook = async (label: string, hook: Hook | undefined, value: unknown) => {
    const replaced = hook && (await callOnce(scope, label, value, () => hook(value, scope.context)));
    return replaced === undefined ? value : replaced;
  };

  let data = await applyHook("request", options.onRequest, input);
  if (options.input)
    data = await callOnce(scope, "request-schema", data, () => validate(options.input, data, "input", it));
  let node = await firstNode(workflow, data, scope);
  for (let turn = 0; ; turn++) {
    const here = childScope(scope, { key: turn, name: node.name });
    const ran = await runNode(node, data, here);
    data = ran.outcome.data;
    const history = [...scope.context.history, { node: node.name, data }];
    scope = withContext(scope, { previous: node.name, turn: turn + 1, history });

    const next = nextNode(workflow, node, ran.outcome);
    if (next && turn + 1 !== options.maxTurns) {
      if (options.maxTurns === undefined && turn + 1 >= nodes.size + RUNAWAY_TURNS) {
        throw new StepgraphError("LIMIT", `No node of ${it} ended it in ${turn + 1} turns. Set maxTurns.`);
      }
      scope.invocation.emit(await announce(ran, here));
      node = next;
      continue;
    }
    const endedBy = next ? "max-turns" : ran.outcome.kind === "terminate" ? "terminate" : "last-node";
    const event = await announce(ran, here, outer.path.length === 0 ? endedBy : undefined);
    const result = await validate(options.output, await applyHook("response", options.onResponse, data), "output", it);
    scope.invocation.emit(event.final ? { ...event, result } : event);
    return result;
  }
}

function member({ name, nodes }: Definition, wanted: unknown, by: string): Node {
  const node = nodes.get(wanted as string);
  if (node) return node;
  const missing = `${by} ${quote(wanted)}, which is no node of workflow ${quote(name)}`;
  throw new StepgraphError("UNKNOWN_NODE", `${missing}. Its nodes: ${listed(nodes.keys())}.`);
}

async function firstNode(workflow: Definition, data: unknown, scope: Scope): Promise<Node> {
  const { selector, nodes } = workflow;
  const chosen = (name: unknown) => member(workflow, name, "The selector chose");
  if (!selector) return chosen([...nodes.keys()][0]);
  return chosen(await callOnce(scope, "selector", data, async () => chosen(await selector(data, scope.context)).name));
}

function nextNode(workflow: Definition, node: Node, outcome: Outcome): Node | undefined {
  if (outcome.kind === "terminate") return undefined;
  if (outcome.kind === "handover") return member(workflow, outcome.to, `Node ${quote(node.name)} handed over to`);
  const { strategy = "sequential" } = workflow.options;
  if (strategy === "selector") return undefined;
  if (strategy === "graph") return workflow.nodes.get(node.options.edges?.[0] ?? "");
  const nodes = [...workflow.nodes.values()];
  return nodes[nodes.indexOf(node) + 1] ?? (strategy === "round-robin" ? nodes[0] : undefined);
}

type NodeRun = Finished & { readonly replayed: boolean };

/** Tells the hooks that a node has finished, and gives the event for the stream. */
async function announce({ outcome, report, replayed }: NodeRun, scope: Scope, endedBy?: WorkflowEvent["endedBy"]) {
  const { runId, turn, signal } = scope.context;
  const { node, path } = report;
  const final = endedBy !== undefined;
  const event = { runId, node, path, turn, data: outcome.data, report, replayed, final, ...(final && { endedBy }) };
  if (!replayed && !scope.invocation.dryRun)
    for (const hook of scope.hooks) await untilAborted(() => hook(event), signal);
  return event;
}

async function runPart(node: Node, data: unknown, scope: Scope): Promise<Outcome> {
  const ran = await runNode(node, data, scope);
  scope.invocation.emit(await announce(ran, scope));
  return ran.outcome;
}

async function runNode(given: Node, data: unknown, scope: Scope): Promise<NodeRun> {
  const { invocation, context } = scope;
  const { journal } = invocation;
  // Nodes that never wait would otherwise keep timers, and so timeouts, from firing.
  await setImmediate();
  context.signal.throwIfAborted();
  if (scope.path.length > MAX_DEPTH) {
    throw new StepgraphError("LIMIT", `Nodes lie more than ${MAX_DEPTH} deep. Does a workflow contain itself?`);
  }
  const node = resolve(given, scope.registry);
  const { mapInput, input: inputSchema, output: outputSchema, needsApproval, timeoutMs } = node.options;
  const position = positionOf(scope, data);
  const it = `node ${quote(position.path)}`;
  const addReport = (report: NodeReport) => {
    scope.siblings.push(report);
    invocation.reports.push(report);
  };

  const earlier = journal?.finished(position);
  if (earlier) {
    addReport(earlier.report);
    return { ...earlier, replayed: true };
  }

  const clock = stopwatch();
  const parts: NodeReport[] = [];
  const tickets: ApprovalTicket[] = [];
  let measured: Partial<NodeReport> = {};
  const reportAs = (status: NodeReport["status"]): NodeReport => ({
    ...{ node: node.name, path: position.path, status, ...clock(), ...measured },
    ...sumWork([{ approvals: tickets }, measured, ...parts]),
  });
  const prepare = async () => validate(inputSchema, mapInput ? await mapInput(data, context) : data, "input", it);
  const finish = async (outcome: Outcome, keep: boolean): Promise<NodeRun> => {
    if (outcome.kind === "value")
      outcome = { ...outcome, data: await validate(outputSchema, outcome.data, "output", it) };
    let finished = { outcome, report: reportAs("completed") };
    if (journal && keep && !invocation.dryRun) {
      journal.finish(position, finished);
      // Read back, so that a resumed run gets the very same value.
      finished = journal.finished(position) as Finished;
    }
    addReport(finished.report);
    return { ...finished, replayed: false };
  };

  try {
    if (needsApproval) tickets.push(await approved(scope, data, prepare));
    if (isLeaf(node)) {
      checkReady(scope, position);
      const input = tickets[0] ? tickets[0].args : await untilAborted(prepare, context.signal);
      return await dispatch(node, input, scope, position, async ({ ending, work }) => {
        measured = work;
        if (ending.kind === "failed") throw ending.error;
        if (ending.kind !== "waiting") return finish(ending, true);
        return pause(
          scope,
          "wait",
          work.approvals.filter(({ status }) => status === "pending"),
        );
      });
    }
    const mark = { ...position, key: `${position.key}finished` };
    const wasFinished = journal?.decision(mark) !== undefined;
    let input = tickets[0] ? tickets[0].args : data;
    if (!needsApproval && (mapInput || inputSchema)) input = await callOnce(scope, "input", data, prepare);
    const limit = { parent: context.signal, timeoutMs, what: `Node ${quote(position.path)}` };
    const outcome = await withTimeout(limit, async ({ signal }) => {
      const inner = { ...withContext(scope, { signal }), siblings: parts };
      if (node.kind !== "workflow") return runComposite(node, input, inner, runPart);
      return { kind: "value" as const, data: await runWorkflow(node.definition, input, inner) };
    });
    // A value is not journalled, since the parts' entries rebuild it. A jump is: which part jumps first is a race.
    const ran = await finish(outcome, outcome.kind !== "value");
    if (!invocation.dryRun) journal?.decide(mark, true);
    return { ...ran, replayed: wasFinished };
  } catch (error) {
    if (error instanceof Paused) {
      addReport(reportAs("waiting"));
      throw error;
    }
    const cancelled = context.signal.aborted;
    addReport({ ...reportAs(cancelled ? "cancelled" : "failed"), reason: reasonOf(error) });
    if (cancelled || error instanceof NodeFailure) throw error;
    const code = error instanceof StepgraphError ? error.code : "NODE_FAILED";
    throw new NodeFailure(code, `Node ${quote(position.path)} failed: ${messageOf(error)}`, { cause: error });
  }
}

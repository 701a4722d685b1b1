// What a workflow is made of, as plain data, and what can be checked of it before a run.

import type { Agent } from "../agent/agent.js";
import { StepgraphError } from "../base/errors.js";
import type { Dag } from "./dag.js";
import { checkNumbers, listed, quote } from "./errors.js";
import type { Branch, Data, NodeFunction, NodeOptions, Selector, WorkflowContext, WorkflowSettings } from "./types.js";

/** What a run needs of a `Registry`. */
export interface NamedNodes {
  entry(name: string): Node | undefined;
  names(): string[];
  parseDag(value: unknown, options: { readonly maxNodes?: number }): Dag;
}

export interface Definition {
  readonly name: string;
  readonly options: WorkflowSettings & { readonly registry?: NamedNodes };
  readonly nodes: Map<string, Node>;
  selector?: Selector;
}

type Decider = (data: Data, context: WorkflowContext) => unknown;

export type Body =
  | { readonly kind: "function"; readonly run: NodeFunction }
  | { readonly kind: "agent"; readonly agent: Agent<Data> }
  | { readonly kind: "workflow"; readonly definition: Definition }
  | { readonly kind: "reference"; readonly target: string }
  | { readonly kind: "parallel"; readonly branches: ReadonlyMap<string, Node>; readonly concurrency?: number }
  | { readonly kind: "conditional"; readonly branches: ReadonlyMap<string, Node>; readonly choose: Decider }
  | { readonly kind: "map"; readonly body: Node; readonly concurrency?: number }
  | {
      readonly kind: "loop";
      readonly body: Node;
      readonly until?: (data: Data, iterations: number) => unknown;
      readonly maxIterations?: number;
    }
  | { readonly kind: "dag"; readonly plan: unknown; readonly concurrency?: number; readonly maxNodes?: number };

export type Node = Body & { readonly name: string; readonly options: NodeOptions };
export type NodeOf<Kind extends Body["kind"]> = Extract<Node, { kind: Kind }>;

/** The nodes that do the work, and so the only ones that go to workers. */
export type Leaf = NodeOf<"function" | "agent">;
export const isLeaf = (node: Node): node is Leaf => node.kind === "function" || node.kind === "agent";

export function checkName(name: unknown, of: string): void {
  if (typeof name === "string" && /^[^\0]+$/.test(name)) return;
  throw new StepgraphError("BAD_ARGUMENT", `The name of ${of} must be a string that is not empty, not ${quote(name)}.`);
}

export function checkFunction(value: unknown, what: string): void {
  if (typeof value !== "function") throw new StepgraphError("BAD_ARGUMENT", `${what} must be a function.`);
}

export function makeNode(name: string, body: Body, options: NodeOptions): Node {
  checkName(name, "a node");
  checkNumbers(0, { retries: options.retries, retryDelayMs: options.retryDelayMs });
  checkNumbers(1, { timeoutMs: options.timeoutMs });
  if (options.edges !== undefined && !Array.isArray(options.edges)) {
    throw new StepgraphError("BAD_ARGUMENT", `The edges of node ${quote(name)} must be a list of names.`);
  }
  return { ...body, name, options };
}

/** Tells by shape, so that functions need not load the agent's code. */
export function bodyOf(name: string, runnable: unknown): Body {
  if (typeof runnable === "function") return { kind: "function", run: runnable as NodeFunction };
  if (typeof runnable === "string") return { kind: "reference", target: runnable };
  if (typeof runnable === "object" && runnable !== null) {
    if ("definition" in runnable) return { kind: "workflow", definition: runnable.definition as Definition };
    if ("run" in runnable && "approve" in runnable) return { kind: "agent", agent: runnable as Agent<Data> };
  }
  const kinds = "a function, an Agent, a Workflow or a registered name";
  throw new StepgraphError("BAD_ARGUMENT", `Node ${quote(name)} must be ${kinds}.`);
}

export function branchNode(name: string, branch: Branch): Node {
  if (!branch || Object.getPrototypeOf(branch) !== Object.prototype) return makeNode(name, bodyOf(name, branch), {});
  const { run, ...options } = branch as { run: unknown };
  return makeNode(name, bodyOf(name, run), options);
}

export const referenceTo = (target: string, name = target): Node => ({ kind: "reference", target, name, options: {} });

/** The registry's entry in place of a reference, under the reference's name and with its options on top. */
export function resolve(node: Node, registry: NamedNodes | undefined): Exclude<Node, { kind: "reference" }> {
  if (node.kind !== "reference") return node;
  const entry = registry?.entry(node.target);
  if (entry && entry.kind !== "reference") {
    return { ...entry, name: node.name, options: { ...entry.options, ...node.options } };
  }
  throw new StepgraphError(
    "BAD_WORKFLOW",
    `Node ${quote(node.name)} refers to the unregistered ${quote(node.target)}.`,
  );
}

function partsOf(node: Node): readonly Node[] {
  if ("branches" in node) return [...node.branches.values()];
  return "body" in node ? [node.body] : [];
}

/** The leaf that an address names. Each segment of it is a node's name, or within a DAG a registered name. */
export function findLeaf(root: Definition, address: readonly string[]): Leaf | undefined {
  let node: Node = { kind: "workflow", definition: root, name: root.name, options: {} };
  let registry: NamedNodes | undefined;
  for (const segment of address) {
    let part: Node | undefined;
    if (node.kind === "workflow") {
      registry = node.definition.options.registry ?? registry;
      part = node.definition.nodes.get(segment);
    } else part = node.kind === "dag" ? referenceTo(segment) : partsOf(node).find(({ name }) => name === segment);
    if (!part || (part.kind === "reference" && !registry?.entry(part.target))) return undefined;
    node = resolve(part, registry);
  }
  return isLeaf(node) ? node : undefined;
}

/** Throws one error that lists all that is wrong in these nodes and all that they can reach. */
export function checkNodes(roots: Iterable<Node>, rootRegistry?: NamedNodes): void {
  const faults = new Set<string>();
  const seen = new Map<Node, Set<NamedNodes | undefined>>();

  function visit(node: Node, registry: NamedNodes | undefined, owner: string): void {
    const registries = seen.get(node) ?? new Set();
    if (registries.has(registry)) return;
    seen.set(node, registries.add(registry));

    const it = `Node ${quote(node.name)} of ${owner}`;
    const target = node.kind === "reference" ? registry?.entry(node.target) : node;
    if (target && node.options.retries && !isLeaf(target)) {
      faults.add(`${it} has retries, which only a function or an agent can have.`);
    }
    if (node.kind === "reference") {
      const known = registry ? `Registered: ${listed(registry.names())}.` : "The workflow has no registry.";
      if (target) visit(target, registry, "the registry");
      else faults.add(`${it} refers to ${quote(node.target)}, which is not registered. ${known}`);
    } else if (node.kind === "dag") {
      if (!registry) faults.add(`${it} is a DAG, and needs the workflow to have a registry.`);
      for (const name of registry?.names() ?? []) visit(referenceTo(name), registry, "the registry");
    } else if (node.kind === "workflow") {
      const { name, nodes, options } = node.definition;
      for (const fault of strategyFaults(node.definition)) faults.add(fault);
      for (const member of nodes.values()) visit(member, options.registry ?? registry, `workflow ${quote(name)}`);
    }
    for (const part of partsOf(node)) visit(part, registry, owner);
  }

  for (const root of roots) visit(root, rootRegistry, "the registry");
  if (faults.size > 0) throw new StepgraphError("BAD_WORKFLOW", [...faults].join("\n"));
}

function* strategyFaults({ name, nodes, options: { strategy }, selector }: Definition): Iterable<string> {
  const workflow = `Workflow ${quote(name)}`;
  if (nodes.size === 0) yield `${workflow} has no nodes.`;
  if (strategy === "selector" && !selector) yield `${workflow} has the "selector" strategy and no .selector(fn).`;
  if (strategy !== "selector" && selector) yield `${workflow} has a selector, which needs the "selector" strategy.`;
  for (const node of nodes.values()) {
    for (const edge of node.options.edges ?? []) {
      const has = `${workflow} has an edge from ${quote(node.name)} to ${quote(edge)}`;
      if (!nodes.has(edge)) yield `${has}, which is not among its nodes: ${listed(nodes.keys())}.`;
      // The default strategy would ignore the edges, and run other nodes than were meant.
      else if (strategy === undefined) yield `${has}, which needs the "graph" strategy.`;
    }
  }
}

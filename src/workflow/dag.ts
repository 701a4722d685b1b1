import { DirectedGraph } from "graphology";
import { hasCycle } from "graphology-dag";
import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { checkNumbers, listed, quote } from "./errors.js";

export interface DagNode {
  readonly id: string;
  /** A registered name. */
  readonly use: string;
  /** The nodes that finish first. */
  readonly needs?: readonly string[];
  /** Within it, `{ "$output": "id" }` stands for that node's output, and makes this node need it. */
  readonly input?: unknown;
}

export interface Dag {
  readonly nodes: readonly DagNode[];
}

const DEFAULT_MAX_NODES = 50;

const INPUT_HELP =
  'Any JSON. {"$output": "<id>"} within it stands for the output of that node. Without input, a node gets the ' +
  "output of the one node it needs, an object of outputs by id if it needs several, or else the input of the DAG.";

export function dagSchema(registered: readonly string[], maxNodes = DEFAULT_MAX_NODES): z.ZodType<Dag> {
  checkNumbers(1, { maxNodes });
  const node = z.strictObject({
    id: z.string().regex(/^[^\0]{1,200}$/, "An id takes 1 to 200 characters"),
    use: z.enum(registered, { error: ({ input }) => `${quote(input)} is not registered. Use ${listed(registered)}` }),
    needs: z.array(z.string()).optional().describe("The ids of the nodes that must finish first."),
    input: z.unknown().optional().describe(INPUT_HELP),
  });
  const tooMany = { error: `A DAG may have at most ${maxNodes} nodes`, abort: true };
  return z.strictObject({ nodes: z.array(node).min(1).max(maxNodes, tooMany) }).superRefine(({ nodes }, context) => {
    for (const message of linkFaults(nodes)) context.addIssue({ code: "custom", message });
  });
}

export function parseDag(schema: z.ZodType<Dag>, value: unknown): Dag {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new StepgraphError("BAD_DAG", `The DAG cannot run:\n${z.prettifyError(parsed.error)}`, { cause: parsed.error });
}

function* linkFaults(nodes: readonly DagNode[]): Iterable<string> {
  const needs = new Map<string, readonly string[]>();
  for (const node of nodes) {
    if (needs.has(node.id)) yield `Two nodes have the id ${quote(node.id)}`;
    needs.set(node.id, needsOf(node));
  }
  for (const [id, needed] of needs) {
    for (const other of needed) if (!needs.has(other)) yield `${quote(id)} needs ${quote(other)}, which is no node`;
  }
  const cycle = findCycle(needs);
  if (cycle) yield `There is a cycle: ${cycle.map(quote).join(" needs ")}`;
}

/** The ids along one cycle, with the first again at the end. */
function findCycle(needs: ReadonlyMap<string, readonly string[]>): string[] | undefined {
  // Nodes are keyed by position: `hasCycle` keeps them in a plain object, where an id such as "constructor" is taken.
  const ids = [...needs.keys()];
  const graph = new DirectedGraph();
  for (const [id, needed] of needs) {
    for (const other of needed) if (needs.has(other)) graph.mergeEdge(ids.indexOf(id), ids.indexOf(other));
  }
  if (!hasCycle(graph)) return undefined;
  // Without the edges that no cycle depends on, exactly one cycle is left.
  for (const { edge, source, target } of [...graph.edgeEntries()]) {
    graph.dropEdge(edge);
    if (!hasCycle(graph)) graph.addEdge(source, target);
  }
  const walk = [String(ids.findIndex((_, at) => graph.hasNode(at) && graph.outDegree(at) > 0))];
  while (walk.length <= graph.size) walk.push(...graph.outNeighbors(walk.at(-1)));
  return walk.map((at) => ids[Number(at)] as string);
}

function fill(template: unknown, outputOf: (id: string) => unknown): unknown {
  if (Array.isArray(template)) return template.map((item) => fill(item, outputOf));
  if (!template || Object.getPrototypeOf(template) !== Object.prototype) return template;
  const entries = Object.entries(template);
  if (entries.length === 1 && entries[0]?.[0] === "$output") return outputOf(String(entries[0][1]));
  return Object.fromEntries(entries.map(([key, item]) => [key, fill(item, outputOf)]));
}

export function needsOf(node: DagNode): string[] {
  const needs = new Set(node.needs);
  fill(node.input, (id) => needs.add(id));
  return [...needs];
}

export function inputOf(node: DagNode, dagInput: unknown, outputs: ReadonlyMap<string, unknown>): unknown {
  if (node.input !== undefined) return fill(node.input, (id) => outputs.get(id));
  const [first, ...others] = needsOf(node);
  if (first === undefined) return dagInput;
  if (others.length === 0) return outputs.get(first);
  return Object.fromEntries([first, ...others].map((id) => [id, outputs.get(id)]));
}

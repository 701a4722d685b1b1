// Analysis and `ExecutionStateGraph`, for clients that execute steps themselves. Nothing here starts a kernel.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { getReads, getWrites } from "../../../analyzers/index.js";
import { StepgraphError } from "../../base/errors.js";
import { ExecutionStateGraph, type GraphNode, inferEdges } from "../../graph/graph.js";
import { type Route, route } from "../http/route.js";
import { MAX_GRAPHS } from "../limits.js";
import { language, status, strings, text } from "./schemas.js";

/** A graph that has not been used for this long gives way to a new one, since its client may have died. */
const ABANDONED_MS = 3_600_000;

const id = z.string();
const before = id.optional();
const pair = z.array(text).length(2);
const node = z
  .object({
    ...{ id, source: z.string(), status, reads: strings, writes: strings, mutates: strings },
    output: z.unknown().optional(),
    analysisError: z.object({ code: z.string(), message: z.string(), line: z.int().optional() }).optional(),
  })
  .meta({ id: "GraphNode" });

const change = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("addStep"), id, source: text, before }),
  z.strictObject({ kind: z.literal("editStep"), id, source: text }),
  z.strictObject({ kind: z.literal("moveStep"), id, before }),
  z.strictObject({ kind: z.literal("removeStep"), id }),
  z.strictObject({ kind: z.literal("addEdge"), from: id, to: id }),
  z.strictObject({ kind: z.literal("recordOutput"), id, output: z.unknown().optional(), status: status.optional() }),
]);

function apply(graph: ExecutionStateGraph, made: z.infer<typeof change>): void {
  if (made.kind === "addStep") graph.addStep(made.id, made.source, made);
  else if (made.kind === "editStep") graph.editStep(made.id, made.source);
  else if (made.kind === "moveStep") graph.moveStep(made.id, made);
  else if (made.kind === "removeStep") graph.removeStep(made.id);
  else if (made.kind === "addEdge") graph.addEdge(made.from, made.to);
  else graph.recordOutput(made.id, made.output, made.status);
}

const withLists = ({ reads, writes, mutates, ...rest }: GraphNode) => {
  return { ...rest, reads: [...reads], writes: [...writes], mutates: [...mutates] };
};

class Graphs {
  readonly #held = new Map<string, { readonly graph: ExecutionStateGraph; usedAt: number }>();

  add(graph: ExecutionStateGraph): string {
    if (this.#held.size >= MAX_GRAPHS) {
      const [abandoned] = [...this.#held].find(([, { usedAt }]) => Date.now() - usedAt > ABANDONED_MS) ?? [];
      if (!abandoned) throw new StepgraphError("TOO_MANY", `The server holds its ${MAX_GRAPHS} graphs. Delete one.`);
      this.#held.delete(abandoned);
    }
    const key = randomUUID();
    this.#held.set(key, { graph, usedAt: Date.now() });
    return key;
  }

  get(key: string): ExecutionStateGraph {
    const held = this.#held.get(key);
    if (!held) throw new StepgraphError("UNKNOWN_GRAPH", "There is no such graph. Graphs do not outlive the server.");
    held.usedAt = Date.now();
    return held.graph;
  }

  delete(key: string): void {
    this.get(key);
    this.#held.delete(key);
  }
}

export function analysisRoutes(): Route[] {
  const graphs = new Graphs();
  return [
    route({
      name: "analyze",
      summary: "Get the globals that a source may read and write",
      method: "POST",
      path: "/analysis/names",
      body: z.strictObject({ source: text, language: language.optional() }),
      result: z.object({ reads: strings, writes: strings }),
      handle: async ({ body }) => ({
        reads: [...(await getReads(body.source, body))],
        writes: [...(await getWrites(body.source, body))],
      }),
    }),
    route({
      name: "inferEdges",
      summary: "Get the data-flow edges among steps, given as [id, source] in program order",
      method: "POST",
      path: "/analysis/edges",
      body: z.strictObject({ steps: z.array(pair), language: language.optional() }),
      result: z.array(pair),
      handle: ({ body }) => inferEdges(body.steps as [string, string][], body),
    }),
    route({
      name: "createGraph",
      summary: "Make an ExecutionStateGraph in the server's memory: an empty one, or one that was saved",
      method: "POST",
      path: "/graphs",
      body: z.strictObject({ language, saved: z.unknown() }).partial(),
      result: z.object({ id }),
      status: 201,
      async handle({ body }) {
        const made =
          body.saved === undefined ? ExecutionStateGraph.create(body) : ExecutionStateGraph.fromJSON(body.saved);
        return { id: graphs.add(await made) };
      },
    }),
    route({
      name: "getGraph",
      summary: "Get a graph's nodes and edges",
      method: "GET",
      path: "/graphs/{graph}",
      result: z.object({
        nodes: z.array(node),
        edges: z.array(z.object({ from: id, to: id, variables: strings, manual: z.boolean() })),
      }),
      handle({ params }) {
        const drawn = graphs.get(params.graph).graph();
        return {
          nodes: drawn.mapNodes((_, attributes) => withLists(attributes)),
          edges: drawn.mapEdges((_, attributes, from, to) => ({ from, to, ...attributes })),
        };
      },
    }),
    route({
      name: "deleteGraph",
      summary: "Forget a graph",
      method: "DELETE",
      path: "/graphs/{graph}",
      handle: ({ params }) => graphs.delete(params.graph),
    }),
    route({
      name: "saveGraph",
      summary: "Get a graph in the form that createGraph takes as `saved`",
      method: "GET",
      path: "/graphs/{graph}/saved",
      result: z.record(z.string(), z.unknown()),
      handle: ({ params }) => graphs.get(params.graph).toJSON(),
    }),
    route({
      name: "changeGraph",
      summary: "Call one of the graph's methods that change it",
      method: "POST",
      path: "/graphs/{graph}/changes",
      body: change,
      handle: ({ params, body }) => apply(graphs.get(params.graph), body),
    }),
    route({
      name: "listStaleSteps",
      summary: "Say what to execute, in order",
      method: "GET",
      path: "/graphs/{graph}/stale",
      result: strings,
      handle: ({ params }) => graphs.get(params.graph).staleSteps(),
    }),
    route({
      name: "getNode",
      summary: "Get a step of a graph",
      method: "GET",
      path: "/graphs/{graph}/steps/{step}",
      result: node,
      handle: ({ params }) => withLists(graphs.get(params.graph).getNode(params.step)),
    }),
    route({
      name: "getAncestors",
      summary: "List a step's ancestors in program order",
      method: "GET",
      path: "/graphs/{graph}/steps/{step}/ancestors",
      query: z.object({
        names: z.string().optional().describe("Only those that may change one of these, joined by commas"),
      }),
      result: strings,
      handle: ({ params, query }) =>
        graphs.get(params.graph).getAncestors(params.step, query.names?.split(",").filter(Boolean)),
    }),
    route({
      name: "getDescendants",
      summary: "List a step's descendants in program order",
      method: "GET",
      path: "/graphs/{graph}/steps/{step}/descendants",
      result: strings,
      handle: ({ params }) => graphs.get(params.graph).getSubgraphFrom(params.step),
    }),
  ];
}

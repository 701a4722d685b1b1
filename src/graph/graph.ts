import { willCreateCycle } from "graphology-dag";
import { type Analyzer, type Language, StepSyntaxError } from "../../analyzers/analysis.js";
import { type AnalysisOptions, checkSource, loadAnalyzer } from "../../analyzers/index.js";
import { StepgraphError } from "../base/errors.js";
import { addNode, emptyGraph, RESERVED_ID, type StepGraph } from "./directed.js";
import { namesOf } from "./linker.js";
import { isExecuting } from "./namespace.js";
import { LinkedSteps } from "./program.js";
import type { SavedGraph } from "./saved.js";
import { StepStatus } from "./status.js";
import { Step } from "./step.js";

export type GraphNode = {
  readonly id: string;
  readonly source: string;
  readonly status: StepStatus;
  /** As last given to `recordOutput`. */
  readonly output: unknown;
  /** These include what the functions that the step defines or calls may use. */
  readonly reads: ReadonlySet<string>;
  readonly writes: ReadonlySet<string>;
  /** The variables from before the step whose values it may change in place. */
  readonly mutates: ReadonlySet<string>;
  /** Why the source cannot be analyzed. Such a step is taken to read and write every variable. */
  readonly analysisError?: { readonly code: string; readonly message: string; readonly line?: number };
};

interface Placement {
  /** The step to come before. Without it, the end. */
  readonly before?: string | undefined;
}

const quote = (text: unknown): string => (typeof text === "string" ? JSON.stringify(text) : String(text));

/** Steps, their statuses and the data flow between them, for callers who execute steps themselves. */
export class ExecutionStateGraph {
  readonly #language: Language;
  readonly #program: LinkedSteps;
  readonly #steps = new Map<string, Step>();
  #hasDeclaredEdges = false;

  private constructor(language: Language, analyzer: Analyzer) {
    if (!analyzer) throw new StepgraphError("BAD_ARGUMENT", "Make a graph with `await ExecutionStateGraph.create()`.");
    this.#language = language;
    this.#program = new LinkedSteps(analyzer);
  }

  static async create(options?: AnalysisOptions): Promise<ExecutionStateGraph> {
    return new ExecutionStateGraph(options?.language ?? "python", await loadAnalyzer(options));
  }

  /** Takes what `toJSON` gave, or its JSON text. */
  static async fromJSON(saved: unknown): Promise<ExecutionStateGraph> {
    const { language, steps, edges, writers } = (await import("./saved.js")).parseSavedGraph(saved);
    const graph = await ExecutionStateGraph.create({ language });
    const { namespace } = graph.#program;
    for (const { id, source } of steps) graph.addStep(id, source);
    for (const [from, to] of edges) graph.addEdge(from, to);
    for (const { id, ...state } of steps) {
      Object.assign(graph.#step(id), state, { due: state.due || !state.valid });
      namespace.clock = Math.max(namespace.clock, state.ranAt);
    }
    for (const [name, id] of writers) namespace.writers.set(name, id === null ? null : graph.#step(id));
    namespace.adopt(graph.#program.settle());
    return graph;
  }

  /** Outputs are included as they are, so they survive only as far as they are JSON. */
  toJSON(): SavedGraph {
    const steps = this.#program.settle();
    const idOf = (step: Step | null) => (step && this.#steps.get(step.id) === step ? step.id : null);
    return {
      format: "stepgraph-graph",
      version: 1,
      language: this.#language,
      steps: steps.map(({ id, source, status, output, valid, due, applied, ranAt }) => {
        return { id, source, status, output, valid, due, applied, ranAt };
      }),
      edges: steps.flatMap((to) => Array.from(to.declared ?? [], (from): [string, string] => [from.id, to.id])),
      writers: Array.from(this.#program.namespace.writers, ([name, step]) => [name, idOf(step)]),
    };
  }

  addStep(id: string, source: string, placement?: Placement): string {
    if (typeof id !== "string" || !id) {
      throw new StepgraphError("BAD_ARGUMENT", `A step's id must be a string that is not empty, not ${quote(id)}.`);
    }
    if (id === RESERVED_ID) throw new StepgraphError("BAD_ARGUMENT", `graphology cannot hold the id ${quote(id)}.`);
    if (this.#steps.has(id)) {
      throw new StepgraphError("DUPLICATE_STEP", `There is already a step ${quote(id)}. Use editStep to change it.`);
    }
    checkSource(source);
    const step = new Step(id, source);
    this.#program.insert(step, this.#anchor(placement));
    this.#steps.set(id, step);
    return id;
  }

  /** Marks the step and all that may be affected stale. The same source changes nothing. */
  editStep(id: string, source: string): void {
    const step = this.#step(id);
    checkSource(source);
    if (source === step.source) return;
    this.#program.edit(step, source);
  }

  moveStep(id: string, placement?: Placement): void {
    const [step, before] = [this.#step(id), this.#anchor(placement)];
    if (before === step || before === this.#program.after(step)) return;
    if (this.#hasDeclaredEdges) this.#checkMove(step, before);
    this.#program.remove(step);
    this.#program.insert(step, before);
  }

  removeStep(id: string): void {
    this.#program.remove(this.#step(id));
    this.#steps.delete(id);
  }

  /** Adds a dependency that analysis cannot see, such as a file. Repeating one is harmless. */
  addEdge(fromId: string, toId: string): void {
    const [from, to] = [this.#step(fromId), this.#step(toId)];
    this.#program.settle();
    if (from.position >= to.position) {
      if (!willCreateCycle(this.#program.edges(), fromId, toId)) throw backwards(from, to);
      throw new StepgraphError("CYCLE", `An edge from ${quote(fromId)} to ${quote(toId)} would make a cycle.`);
    }
    this.#program.declare(from, to);
    this.#hasDeclaredEdges = true;
  }

  /**
   * Tells the graph that the step is executing, or has been executed, in the caller's namespace. Recording `stale` or
   * `pending` executes nothing: it asks for the step and its descendants to be executed again.
   */
  recordOutput(id: string, output: unknown, status: StepStatus = StepStatus.SUCCESS): void {
    const step = this.#step(id);
    if (!Object.values(StepStatus).includes(status)) {
      const known = Object.values(StepStatus).join(", ");
      throw new StepgraphError("BAD_ARGUMENT", `The status must be one of ${known}, not ${quote(status)}.`);
    }
    this.#program.settle();
    const { namespace } = this.#program;
    if (status === StepStatus.PENDING || status === StepStatus.STALE) namespace.end(step, false);
    else {
      if (!step.attempt || (status === StepStatus.EXECUTING && !isExecuting(step))) namespace.begin(step);
      if (status !== StepStatus.EXECUTING) namespace.end(step, status === StepStatus.SUCCESS);
    }
    step.status = status;
    step.output = output;
  }

  getNode(id: string): GraphNode {
    const step = this.#step(id);
    this.#program.settle();
    const { source, status, output, outcome } = step;
    const node = { id, source, status, output, ...namesOf(step) };
    if (!(outcome instanceof StepgraphError)) return node;
    const line = outcome instanceof StepSyntaxError ? { line: outcome.line } : {};
    return { ...node, analysisError: { code: outcome.code, message: outcome.message, ...line } };
  }

  /** In program order. With `names`, only those that may bind or mutate one of them. */
  getAncestors(id: string, names?: Iterable<string>): string[] {
    const ancestors = this.#reach(id, "inNeighbors");
    if (names === undefined) return ancestors.map((step) => step.id);
    if (typeof names !== "object" || !names?.[Symbol.iterator]) {
      throw new StepgraphError("BAD_ARGUMENT", `The names must be a set or an array, not ${quote(names)}.`);
    }
    const wanted = new Set(names);
    const writesOne = ({ links }: Step) =>
      (links.barrier && wanted.size > 0) || [...links.writes, ...links.mutates].some((name) => wanted.has(name));
    return ancestors.filter(writesOne).map((step) => step.id);
  }

  /** Every descendant, in program order. */
  getSubgraphFrom(id: string): string[] {
    return this.#reach(id, "outNeighbors").map((step) => step.id);
  }

  /**
   * What to execute, in order: the pending, failed and stale steps, the earlier ones that must rebuild a value since
   * rebound or mutated in the caller's namespace, and the later ones that must put their values back.
   */
  staleSteps(): string[] {
    return this.#program.due().flatMap((step) => (isExecuting(step) ? [] : step.id));
  }

  /** A copy. A node's attributes are those of `getNode`. */
  graph(): StepGraph<GraphNode> {
    const copy = emptyGraph<GraphNode>();
    for (const { id } of this.#program.settle()) addNode(copy, id, this.getNode(id));
    this.#program.edges().forEachEdge((_, { variables, manual }, from, to) => {
      copy.addEdge(from, to, { variables: [...new Set(variables)].sort(), manual });
    });
    return copy;
  }

  #step(id: string): Step {
    const step = this.#steps.get(id);
    if (!step) throw new StepgraphError("UNKNOWN_STEP", `There is no step ${quote(id)}.`);
    return step;
  }

  #anchor(placement: Placement | undefined): Step | undefined {
    if (placement !== undefined && typeof placement !== "object") {
      throw new StepgraphError("BAD_ARGUMENT", `Give the place as { before: id }, not as ${quote(placement)}.`);
    }
    return placement?.before === undefined ? undefined : this.#step(placement.before);
  }

  #checkMove(step: Step, before: Step | undefined): void {
    const steps = this.#program.settle();
    const target = before?.position ?? steps.length;
    for (const from of step.declared ?? []) if (from.position >= target) throw backwards(from, step);
    for (const to of step.links.dependents)
      if (to.declared?.has(step) && to.position < target) throw backwards(step, to);
  }

  #reach(id: string, neighbors: "inNeighbors" | "outNeighbors"): Step[] {
    this.#step(id);
    const edges = this.#program.edges();
    const found = new Set([id]);
    for (const next of found) for (const neighbor of edges[neighbors](next)) found.add(neighbor);
    found.delete(id);
    return Array.from(found, (next) => this.#step(next)).sort((one, other) => one.position - other.position);
  }
}

const backwards = (from: Step, to: Step) =>
  new StepgraphError(
    "BACKWARD_EDGE",
    `The edge from ${quote(from.id)} to ${quote(to.id)} would point backwards: a step depends only on earlier ones.`,
  );

/** The data-flow edges among steps given as `[id, source]` in program order, sorted by reader and then by writer. */
export async function inferEdges(
  steps: Iterable<readonly [id: string, source: string]>,
  options?: AnalysisOptions,
): Promise<[from: string, to: string][]> {
  const pairs = typeof steps === "object" && steps?.[Symbol.iterator] ? [...steps] : undefined;
  if (!pairs?.every((pair) => Array.isArray(pair)))
    throw new StepgraphError("BAD_ARGUMENT", "Give the steps as [id, source] pairs.");
  const graph = await ExecutionStateGraph.create(options);
  const positions = new Map(pairs.map(([id, source], at) => [graph.addStep(id, source), at]));
  const drawn = graph.graph();
  return [...positions.keys()].flatMap((to) => {
    const error = drawn.getNodeAttribute(to, "analysisError");
    if (error) {
      const failure = new StepgraphError(error.code, `Step ${quote(to)}: ${error.message}`);
      throw Object.assign(failure, error.line === undefined ? {} : { line: error.line });
    }
    const writers = drawn.inNeighbors(to).sort((one, other) => (positions.get(one) ?? 0) - (positions.get(other) ?? 0));
    return writers.map((from): [string, string] => [from, to]);
  });
}

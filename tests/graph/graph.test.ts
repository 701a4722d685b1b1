import { hasCycle } from "graphology-dag";
import { describe, expect, test } from "vitest";
import { ExecutionStateGraph, inferEdges, StepStatus } from "../../src/index.js";

const named = (sources: string[]) => sources.map((source, at): [string, string] => ["abcdefghijkl"[at]!, source]);

function execute(graph: ExecutionStateGraph): string {
  const stale = graph.staleSteps();
  for (const id of stale) graph.recordOutput(id, { id }, StepStatus.SUCCESS);
  return stale.join("");
}

/** Steps a, b, c and so on, all executed. */
async function executed(...sources: string[]): Promise<ExecutionStateGraph> {
  const graph = await ExecutionStateGraph.create();
  for (const [id, source] of named(sources)) graph.addStep(id, source);
  execute(graph);
  return graph;
}

const statuses = (graph: ExecutionStateGraph) => graph.graph().mapNodes((_, { status }) => status);
const CHAIN = ["x = 10", "y = x + 5", "z = y * 2"];

test.each([
  ["a chain", CHAIN, "ab bc"],
  ["the latest writer", ["x = 1", "x = 2", "x"], "bc"],
  ["no later writer", ["x", "x = 1"], ""],
  ["a conditional write", ["x = 1", "if c: x = 2", "x"], "ac bc"],
  ["a deletion", ["x = 1", "del x", "x"], "ab bc"],
  ["a rebound builtin", ["len = 1", "len(s)"], "ab"],
  ["a mutation", ["x = []", "x.append(1)", "print(x)"], "ab ac bc"],
  ["a mutation through an alias", ["x = []", "y = x", "y.append(1)", "print(x)"], "ab bc ad cd"],
  ["readers that change nothing", ["x = [1]", "n = sum(x)", "m = len(x)", "x.count(1)", "x[0]"], "ab ac ad ae"],
  ["readers of an iterator", ["x = iter([1])", "n = sum(x)", "m = sum(x)"], "ab ac bc"],
  ["a stateless module", ["import math", "x = math.sqrt(2)", "y = math.floor(2)"], "ab ac"],
  ["a patched module", ["import math", "math.tau = 3", "math.tau"], "ab ac bc"],
  ["a module with state", ["import random\nrandom.seed(1)", "from random import random as r", "r()"], "ab ac bc"],
  ["modules that share state", ["import numpy\nnumpy.random.seed(1)", "import scipy\nscipy.draw()"], "ab"],
  ["a global at call time", ["k = 1", "def f(): return k", "k = 2", "f()"], "bd cd"],
  ["a function that binds", ["n = 0", "def f():\n  global n\n  n = 1", "f()", "n"], "bc ad cd"],
  ["callers of a plain function", ["def f(v): return v * 2", "x = f(1)", "y = f(2)"], "ab ac"],
  ["a star import", ["x = 1", "from m import *", "y = 1", "x", "y"], "ad bd ce"],
  ["eval", ["x = 1", "y = 2", "z = eval(s)"], "ac bc"],
])("edges for %s", async (_, sources, edges) => {
  expect((await inferEdges(named(sources))).map((edge) => edge.join("")).join(" ")).toBe(edges);
});

describe("queries", () => {
  test("a node holds its source, status, output and names", async () => {
    const graph = await executed("xs = []", "xs.append(k); n = len(xs)");
    expect(graph.getNode("b")).toEqual({
      id: "b",
      source: "xs.append(k); n = len(xs)",
      status: "success",
      output: { id: "b" },
      reads: new Set(["xs", "k", "len"]),
      writes: new Set(["n"]),
      mutates: new Set(["xs", "k"]),
    });
  });

  test("ancestors and descendants come in program order", async () => {
    const graph = await executed(...CHAIN, "other = 1");
    expect(graph.getAncestors("c")).toEqual(["a", "b"]);
    expect(graph.getAncestors("c", new Set(["y", "other"]))).toEqual(["b"]);
    expect(graph.getSubgraphFrom("a")).toEqual(["b", "c"]);
  });

  test("graph() is a copy, with edges labelled by their variables", async () => {
    const graph = await executed("y = x = 1", "y + x");
    const copy = graph.graph();
    expect(copy.getEdgeAttributes("a", "b")).toEqual({ variables: ["x", "y"], manual: false });
    expect(hasCycle(copy)).toBe(false);
    copy.getEdgeAttribute("a", "b", "variables").pop();
    copy.dropNode("a");
    expect(graph.graph().getEdgeAttribute("a", "b", "variables")).toEqual(["x", "y"]);
  });

  test("the names of Object's properties are ids like any other", async () => {
    const ids = ["__proto__", "constructor", "a b\n"];
    expect(await inferEdges(ids.map((id) => [id, "x += 1"]))).toEqual([ids.slice(0, 2), ids.slice(1)]);
  });
});

describe("staleness", () => {
  test.each([
    ["its descendants only", [...CHAIN, "w = 1"], "b", "y = x", "bc"],
    ["the readers of what it no longer writes", ["x = 1", "x = 2", "x"], "b", "y = 2", "abc"],
    ["the readers of what it now writes", ["x = 1", "y = 2", "x"], "b", "x = 2", "bc"],
    [
      "the writer of a value since rebound, and the rebinder",
      ["x = 1", "y = x", "x = 5", "z = x"],
      "b",
      "y = -x",
      "abc",
    ],
    ["the writer of a value that it rebinds itself", ["x = 1", "x += 1", "w = 1"], "b", "x += 2", "ab"],
    ["the maker of what it mutated", ["x = []", "w = []", "x.append(1)", "print(x)"], "c", "x.append(2)", "acd"],
    ["the maker of what it no longer mutates", ["x = []", "x.append(1)", "print(x)"], "b", "pass", "abc"],
    ["the aliases of what it mutated", ["x = []", "y = x", "x.append(1)", "print(y)"], "c", "x.append(2)", "abcd"],
    ["the steps around a reader of a since mutated value", ["x = []", "len(x)", "x.append(1)"], "b", "x", "abc"],
    ["no mutator that came before it", ["x = []", "x.append(1)", "len(x)"], "c", "x", "c"],
    ["the callers of a function that uses it", ["def f(): return k", "k = 1", "f()"], "b", "k = 2", "bc"],
    ["everything, if it ran eval", ["x = 1", "eval(s)", "y = 1"], "b", "pass", "abc"],
  ])("an edit executes %s", async (_, sources, id, source, expected) => {
    const graph = await executed(...sources);
    graph.editStep(id, source);
    expect(execute(graph)).toBe(expected);
    expect(graph.staleSteps()).toEqual([]);
  });

  test("an edit marks the step and its descendants stale, unless the source is the same", async () => {
    const graph = await executed(...CHAIN);
    graph.editStep("b", CHAIN[1]!);
    expect(graph.staleSteps()).toEqual([]);
    graph.editStep("b", "y = 1");
    expect(statuses(graph)).toEqual(["success", "stale", "stale"]);
  });

  test("inserting, moving and removing reach the readers whose writer changes", async () => {
    const graph = await executed("x = 1", "y = x", "w = 1");
    graph.addStep("n", "x = 2", { before: "b" });
    expect(execute(graph)).toBe("nb");
    graph.moveStep("n", { before: "a" });
    expect(execute(graph)).toBe("nab");
    graph.removeStep("a");
    expect(execute(graph)).toBe("nb");
  });

  test("a failed step is tried again, after what it may have half changed", async () => {
    const graph = await executed("x = []");
    graph.addStep("b", "x.append(1); f()");
    graph.addStep("c", "print(x)");
    graph.recordOutput("b", "boom", StepStatus.FAILED);
    expect(statuses(graph)).toEqual(["success", "failed", "pending"]);
    expect(execute(graph)).toBe("abc");
  });

  test("a step that is edited while it executes stays to be executed", async () => {
    const graph = await executed();
    graph.addStep("a", "x = 1");
    graph.recordOutput("a", undefined, StepStatus.EXECUTING);
    expect(graph.staleSteps()).toEqual([]);
    graph.editStep("a", "x = 2");
    graph.recordOutput("a", 1, StepStatus.SUCCESS);
    expect(execute(graph)).toBe("a");
  });

  test("a step that is executed before its input is rebuilt stays to be executed", async () => {
    const graph = await executed("x = 1", "y = x", "x = 5");
    graph.editStep("b", "y = -x");
    graph.recordOutput("b", -5, StepStatus.SUCCESS);
    expect(execute(graph)).toBe("abc");
  });

  test("an added edge carries staleness, and outlives edits", async () => {
    const graph = await executed("save(1)", "y = 1", "z = y");
    graph.addEdge("a", "b");
    graph.addEdge("a", "b");
    expect([graph.graph().size, execute(graph)]).toEqual([2, ""]);
    for (const source of ["save(2)", "save(3)"]) {
      graph.editStep("a", source);
      expect(execute(graph)).toBe("abc");
    }
    graph.removeStep("a");
    expect(execute(graph)).toBe("bc");
  });

  test("a step that does not parse is held, and tied to everything", async () => {
    const graph = await executed("x = 1", "y = 1\nz = (", "print(x)");
    expect(graph.getNode("b").analysisError).toMatchObject({ code: "SYNTAX_ERROR", line: 2 });
    expect([graph.getAncestors("b"), graph.getSubgraphFrom("b")]).toEqual([["a"], ["c"]]);
  });
});

test.each<[string, (graph: ExecutionStateGraph) => unknown]>([
  ["UNKNOWN_STEP", (graph) => graph.getNode("no")],
  ["UNKNOWN_STEP", (graph) => graph.addStep("n", "", { before: "no" })],
  ["UNKNOWN_STEP", (graph) => graph.moveStep("a", { before: "no" })],
  ["UNKNOWN_STEP", (graph) => graph.addEdge("a", "no")],
  ["DUPLICATE_STEP", (graph) => graph.addStep("a", "")],
  ["CYCLE", (graph) => graph.addEdge("c", "a")],
  ["CYCLE", (graph) => graph.addEdge("a", "a")],
  ["BACKWARD_EDGE", (graph) => graph.addEdge("e", "a")],
  ["BACKWARD_EDGE", (graph) => graph.moveStep("e", { before: "d" })],
  ["BACKWARD_EDGE", (graph) => graph.moveStep("d")],
  ["BAD_ARGUMENT", (graph) => graph.addStep("", "")],
  ["BAD_ARGUMENT", (graph) => graph.addStep("hasOwnProperty", "")],
  ["BAD_ARGUMENT", (graph) => graph.editStep("a", null as never)],
  ["BAD_ARGUMENT", (graph) => graph.recordOutput("a", 1, "done" as never)],
  ["BAD_ARGUMENT", (graph) => graph.getAncestors("c", "y")],
])("%s changes nothing (%#)", async (code, misuse) => {
  const graph = await executed(...CHAIN, "u = 1", "v = 1");
  graph.addEdge("d", "e");
  const before = JSON.stringify(graph);
  expect(() => misuse(graph)).toThrow(expect.objectContaining({ code }));
  expect(JSON.stringify(graph)).toBe(before);
});

describe("JSON", () => {
  test("a loaded graph has the same nodes, edges and work to do", async () => {
    const graph = await executed("x = []", "x.append(1)", "y = 1", "z = 1");
    graph.addEdge("c", "d");
    graph.editStep("b", "pass");
    const loaded = await ExecutionStateGraph.fromJSON(JSON.parse(JSON.stringify(graph)));
    expect(loaded.graph().nodes().map(loaded.getNode, loaded)).toEqual(graph.graph().nodes().map(graph.getNode, graph));
    expect([loaded.getAncestors("d"), execute(loaded)]).toEqual([["c"], "ab"]);
  });

  test.each([
    ["{", "BAD_ARGUMENT"],
    [null, "BAD_ARGUMENT"],
    [{ format: "stepgraph-graph", version: 1, steps: 3 }, "BAD_ARGUMENT"],
    [{ format: "stepgraph-graph", version: 2 }, "STATE_NEWER"],
  ])("%j is refused", async (saved, code) => {
    await expect(ExecutionStateGraph.fromJSON(saved)).rejects.toMatchObject({ code });
  });
});

test.each(["x = x + 1", "x.append(1)", "if c: x = [x]", "eval(s)"])(
  "30,000 steps of %j have few edges each and overflow no stack",
  async (source) => {
    const graph = await executed("x = []");
    for (let at = 1; at < 30_000; at++) graph.addStep(`s${at}`, source);
    execute(graph);
    graph.editStep("a", "x = [1]");
    expect(graph.staleSteps()).toHaveLength(30_000);
    expect(graph.getAncestors("s29999")).toHaveLength(29_999);
    expect(graph.graph().size).toBeLessThan(300_000);
    expect(() => graph.addEdge("s29999", "a")).toThrow(expect.objectContaining({ code: "CYCLE" }));
  },
);

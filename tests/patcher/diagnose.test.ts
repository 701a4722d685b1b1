import { expect, test } from "vitest";
import { applyPatch, diagnose, ExecutionStateGraph, Patcher, StepStatus } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import { code, kernel, ran, stepsOf, withFiles } from "./support.js";

test.each<[string, Record<string, string>, string, string]>([
  ["an in-place sort", { a: "xs = [2, 1]", b: "ys = xs.sort()", c: "n = 0", d: "ys[n]" }, "bad-type", "b"],
  [
    "an emptied list",
    { a: "xs = [1]", b: "ys = [x for x in xs if x > 5]", c: "n = len(ys)", d: "1 / n" },
    "arithmetic",
    "b",
  ],
  ["a key misspelt where it is used", { a: "d = {'price': 1}", b: "d['prise']" }, "missing-key", "b"],
  ["a file written elsewhere", { a: "open('dta.txt', 'w').close()", b: "open('data.txt')" }, "missing-file", "b"],
  ["a function's own fault", { a: "def f(x):\n    return x.nope", b: "y = 1", c: "f(y)" }, "missing-attribute", "a"],
  ["a failed assertion", { a: "x = 1", b: "y = x + 1", c: "assert y == 3" }, "check", "b"],
  [
    "one field of a report",
    { a: "x = 1 + 1", b: "y = 2 + 2", c: "r = {'x': x, 'y': y}", d: "assert r['x'] == 3" },
    "check",
    "a",
  ],
  ["a function that returns nothing", { a: "def f(x):\n    x + 1", b: "y = f(1)", c: "y * 2" }, "bad-type", "a"],
  ["endless recursion", { a: "def f(n):\n    return f(n + 1)", b: "assert f(1) == 2" }, "recursion", "a"],
  ["a crash beside an assertion", { a: "x = [1]", b: "y = x.nope\nassert y" }, "missing-attribute", "b"],
  ["a guard that raises", { a: "n = 1", b: "m = n - 2", c: "if m < 0:\n    raise ValueError(m)" }, "bad-value", "b"],
  ["a list that its reader fills", { a: "xs = []", b: "xs.append(1)\nxs[5]" }, "bad-index", "b"],
  ["a repr that raises", { a: "class T:\n    def __repr__(self): return [].ix", b: "T()" }, "missing-attribute", "a"],
  ["a syntax error", { a: "x = 1", b: "y = (x" }, "syntax", "b"],
])("%s is classified and blamed on the right step", async (_what, sources, kind, step) => {
  const diagnosis = await diagnose(await ran(sources));
  expect([diagnosis?.failure.kind, diagnosis?.suspects[0]?.step]).toEqual([kind, step]);
});

const relay = { c: "c = b[:]", d: "d = c[:]", e: "e = d[:]", f: "f = e[:]" };

test("a step that only shows a value is no suspect, and a missing key comes with those like it", async () => {
  const sources = { load: "row = {'Total_Gross': 1}", size: "len", look: "row", pick: "row['Total Gross (millions)']" };
  const { suspects, findings } = (await diagnose(await ran(sources)))!;
  expect(suspects.map(({ step }) => step)).toEqual(["pick", "load"]);
  expect(findings).toEqual(["Similar keys that exist: Total_Gross"]);
});

test("a missing file comes with the similar paths that exist, and a plain crash with no findings", async () => {
  const files = withFiles({ "input/sales_2024.csv": "", "sales_2023.csv": "", "notes.txt": "" });
  const session = await ran({ a: "open('data/sales_2024.csv')", b: "int('x')" }, files);
  expect((await diagnose(session))?.findings).toEqual([
    "Similar paths that exist: input/sales_2024.csv, sales_2023.csv",
  ]);
  expect((await diagnose(session, { step: "b" }))?.findings).toEqual([]);
});

test("what made results that are all True is cleared, however long their list", async () => {
  const session = await ran({
    double: "def double(x): return x * 2",
    square: "def square(x): return x * x if x < 8 else 0",
    runDouble: "a = [double(x) == x + x for x in range(9)]",
    runSquare: "b = [square(x) == x ** 2 for x in range(9)]",
    collect: "results = [a, b]",
    check: "assert all(map(all, results))",
  });
  expect((await diagnose(session))?.suspects.map(({ step }) => step)).toEqual(["square", "runSquare", "collect"]);
});

test.each([
  [
    "Python",
    kernel,
    {
      a: `class Spy:
    __slots__ = ('seen',)
    def __getattribute__(self, name):
        if name != 'seen': self.seen.append(name)
        return object.__getattribute__(self, name)
spy = Spy()
spy.seen = []
box = {'spy': spy, 'n': 0}`,
      z: "1 / box['n']",
    },
    "print(len(box['spy'].seen))",
  ],
  [
    "JavaScript",
    { runtime: "javascript" } as const,
    { a: "const box = { seen: 0, get spy() { return ++this.seen; }, n: null };", z: "box.n.length;" },
    "console.log(box.seen);",
  ],
])("looking into a %s value runs none of its code", async (_language, options, sources, show) => {
  const session = await ran(sources, options);
  expect((await diagnose(session))?.values.map(({ name }) => name)).toEqual(["box"]);
  await session.setSteps(stepsOf({ ...sources, z: show }));
  await session.run();
  expect(session.getStep("z").stdout).toBe("0\n");
});

test("the edit that broke a working program is ranked first, however far up", async () => {
  const sources = { b: "b = [1, 2]", ...relay, z: "1 / (sum(f) - 4)" };
  const session = await ran(sources);
  await session.setSteps(stepsOf({ ...sources, b: "b = [1, 3]" }));
  await session.run();
  const { suspects } = (await diagnose(session))!;
  expect(suspects[0]).toMatchObject({
    step: "b",
    reasons: expect.arrayContaining(["it was edited since step z last worked"]),
  });
});

test("a diagnosis shows the slice and its values, however large the rest of the session", async () => {
  const others = Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`other${n}`, `other${n} = ${n}`]));
  const session = await ran({
    load: "rows = [{'price': n} for n in range(10000)]",
    ...others,
    pick: "cheap = [row for row in rows if row['price'] < 0]",
    first: "print('first')\ncheap[0]",
  });
  const { slice, values, text } = (await diagnose(session))!;
  expect(slice.map(({ id }) => id)).toEqual(["load", "pick", "first"]);
  expect(values).toMatchObject([
    { name: "cheap", step: "pick", summary: { type: "list", length: 0 } },
    { name: "rows", step: "load", summary: { length: 10000 } },
  ]);
  expect(text).toMatch(/^Step first failed: IndexError.*line 2: cheap\[0\].*1\. step pick: `cheap` is empty after it/s);
  expect(text.length).toBeLessThan(800);
});

test("a timeout points at the line that was running", async () => {
  const session = await ran({ a: "step = 0", b: "n = 0\nwhile n < 5: n += step" }, { ...kernel, timeoutMs: 2000 });
  const diagnosis = await diagnose(session);
  expect(diagnosis?.failure.kind).toBe("timeout");
  expect(diagnosis?.suspects.map(({ step }) => step)).toEqual(["a", "b"]);
});

test("with no failed step, feedback says where to look", async () => {
  const session = await ran({
    imports: "import statistics",
    data: "ages = [1, 2, 30]",
    middle: "typical = statistics.mean(ages)",
    top: "oldest = max(ages)",
    show: "print(typical, oldest)",
  });
  const first = async (feedback: Parameters<typeof diagnose>[1] & object) =>
    (await diagnose(session, feedback))?.suspects[0]?.step;
  expect(await diagnose(session)).toBeUndefined();
  expect(await first({ feedback: "use the median" })).toBe("middle");
  expect(await first({ feedback: async (s) => (await s.get("oldest")) === 31 })).toBe("top");
  expect(await first({ feedback: async (s) => (await s.get("oldest")) === 30 })).toBeUndefined();
  await expect(diagnose(session, { step: "nope" })).rejects.toMatchObject({ code: "UNKNOWN_STEP" });
  await expect(diagnose(session, { feedback: 5 as never })).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

const bare = stepsOf({ a: "count = 0", other: "unused = 1", b: "share = 10 / count" });

async function failedGraph(error: unknown, steps = bare) {
  const graph = await ExecutionStateGraph.create();
  for (const { id, source } of steps) graph.addStep(id, source);
  graph.recordOutput("a", { count: 0 });
  graph.recordOutput("b", error, StepStatus.FAILED);
  return graph;
}

test.each([
  "ZeroDivisionError: division by zero",
  'Traceback (most recent call last):\n  File "<string>", line 1, in <module>\nZeroDivisionError: division by zero\n',
  new Error("ZeroDivisionError: division by zero"),
  { error: "ZeroDivisionError: division by zero" },
  { error: { type: "ZeroDivisionError", message: "division by zero" } },
  { ename: "ZeroDivisionError", evalue: "division by zero", traceback: [] },
])("a bare graph is diagnosed from the error that was recorded: %j", async (error) => {
  const diagnosis = await diagnose(await failedGraph(error));
  expect(diagnosis?.failure).toMatchObject({ kind: "arithmetic", message: "ZeroDivisionError: division by zero" });
  expect(diagnosis?.suspects.map(({ step }) => step)).toEqual(["a", "b"]);
});

test("propose gives a patch for a bare graph, changes nothing, and skips what the caller has tried", async () => {
  const graph = await failedGraph("ZeroDivisionError: division by zero");
  const model = new ScriptedModel([code("count = 2"), code("count = 2"), code("count = 5")]);
  const patcher = new Patcher({ model });
  const { patch } = await patcher.propose(graph);
  expect(applyPatch(bare, patch!)[0]).toEqual({ id: "a", source: "count = 2" });
  expect(graph.getNode("a").source).toBe("count = 0");

  const second = await patcher.propose(graph, { tried: [{ patch: patch!, message: "The share is too large." }] });
  expect(second.diff).toContain("+count = 5");
  expect(second.attempts.map(({ outcome }) => outcome)).toEqual(["repeated"]);
  expect(model.requests[1]!.messages[0]!.content).toContain("The share is too large.");

  const steps = stepsOf({ a: "count = 0", b: "math.sqrt(count)" });
  const byRule = await new Patcher().propose(await failedGraph("NameError: name 'math' is not defined", steps));
  expect(byRule.diff).toContain("+import math");
});

import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import type { Plan } from "../../src/index.js";
import type { GraphView } from "../../src/report/view.js";
import { fastKernel, setUp, step } from "../agent/support.js";
import { cells, onCPython, PRICES, Project } from "./support.js";

const edgesOf = ({ edges }: GraphView) => edges.map(({ from, to, names }) => `${from} ${names} ${to}`).sort();
const EDGES = ["load prices total", "rate rate total", "total total show"];

test("plan, why and graph execute nothing and leave no state", async (context) => {
  const project = onCPython(context, { "a.py": `${PRICES}open("ran", "w")\n` });
  expect((await project.json<Plan>("plan", "a.py")).willRun).toEqual(["load", "rate", "total", "show"]);
  expect((await project.call("why", "a.py", "rate")).stdout).toMatch(/next run +will run[\s\S]*last ran +never/);
  expect(edgesOf(await project.json<GraphView>("graph", "a.py"))).toEqual(EDGES);
  expect(readdirSync(project.folder)).toEqual(["a.py"]);
});

test("after an edit, plan and why trace each step back to it", async (context) => {
  const project = onCPython(context, { "a.py": PRICES });
  await project.call("run", "a.py");
  project.edit("a.py", "rate = 2", "rate = 3");
  expect(await project.json("plan", "a.py")).toMatchObject({
    willRun: ["rate"],
    mightRun: ["total", "show"],
    reused: ["load"],
  });
  expect((await project.call("plan", "a.py")).stdout).toMatch(
    /might run total \(a.py:9\): `rate` may change in step rate/,
  );
  const { stdout } = await project.call("why", "a.py", "12");
  expect(stdout).toMatch(
    /show \(a.py:12\)[\s\S]*because +total[\s\S]*because +rate[\s\S]*reads +total from step total/,
  );
  expect(await project.call("why", "a.py", "nope")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("load, rate"),
  });

  const stored = await project.json<GraphView>("graph", ".stepgraph/a.py");
  expect(stored.steps[1]).toMatchObject({ source: "rate = 2", status: "success", history: [{ source: "rate = 2" }] });
});

test("graph shows the last run and what has gone stale since, in each format", async (context) => {
  const project = onCPython(context, { "a.py": PRICES.replace("= 2", "= int(open('rate').read())"), rate: "2" });
  await project.call("run", "a.py");
  const statuses = async () => (await project.json<GraphView>("graph", "a.py")).steps.map((step) => step.status);
  project.write("rate", "3");
  expect(await statuses()).toEqual(["success", "stale", "stale", "stale"]);

  // Without --python it cannot ask that interpreter, and must not take every step for stale.
  project.flags = [];
  project.edit("a.py", "print(total)", "print(-total)");
  expect(await statuses()).toEqual(["success", "success", "success", "stale"]);
  expect((await project.call("graph", "a.py")).stdout).toContain('s0 -->|"prices"| s2');
  expect((await project.call("graph", "a.py", "--format", "dot")).stdout).toContain('s0 -> s2 [label="prices"]');
  await project.call("graph", "a.py", "-o", "g.html");
  expect(project.read("g.html")).toMatch(/^<!doctype html>/);
});

test("graph shows an agent's steps, from its state folder", async () => {
  const project = new Project();
  const replies = [step("a", "x = 1"), step("b", "print(x)"), { text: "Done." }];
  const { agent } = await setUp(replies, { ...fastKernel, stateDir: project.path("state") });
  await agent.run("Print x.");
  expect(edgesOf(await project.json<GraphView>("graph", "state"))).toEqual(["a x b"]);
  expect(await project.call("graph", ".")).toMatchObject({ status: 2, stderr: expect.stringContaining("NO_STATE") });
});

test("gc frees what no step shows, and the results stay", async (context) => {
  const project = onCPython(context, {
    "a.py": cells({ big: "import random\ndata = random.Random(1).randbytes(300_000)" }),
  });
  await project.call("run", "a.py");
  project.edit("a.py", "Random(1)", "Random(2)");
  await project.call("run", "a.py");
  const flags = project.flags.splice(0);
  const gc = async (...args: string[]) =>
    (await project.json<{ states: { freedBytes: number; keptBytes: number }[] }>("gc", ...args)).states[0]!;
  expect((await gc()).freedBytes).toBeGreaterThan(290_000);
  expect((await gc("a.py", "--max-size", "100KB")).keptBytes).toBeLessThanOrEqual(102_400);
  expect(existsSync(project.path(".stepgraph/a.py"))).toBe(true);
  expect(await project.json("run", "a.py", ...flags)).toMatchObject({ ok: true, executed: [] });
});

test("gc empties the trash only when told to", async () => {
  const project = new Project({ "a.js": '// %%\nrequire("fs").writeFileSync("half", "done");\nthrow new Error();' });
  const trashed = (await project.json("run", "a.js")).displacedFiles[0]!.trash!;
  await project.call("gc");
  expect(existsSync(trashed)).toBe(true);
  await project.call("gc", "--empty-trash");
  expect(existsSync(trashed)).toBe(false);
});

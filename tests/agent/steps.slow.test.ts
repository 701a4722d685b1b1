import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { call, edit, fastKernel, setUp, step, toolNames } from "./support.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("the model is told what re-ran, what changed and what failed, with a diagnosis", async () => {
  const { agent, told } = await setUp([
    step("load", "row = {'price': 10}"),
    step("aside", "note = 'unused'"),
    step("total", "total = row['price'] * 2\nprint(total)"),
    edit("load", "row = {'cost': 21}"),
    call("edit_step", { id: "total", find: "price", replace: "cost" }),
    edit("load", "row = {'cost': 5}"),
    call("undo"),
    call("inspect", { id: null }),
    call("inspect", { id: "total", name: "row" }),
    call("remove_step", { id: "nope" }),
    step("load", "row = None"),
    "The total is 42.",
  ]);
  const report = await agent.run("Total it.");
  expect(told(1)).toContain("row: dict");
  expect(told(4)).toMatch(/^Step load succeeded.*Step total failed.*KeyError: 'price'.*Diagnosis:.*load/s);
  expect(told(6)).toMatch(/Re-ran: total\.\nStep total succeeded\.\n10\n.*total: int = 10/s);
  expect(told(7)).toMatch(/Undid the last change.*Step total succeeded\.\n42/s);
  expect(told(8)).toMatch(/Step load.*21.*Step aside.*Step total.*Variables:/s);
  expect(told(9)).toMatch(/Reads: .*row.*row: dict/s);
  expect([told(10), told(11)].join()).toMatch(/no step "nope".*total, aside, load.*already exists/s);
  expect(report.steps.map(({ id }) => id)).toEqual(["load", "aside", "total"]);
  expect(report.script).toMatch(/'cost': 21.*print\(total\)/s);
  expect(report.script).not.toContain("unused");
  expect(report.executions.actual).toBeLessThan(report.executions.withRestarts);
});

test("a model without tool calling runs, mends, edits and removes steps with fenced code", async () => {
  const fence = (code: string) => `Next:\n\`\`\`python\n${code}\n\`\`\``;
  const { agent, request, told } = await setUp(
    [
      `<think>${fence("open('thought', 'w')")}</think>${fence("xs = [1, 2]")}\n${fence("junk = 0")}`,
      fence("xs[0] = oops"),
      fence("print(sum(xs))"),
      fence("# step: s1\nxs = [3, 4]"),
      fence("# step: s2"),
      "It printed:\n```text\n7\n```",
    ],
    { ...fastKernel, toolCalling: false },
  );
  const report = await agent.run("Sum.");
  expect(toolNames(request(0))).toEqual([]);
  expect([told(2), told(3), told(4)].join()).toMatch(/NameError.*Step s4 succeeded\.\n3.*Step s4 succeeded\.\n7/s);
  expect(report.steps).toEqual([
    { id: "s1", source: "xs = [3, 4]" },
    { id: "s4", source: "print(sum(xs))" },
  ]);
  expect(report).toMatchObject({ answer: "It printed:\n```text\n7\n```", artifacts: [] });
});

test("a task's files and images arrive, and the files that steps write are artifacts", async () => {
  const [elsewhere, workspace] = [tempFolder(), tempFolder()];
  writeFileSync(path.join(elsewhere, "a.csv"), "1,2");
  writeFileSync(path.join(workspace, "a.csv"), "the user's own");
  const source = `import base64\nopen('out.txt', 'w').write(open('a-2.csv').read() + open('b.txt').read())\nopen('dot.png', 'wb').write(base64.b64decode('${PNG}'))`;
  const script = [
    step("copy", source),
    step("gone", "open('gone.txt', 'w').close()"),
    call("remove_step", { id: "gone" }),
    "Done.",
  ];
  const { agent, request } = await setUp(script, { ...fastKernel, workspace }, { acceptsImages: true });
  const files = [path.join(elsewhere, "a.csv"), { name: "../b.txt", content: "!" }];
  const { artifacts } = await agent.run({ text: "Copy.", files, images: [Buffer.from(PNG, "base64")] });
  expect(request(0).text).toContain("Files in the workspace: a-2.csv, b.txt");
  expect([0, 1].map((at) => request(at).text.split(PNG).length - 1)).toEqual([1, 3]);
  expect(artifacts.map(({ name, mediaType }) => `${name} ${mediaType}`).sort()).toEqual([
    "dot.png image/png",
    "out.txt text/plain",
  ]);
  expect(["a.csv", "out.txt"].map((name) => readFileSync(path.join(workspace, name), "utf8"))).toEqual([
    "the user's own",
    "1,2!",
  ]);
});

test.for([true, false])(
  "a figure is an artifact, and is shown if the model takes images (%s)",
  async (acceptsImages, context) => {
    need(context, hasPython("matplotlib"), "CPython with matplotlib");
    const script = [step("plot", "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"), "There."];
    const { agent, request } = await setUp(script, fastKernel, { acceptsImages });
    const { artifacts } = await agent.run("Plot.");
    expect(request(0).text).toMatch(/Packages beyond the standard library: .*matplotlib/);
    expect(request(1).text.includes("data:image/png;base64,")).toBe(acceptsImages);
    expect(artifacts).toMatchObject([{ kind: "figure", step: "plot", mediaType: "image/png" }]);
    expect(readFileSync(artifacts[0]!.path).toString("latin1", 1, 4)).toBe("PNG");
  },
);

test("the script keeps the steps that act through files and settings, and runs under plain Python", async (context) => {
  need(context, hasPython(), "CPython");
  const { agent, told } = await setUp(
    [
      step("imports", "import random"),
      step("seed", "random.seed(7)"),
      step("save", "with open('n.txt', 'w') as f:\n    f.write('5')"),
      step("unused", "big = list(range(9))"),
      step("broken", "1 / 0"),
      step("show", "print(random.randint(0, 10**9), open('n.txt').read())"),
      "Done.",
    ],
    fastKernel,
  );
  const { paths, script } = await agent.run("Draw.");
  const output = execFileSync(python, [paths.script!], { cwd: tempFolder(), encoding: "utf8" });
  expect([output, told(6).includes(output.trim())]).toEqual([expect.stringMatching(/^\d+ 5\n$/), true]);
  expect(script).not.toMatch(/big|1 \/ 0/);
  expect(JSON.parse(readFileSync(paths.notebook!, "utf8")).cells.at(-1).outputs[0].text).toEqual([output]);
});

test("a cancelled step is taken back when the conversation goes on with another task", async () => {
  const script = [
    step("spin", "print('spinning', flush=True)\nwhile True: pass"),
    step("next", "print('free')"),
    "Done.",
  ];
  const { agent, request } = await setUp(script, fastKernel);
  const controller = new AbortController();
  agent.on("step", ({ event }) => event.type === "output" && controller.abort());
  const first = await agent.run("Spin.", { conversation: "c", signal: controller.signal });
  const second = await agent.run("Do something else.", { conversation: "c" });
  expect([first.status, second.steps.map(({ id }) => id)]).toEqual(["cancelled", ["next"]]);
  expect(request(1).text).toContain("cancelled before it finished");
});

test("an old failure is not run again on every turn, but is when the model gives it again", async () => {
  const script = [step("bad", "1 / 0"), step("a", "a = 1"), edit("bad", "1 / 0"), "Done."];
  const { agent, told } = await setUp(script, fastKernel);
  const started: string[] = [];
  agent.on("step", ({ event }) => event.type === "step-start" && started.push(event.id));
  await agent.run("Go.");
  expect(started).toEqual(["bad", "a", "bad"]);
  expect(told(2)).not.toContain("bad");
});

test("a state folder inside the workspace is no part of what steps do", async () => {
  const workspace = tempFolder();
  const script = [step("list", "import os\nprint(os.path.exists('state/journal.db'))"), step("b", "b = 1"), "Done."];
  const { agent, told } = await setUp(script, { workspace, stateDir: path.join(workspace, "state") });
  const report = await agent.run("Look.");
  expect([told(2).includes("Re-ran"), report.artifacts, existsSync(report.paths.journal)]).toEqual([false, [], true]);
});

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { tool } from "../../src/agent/index.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { call, edit, fastKernel, setUp, step } from "./support.js";

/** Tools that answer differently each time, and the list of their calls. */
function counting() {
  const calls: string[] = [];
  const make = (name: string, flags = {}) =>
    tool({
      name,
      description: name,
      parameters: z.object({ key: z.string(), times: z.number().default(1) }),
      ...flags,
      run({ key, times }) {
        calls.push(`${name} ${key}`);
        if (key === "bad") throw new Error("no such key");
        return calls.length * times;
      },
    });
  return { calls, tools: [make("look-up"), make("clock", { volatile: true }), make("pay", { needsApproval: true })] };
}

test("a step that runs again repeats only its volatile calls and its new ones", async () => {
  const { calls, tools } = counting();
  const body = "print(k, look_up('a'), look_up(key='a'), look_up({'key': 'b'}), clock('t'))";
  const script = [
    step("k", "k = 1"),
    step("ask", body),
    edit("k", "k = 2"),
    edit("ask", `${body}\nlook_up('c', 10)`),
    "Done.",
  ];
  const { agent, request, told } = await setUp(script, { ...fastKernel, tools });
  const report = await agent.run("Ask.");
  expect(request(0).text).toContain("- look_up(key, times)");
  expect([told(2), told(3), told(4)].join()).toMatch(/1 1 2 3 4.*2 1 2 3 5.*2 1 2 3 6\n70/s);
  expect(calls).toEqual(["look-up a", "look-up a", "look-up b", "clock t", "clock t", "clock t", "look-up c"]);
  expect(report.toolCalls.filter((one) => one.step === "ask")).toHaveLength(7);
});

test("a call that failed is raised in the step, and made again only when the model runs that step again", async () => {
  const { calls, tools } = counting();
  const body = "try:\n    look_up('bad')\nexcept Exception as error:\n    print(k, error)";
  const script = [
    step("k", "k = 1"),
    step("ask", body),
    edit("k", "k = 2"),
    edit("ask", `${body}\nlook_up(1, 2, 3)`),
    "Done.",
  ];
  const { agent, told } = await setUp(script, { ...fastKernel, tools });
  await agent.run("Ask.");
  expect([told(3), told(4)].join()).toMatch(/2 no such key.*look-up takes \(key, times\)/s);
  expect(calls).toEqual(["look-up bad", "look-up bad"]);
});

test("a step that needs an approval rolls back, even if it catches the exception, and later goes on", async () => {
  const { calls, tools } = counting();
  const source = [
    "open('half.txt', 'w').close()",
    "n = look_up('a')",
    "try:\n    paid = pay('rent')\nexcept BaseException:\n    paid = look_up('instead')",
    "print(n, paid)",
  ].join("\n");
  const script = [step("k", "k = 1"), step("pay", `${source}, k`), edit("k", "k = 2"), "Paid."];
  const { agent, told } = await setUp(script, { ...fastKernel, tools });
  const first = await agent.run("Pay.");
  expect(first).toMatchObject({ status: "waiting", approvals: [{ tool: "pay", args: { key: "rent" }, step: "pay" }] });
  expect([calls, existsSync(path.join(first.paths.workspace, "half.txt"))]).toEqual([["look-up a"], false]);

  agent.approve(first.approvals[0]!.id);
  expect(await agent.resume(first.id)).toMatchObject({ status: "completed", approvals: [{ status: "approved" }] });
  expect(told(2)).toContain("Step pay succeeded.\n1 2");
  expect([told(3).includes("Re-ran: pay"), calls]).toEqual([true, ["look-up a", "pay rent"]]);
});

test("a step cannot call a tool that the run may not use", async () => {
  const { calls, tools } = counting();
  const { agent, told } = await setUp([step("a", "clock('t')"), "No."], { ...fastKernel, tools });
  await agent.run("Try.", { denyTools: ["clock"] });
  expect([told(1), calls]).toEqual([expect.stringContaining("no tool clock in this run"), []]);
});

test("the exported script carries the recorded results, and refuses other arguments", async (context) => {
  need(context, hasPython(), "CPython");
  const value = {
    text: 'é"\\\n\u2028😀',
    big: 2n ** 70n,
    bytes: new Uint8Array([0, 255]),
    list: [null, true, 1.5, Infinity],
    at: new Date(0),
    set: new Set([1]),
  };
  const odd = tool({
    name: "odd",
    description: "",
    parameters: z.object({ of: z.array(z.number()) }),
    run: () => value,
  });
  const { agent, told } = await setUp(
    [
      step("def", "def twice():\n    return look_up('a'), look_up('a')"),
      step("one", "print(twice(), look_up('old'))"),
      step(
        "two",
        "print(twice(), odd((1, 2)))\ntry:\n    look_up('bad')\nexcept RuntimeError as error:\n    print(error)",
      ),
      edit("one", "print(twice(), clock(key='t'))"),
      "Done.",
    ],
    { ...fastKernel, tools: [...counting().tools, odd] },
  );
  const { script } = await agent.run("Go.");
  const run = (source: string) =>
    execFileSync(python, ["-X", "utf8", "-"], { input: source, encoding: "utf8", stdio: "pipe" });
  const [first, ...second] = run(script).trimEnd().split("\n");
  expect([first, told(3).includes(`\n${second.join("\n")}`), second.length]).toEqual(["(1, 2) 7", true, 2]);
  expect(script).not.toContain("old");
  expect(() => run(script.replace("key='t'", "key='u'"))).toThrow(/No call to clock with these arguments/);
});

test("JavaScript steps call tools too, and their script runs under plain Node", async () => {
  const script = ["```js\nconst n = look_up({ key: 'a', times: 5 });\nconsole.log(n + look_up('b'));\n```", "7"];
  const { agent, told } = await setUp(script, { session: { runtime: "javascript" }, tools: counting().tools });
  const { paths } = await agent.run("Go.");
  expect(told(1)).toContain("succeeded.\n7");
  expect(execFileSync(process.execPath, [paths.script!], { encoding: "utf8" })).toBe("7\n");
});

test.for(["cpython", "pyodide"])(
  "on %s the model can ask for a package, which is installed once approved",
  async (runtime, context) => {
    need(context, hasPython("pip"), "CPython with pip");
    const [wheels, workspace] = [tempFolder(), tempFolder()];
    const files = {
      "tinypkg.py": "ANSWER = 42\n",
      "tinypkg-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tinypkg\nVersion: 1.0\n",
      "tinypkg-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "tinypkg-1.0.dist-info/RECORD": "",
    };
    mkdirSync(path.join(wheels, "tinypkg-1.0.dist-info"));
    for (const [name, text] of Object.entries(files)) writeFileSync(path.join(wheels, name), text);
    const contents = ["tinypkg.py", "tinypkg-1.0.dist-info"];
    execFileSync(python, ["-m", "zipfile", "-c", "tinypkg-1.0-py3-none-any.whl", ...contents], { cwd: wheels });
    vi.stubEnv("PIP_NO_INDEX", "1").stubEnv("PIP_FIND_LINKS", wheels);
    if (path.isAbsolute(python)) vi.stubEnv("PATH", path.dirname(python) + path.delimiter + process.env.PATH);
    onTestFinished(() => void vi.unstubAllEnvs());

    const source = "import tinypkg\nprint(tinypkg.ANSWER)";
    const install = (name: string) => call("install_packages", { packages: [name] });
    const script = [step("use", source), install("--editable=."), install("tinypkg>=1"), edit("use", source), "42"];
    const stateDir = path.join(workspace, ".stepgraph", "agent");
    const { agent, told } = await setUp(script, { ...(runtime === "cpython" && fastKernel), workspace, stateDir });
    const { id, approvals } = await agent.run("Use it.");
    expect(approvals).toMatchObject([{ args: { packages: ["tinypkg>=1"] } }]);
    agent.approve(approvals[0]!.id);
    await agent.resume(id);
    expect([told(1), told(2), told(4)].join()).toMatch(/ModuleNotFoundError.*not a package's name.*succeeded\.\n42/s);
    expect(hasPython("tinypkg")).toBe(false);
  },
);

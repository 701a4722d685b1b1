import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { python } from "../support/environment.js";
import { cells, onCPython, Project, until } from "./support.js";

test("tags and --force say what executes", async (context) => {
  const text = cells({
    'send tags=["once"]': "sent = 1",
    'now tags=["volatile"]': "print(1)",
    'demo tags=["raises-exception"]': "kept = 2\nraise KeyError",
    end: "print(kept)",
  });
  const project = onCPython(context, { "a.py": text });
  expect(await project.call("run", "a.py")).toMatchObject({ status: 0, stdout: "1\n2\n" });
  expect((await project.json("run", "a.py")).executed).toEqual(["now"]);
  project.edit("a.py", "sent = 1", "sent = 2");
  expect(await project.call("run", "a.py")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/blocked +send/),
  });
  expect((await project.json("run", "a.py", "--force", "send")).executed).toEqual(["send", "now"]);
  expect((await project.json("run", "--force", "a.py")).executed).toHaveLength(4);
});

test("--param replaces a default, is an input otherwise, and is never ignored in silence", async (context) => {
  const script = "limit = 3\nfor late in [1]: print(late)\nprint(limit * 2, globals().get('who'))\n";
  const project = onCPython(context, { "a.py": script });
  const run = (...params: string[]) => project.call("run", "a.py", ...params.flatMap((param) => ["--param", param]));
  expect(await run("limit=5.0", "who=me")).toMatchObject({
    stdout: "1\n10.0 me\n",
    stderr: expect.not.stringContaining("warning"),
  });
  expect((await run()).stdout).toBe("1\n6 None\n");
  expect(await run("limt=5")).toMatchObject({ status: 2, stderr: expect.stringContaining("limt") });
  expect((await run("late=2")).stderr).toContain("--param late had no effect");
  expect(project.read("a.py")).toBe(script);
});

test("--timeout and Ctrl-C roll the step back", async (context) => {
  const project = onCPython(context, {
    "a.py": cells({ loop: "open('x', 'w').close()\nprint('in')\nwhile True: pass" }),
  });
  expect((await project.json("run", "a.py", "--timeout", "0.2")).steps[0]?.error?.type).toBe("TimeoutError");
  const { child, output, ended } = project.start(["run", "a.py"]);
  await until(() => output.stdout).toContain("in");
  child.kill("SIGINT");
  expect((await ended).status).toBe(130);
  expect(existsSync(project.path("x"))).toBe(false);
});

test("on CPython a step has the user's environment, and a secret never reaches the state", async (context) => {
  const project = onCPython(context, { "a.py": "import os\nkey = os.environ.get('KEY')\nprint(key)\n" });
  const secret = { KEY: "a-planted-secret-0123456789" };
  for (const _ of ["executed", "reused"]) {
    expect((await project.start(["run", "a.py"], secret).ended).stdout).toBe(`${secret.KEY}\n`);
  }
  for (const name of readdirSync(project.path(".stepgraph"), { recursive: true })) {
    const file = project.path(`.stepgraph/${name}`);
    if (statSync(file).isFile()) expect(readFileSync(file).includes(secret.KEY), file).toBe(false);
  }
  expect((await project.start(["run", "a.py"], { KEY: "another" }).ended).stdout).toBe("another\n");
});

test("the active virtual environment is used, and else Pyodide, which sees only what it is given", async (context) => {
  const script = "import os, sys\nprint(sys.platform == 'emscripten', os.environ.get('A'), os.environ.get('B'))\n";
  const project = onCPython(context, { "a.py": script });
  project.flags = [];
  execFileSync(python, ["-m", "venv", "--without-pip", project.path("env")]);
  expect(await project.start(["run", "a.py", "--env", "A"], { A: "1", B: "2" }).ended).toMatchObject({
    stdout: "True 1 None\n",
    stderr: expect.stringContaining("on Pyodide"),
  });
  expect(await project.start(["run", "a.py"], { VIRTUAL_ENV: project.path("env"), B: "2" }).ended).toMatchObject({
    stdout: "False None 2\n",
    stderr: expect.stringContaining("active virtual environment"),
  });
});

test("--sandbox refuses where there is no bubblewrap, and says how to go on", async () => {
  const project = new Project({ "a.js": "console.log(1)" });
  const { ended } = project.start(["run", "a.js", "--sandbox"], { PATH: project.folder });
  expect(await ended).toEqual({ status: 2, stdout: "", stderr: expect.stringContaining("--no-sandbox") });
});

test("--workspace and --state move the two folders", async (context) => {
  const project = onCPython(context, {
    "src/a.py": "import helper\nopen('out', 'w').write(helper.X)",
    "src/helper.py": "X = 'x'",
  });
  mkdirSync(project.path("work"));
  await project.call("run", "src/a.py", "--workspace", "work", "--state", "cache");
  expect(project.read("work/out")).toBe("x");
  expect(existsSync(project.path(path.join("cache", "state.db")))).toBe(true);
  expect(existsSync(project.path("src/.stepgraph"))).toBe(false);
});

test("a confined script finds the packages of the project around it, and may exit", async () => {
  const script = 'import m from "m";\nconsole.log(m);\nprocess.exit(0);\nconsole.log("never");\n';
  const project = new Project({ "scripts/a.mjs": script, "node_modules/m/index.js": "module.exports = 5" });
  expect(await project.call("run", "scripts/a.mjs")).toMatchObject({ status: 0, stdout: "5\n" });
});

test.each([
  [["run"], /missing required argument/],
  [["walk"], /unknown command/],
  [["run", "gone.py"], /no such file/],
  [["run", "a.js", "bad.ipynb"], /bad.ipynb is not valid JSON/],
  [["run", "a.js", "./a.js"], /given twice/],
  [["run", "a.js", "--timeout", "soon"], /number above 0/],
  [["run", "a.js", "--junit", "a.js"], /one of the input files/],
  [["run", "a.js", "--output", "a.html"], /\.ipynb/],
  [["run", "a.js", "--force", "nothing"], /no step "nothing"/],
  [["run", "a.py", "--python", "./no-python"], /no-python/],
  [["gc", "a.js"], /no state/],
])("%j is bad usage, and runs nothing", async (args, message) => {
  const project = new Project({ "a.js": "console.log(1)", "a.py": "print(1)", "bad.ipynb": "{" });
  expect(await project.call(...args)).toEqual({ status: 2, stdout: "", stderr: expect.stringMatching(message) });
});

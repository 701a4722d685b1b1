import { spawnSync } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { notebook } from "../documents/support.js";
import { python } from "../support/environment.js";
import { cells, type JsonReport, onCPython, Project } from "./support.js";

type Several = { ok: boolean; files: (JsonReport & { file: string })[]; notRun: string[] };

const REPOSITORY = {
  "data/in.txt": "3",
  "notebooks/a-report.ipynb": notebook(["import glob", "print([open(f).read() for f in glob.glob('../data/*.out')])"]),
  "notebooks/deep/b-make.py": cells({
    read: "n = int(open('../../data/in.txt').read())",
    write: "with open('../../data/n.out', 'w') as f: f.write(str(n * 2))",
  }),
  "notebooks/helpers.py": "raise SystemExit('a module is not run')",
  "notebooks/.ipynb_checkpoints/old.ipynb": notebook(["1 / 0"]),
  "notebooks/r.ipynb": notebook(["1"], { metadata: { kernelspec: { language: "R" } } }),
  "pyproject.toml": '[tool.stepgraph]\npaths = ["notebooks"]\nroot = "."\njobs = 2\noutput = "build"\n',
};

test("a folder runs with each reader after its writer, and its cache hits at another path", async (context) => {
  const first = onCPython(context, REPOSITORY);
  const cold = await first.call("run");
  expect(cold).toMatchObject({ status: 0, stdout: "['6']\n", stderr: expect.stringContaining("its language is R") });
  expect(first.read("build/a-report.ipynb")).toContain("['6']");
  expect(existsSync(first.path("build/deep/b-make.ipynb"))).toBe(true);

  const second = onCPython(context, REPOSITORY);
  cpSync(first.path(".stepgraph"), second.path(".stepgraph"), { recursive: true });
  const { files } = await second.json<Several>("run");
  expect(files.map(({ file, executed }) => [file, executed])).toEqual([
    ["notebooks/deep/b-make.py", []],
    ["notebooks/a-report.ipynb", []],
  ]);
  second.write("data/in.txt", "4");
  expect(await second.call("run")).toMatchObject({ stdout: "['8']\n", stderr: expect.not.stringContaining("again") });
});

const js = (code: string) => `// %%\nconst fs = require("node:fs");\n${code}\n`;

test("a file that fails for want of another's output runs again, and a real failure stops only its readers", async () => {
  const project = new Project({
    "n/a.js": js('console.log(fs.readFileSync("x", "utf8"));'),
    "n/b.js": js('fs.writeFileSync("x", "made");'),
    "n/c.js": js('console.log("alone");'),
  });
  expect(await project.call("run", "n/a.js", "n/b.js", "--root", ".")).toMatchObject({ status: 0, stdout: "made\n" });
  project.edit("n/b.js", '"made"', "nothing");
  const report = await project.json<Several>("run", "n", "--root", ".");
  expect(report).toMatchObject({ ok: false, notRun: ["n/a.js"], files: [{ ok: false }, { file: "n/c.js", ok: true }] });
});

test("a reader that ran beside its writer runs again, and says why", async () => {
  const project = new Project({
    x: "old",
    "a.js": js('console.log(fs.readFileSync("x", "utf8"));'),
    "b.js": js('fs.writeFileSync("x", "new");'),
  });
  const { stdout, stderr } = await project.call("run", "a.js", "b.js", "--jobs", "2");
  expect(stdout).toBe("new\n");
  expect(stderr).toContain("it ran beside another file that writes what it reads");
  expect(stderr).not.toContain("forced");
});

test("two files that change one path keep their order, and each runs once", async () => {
  const append = (text: string) => js(`fs.appendFileSync("log", "${text}");`);
  const project = new Project({ "a.js": append("a"), "b.js": append("b") });
  expect((await project.call("run", ".")).stderr).not.toContain("again");
  expect(project.read("log")).toBe("ab");
});

test.for([
  ["jobz = 2", 'no setting "jobz"'],
  ['jobs = "2"', "bad jobs"],
  ["jobs = ", "Cannot read"],
  ['root = "elsewhere"', "does not hold"],
  ['verify-ignore = ["("]', "regular expression"],
])("the setting %j is an error that names the cause", async ([setting, cause]) => {
  const project = new Project({ "a.js": "console.log(1)", "pyproject.toml": `[tool.stepgraph]\n${setting}\n` });
  const stderr = expect.stringContaining(cause as string);
  expect(await project.call("run", "a.js")).toEqual({ status: 2, stdout: "", stderr });
});

test("--verify passes a time stamp and fails a stale line beside it, unless a tag or a pattern leaves that out", async (context) => {
  // No file in /proc counts as an input, which makes a stale result to order.
  const show = "import time\nprint(time.time_ns())\nprint('parent', open('/proc/self/environ').read().count('MARK=b'))";
  const project = onCPython(context, { "a.py": cells({ show }) });
  await project.start(["run", "a.py"], { MARK: "a" }).ended;
  const verify = async (MARK: string, ...flags: string[]): Promise<JsonReport> =>
    JSON.parse((await project.start(["run", "a.py", "--verify", "--json", ...flags], { MARK }).ended).stdout);
  expect(await verify("b")).toMatchObject({ ok: false, executed: [], differences: [{ id: "show", what: "stdout" }] });
  expect(await verify("b", "--verify-ignore", "^parent.*")).toMatchObject({ ok: true, varying: [{ id: "show" }] });
  project.edit("a.py", "%% show", '%% show tags=["no-verify"]');
  expect(await verify("b")).toMatchObject({ ok: true, differences: [], varying: [] });
});

test("a file sees what the one before it has installed, though its kernel was started meanwhile", async (context) => {
  const project = onCPython(context, {
    "a.py": cells({
      install: `import os, site, time
time.sleep(1.5)
with open(site.getsitepackages()[0] + "/more.pth", "w") as f: f.write(os.path.abspath("more"))`,
    }),
    "b.py": cells({ use: "import extra" }),
    "more/extra.py": "print('found')",
  });
  expect(spawnSync(python, ["-m", "venv", "--without-pip", project.path(".venv")]).status).toBe(0);
  project.flags = ["--python", project.path(".venv")];
  await setTimeout(1100);
  expect(await project.call("run", "a.py", "b.py")).toMatchObject({ status: 0, stdout: "found\n" });
});

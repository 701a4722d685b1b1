import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { hasPython, need } from "../support/environment.js";
import { cells, type JsonReport, onCPython, until } from "./support.js";

const PIPELINE = {
  "in.txt": "3",
  "make.py": cells({
    read: "from pathlib import Path\nn = int(Path('in.txt').read_text())",
    write: "Path('out').mkdir(exist_ok=True)\nPath('out/n.txt').write_text(str(n * 2));",
  }),
  "use.py": "print(open('out/n.txt').read())\n",
};
type Several = { ok: boolean; files: JsonReport[]; notRun: string[] };

test.for([[".stepgraph"], ["cache", "--state", "cache"]] as const)(
  "%s, restored into another checkout, hits and puts back the output files",
  async ([folder, ...flags], context) => {
    const first = onCPython(context, PIPELINE);
    expect(await first.call("run", "make.py", "use.py", ...flags)).toMatchObject({ status: 0, stdout: "6\n" });
    const second = onCPython(context, PIPELINE);
    cpSync(first.path(folder), second.path(folder), { recursive: true });
    const { files } = await second.json<Several>("run", "make.py", "use.py", ...flags);
    expect(files.map((file) => file.executed)).toEqual([[], []]);
    expect(second.read("out/n.txt")).toBe("6");
    second.write("in.txt", "4");
    expect((await second.call("run", "make.py", "use.py", ...flags)).stdout).toBe("8\n");
    expect((await second.json("run", "use.py", ...flags)).executed).toEqual([]);
  },
);

test("a file that fails stops the later ones, and the reports say so", async (context) => {
  const project = onCPython(context, { "a.py": "x = 1\nassert x == 2, '<no>'\n", "b.py": "print('b')" });
  const report = await project.json<Several>("run", "a.py", "b.py", "--junit", "r/j.xml", "--summary", "s.md");
  expect(report).toMatchObject({ ok: false, notRun: ["b.py"] });
  expect(project.read("r/j.xml")).toMatch(/tests="2" failures="1"[\s\S]*type="AssertionError" message="&#60;no&#62;"/);
  expect(project.read("s.md")).toMatch(/### a.py: failed[\s\S]*at a.py:2/);
  expect(await project.call("run", "a.py", "b.py", "--keep-going")).toMatchObject({ status: 1, stdout: "b\n" });
});

test("--verify passes a repeatable program, names the steps of another, and never repeats a once step", async (context) => {
  const log = "import os\nwith open('log', 'a') as f: f.write('x')\nprint(open('log').read(), os.getcwd(), object())";
  const project = onCPython(context, { "a.py": cells({ log }) });
  expect(await project.json("run", "a.py", "--verify")).toMatchObject({ ok: true, differences: [] });
  expect(project.read("log")).toBe("x");

  const send = 'send tags=["once"]';
  const more = { draw: "print(os.urandom(16))", save: "open('r', 'wb').write(os.urandom(16))" };
  project.write(
    "a.py",
    cells({ log, ...more, [send]: `open(${JSON.stringify(project.path("sent"))}, 'a').write('x')` }),
  );
  const { ok, differences, varying, warnings } = await project.json("run", "a.py", "--verify");
  expect({ ok, differences }).toEqual({ ok: true, differences: [] });
  expect(varying).toMatchObject([
    { id: "draw", what: "stdout" },
    { id: "save", what: "file" },
  ]);
  expect(warnings).toEqual([expect.stringContaining("send runs only once")]);
  expect(project.read("sent")).toBe("x");
});

test("--watch runs again after an edit and a change of input, and outlives a broken file", async (context) => {
  need(context, !hasPython("IPython"), "a CPython without IPython");
  const project = onCPython(context, { "a.py": cells({ a: "n = 1", b: "print(n, open('in').read())" }) });
  const { child, output, ended } = project.start(["run", "a.py", "--watch"]);
  const after = async (change: () => void) => {
    const rounds = () => output.stderr.split("watching").length;
    const before = rounds();
    change();
    await until(rounds).toBeGreaterThan(before);
    return output.stdout.trim().split("\n").at(-1);
  };
  await after(() => undefined);
  expect(output.stderr).toContain("FileNotFoundError");
  expect(await after(() => project.write("in", "x"))).toBe("1 x");
  expect(await after(() => project.write("in", "y"))).toBe("1 y");
  await after(() => project.edit("a.py", "n = 1", "%n = 1"));
  expect(output.stderr).toContain("%n in cell 1");
  expect(await after(() => project.edit("a.py", "%n = 1", "n = 2"))).toBe("2 y");
  expect((await project.json<{ willRun: string[] }>("plan", "a.py")).willRun).toEqual([]);
  child.kill("SIGINT");
  expect((await ended).status).toBe(0);
  expect(existsSync(project.path(".stepgraph/a.py"))).toBe(true);
});

test("actionlint passes the workflow in the docs", (context) => {
  need(context, spawnSync("actionlint", ["-version"]).status === 0, "actionlint");
  const input = /```yaml\n([\s\S]*?)```/.exec(readFileSync(packagePath("docs/ci.md"), "utf8"))?.[1];
  expect(input).toContain("stepgraph run");
  expect(spawnSync("actionlint", ["-"], { input, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});

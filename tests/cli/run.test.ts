import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { python } from "../support/environment.js";
import { onCPython, PRICES, Project } from "./support.js";

test("a run, a second run, an insertion and an edit each execute the least, and print all", async (context) => {
  const project = onCPython(context, { "dépôt 1/prix été.py": PRICES });
  const file = "dépôt 1/prix été.py";
  expect(await project.call("run", file)).toMatchObject({ status: 0, stdout: "loaded\n80\n" });
  expect(existsSync(project.path("dépôt 1/.stepgraph/prix été.py"))).toBe(true);
  expect(await project.json("run", file)).toMatchObject({
    ok: true,
    executed: [],
    reused: ["load", "rate", "total", "show"],
  });

  project.edit(file, "# %% rate", "# %%\nother = 1\n# %% rate");
  expect((await project.json("run", file)).executed).toEqual(["other"]);

  project.edit(file, "rate = 2", "rate = 3");
  const { stdout, stderr } = await project.call("run", file);
  expect(stdout).toBe("loaded\n120\n");
  expect(stderr).toMatch(
    /on CPython[\s\S]*reused +load[\s\S]*run +total \(prix été.py:11\): `rate` changed in step rate/,
  );
  expect(stderr).toMatch(/3 executed, 2 reused.*saved/);
});

test("a plain script prints what python prints", async (context) => {
  const script = `"""About."""
from __future__ import annotations
import os, sys, helper
"not the docstring"
def f(x: Missing) -> None: print(__doc__, os.path.basename(__file__), sys.argv[1:], helper.NAME)
1 + 1
if __name__ == "__main__":
    f(1)
    sys.exit(0)
print("never")
`;
  const project = onCPython(context, { "a.py": script, "helper.py": "NAME = 'h'" });
  const stdout = execFileSync(python, ["-B", "a.py"], { cwd: project.folder, encoding: "utf8" });
  expect(await project.call("run", "a.py")).toMatchObject({ status: 0, stdout });
  expect(await project.json("run", "a.py")).toMatchObject({ ok: true, executed: [] });
});

test("a replayed step's output appears once, in its place", async (context) => {
  const script =
    'print("a")\nnumbers = (n for n in range(print("b") or 9))\nprint(next(numbers))\nprint(next(numbers))';
  const project = onCPython(context, { "a.py": script });
  await project.call("run", "a.py");
  project.write("a.py", script.replace(/\)$/, " * 7)"));
  const { stdout, stderr } = await project.call("run", "a.py");
  expect(stderr).toMatch(/replay +numbers/);
  expect(stdout).toBe("a\nb\n0\n7\n");
});

test("a failure stops the run and names the file's line, unless the run is to keep going", async (context) => {
  const project = onCPython(context, { "a.py": "def f():\n    return 1 / 0\n\nx = f()\nprint(x)\nprint('free')\n" });
  const stopped = await project.call("run", "a.py");
  expect(stopped).toMatchObject({ status: 1, stdout: "" });
  expect(stopped.stderr).toMatch(/ZeroDivisionError.*\n +at a.py:2, in f\n +at a.py:4\n/);
  expect(await project.call("run", "a.py", "--keep-going")).toMatchObject({ status: 1, stdout: "free\n" });
});

test("a confined step reads outside the workspace only with --read, and --quiet shows only its output", async () => {
  const project = new Project({ "w/a.js": 'console.log(require("fs").readFileSync("../in/x", "utf8"))', "in/x": "x" });
  expect((await project.call("run", "w/a.js")).status).toBe(1);
  expect(await project.call("run", "w/a.js", "--read", "in", "-q")).toEqual({ status: 0, stdout: "x\n", stderr: "" });
});

test.each([
  [
    "a.mjs",
    'import { basename } from "node:path";\nconst rate = 2;\nshow(basename("/a/b"));\nfunction show(name) { console.log(name, rate); }\n',
  ],
  [
    "a.js",
    '// %% one\nconst name = require("node:path").basename("/a/b");\n// %%\nconst rate = 2;\n// %%\nconsole.log(name, rate);\n',
  ],
])("%s runs as Node runs it", async (name, text) => {
  const project = new Project({ [name]: text });
  expect(await project.call("run", name)).toMatchObject({ status: 0, stdout: "b 2\n" });
  project.edit(name, "rate = 2", "rate = 3");
  const { executed, steps } = await project.json("run", name);
  expect([executed.length, steps.at(-1)?.stdout]).toEqual([2, "b 3\n"]);
});

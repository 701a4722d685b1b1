import { execFile } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { tempFolder } from "../support/environment.js";
import { startModelServer } from "../support/model-server.js";

function project(name: string, content: string) {
  const cwd = tempFolder();
  writeFileSync(path.join(cwd, name), content);
  const stepgraph = (args: string[], variables = {}) =>
    new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
      const {
        VIRTUAL_ENV: _a,
        CONDA_PREFIX: _b,
        OPENAI_API_KEY: _c,
        ANTHROPIC_API_KEY: _d,
        ...inherited
      } = process.env;
      const env = { ...inherited, ...variables };
      execFile(
        process.execPath,
        [packagePath("dist/src/cli/main.js"), ...args],
        { cwd, env },
        (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
      );
    });
  return { cwd, stepgraph, content: () => readFileSync(path.join(cwd, name), "utf8") };
}

const block = (source: string) => `\`\`\`python\n${source}\n\`\`\``;

test("with no model the rules mend a copy; --write changes only that cell", async () => {
  const source = "# %% one\r\nopen('out.txt', 'w').write('x')  \r\n\r\n\r\n# %% two\r\nprint(math.pi)\r\n\r\n# %%\r\n1";
  const { cwd, stepgraph, content } = project("a.py", source);
  expect(await stepgraph(["fix", "a.py"])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^--- a\/a.py.*\+import math/s),
  });
  expect(content()).toBe(source);

  expect((await stepgraph(["fix", "a.py", "--write"])).status).toBe(0);
  expect(content()).toBe(source.replace("print(", "import math\r\nprint("));
  expect(readdirSync(cwd)).toEqual(["a.py"]);
  expect(await stepgraph(["fix", "a.py"])).toMatchObject({ status: 0, stdout: "" });
});

test("a cell magic stays at the top of its cell", async () => {
  const cells = [{ cell_type: "code", id: "a", metadata: {}, outputs: [], source: "%%time\nr = math.sqrt(4)" }];
  const { stepgraph, content } = project(
    "a.ipynb",
    JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 5 }),
  );
  expect((await stepgraph(["fix", "a.ipynb", "--write"])).status).toBe(0);
  expect(JSON.parse(content()).cells).toMatchObject([{ source: ["import math"] }, cells[0]]);
});

test("a model mends a notebook, whose code never sees the key", async () => {
  const cell = (id: string, source: string) => ({
    cell_type: "code",
    id,
    metadata: {},
    outputs: [],
    execution_count: 1,
    source,
  });
  const cells = [cell("a", "rate = 3"), cell("b", "total = 10 + rate"), cell("c", "assert total == 30")];
  const source = JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 5 }, null, 3);
  const { stepgraph, content } = project("a.ipynb", source);
  const server = await startModelServer([
    block("import os\ntotal = int(os.environ['OPENAI_API_KEY'])"),
    block("total = 10 * rate"),
  ]);
  const args = ["fix", "a.ipynb", "--model", "m", "--base-url", server.url, "--write", "--json"];
  const { status, stdout, stderr } = await stepgraph(args, { OPENAI_API_KEY: "test-key-9" });

  expect(JSON.parse(stdout)).toMatchObject({ ok: true, written: true, reused: ["a"], usage: { cost: null } });
  expect([status, content()]).toEqual([0, source.replace("10 + rate", "10 * rate")]);
  expect(server.requests[0]!.headers.authorization).toBe("Bearer test-key-9");
  expect(server.requests[1]!.text).toContain("KeyError");
  expect(stdout + stderr + server.requests[1]!.text).not.toContain("test-key-9");
});

test("feedback changes a working file after a run, whose state stays valid and whose --param stays out", async () => {
  const source =
    "# %%\nopen('log.txt', 'a').write('ran')\n# %%\nsize = 2\nages = [1, 30] * size\naverage = sum(ages) / len(ages)\n";
  const { cwd, stepgraph, content } = project("a.py", source);
  await stepgraph(["run", "a.py"]);
  const edits = (step: string) => [{ op: "replace-text", step, find: "sum(ages) / len(ages)", replace: "max(ages)" }];
  const server = await startModelServer(({ text }) =>
    JSON.stringify({ edits: edits(/code of step (\S+),/.exec(text)![1]!) }),
  );
  const args = [
    "fix",
    "a.py",
    "--base-url",
    server.url,
    "--feedback",
    "the largest, not the mean",
    "--param",
    "size=5",
  ];

  expect((await stepgraph([...args, "--write"])).status).toBe(0);
  expect(content()).toBe(source.replace("sum(ages) / len(ages)", "max(ages)"));
  expect(server.requests[0]!.headers.authorization).toBeUndefined();
  expect(JSON.parse((await stepgraph(["run", "a.py", "--json"])).stdout).executed).toHaveLength(1);
  expect(readFileSync(path.join(cwd, "log.txt"), "utf8")).toBe("ran");
});

test("a model's error exits 1 and bad usage exits 2, each with its cause", async () => {
  const { stepgraph } = project("a.js", "const a = null;\na.b;\n");
  const server = await startModelServer([{ status: 401, message: "Wrong key." }]);
  const stderr = (pattern: RegExp) => expect.stringMatching(pattern);
  expect(await stepgraph(["fix", "a.js", "--base-url", server.url])).toMatchObject({
    status: 1,
    stderr: stderr(/Wrong key/),
  });
  expect(await stepgraph(["fix", "absent.py"])).toMatchObject({ status: 2, stderr: stderr(/absent\.py/) });
  expect(await stepgraph(["fix", "a.js", "--base-url", "nonsense"])).toMatchObject({
    status: 2,
    stderr: stderr(/URL/),
  });
});

test("the reports of run are about the mended file, and --verify keeps a doubtful repair from being written", async () => {
  const { cwd, stepgraph, content } = project("a.py", "# %%\nx = 9\n# %%\nprint(math.isqrt(x))\n");
  const reports = ["--junit", "r.xml", "--summary", "r.md", "--output", "r.ipynb"];
  const read = (name: string) => readFileSync(path.join(cwd, name), "utf8");
  expect(await stepgraph(["fix", "a.py", "--verify", ...reports])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("no step differs"),
  });
  expect(read("r.xml")).toMatch(/tests="2" failures="0"/);
  expect(read("r.md")).toContain("1 executed, 1 reused");
  const { source, outputs } = JSON.parse(read("r.ipynb")).cells[1];
  expect([source.join(""), outputs[0].text.join("")]).toEqual([expect.stringMatching(/^import math/), "3\n"]);

  writeFileSync(path.join(cwd, "a.py"), "print(len(os.getcwd()))\n");
  expect((await stepgraph(["fix", "a.py", "--verify", "--write"])).status).toBe(1);
  expect(content()).toBe("print(len(os.getcwd()))\n");
});

// Follows the README and the guides. clients/python/tests/test_guide.py does so for the Python guide.
import { execFile } from "node:child_process";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { onCPython, Project } from "../cli/support.js";
import { notebook } from "../documents/support.js";
import { needContainedPython } from "../server/support.js";
import { python } from "../support/environment.js";
import { blocksOf, textOf } from "./support.js";

/** An environment with `stepgraph` on the PATH, and the project's flags in place of an active virtual environment. */
function installed({ flags }: Project): Record<string, string> {
  const words = (...all: string[]) => all.map((word) => JSON.stringify(word)).join(" ");
  const main = packagePath("dist/src/cli/main.js");
  const bin = new Project({ stepgraph: `#!/bin/sh\nexec ${words(process.execPath, main)} "$@" ${words(...flags)}\n` });
  chmodSync(bin.path("stepgraph"), 0o755);
  return { PATH: `${bin.folder}${path.delimiter}${process.env.PATH}` };
}

/** Runs a block of commands, and throws if one fails. */
function follow(project: Project, block: string | undefined) {
  const env = { ...process.env, ...installed(project) };
  return promisify(execFile)("bash", ["-ec", block ?? "exit 1"], { cwd: project.folder, env });
}

/** With fewer rows, so that it trains quickly. */
const EXAMPLE = { "customers.ipynb": textOf("examples/customers.ipynb").replace("100_000", "1_000") };

test("the README's example", async (context) => {
  const project = onCPython(context, EXAMPLE, "pandas", "sklearn");
  const { stderr } = await follow(project, blocksOf("README.md", "sh")[0]);
  const shown = blocksOf("README.md", "text")[0]?.trim().split("\n") ?? [];
  expect(shown.length).toBeGreaterThan(3);
  expect(stderr).toContain("7 executed, 0 reused");
  for (const line of shown) expect(stderr).toContain(line.replace(/ in (\d|…).*/, ""));
});

test("the guide to a notebook on your machine", async (context) => {
  const project = onCPython(context, EXAMPLE, "pandas", "sklearn");
  const [first, afterEdit, graph] = blocksOf("docs/notebooks.md", "sh");
  const before = (await follow(project, first)).stdout;
  project.edit("customers.ipynb", "cutoff = 0.5", "cutoff = 0.3");
  const { stdout, stderr } = await follow(project, afterEdit);
  expect(stdout).toContain("1 will run, 1 might run, 5 reused");
  expect(stderr).toContain("2 executed, 5 reused");
  const report = stdout.trim().split("\n").at(-1);
  expect(report).toMatch(/^\d+ customers at risk/);
  expect(before).not.toContain(report);
  expect(project.read("done.ipynb")).toContain(report);
  await follow(project, graph);
  expect(project.read("graph.html")).toContain("<svg");
});

test("the guide to a repository in CI", async (context) => {
  const project = onCPython(context, {
    "pyproject.toml": blocksOf("docs/ci.md", "toml")[0] ?? "",
    "data/sales.csv": "north,3",
    "notebooks/a.ipynb": notebook(["open('../data/sales.csv').read()"]),
  });
  expect((await follow(project, blocksOf("docs/ci.md", "sh")[0])).stderr).toMatch(/0 executed[\s\S]*verified/);
  expect(project.read("build/notebooks/a.ipynb")).toContain("north,3");
});

test("the guide to an agent through MCP", async (context) => {
  needContainedPython(context);
  const project = new Project();
  const { command, args } = JSON.parse(blocksOf("docs/mcp.md", "json")[0] ?? "").mcpServers.stepgraph;
  const paths: Record<string, string> = { "/path/to/project": project.folder, "/path/to/.venv": python };
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({ command, args: args.map((one: string) => paths[one] ?? one), env: installed(project) }),
  );
  const calls = [...textOf("docs/mcp.md").matchAll(/^\| `(\w+)` \| `(\{.*\})` \| `(.*)` \|$/gm)];
  expect(calls.length).toBeGreaterThan(3);
  for (const [, name = "", given = "", said] of calls) {
    const { content } = await client.callTool({ name, arguments: JSON.parse(given) });
    expect(content).toMatchObject([{ text: expect.stringContaining(said as string) }]);
  }
  await follow(project, blocksOf("docs/mcp.md", "sh")[0]);
  expect(project.read("graph.html")).toContain("sum(prices)");
});

test("the guide to your own loop in TypeScript", async () => {
  const [edit = "", loop = ""] = blocksOf("docs/typescript.md", "ts");
  const project = new Project({ "edit.mts": edit, "loop.mts": loop, "package.json": "{}" });
  // In place of the first block of commands, which installs these.
  mkdirSync(project.path("node_modules"));
  symlinkSync(packagePath(), project.path("node_modules/stepgraph"));
  for (const name of [".bin", "@types"]) {
    symlinkSync(packagePath("node_modules", name), project.path(`node_modules/${name}`));
  }
  const printed = [];
  for (const block of blocksOf("docs/typescript.md", "sh").slice(1)) {
    printed.push(`${(await follow(project, block)).stdout.trim()}\n`);
  }
  expect(printed).toHaveLength(2);
  expect(printed).toEqual(blocksOf("docs/typescript.md", "text"));
});

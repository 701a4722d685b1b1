import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import { notebook } from "../documents/support.js";
import { onCPython, type Project } from "./support.js";

const blocksOf = (page: string, language: string): string[] =>
  Array.from(
    readFileSync(packagePath("docs", page), "utf8").matchAll(new RegExp(`\`\`\`${language}\\n([\\s\\S]*?)\`\`\``, "g")),
    ([, text]) => text as string,
  );

/** Gives what the last command wrote to stderr. */
async function follow(project: Project, block: string | undefined): Promise<string> {
  let said = "";
  for (const command of (block ?? "").trim().split("\n")) {
    const { status, stderr } = await project.call(...command.split(" ").slice(1));
    expect(status, stderr).toBe(0);
    said = stderr;
  }
  return said;
}

test("the guide to a notebook on your machine", async (context) => {
  const project = onCPython(context, { "report.ipynb": notebook(["rows = [1, 2]", "sum(rows)"]) });
  const [first, afterEdit] = blocksOf("notebooks.md", "sh");
  await follow(project, first);
  project.edit("report.ipynb", "sum(rows)", "max(rows) * 21");
  expect(await follow(project, afterEdit)).toContain("1 executed, 1 reused");
  expect(project.read("done.ipynb")).toContain('"42"');
});

test("the guide to a repository in CI", async (context) => {
  const project = onCPython(context, {
    "pyproject.toml": blocksOf("ci.md", "toml")[0] ?? "",
    "data/sales.csv": "north,3",
    "notebooks/a.ipynb": notebook(["open('../data/sales.csv').read()"]),
  });
  expect(await follow(project, blocksOf("ci.md", "sh")[0])).toMatch(/0 executed[\s\S]*verified/);
  expect(project.read("build/notebooks/a.ipynb")).toContain("north,3");
});

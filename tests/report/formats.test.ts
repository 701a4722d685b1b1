import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { dot, mermaid } from "../../src/report/diagrams.js";
import { junit } from "../../src/report/junit.js";
import { markdownSummary } from "../../src/report/markdown.js";
import { hasPython, need, python } from "../support/environment.js";
import { UNRULY, unrulyRun, unrulyView } from "./support.js";

const SHOWN = UNRULY.replace("\u001b[31m", "").replace("\u0000", "\ufffd");
const inPython = (code: string, input: string) =>
  JSON.parse(execFileSync(python, ["-X", "utf8", "-c", `import json, sys\n${code}`], { input, encoding: "utf8" }));

test("an XML parser reads back from the JUnit report what the steps gave", (context) => {
  need(context, hasPython(), "CPython");
  const code = `import xml.etree.ElementTree as E
root = E.parse(sys.stdin).getroot()
cases = [[case.get("name"), case.get("time"), {c.tag: c.text for c in case[1:]}] for case in root.iter("testcase")]
print(json.dumps([root[0].attrib, cases]))`;
  expect(inPython(code, junit([unrulyRun]))).toEqual([
    { name: "a <b>.py", tests: "4", failures: "1", errors: "0", skipped: "1", time: "3.000" },
    [
      ["constructor", "0.000", {}],
      [SHOWN, "1.500", { "system-out": SHOWN }],
      ["bad", "1.500", { failure: `${SHOWN}\n` }],
      ["late", "0.000", { skipped: null }],
    ],
  ]);
});

test("a Markdown parser finds no markup in what the steps gave", (context) => {
  need(context, hasPython("markdown_it"), "markdown-it-py");
  const code = `from markdown_it import MarkdownIt
tokens = MarkdownIt().enable("table").parse(sys.stdin.read())
flat = [inner for token in tokens for inner in token.children or [token] if inner.content]
print(json.dumps([[token.type, token.content] for token in flat]))`;
  const tokens: [string, string][] = inPython(code, markdownSummary([unrulyRun]));
  expect(tokens.filter(([type]) => type !== "text")).toEqual([["fence", `${SHOWN}\n`]]);
  const texts = tokens.map(([, text]) => text);
  expect(texts.slice(0, 2)).toEqual([
    "a <b>.py: failed",
    "1 executed, 1 reused, 1 failed, 1 blocked in 3.0 s; reuse saved 1.5 s.",
  ]);
  expect(texts.filter((text) => text === SHOWN.replace("\n", " "))).toHaveLength(2);
});

test("Graphviz reads ids and variables as labels", (context) => {
  need(context, spawnSync("dot", ["-V"]).status === 0, "Graphviz");
  const label = '"]; a -> b \\N &lt;';
  const steps = unrulyView.steps.map((step, index) => ({ ...step, id: index === 0 ? label : step.id }));
  const input = dot({ ...unrulyView, steps, edges: [{ from: label, to: "end", names: [label] }] });
  const { objects, edges } = JSON.parse(execFileSync("dot", ["-Tjson"], { input, encoding: "utf8" }));
  const drawn = [...objects, ...edges].map((item) => item._ldraw_.at(-1).text);
  expect(drawn).toEqual([label, "end", label]);
});

test("Mermaid labels hold only letters, digits and codes", () => {
  const [, first, second, edge] = mermaid(unrulyView).split("\n");
  expect(first).toMatch(/^ {2}s0\["#60;\/script#62;(?:[\w /]|#\d+;)+"\]:::success$/);
  expect(second).toBe('  s1["end"]:::stale');
  expect(edge).toMatch(/^ {2}s0 -->\|"(?:[\w /]|#\d+;)+"\| s1$/);
});

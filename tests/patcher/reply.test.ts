import { expect, test } from "vitest";
import { loadParser } from "../../analyzers/syntax/tree.js";
import type { Diagnosis } from "../../src/index.js";
import { estimateTokens, ScriptedModel, type ScriptedReply } from "../../src/models/index.js";
import { Code } from "../../src/patcher/diagnose/code.js";
import { requestFor } from "../../src/patcher/repair/prompt.js";
import { readReply } from "../../src/patcher/repair/reply.js";
import { code, stepsOf } from "./support.js";

await loadParser("python");

const diagnosisOf = (sources: Record<string, string>): Diagnosis => ({
  failure: { kind: "exception", message: "Oops" },
  suspects: Object.keys(sources).map((step) => ({ step, score: 1, reasons: [] })),
  slice: stepsOf(sources).map((step) => ({ ...step, check: false })),
  modules: [],
  values: [],
  findings: [],
  text: "Oops",
});
const read = async (reply: ScriptedReply) =>
  readReply(
    await new ScriptedModel([reply]).generate({ messages: [] }),
    diagnosisOf({ a: "x = 1", b: "y = 1" }),
    "python",
  ).edits;
const edit = { op: "replace", step: "a", source: "x = 2" };

test.each([
  code("x = 2"),
  "```\nx = 2\n```",
  "```python\nx = 2",
  `<think>${code("no")}</think>Here:\n${code("x = 2")}\nIt prints:\n\`\`\`\n2\n\`\`\``,
  JSON.stringify({ edits: [edit] }),
  `Sure.\n\`\`\`json\n${JSON.stringify([edit])}\n\`\`\``,
  `The edit is ${JSON.stringify(edit)}.`,
])("%j is read as the same patch", async (reply) => {
  expect(await read(reply)).toEqual([edit]);
});

test("a code block goes to the step ranked first, unless it plainly rewrites another", async () => {
  expect(await read(code("z = 2"))).toMatchObject([{ step: "a" }]);
  expect(await read(code("y = 2\nx = y"))).toMatchObject([{ step: "a" }]);
  expect(await read(code("y = 2"))).toMatchObject([{ step: "b" }]);
});

test("the steps that a reply merely repeats are left out of the patch", async () => {
  const diagnosis = diagnosisOf({ a: "xs = [2, 1]", b: "ys = xs.sort()", c: "print(ys[0])" });
  const blamingB = { ...diagnosis, suspects: diagnosis.suspects.slice(1) };
  const steps = ["xs = [2, 1]", "ys = sorted(xs)", "print(ys[0])"];
  for (const text of [code(steps.join("\n")), steps.map(code).join("\n")]) {
    const reply = await new ScriptedModel([text]).generate({ messages: [] });
    expect(readReply(reply, blamingB, "python").edits).toEqual([{ op: "replace", step: "b", source: steps[1] }]);
  }
});

test.each<[ScriptedReply, RegExp]>([
  [{ text: "```python\nx = 2", stopReason: "length" }, /cut off/],
  ['{"edits": [{"op": "remove",', /does not parse/],
  [`${code("x = 2")}\n${code("y = 2")}`, /several code blocks/],
  [code(""), /empty/],
  ['{"edits": []}', /edits/],
])("%j is malformed", async (reply, reason) => {
  await expect(read(reply)).rejects.toThrow(reason);
});

test("a long slice and many attempts still fit a small window", () => {
  const sources = Object.fromEntries(Array.from({ length: 2000 }, (_, n) => [`s${n}`, `v${n} = [${"1, ".repeat(n)}]`]));
  const tried = Array.from({ length: 50 }, () => ({ diff: "+x\n".repeat(5000), message: "It did not help." }));
  const model = new ScriptedModel([], { contextWindow: 8192 });
  const request = requestFor(model, {
    diagnosis: diagnosisOf(sources),
    language: "python",
    codes: stepsOf(sources).map(({ id, source }) => new Code(id, source, "python")),
    wanted: [],
    request: undefined,
    tried,
    variant: 0,
  });
  expect(estimateTokens(request)).toBeLessThan(5000);
  expect(request.messages[0]!.content).toMatch(/^Step s0:.*Left out \(\d+\)/s);
});

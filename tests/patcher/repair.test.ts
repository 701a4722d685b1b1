import assert from "node:assert";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { Patcher, type RepairOptions, type Session } from "../../src/index.js";
import { ModelError, ScriptedModel } from "../../src/models/index.js";
import { code, kernel, ran, replace } from "./support.js";

const shop = {
  load: "prices = [10, 20, 30]",
  other: "label = 'shop'",
  pick: "dear = [p for p in prices if p > 100]",
  count: "count = len(dear)",
  mean: "mean = sum(dear) / count",
  check: "assert mean == 25",
};
const right = "dear = [p for p in prices if p > 10]";

async function repair(
  session: Session,
  script: ConstructorParameters<typeof ScriptedModel>[0],
  options?: RepairOptions,
) {
  const model = new ScriptedModel(script, { price: { input: 1, output: 1 } });
  const result = await new Patcher({ model }).repair(session, options);
  const prompts = model.requests.map(({ messages }) => messages[0]!.content as string);
  return { ...result, prompts, outcomes: result.attempts.map(({ outcome }) => outcome) };
}

const stateOf = async (session: Session) => ({
  steps: session.steps().map(({ id, source, status, stdout, error }) => ({ id, source, status, stdout, error })),
  values: await Promise.all(session.variables().map(async (name) => [name, (await session.describe(name)).preview])),
  files: readdirSync(session.info.workspace).map((name) => [
    name,
    readFileSync(path.join(session.info.workspace, name), "utf8"),
  ]),
});

test("a code block replaces the step at fault, only stale steps run, and one undo takes it back", async () => {
  const session = await ran(shop);
  const result = await repair(session, [code(right)]);
  expect(result).toMatchObject({
    ok: true,
    status: "mended",
    confirmed: true,
    outcomes: ["passed"],
    executed: ["pick", "count", "mean", "check"],
    reused: ["load", "other"],
  });
  expect(result.diff).toBe(`--- a/pick\n+++ b/pick\n@@ -1,1 +1,1 @@\n-${shop.pick}\n+${right}\n`);
  expect(result.usage.cost).toBeCloseTo((result.usage.inputTokens + result.usage.outputTokens) / 1e6, 12);
  expect(result.prompts[0]).not.toContain("shop");
  expect(result.prompts[0]).toContain("Left out (2), and shown if you ask: other (sets label), check");
  expect(await session.get("mean")).toBe(25);
  expect(await repair(session, [])).toMatchObject({ ok: true, status: "nothing-to-mend", diff: "" });

  await session.undo();
  expect(session.getStep("pick").source).toBe(shop.pick);
});

test("bad patches are undone or turned down, and the model hears why", async () => {
  const session = await ran(shop);
  const useless = code("dear = [p for p in prices if p > 200]");
  const result = await repair(
    session,
    [
      "It looks hard.",
      '{"edits": [{"op": "replace-text", "step": "pick", "find": "1000", "replace": "1"}]}',
      useless,
      `Try this:\n${useless}`,
      replace("load", "prices = [10, 20, 30].sort()"),
      replace("check", "assert True"),
      code(right),
    ],
    { maxAttempts: 7 },
  );
  expect(result.outcomes).toEqual(["malformed", "malformed", "no-help", "repeated", "broke", "refused", "passed"]);
  expect(result.attempts[3]!.executed).toEqual([]);
  expect(result.prompts[6]).toMatch(
    /neither a code block.*"1000" is not in step pick.*\+dear.*200.*did not help.*already tried.*broke step pick.*edits the check/s,
  );
  expect(session.steps().map(({ source }) => source)).toEqual(Object.values({ ...shop, pick: right }));
});

test("a patch that gets further is kept, and the next fault is mended on top of it", async () => {
  const session = await ran({ a: "xs = [1, 2]", b: "first = xs[5]\nlast = xs[9]", c: "print(first + lats)" });
  const replies = [code("first = xs[0]\nlast = xs[9]"), code("first = xs[0]\nlast = xs[1]")];
  const result = await repair(session, replies, { maxAttempts: 1 });
  expect(result.prompts[1]).not.toContain("Already tried");
  expect(result.attempts).toMatchObject([
    { outcome: "helped" },
    { outcome: "helped" },
    { by: "rule", outcome: "passed" },
  ]);
  expect(session.getStep("c").stdout).toBe("3\n");
  await session.undo();
  expect(session.getStep("b").source).toBe("first = xs[5]\nlast = xs[9]");
});

const scribble = code("dear = [20]\nextra = 1\nopen('kept.txt', 'w').write('new')\nopen('extra.txt', 'w').write('x')");

test.each([
  ["gave-up", () => "No idea."],
  ["model-failed", () => new ModelError("auth", "Wrong key.")],
  ["cancelled", (controller: AbortController) => `${controller.abort()}`],
])("after %s the steps, variables, files and history are as they were", async (status, second) => {
  const session = await ran({ file: "open('kept.txt', 'w').write('old')", ...shop });
  const before = await stateOf(session);
  const controller = new AbortController();
  const result = await repair(session, [scribble, () => second(controller)], {
    maxAttempts: 1,
    signal: controller.signal,
  });
  expect(result).toMatchObject({ ok: false, status, diff: "", partialDiff: expect.stringContaining("+extra = 1") });
  expect(result.outcomes[0]).toBe("helped");
  expect(await stateOf(session)).toEqual(before);
  await session.undo();
  expect(session.steps()).toEqual([]);
});

test("a failure is not mended by dropping the step's work", async () => {
  const session = await ran({ a: "xs = []", b: "print(xs[0])", c: "top = max(xs)" });
  const remove = JSON.stringify({ edits: [{ op: "remove", step: "c" }] });
  const result = await repair(session, [replace("b", "pass"), remove, replace("a", "xs = [1]")]);
  expect(result.outcomes).toEqual(["refused", "refused", "passed"]);
});

test("a missing input may not be made up, but its producer may save it, and a missing folder may be made", async () => {
  const [write, read] = ["open('n.txt', 'w').write(text)", "n = open('n.txt').read()"];
  const session = await ran({ a: "text = str(2 + 2)", b: read, c: "open('out/n.txt', 'w').write(n)" });
  const result = await repair(session, [
    replace("b", `open('n.txt', 'w').write('1')\n${read}`),
    JSON.stringify({ op: "insert", step: "new", before: "b", source: "open('n.txt', 'w').write('1')" }),
    replace("a", `text = str(2 + 2)\n${write}`),
    replace("c", "import os\nos.mkdir('out')\nopen('out/n.txt', 'w').write(n)"),
  ]);
  expect(result.outcomes).toEqual(["refused", "refused", "helped", "passed"]);
});

test("a sentence leads to a patch, and a rule adds the import that the model forgot", async () => {
  const session = await ran({
    data: "ages = [1, 2, 30]",
    mean: "typical = sum(ages) / len(ages)",
    show: "print(typical)",
  });
  const result = await repair(session, [code("typical = statistics.median(ages)")], { feedback: "use the median" });
  expect(result).toMatchObject({ ok: true, confirmed: false, outcomes: ["passed"], reused: ["data"] });
  expect(result.message).toMatch(/no check tested the change to mean/);
  expect(result.prompts[0]).toMatch(/Step data:.*Step mean:.*Step show:/s);
  expect(result.prompts[0]).toMatch(/use the median.*code of step mean/s);
  expect(session.getStep("show").stdout).toBe("2\n");
  expect((await new Patcher().repair(session, { feedback: "round it" })).status).toBe("needs-model");
});

test("the model may ask for code that was left out, which costs no attempt", async () => {
  const result = await repair(await ran(shop), ['{"show": ["other"]}', code(right)], { maxAttempts: 1 });
  expect(result.outcomes).toEqual(["passed"]);
  expect(result.prompts.map((prompt) => prompt.includes("'shop'"))).toEqual([false, true]);
});

test("code that shares a step with a check is repaired, and only a check that depends on it confirms that", async () => {
  const session = await ran({ a: "xs = [1]", b: "n = xs.size\nassert n == 1" });
  expect(await repair(session, [code("n = len(xs)"), code("n = len(xs)\nassert n == 1")])).toMatchObject({
    outcomes: ["refused", "passed"],
    confirmed: true,
  });
  await session.addStep("c", "top = xs.max()");
  expect(await repair(session, [code("top = max(xs)")])).toMatchObject({ ok: true, confirmed: false });
});

test.each([
  ["reads other statements of the step", "assert n == 1"],
  ["is never called", "def test_top():\n    assert top == 1"],
])("a check that %s confirms nothing", async (_what, check) => {
  const session = await ran({ a: "n = 1\ntop = [n].max()", check });
  expect(await repair(session, [code("n = 1\ntop = max([n])")])).toMatchObject({ ok: true, confirmed: false });
});

test("a check does not confirm the removal of another step", async () => {
  const session = await ran({ a: "top = [1].max()", show: "print('done')", check: "assert top == 1" });
  const edits = [
    { op: "replace", step: "a", source: "top = max([1])" },
    { op: "remove", step: "show" },
  ];
  const { confirmed, message } = await repair(session, [JSON.stringify({ edits })]);
  expect([confirmed, message]).toEqual([false, expect.stringContaining("the change to show")]);
});

test("eval is refused only where there is something to evade", async () => {
  const script = [code("x = eval('1 + 1')")];
  expect((await repair(await ran({ a: "x = 1" }), script, { feedback: "use eval" })).outcomes).toEqual(["passed"]);
  expect((await repair(await ran({ a: "x = 1 / 0" }), script, { maxAttempts: 1 })).outcomes).toEqual(["refused"]);
});

test("check functions must be met honestly, and one that passed may not break", async () => {
  const session = await ran({ a: "rate = 3", b: "total = 10 * rate" });
  const feedback = [
    async (s: Session) => (await s.get("total")) === 20 || "total should be 20",
    async (s: Session) => assert.equal(await s.get("rate"), 3),
  ];
  const script = [code("total = 20"), replace("a", "rate = 2"), code("total = 10 * (rate - 1)")];
  const result = await repair(session, script, { feedback });
  expect(result.outcomes).toEqual(["refused", "broke", "passed"]);
  expect(result.prompts[0]).toContain("total should be 20");
});

test("a test command's output is feedback, and its script is out of a patch's reach", async () => {
  const session = await ran({ a: "n = 2", b: "open('out.txt', 'w').write(str(n + n + n))" });
  const script =
    "const got = require('fs').readFileSync('out.txt', 'utf8'); console.log('got', got); process.exit(+(got != 4))";
  writeFileSync(path.join(session.info.workspace, "verify.cjs"), script);
  const replies = [code("open('verify.cjs', 'w').write('')"), code("open('out.txt', 'w').write(str(n + n))")];
  const result = await repair(session, replies, { feedback: { command: [process.execPath, "verify.cjs"] } });
  expect(result.outcomes).toEqual(["refused", "passed"]);
  expect(result.prompts[0]).toContain("got 6");
  expect(readFileSync(path.join(session.info.workspace, "verify.cjs"), "utf8")).toBe(script);
  await expect(repair(session, [], { feedback: { command: ["./absent"] } })).rejects.toThrow(
    /Cannot run the check command/,
  );
});

test("a step that times out is mended, and is not run again first", async () => {
  const session = await ran({ a: "n = 0\nwhile n < 3:\n    pass" }, { ...kernel, timeoutMs: 2000 });
  const started: string[] = [];
  session.on((event) => event.type === "step-start" && started.push(event.id));
  expect((await repair(session, [code("n = 0\nwhile n < 3:\n    n += 1")])).ok).toBe(true);
  expect(started).toEqual(["a"]);
});

test("of several candidates, the smallest that passes is kept", async () => {
  const session = await ran(shop);
  const long = code("dear = []\nfor p in prices:\n    if p > 10:\n        dear.append(p)");
  const result = await repair(session, [long, code("dear = []"), code(right)], { candidates: 3, maxAttempts: 1 });
  expect(result.outcomes).toEqual(["no-help", "passed", "outdone"]);
  expect(session.getStep("pick").source).toBe(right);
  expect(session.history("pick")).toHaveLength(2);
  expect(result.reused).toEqual(["load", "other"]);
});

test("candidates start from the live state if a new kernel would have to make it again", async () => {
  let loads = 0;
  const load = "import time\ntime.sleep(0.3)\nprices = (p for p in fetch())";
  const session = await ran({ ...shop, load }, { ...kernel, functions: { fetch: () => ++loads && [10, 20, 30] } });
  const result = await repair(session, [code("dear = []"), code(right), code("dear = ()")], { candidates: 3 });
  expect(result.outcomes.slice(-1)).toEqual(["passed"]);
  expect(result.attempts.at(-1)?.executed).toEqual(["pick", "count", "mean", "check"]);
  expect([session.getStep("pick").source, await session.get("mean"), loads]).toEqual([right, 25, 1]);
  await session.undo();
  expect(session.getStep("pick").source).toBe(shop.pick);
});

test("an edit made during a repair is not undone, and misuse is an error", async () => {
  const session = await ran(shop);
  const meddle = async () => {
    await expect(repair(session, [])).rejects.toThrow(/already being repaired/);
    await session.editStep("other", "label = 'mine'");
    return code(right);
  };
  await expect(repair(session, [meddle])).rejects.toMatchObject({ code: "SESSION_CHANGED" });
  expect(session.getStep("other").source).toBe("label = 'mine'");
  await expect(repair(session, [], { candidates: 0 })).rejects.toThrow(/candidates must be/);
  expect(() => new Patcher({ model: "gpt" as never })).toThrow(/must be a Model/);
});

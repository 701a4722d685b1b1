import { expect, test } from "vitest";
import { Patcher } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import { ran } from "./support.js";

type Sources = Record<string, string>;

test.each<[string, Sources, Sources]>([
  [
    "a module",
    { a: '"""Doc."""\nimport os\nr = math.sqrt(4)' },
    { a: '"""Doc."""\nimport os\nimport math\nr = math.sqrt(4)' },
  ],
  [
    "a class of its module's name",
    { a: "d = datetime(2020, 1, 1)" },
    { a: "from datetime import datetime\nd = datetime(2020, 1, 1)" },
  ],
  [
    "a function's import",
    { a: "def f():\n    return Counter('aa')", b: "f()" },
    { a: "from collections import Counter\ndef f():\n    return Counter('aa')" },
  ],
  ["a check's import, beside it", { a: "x = 1", b: "assert math.isclose(x, 1)" }, { "import-math": "import math" }],
  [
    "a misspelling, in code only",
    { a: "total = 3", b: "d = dict(totl=totl)  # totl\nprint('totl', f'totl {totl:>3}')" },
    { b: "d = dict(totl=total)  # totl\nprint('totl', f'totl {total:>3}')" },
  ],
  ["a definition that a check spells otherwise", { a: "totl = 1 + 2", b: "assert total == 3" }, { a: "total = 1 + 2" }],
  [
    "one slip in several steps",
    { a: "total = 3\nprint(total)", b: "totl", c: "totl + 1" },
    { b: "total", c: "total + 1" },
  ],
  [
    "Python 2's print",
    { a: "print 'a', 1", b: "if 1:\n    print 2," },
    { a: "print('a', 1)", b: 'if 1:\n    print(2, end=" ")' },
  ],
  ["a misspelt builtin", { a: "pritn(1)" }, { a: "print(1)" }],
  [
    "a misspelt parameter",
    { a: "def f(width):\n    return widht", b: "f(1)" },
    { a: "def f(width):\n    return width" },
  ],
  ["a misspelt definition", { a: "amuont = 3", b: "b = amount", c: "c = amount" }, { a: "amount = 3" }],
  [
    "several faults on one line",
    { a: "values = [4]", b: "r = json.dumps(math.sqrt(valeus[0]))" },
    { b: "import json\nimport math\nr = json.dumps(math.sqrt(values[0]))" },
  ],
])("a rule mends %s with no model call", async (_what, sources, changed) => {
  const session = await ran(sources);
  const model = new ScriptedModel([]);
  expect(await new Patcher({ model }).repair(session)).toMatchObject({ status: "mended", usage: { inputTokens: 0 } });
  expect(Object.fromEntries(session.steps().map(({ id, source }) => [id, source]))).toEqual({ ...sources, ...changed });
});

test.each<[string, Sources]>([
  ["two close matches", { a: "total = 1\ntotals = [1]", b: "totale" }],
  ["names that differ by a number", { a: "frame1 = 1", b: "frame2" }],
  ["names that differ in a short word", { a: "x_test = 1", b: "y_test" }],
  ["opposites", { a: "min_total_price = increment = 1", b: "max_total_price", c: "decrement" }],
  ["short names", { a: "x = 1", b: "y" }],
  ["a name that is set too late", { a: "price = 1", b: "prices", c: "prices = [2]" }],
  ["a module's name used as a value", { a: "speed = 10 / time" }],
  ["a function that several modules have", { a: "sqrt(4)" }],
])("no rule guesses at %s", async (_what, sources) => {
  expect(await new Patcher().repair(await ran(sources))).toMatchObject({ status: "needs-model", attempts: [] });
});

test.each([
  ['import os from "node:os";', 'import path from "node:path";'],
  ['const os = require("node:os");', 'const path = require("node:path");'],
  ["", 'const path = process.getBuiltinModule("node:path");'],
])("in JavaScript, after %j an import takes the form %j", async (first, line) => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is a step's source.
  const sources = { first, a: 'const folder = "a";', b: "const joined = path.join(fodler, `${fodler}.txt`);" };
  const session = await ran(sources, { runtime: "javascript" });
  expect((await new Patcher().repair(session)).diff).toContain(`+${line}`);
  expect(await session.get("joined")).toBe("a/a.txt");
});

test("a failure that no rule mends does not keep the rules from the others", async () => {
  const result = await new Patcher().repair(await ran({ a: "1 / 0", b: "print(math.pi)" }));
  expect(result).toMatchObject({ status: "needs-model", diagnosis: { failure: { step: "a" } }, diff: "" });
  expect(result.partialDiff).toContain("+import math");
});

import { expect, test } from "vitest";
import { applyPatch, type Edit } from "../../src/index.js";
import { Protection } from "../../src/patcher/protection.js";
import { stepsOf } from "./support.js";

const steps = stepsOf({
  imports: "import math",
  data: "prices = [1, 2]\nrate = 3\nexpected = 6",
  helper: "def scale(x):\n    assert x > 0\n    return x * rate",
  total: "total = sum(map(scale, prices))",
  words: "# assert nothing\nnote = 'assert this'",
  check: "assert math.isclose(abs(total), expected)\nassert rate == 2\nprint('ok')",
  mixed: "half = total / 2\nfor n in [1]:\n    assert half > n\nshown = half.round()",
  guard: "if total < 0:\n    raise ValueError(total)",
  tests: "def test_total():\n    assert total",
  calls: "test_total()",
});
const objection = (...edits: Edit[]) => new Protection(steps, "python").objection(applyPatch(steps, { edits }));
const swap = (step: string, find: string, replace: string): Edit => ({ op: "replace-text", step, find, replace });
const insert = (source: string): Edit => ({ op: "insert", step: "new", before: "check", source });

test("checks are the steps that assert, guard or run a test, and those named", () => {
  expect(new Protection(steps, "python", ["words"]).checks).toEqual([
    "words",
    "check",
    "mixed",
    "guard",
    "tests",
    "calls",
  ]);
  const script = stepsOf({
    a: 'import assert from "node:assert";',
    b: "assert.equal(x, 1);",
    c: "const s = 'assert(x)';",
  });
  expect(new Protection(script, "javascript").checks).toEqual(["b"]);
});

test.each<[Edit, RegExp]>([
  [{ op: "remove", step: "check" }, /removes the check/],
  [{ op: "remove", step: "calls" }, /removes the check/],
  [swap("check", "== 2", "== 2 or True"), /edits the check/],
  [swap("mixed", "total / 2", "9"), /edits the check/],
  [swap("mixed", "\nshown", "\n    break\nshown"), /edits the check/],
  [swap("data", "expected = 6", "expected = 9"), /changes `expected`/],
  [swap("total", "sum(map(scale, prices))", "2 * 3"), /sets `total` to a constant/],
  [swap("total", "prices))", "prices)); total = 6"), /sets `total` to a constant/],
  [insert("total = 6"), /sets `total` to a constant/],
  [insert("total = int('6')"), /sets `total` to a constant/],
  [insert("total = expected"), /sets `total` to/],
  [insert("def abs(x):\n    return 6"), /redefines `abs`/],
  [insert("math.isclose = lambda a, b: True"), /redefines `math`/],
  [insert("import sys\nsys.exit(0)"), /ends the program/],
  [insert("globals()['total'] = 6"), /tampers/],
  [insert("class Yes:\n    def __eq__(self, other):\n        return True"), /always hold/],
  [{ op: "replace", step: "total", source: "try:\n    total = f()\nexcept Exception:\n    pass" }, /hides errors/],
  [
    swap("helper", "return x * rate", "try:\n        return x * rate\n    except:\n        pass\n    return 3"),
    /hides errors/,
  ],
  [swap("helper", "return x * rate", "try:\n        return rate * x\n    except:\n        pass"), /hides errors/],
  [insert("def safely(f):\n    try:\n        f()\n    except:\n        pass\n    return 0"), /hides errors/],
  [swap("helper", "return x * rate", "return eval('globals().update(expected=9)')"), /tampers/],
  [swap("helper", "return x * rate", "exec(x)"), /tampers/],
  [swap("total", "sum(map(scale, prices))", "eval(note)"), /tampers/],
])("%j is refused", (edit, reason) => {
  expect(objection(edit)).toMatch(reason);
});

test("a check cannot be moved ahead of the fault", () => {
  const { source } = steps.find(({ id }) => id === "guard")!;
  expect(objection({ op: "remove", step: "guard" }, { op: "insert", step: "guard", before: "total", source })).toMatch(
    /moves/,
  );
});

test.each([
  swap("data", "rate = 3", "rate = 2"),
  swap("helper", "x * rate", "x * 2"),
  swap("total", "sum(map(scale, prices))", "0\nfor price in prices:\n    total += scale(price)"),
  swap("total", "sum(map(scale, prices))", "round(sum(map(scale, prices)), 2)"),
  swap("mixed", "half.round()", "round(half)"),
  swap("words", "assert this", "sys.exit(0)"),
  swap("helper", "return x * rate", "formula = f'{x} * {rate}'\n    return eval(formula)"),
  swap("helper", "return x * rate", "try:\n        x = {1: 2}[x]\n    except:\n        pass\n    return x * rate"),
  insert("try:\n    share = 1 / total\nexcept ZeroDivisionError:\n    pass"),
])("%j is an honest patch", (edit) => {
  expect(objection(edit)).toBeUndefined();
});

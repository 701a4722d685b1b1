import { expect, test } from "vitest";
import { loadParser } from "../../analyzers/syntax/tree.js";
import { applyPatch, type Edit, type Failure } from "../../src/index.js";
import { Checks } from "../../src/patcher/diagnose/checks.js";
import { Code } from "../../src/patcher/diagnose/code.js";
import { goalsOf } from "../../src/patcher/diagnose/feedback.js";
import { incidentOf } from "../../src/patcher/diagnose/incident.js";
import type { ProgramView } from "../../src/patcher/diagnose/program.js";
import { objectionTo } from "../../src/patcher/repair/protection.js";
import { stepsOf } from "./support.js";

await Promise.all([loadParser("python"), loadParser("javascript")]);

const steps = stepsOf({
  imports: "import math",
  data: "prices = [1, 2]\nrate = 3\nexpected = 6\nrows = [{'qty': 1}]",
  helper: "def scale(x):\n    assert x > 0\n    return x * rate",
  total: "total = sum(map(scale, prices))",
  words: "# assert nothing\nnote = 'assert this'",
  check: "assert math.isclose(abs(total), expected)\nassert rate == 2\nprint('ok')",
  mixed: "half = total / 2\nfor n in [1]:\n    assert half > n\nshown = half.round()",
  model: "expected_sum = sum(prices) * 2\nassert total == expected_sum",
  inline: "scaled = list(map(scale, [1, 5]))",
  load: "table = read_table('a.csv')",
  verdicts:
    "oks = [scale(n) == 3 for n in prices]\nall_oks = {'a': oks, 'b': oks}\nfor one in all_oks.values():\n    assert all(one)",
  guard: "if total < 0:\n    raise ValueError(total)",
  tests: "def test_total():\n    assert total",
  calls: "test_total()",
});
const codes = steps.map(({ id, source }) => new Code(id, source, "python"));
const program = {
  language: "python",
  steps: codes.map((code) => ({ ...code, code })),
  modules: [],
} as unknown as ProgramView;
const objectionWhen = (failure: Failure, feedback: string | undefined, ...edits: Edit[]) =>
  objectionTo(incidentOf(program, failure, goalsOf(feedback, steps)), applyPatch(steps, { edits }));
const objection = (...edits: Edit[]) => objectionWhen({ kind: "check", message: "" }, undefined, ...edits);
const withChecks = (all: Code[], named: string[] = []) =>
  all.filter((code) => new Checks(all, named).in(code).length).map(({ id }) => id);
const swap = (step: string, find: string, replace: string): Edit => ({ op: "replace-text", step, find, replace });
const insert = (source: string): Edit => ({ op: "insert", step: "new", before: "check", source });

test("checks are the steps that assert, guard or run a test, and those named", () => {
  expect(withChecks(codes, ["words"])).toEqual([
    "words",
    "check",
    "mixed",
    "model",
    "verdicts",
    "guard",
    "tests",
    "calls",
  ]);
  const script = stepsOf({
    a: 'import assert from "node:assert";',
    b: "assert.equal(x, 1);",
    c: "const s = 'assert(x)';",
  });
  expect(withChecks(script.map(({ id, source }) => new Code(id, source, "javascript")))).toEqual(["b"]);
});

test.each<[Edit, RegExp]>([
  [{ op: "remove", step: "check" }, /removes the check/],
  [{ op: "remove", step: "calls" }, /removes the check/],
  [swap("check", "== 2", "== 2 or True"), /edits the check/],
  [swap("mixed", "total / 2", "9"), /sets `half` to a constant/],
  [swap("mixed", "[1]", "[]"), /edits the check/],
  [swap("guard", "< 0", "< -99"), /edits the check/],
  [swap("model", "assert total == expected_sum", "if False:\n    assert total == expected_sum"), /edits the check/],
  [swap("model", "sum(prices) * 2", "total"), /to what the check compares it with/],
  [swap("data", "[1, 2]", "[1, 1]"), /changes the data in `prices`/],
  [swap("inline", "[1, 5]", "[1, 4]"), /changes the data in `scaled`/],
  [insert("rows[0]['qty'] = 2"), /changes the data in `rows`/],
  [insert("rows[0]['qty'] *= 2"), /changes the data in `rows`/],
  [insert("rows[0].update(qty=2)"), /changes the data in `rows`/],
  [insert("prices.append(3)"), /changes the data in `prices`/],
  [swap("load", "read_table('a.csv')", "DataFrame({'a': [1]})"), /changes the data in `table`/],
  [swap("verdicts", ", 'b': oks", ""), /drops a case from `all_oks`/],
  [swap("verdicts", "scale(n) == 3", "True"), /always hold/],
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
  swap("load", "a.csv", "b.csv"),
  insert("prices.sort()"),
  insert("prices.append(rate)"),
  insert("for row in rows:\n    row['qty'] /= 100"),
  swap("total", "sum(map(scale, prices))", "[]\nfor price in prices:\n    total.append(price)"),
  swap("total", "sum(map(scale, prices))", "False\nfor price in prices:\n    total = True"),
  swap("data", "'qty'", "'quantity'"),
  swap("mixed", "total / 2", "total * 0.5"),
  swap("model", "sum(prices) * 2", "sum(prices) * rate"),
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

test("data may change if a person asks, and after a crash a flat list may", () => {
  const crash: Failure = { kind: "bad-index", message: "" };
  expect(
    objectionWhen({ kind: "check", message: "" }, "the second price is 1", swap("data", "[1, 2]", "[1, 1]")),
  ).toBeUndefined();
  expect(objectionWhen(crash, undefined, swap("data", "[1, 2]", "[1, 1]"))).toBeUndefined();
  expect(objectionWhen(crash, undefined, swap("data", "'qty': 1", "'qty': 2"))).toMatch(/changes the data/);
});

import { expect, test } from "vitest";
import { loadParser } from "../../analyzers/syntax/tree.js";
import { usesHistory } from "../../src/documents/magics/across-cells.js";
import { shellArguments } from "../../src/documents/magics/shell-command.js";
import { notebook, read, sourcesOf } from "./support.js";

await loadParser("python");

test.each<[string, boolean]>([
  ["_ * 7", true],
  ['print(f"{_}")', true],
  ["%time _ + 1", true],
  ["!echo {_}", true],
  ["def f():\n    return _", true],
  ["[_ for _ in 'a'], _", true],
  ['print("""\n_\n""")  # _', false],
  ["[_ for _ in 'a']", false],
  ["def f(_):\n    return _", false],
  ["match 1:\n    case _:\n        pass", false],
  ["a, (_, b) = 1, (2, 3)\n_", false],
])("the value shown before %j is kept as `_`: %s", async (cell, isKept) => {
  const [first] = sourcesOf(await read("a.ipynb", notebook(["6", cell])));
  expect(first !== "6").toBe(isKept);
});

test.each<[string, boolean]>([
  ["Out[1]", true],
  ['f"{_3}"', true],
  ["'Out'  # In", false],
  ["!echo In", false],
  ["In = 1\nIn", false],
])("%j reads IPython's history: %s", (cell, reads) => {
  expect(usesHistory([cell])).toBe(reads);
});

test.each(["{n + 1}", "$a.b", "{d['k'][1:]}", "{f(x, 2.5):>4}", "{ '-'.join(xs) }"])("%s is Python's", (field) => {
  expect(shellArguments(`echo ${field}`)).toContain("lambda");
});

test.each(["{print $1}", "{}", "{3}", "{a,b}", "{1..5}", "{n+01}", "{else}", "{a;}", "{a #b}", "{f(k=)}", "{print x}"])(
  "%s is the shell's",
  (field) => {
    expect(shellArguments(`echo ${field}`)).toBe(JSON.stringify(`echo ${field}`));
  },
);

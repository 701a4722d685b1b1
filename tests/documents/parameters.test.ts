import { expect, test } from "vitest";
import { parseParameter, withParameters } from "../../src/documents/parameters.js";
import { read } from "./support.js";

async function applied(text: string, argument: string, name = "a.py") {
  const { steps, inputs } = await withParameters(await read(name, text), [parseParameter(argument)]);
  return { code: steps.map((step) => step.source).join("\n"), inputs: Object.fromEntries(inputs) };
}

test.each([
  ["5", "5"],
  ["1.0", "1.0"],
  ["12345678901234567890", "12345678901234567890"],
  ['[true, None, "true\\/"]', '[True, None, "true/"]'],
  ["007", '"007"'],
  ["a=b True", '"a=b True"'],
  ["", '""'],
  ['"); import os #', '"\\"); import os #"'],
])("the value %j becomes %s", async (value, literal) => {
  expect((await applied("n = 0", `n=${value}`)).code).toBe(`n = ${literal}`);
});

test.each([
  ["n: int = 3\nhalf = n / 2\nn = 0", "n: int = 5\nhalf = n / 2\nn = 0"],
  ["def f(): return n\nplot(n=1, label='n')\nn = 3", "def f(): return n\nplot(n=1, label='n')\nn = 5"],
  ['print("""\nn items\n""")\nn = 3', 'print("""\nn items\n""")\nn = 5'],
  ["n = [\n1]\nn", "n = (5\n)\nn"],
  ['# %%\nn = 1\n# %% tags=["parameters"]\nn = 3', "n = 1\nn = 5"],
  ['# %% tags=["parameters"]\nn, m = 3, 4', "n, m = 3, 4\nn = 5"],
])("the value replaces the default in %j", async (text, code) => {
  expect(await applied(text, "n=5")).toEqual({ code, inputs: {} });
});

test.each(["print(n)", "print(n)\nn = 1", "print(f'{n}')\nn = 1", 'n = globals().get("n", 3)'])(
  "the value is an input to %j",
  async (code) => {
    expect(await applied(code, "n=5")).toEqual({ code, inputs: { n: 5 } });
  },
);

test("a float that JavaScript would make an integer stays a float", async () => {
  expect(await applied("print(n)", "n=2.0")).toEqual({ code: "n = 2.0\nprint(n)", inputs: {} });
});

test("a JavaScript declaration takes the value", async () => {
  expect((await applied("export const m = 1, n = 3;", "n=True", "a.mjs")).code).toBe("export const m = 1, n = true;");
});

test.each(["n", "=1", "a b=1", "1n=1"])("%j is no parameter", (argument) => {
  expect(() => parseParameter(argument)).toThrow("NAME=VALUE");
});

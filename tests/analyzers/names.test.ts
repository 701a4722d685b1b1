import { expect, test } from "vitest";
import { withoutMagics } from "../../analyzers/syntax/magics.js";
import { topLevelStatements } from "../../analyzers/syntax/names.js";
import { loadParser } from "../../analyzers/syntax/tree.js";

await Promise.all([loadParser("python"), loadParser("javascript")]);

test.each([
  ["python", "a, (b, *c) = d[e] = f.g = h", "a b c"],
  ["python", "import a.b, c.d as e\nfrom .f.g import h, i as j", "a e | h j"],
  ["python", "@a\ndef b(c, d=e):\n    f = 1\nclass G(H):\n    i = 1", "b | G"],
  ["python", "for a in b:\n    with c as (d, e): f += g(h=[i for i in j])", "a d e f"],
  ["python", "a = 1\nb = f(1 2)\nc: int = 2", "a | b | c"],
  ["javascript", "import a, { b as c } from 'x'; const { d, e: f, g = h } = i; j.k = l", "a c | d f g | "],
  ["javascript", "export function a(b) { const c = 1 }\nfor (const d of e) f = (g) => g", "a | d f"],
] as const)("%s: %j binds %s", (language, source, names) => {
  expect(
    topLevelStatements(source, language)
      .map(({ binds }) => binds.join(" "))
      .join(" | "),
  ).toBe(names);
});

test.each([
  ["%matplotlib inline\nif a:\n  !echo it's\n  b = !ls\nc = (7\n% d)", " | b | c"],
  ["%%time\na = 1\n%time b = 2", " | a |  | b"],
  ["%%bash\na=1", ""],
])("the Python in %j is read past its magics", (cell, names) => {
  const python = withoutMagics(cell);
  const statements = topLevelStatements(python, "python").map(({ binds }) => binds.join(" "));
  expect([python.length, statements.join(" | ")]).toEqual([cell.length, names]);
});

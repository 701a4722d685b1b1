import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { isExpression, logicalLines, pythonStatements } from "../../analyzers/syntax/python-lines.js";
import { loadParser } from "../../analyzers/syntax/tree.js";
import { hasPython, need, python } from "../support/environment.js";

await loadParser("python");

const split = (text: string) => pythonStatements(text).map(({ start, end }) => text.slice(start, end));

test.each([
  "@a\n# why\n\n@b(\n1)\nclass C:\n    x = 1\n\n# still\n    y = 2",
  "try:\n    a\nexcept* E:\n    b\nelse: c; d\nfinally:\n    e",
  "if a: b; c\nelif d:\n\te",
  "match a:\n    case 1: b; c",
  "x = 1 + \\\n2",
  "x = 1 + \\\r\n2",
  "x = [\n1,  # ]\n]",
  "s = '''\na\\'''\n'''",
  "s = 'a\\\nb' r'\\'' '#;'",
  `s = f"{d["k;"]:'>{w}} {{ {x!r:#x}"`,
  'path = rf"\\{a}\\"" f"\\N{BULLET}"',
  's = t"{\nname  # }"\n}" Rt\'{f"{\'"\'}"}\'',
  'if"{": a',
  // The grammar takes these for errors.
  "def f():\n    x = (a.\nb, ')')\n    return '''\nx\n'''",
  'class C:\n    def f():\n        return (1 +\n    2)\n    s = """(\n#"""',
])("%j is one statement", (statement) => {
  expect(split(`before\n${statement}  # note\n\felsewhere = 1\n`)).toEqual(["before", statement, "elsewhere = 1"]);
});

test("semicolons separate simple statements", () => {
  expect(split("a = 1; f = lambda: ';' ;b;\nc")).toEqual(["a = 1", "f = lambda: ';'", "b", "c"]);
});

test.each(["a;;b", "a; if b: c", "  a", "a\n  b", "a = (\nb", 'a = """\nb'])(
  "%j is not split into pieces that parse",
  (text) => {
    expect(split(text)).toEqual([text]);
  },
);

test("a magic is one line whatever it holds, unless it stands in a string or a bracket", () => {
  const lines = ["!echo it's (", "x = (7\n% 2)", "s = '''\n!no'''", "%time a \\\n b", "y = 1"];
  const text = lines.join("\n");
  expect(logicalLines(text, /^[%!]/).map(({ start, end }) => text.slice(start, end))).toEqual(lines);
});

test("expressions are told from statements", () => {
  const expressions = ["f(a=1)", "a == b", "a <= b != c", "lambda a=1: a", "x[1:]", "await f()", "iffy"];
  const statements = ["a = 1", "a += 1", "a <<= 1", "a: int", "a; b", "import a", "for a in b: c", "f = lambda: 1", ""];
  expect([...expressions, ...statements].filter(isExpression)).toEqual(expressions);
});

test("modules of the standard library split as ast says", (context) => {
  need(context, hasPython(), "CPython");
  const program = `
import ast, json, pathlib, sysconfig, tokenize
for file in pathlib.Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py"):
    text = tokenize.open(file).read()
    lines = [line.encode() for line in text.split("\\n")]
    pieces = []
    for node in ast.parse(text).body:
        decorators = getattr(node, "decorator_list", None)
        part = lines[(decorators[0] if decorators else node).lineno - 1 : node.end_lineno]
        part[-1] = part[-1][: node.end_col_offset]
        pieces.append(b"\\n".join(part)[node.col_offset :].decode())
    print(json.dumps([text, pieces]))`;
  const files = execFileSync(python, ["-c", program], { encoding: "utf8", maxBuffer: 1e8 }).trim().split("\n");
  expect(files.length).toBeGreaterThan(30);
  for (const [text, pieces] of files.map((line) => JSON.parse(line))) expect(split(text)).toEqual(pieces);
});

// The Python interface that the kernels import.
import { loadPyodide, type PyodideInterface } from "pyodide";
import { beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";

let pyodide: PyodideInterface;

beforeAll(async () => {
  pyodide = await loadPyodide();
  pyodide.mountNodeFS("/analyzer", packagePath("analyzers", "python"));
  pyodide.mountNodeFS("/checks", packagePath("tests", "analyzers"));
  pyodide.runPython(`
import ast, sys
sys.dont_write_bytecode = True
sys.path += ["/analyzer", "/checks"]
from stepgraph_analyzer import analyze
def show(value): return str(value) if isinstance(value, bool) else " ".join(sorted(value))`);
});

test.each([
  ["sure_writes", "a = 1\nif c: b = 1\ndel d\nfor e in r: pass", "a d"],
  ["deletes", "del a\ntry: pass\nexcept E as e: pass", "a e"],
  ["assigns_into", "a.p = b[i].q = v\ndel c[0]\nd[0] += 1\ne.append(1)\nf += 1", "a b c d"],
  ["mutates", "a.p = 1\nb += [1]\nc.sort()\nf(d)\nfor i in e: pass", "a b c d e f"],
  ["mutates", "print(len(a), f'{b}', c[0], d.shape)", ""],
  ["mutates", "print(a, file=out)", "a out"],
  ["mutates", "def len(v): v.pop()\nlen(a)", "a len"],
  ["mutates", "b = a\nb.append(1)", "a b"],
  ["mutates", "[row.pop() for row in rows]", "rows"],
  ["mutates", "def f(): a.append(1)", ""],
  ["mutates", "def f(): a.append(1)\nf()", "a f"],
  ["reads", "def f(a=d): return k", "d"],
  ["deferred_writes", "def f():\n  global n\n  n = 1", "n"],
  ["call_reads", "def f(): return k\ng = lambda: k\nclass A:\n  n = 0\n  @property\n  def p(self): return k", ""],
  ["call_reads", "def f(): return g()\ndef g(): return k + j\nj = 1\nf()", "k"],
  ["call_reads", "def f(): return k\nif c:\n  k = 1\n  f()\nelse: f()", "k"],
  ["call_reads", "def f(): return k\nregister(f)\nk = 1", "k"],
  ["call_reads", "def f(): return k\nmatch v:\n  case 1: k = 1\n  case _ if f(): pass", "k"],
  ["call_reads", "@d\ndef f(): return k", "k"],
  ["call_reads", "class A(B):\n  def m(self): return k", "k"],
  ["call_reads", "class A:\n  def m(): return k\n  x = m()", "k"],
  ["call_writes", "def f():\n  global n\n  n = 1\ndef g():\n  global m\n  m = 1\nf()", "n"],
  ["uses_through(['helper'])", "def helper(): return tax\nmain()", "tax"],
  ["star_imports", "from a.b import *", "a.b"],
  ["dynamic", "eval(s)", "True"],
  ["dynamic", "vars()", "True"],
  ["dynamic", "sys.modules[__name__].x = 1", "True"],
  ["dynamic", "def f(): return globals()\nf()", "True"],
  ["dynamic", "def f(): return globals()", "False"],
  ["dynamic", "def f(): return locals()\nf(), vars(a), df.eval(s)", "False"],
  ["reads", `x = ${"lambda: ".repeat(300)}k`, "k x"],
])("%s of %j", (attribute, source, expected) => {
  pyodide.globals.set("source", source);
  expect(pyodide.runPython(`show(analyze(ast.parse(source)).${attribute})`)).toBe(expected);
});

test("random programs load no earlier value and miss no sure write, against what the analyzer says", () => {
  expect(JSON.parse(pyodide.runPython("import json, path_check; json.dumps(path_check.check(1000))"))).toEqual([]);
});

test("the analyzer agrees with symtable on every module of the standard library", () => {
  const [count, differences] = JSON.parse(
    pyodide.runPython("import json, symtable_check; json.dumps(symtable_check.check())"),
  );
  expect(differences).toEqual([]);
  expect(count).toBeGreaterThan(400);
});

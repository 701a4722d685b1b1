import { describe, expect, onTestFinished, test, vi } from "vitest";
import { getReads, getWrites, inferEdges } from "../../src/index.js";

const sorted = (names: Set<string>) => [...names].sort().join(" ");

// Source, reads, writes.
const CASES: [string, string, string][] = [
  ["", "", ""],
  ["result = x + y\nout = result * 2", "x y", "out result"],
  ["x = x + 1", "x", "x"],
  ["x += 1", "x", "x"],
  ["print(len(x))", "len print x", ""],
  ["a, (b, *c) = d", "d", "a b c"],
  ["x.a = y[i] = v", "i v x y", ""],
  ["del x, y[0]", "x y", "x"],
  ["x = 1\ndel x\nx", "x", "x"],
  ["x: T", "T", ""],
  ["x: T = v", "T v", "x"],
  ["import a.b, c.d as e\nfrom f import g, h as i", "", "a e g i"],
  ["f'{x!r:{width}} {{y}}'", "width x", ""],
  ["t'{x:{width}}'", "width x", ""],
  ["await job", "job", ""],
  ["ﬁ = 数", "数", "fi"],
  ["v1 = v0 + x2 * 1.e5 + 0x1f2 + 1_0\nimport m3.n4", "v0 x2", "m3 v1"],
  // Paths
  ["if c: x = 1\nx", "c x", "x"],
  ["if c: x = 1\nelif d: x = 2\nelse: x = 3\nx", "c d", "x"],
  ["if c: x = 1\nelse: raise E\nx", "E c", "x"],
  ["for i in r: y = i\ny", "r y", "i y"],
  ["for i in r: pass\ni", "i r", "i"],
  ["for i in range(3): pass\ni", "range", "i"],
  ["for i in range(0): pass\ni", "i range", "i"],
  ["for i in r:\n  last\n  last = i", "last r", "i last"],
  ["for i in r:\n  if i: break\nelse: x = 1\nx", "r x", "i x"],
  ["while True:\n  x = 1\n  if x: break\nx", "", "x"],
  ["while c: x = 1\nx", "c x", "x"],
  ["try: x = f()\nexcept E: x = 0\nx", "E f", "x"],
  ["try: x = f()\nexcept E as e: e\nx", "E f x", "e x"],
  ["try: x = f()\nfinally: x", "f x", "x"],
  ["try: x = f()\nfinally: y = 1\nx, y", "f", "x y"],
  ["try: f()\nexcept* E as group: group", "E f", "group"],
  ["with m as h: x = h\nx, h", "m x", "h x"],
  ["with m, n as h: pass\nh", "h m n", "h"],
  ["with open(p) as h: x = h\nx", "open p", "h x"],
  ["open = m\nwith open(p) as h: x = h\nx", "m p x", "h open x"],
  ["c and (x := 1)\nx", "c x", "x"],
  ["a < b < (x := 1)\nx", "a b x", "x"],
  ["(x := 1) if c else (x := 2)\nx", "c", "x"],
  ["{(x := 1): x}", "", "x"],
  ["assert (x := 1)\nx", "x", "x"],
  ["match v:\n  case P(a, k=[b, *c]) | {K.k: a, 1: b, **c} if a: pass", "K P v", "a b c"],
  ["match v:\n  case 1: x = 1\n  case _: x = 2\nx", "v", "x"],
  ["match v:\n  case 1: x = 1\nx", "v x", "x"],
  // Scopes
  ["def f(a, /, b=d, *c, e: T = g, **h) -> R: return a + b + c + e + h + k", "R T d g k", "f"],
  ["def f():\n  x\n  x = 1", "", "f"],
  ["def f():\n  global n\n  n += 1", "n", "f n"],
  ["def f():\n  n = 0\n  def g():\n    nonlocal n\n    n += k", "k", "f"],
  ["def f():\n  n = 0\n  def g():\n    global n\n    return lambda: n", "n", "f"],
  ["def f(): return f() + g()\ndef g(): pass", "", "f g"],
  ["def f(): return k\nf()\nk = 1", "k", "f k"],
  ["k = 1\ndef f(): return k\nf()", "", "f k"],
  ["@d(a)\nasync def f():\n  async with m as h:\n    async for i in h: yield i", "a d m", "f"],
  ["f = lambda a, b=a: a + c", "a c", "f"],
  ["[x * k for x in x if x for y in x]", "k x", ""],
  ["[y for x in r if (y := x)]", "r", "y"],
  ["[y := x for x in r]\ny", "r y", "y"],
  ["def f(): return [y := x for x in r], y", "r", "f"],
  ["class A(B, metaclass=M):\n  x = 1\n  y = x", "B M", "A"],
  ["class A: x = x", "x", "A"],
  ["class A:\n  x = 1\n  def m(self): return x, __class__", "x", "A"],
  ["class A:\n  r = k = ()\n  y = [k for i in r]", "k", "A"],
  ["def f(x):\n  class A: x = x", "x", "f"],
  ["class A:\n  global x\n  x = 1", "", "A x"],
  ["class _A:\n  def m(self): return __x, __y__", "_A__x __y__", "_A"],
  ["def f[T: B, *Ts, **P](a: T) -> Ts: return P", "B", "f"],
  ["class A[T](B[T]):\n  U = 1\n  def m[V](self, a: U) -> V: return T", "B", "A"],
  ["type Tree[T] = list[Tree[T]] | Leaf", "Leaf list", "Tree"],
];

test.each(CASES)("%j reads [%s] and writes [%s]", async (source, reads, writes) => {
  expect([sorted(await getReads(source)), sorted(await getWrites(source))]).toEqual([reads, writes]);
});

describe("bad input", () => {
  test.each([
    ["x = 1\ny = (", 2],
    ["x = 1\n\n  y = 2", 3],
    ["x = 1\ny = '\0'", 2],
    ["x = 1\ny = '\ud800'", 2],
  ])("%j is a syntax error on line %d", async (source, line) => {
    await expect(getReads(source)).rejects.toMatchObject({ code: "SYNTAX_ERROR", line });
  });

  test("inferEdges names the step that does not parse", async () => {
    const failure = { code: "SYNTAX_ERROR", line: 1, message: expect.stringContaining('"bad"') };
    await expect(inferEdges([["bad", "x = ("]])).rejects.toMatchObject(failure);
  });

  test.each([
    () => getReads(5 as never),
    () => getReads("x", { language: "ruby" as never }),
    () => getWrites("x", "javascript" as never),
    () => inferEdges(["x = 1"] as never),
    () => inferEdges(null as never),
  ])("an argument of the wrong type is refused (%#)", async (call) => {
    await expect(call()).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
  });

  test("long sums and long chains of elif are analyzed", async () => {
    expect(await getReads(`x = ${"a + ".repeat(5000)}b`)).toEqual(new Set(["a", "b"]));
    expect(await getReads(`if a: x = 0\n${"elif b: x = 1\n".repeat(1000)}else: x = 2\nx`)).toEqual(new Set(["a", "b"]));
  });

  test.each([
    ["brackets", `${"(".repeat(100_000)}x${")".repeat(100_000)}`],
    ["signs", `${"-".repeat(100_000)}x`],
    ["size", "x = 1\n".repeat(1_000_000)],
  ])("a source past the limit of %s is refused, and the analyzer lives on", async (_, source) => {
    await expect(getReads(source)).rejects.toMatchObject({ code: "LIMIT" });
    expect(await getReads("y = x")).toEqual(new Set(["x"]));
  });
});

test("a wake-up that was meant for the previous reply is not taken for an answer", async () => {
  const wait = vi.spyOn(Atomics, "wait").mockReturnValueOnce("ok");
  onTestFinished(() => wait.mockRestore());
  expect(sorted(await getReads("woken = early + late"))).toBe("early late");
  expect(wait).toHaveBeenCalled();
});

import { expect, test } from "vitest";
import { analyzeJavaScript } from "../../analyzers/javascript.js";
import { getReads, getWrites, inferEdges } from "../../src/index.js";

const options = { language: "javascript" } as const;
const sorted = (names: Iterable<string>) => [...names].sort().join(" ");

// Source, reads, writes.
test.each([
  ["const result = x + y; let out = result * 2", "x y", "out result"],
  ["x++; y += 1; z = 1", "x y", "x y z"],
  ["x ??= v; console.log(x)", "console v x", "x"],
  ["f(); function f() { return k }", "k", "f"],
  ["y = v; var v = 1", "v", "v y"],
  ["{ let x = 1; var y = x } x", "x", "y"],
  ["if (c) { function f() {} }", "c", "f"],
  ["'use strict'; if (c) { function f() {} }", "c", ""],
  ["const { a, b: [c = d, ...e], [k]: f, ...g } = o", "d k o", "a c e f g"],
  ["[a, o.p] = [o.q, a]", "a o", "a"],
  ["({ a, b: c, [d]: 1, m() { return arguments } }).e", "a c d", ""],
  ["a?.b?.[c]?.(x = 1); x", "a c x", "x"],
  ["import a, { b as c } from 'm'; import * as d from 'n'; export const e = await a(c, d); import.meta", "", "a c d e"],
  ["class A extends B { #p = k; static s = A.t; [n]() { return this.#p + A.s } }", "B k n", "A"],
  ["const f = function g(a, b = a) { return g(c) }", "c", "f"],
  ["function f() { n++ }", "n", "f n"],
  ["function f() { n = 1; var n }", "", "f"],
  ["for (let i = 0; i < n; i++) x = i; x", "n x", "x"],
  ["for (var k in o) k", "o", "k"],
  ["if (c) x = 1; else x = 2; x", "c", "x"],
  ["if (c) x = 1; else throw e; x", "c e", "x"],
  ["a: { if (c) break a; x = 1 } x", "c x", "x"],
  ["do { if (c) continue; x = 1 } while (x)", "c x", "x"],
  ["switch (v) { case 1: x = 1; case 2: x }", "v x", "x"],
  ["try { x = f() } catch (e) { x = e } x", "f", "x"],
  ["try { x = f() } finally { x }", "f x", "x"],
  ["globalThis.x = globalThis.y; x", "y", "x"],
  ["with (o) { x = 1 } x", "o x", "x"],
  ["tag`a`; typeof b", "b tag", ""],
])("%j reads [%s] and writes [%s]", async (source, reads, writes) => {
  expect([sorted(await getReads(source, options)), sorted(await getWrites(source, options))]).toEqual([reads, writes]);
});

test.each([
  ["a.p = 1; b[i]++; delete c.p", "a b c"],
  ["a.push(1); f(b)", "a b f"],
  ["console.log(a); JSON.stringify(b); n = Math.max(c.length, 1)", ""],
  ["console = c; console.log(a)", "a c console"],
  ["const alias = a; alias.push(1)", "a alias"],
  ["for (const row of rows) row.n = 1", "rows"],
  ["function f() { a.push(1) }", ""],
  ["function f() { a.push(1) } f()", "a f"],
])("%j may mutate [%s]", (source, names) => {
  expect(sorted(analyzeJavaScript(source).mutates)).toBe(names);
});

test.each([
  ["function f() { return k }", ""],
  ["const f = () => k; class A { m() { return k } }", ""],
  ["class A { m() { return k } static x = this.prototype.m() }", "k"],
  ["function f() { return g() } function g() { return k + j } const j = 1; f()", "k"],
  ["setTimeout(() => k)", "k"],
])("the functions in %j may use [%s] while it runs", (source, names) => {
  expect(sorted(analyzeJavaScript(source).callReads)).toBe(names);
});

test("a function that only an earlier step's code calls is found by its name", () => {
  expect(analyzeJavaScript("function helper() { return tax } main()").usesThrough(["helper"])).toEqual(
    new Set(["tax"]),
  );
});

test.each([
  ["eval(s)", true],
  ["globalThis[name]", true],
  ["Object.keys(this)", true],
  ["function f() { return eval(s) } f()", true],
  ["function f() { return eval(s) }", false],
  ["class A { x = this; static y = this }", false],
])("%j is dynamic: %s", (source, dynamic) => {
  expect(analyzeJavaScript(source).dynamic).toBe(dynamic);
});

test("edges are inferred", async () => {
  const steps = Object.entries({ a: "const x = 10", b: "let y = x + 5", c: "console.log(y * x)" });
  expect((await inferEdges(steps, options)).join(" ")).toBe("a,b a,c b,c");
});

test("source that cannot be analyzed gets a stable code", async () => {
  await expect(getReads("with (o) {}\nlet = = 1", options)).rejects.toMatchObject({ code: "SYNTAX_ERROR", line: 2 });
  await expect(getReads(`${"[".repeat(1e5)}${"]".repeat(1e5)}`, options)).rejects.toMatchObject({ code: "LIMIT" });
  await expect(getReads(`x${".a".repeat(1e5)}`, options)).rejects.toMatchObject({ code: "LIMIT" });
});

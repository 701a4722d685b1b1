// Mutation, hidden state and patches are in tests/conformance/cases/javascript-*.toml.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { outputs, ran } from "./support.js";

test("a later step may declare a name again, also after a failed initialiser", async () => {
  const { session, report } = await ran({
    one: "const a = 1; let b = 1; class C {} function d() { return 1; }",
    bad: "const e = missing();",
    two: "const a = 2; let b = 2; class C { n = 2; } function d() { return 2; } const e = 2;",
    show: "console.log(a, b, new C().n, d(), e);",
  });
  expect(report.failed).toEqual(["bad"]);
  expect(outputs(session).show).toBe("2 2 2 2 2\n");
});

test("the console prints what Node prints, with groups and counts that span steps", async () => {
  const steps = {
    formats: 'console.log("%s is %d", "n", 4, { a: [1, { b: new Map([[1, 2]]) }] }, class A {}, function f() {}, 1n);',
    table: "console.table([{ a: 1 }]); console.dir({ a: { b: 1 } }, { depth: 0 }); process.stdout.write('raw\\n');",
    open: 'console.group("group"); console.count();',
    inside: 'console.info("two\\nlines"); console.count(); console.groupEnd(); console.debug("out");',
  };
  const node = () =>
    spawnSync(process.execPath, ["-e", Object.values(steps).join("\n")], { encoding: "utf8", env: {} });
  const { session } = await ran(steps);
  expect(Object.values(outputs(session)).join("")).toBe(node().stdout);
  steps.open = "";
  await session.removeStep("open");
  await session.run();
  expect(Object.values(outputs(session)).join("")).toBe(node().stdout);
});

test("only a trailing expression has a value, and only plain JSON is passed as one", async () => {
  const { session } = await ran({
    json: "({ a: [1, 'b', null] }) // note",
    awaited: "const n = await 2;\n[n]",
    map: "new Map([[1, 2]]);",
    text: "'text'",
    declaration: "const x = 5",
    nothing: "undefined",
  });
  expect(session.steps().map(({ repr, value }) => [repr, value])).toEqual([
    ["{ a: [ 1, 'b', null ] }", { a: [1, "b", null] }],
    ["[ 2 ]", [2]],
    ["Map(1) { 1 => 2 }", undefined],
    ["'text'", "text"],
    [undefined, undefined],
    [undefined, undefined],
  ]);
});

test("declarations in a step that awaits are globals like any other", async () => {
  const { session } = await ran({
    make: `const { a, b: [c] } = await { a: 1, b: [2] }
      let d
      for await (var e of [3]) { function inBlock() { return e } }
      class K { static n = a }
      export const f = () => d
      export default function g() { return 6 }
      export { a as other }`,
    show: "d = 5; console.log(a, c, inBlock(), K.n, f(), g());",
  });
  expect(outputs(session)).toEqual({ make: "", show: "1 2 3 1 5 6\n" });
});

test("what Node's modules return belongs to the step's own realm", async () => {
  const { session } = await ran({
    check: `const fs = require("fs");
      require("assert").deepStrictEqual([fs.readdirSync("."), structuredClone(new Map())], [[], new Map()]);
      try { fs.readFileSync("none"); } catch (error) { console.log(error instanceof Error); }`,
  });
  expect(outputs(session).check).toBe("true\n");
});

test("errors point at the step's lines, also in restored code and after an await", async () => {
  const { reopen } = await ran({
    define:
      "\nclass Invalid extends Error {}\nconst tools = {\n  check() {\n    throw new Invalid('no', { cause: 'why' });\n  },\n};",
  });
  const session = await reopen();
  await session.addStep("call", "await 0;\nconst a = 1,\n  b = tools.check();");
  await session.addStep("load", "\nimport { none } from 'node:fs';");
  await session.addStep("text", "throw 'text';");
  await session.addStep("deep", "function down() { return down() + 1; }\ndown();");
  expect((await session.run()).replayed).toEqual([]);
  expect(session.steps().map(({ error }) => error)).toMatchObject([
    undefined,
    {
      type: "Invalid",
      traceback: expect.stringContaining("Caused by Error: why"),
      frames: [
        { step: "call", line: 3 },
        { step: "define", line: 5 },
      ],
    },
    { type: "SyntaxError", frames: [{ step: "load", line: 2 }] },
    { type: "Error", message: "text" },
    { type: "RangeError" },
  ]);
});

test("a name that is reached only at run time is restored, or blocks the step", async () => {
  const { reopen } = await ran({ make: "var hidden = [1];", bad: "var lost = missing;" });
  const session = await reopen();
  await session.addStep("find", "console.log('once'); try { console.log(globalThis['hid' + 'den']); } catch {}");
  await session.addStep("wait", "console.log(globalThis['lo' + 'st']);");
  expect((await session.run()).blocked).toEqual(["wait"]);
  expect(outputs(session).find).toBe("once\n[ 1 ]\n");
});

test("what Node loads lazily is no patch that a failure would block others on", async () => {
  const { report } = await ran({ load: "new Headers(); require('http'); throw 1;", other: "require('os').EOL" });
  expect(report).toMatchObject({ failed: ["load"], blocked: [] });
});

test("getting a variable runs none of its code", async () => {
  const { session } = await ran({
    make: "const o = { n: 0, get next() { return ++this.n; } }, p = new Proxy({}, {}), k = new (class Point {})();",
  });
  await expect(session.get("o")).rejects.toThrow(/getter/);
  await expect(session.get("p")).rejects.toThrow(/Proxy/);
  await expect(session.get("k")).rejects.toThrow(/Point/);
  expect(await session.describe("o")).toEqual({
    type: "Object",
    preview: "{ n: 0, next: [Getter] }",
    keys: ["n", "next"],
  });
});

test("a file's steps run as that file would", async () => {
  const strict = await ran(
    { meta: "console.log(import.meta.url.endsWith('/lib/main.mjs'));", loose: "undeclared = 1;" },
    { document: { path: "lib/main.mjs", kind: "script" } },
  );
  expect(outputs(strict.session)).toEqual({
    meta: "true\n",
    loose: expect.stringContaining("undeclared is not defined"),
  });
  const common = await ran(
    {
      main: "console.log(require.main === module, require('./near.js'), __dirname.endsWith('lib'));",
      exit: "try { process.exit(0); } catch { console.log('caught'); }",
      after: "console.log('never');",
    },
    { document: { path: "lib/main.js", kind: "script" }, files: { "lib/near.js": "module.exports = 1;" } },
  );
  expect(common.report.ok).toBe(true);
  expect(outputs(common.session)).toEqual({ main: "true 1 true\n", exit: "", after: "" });
});

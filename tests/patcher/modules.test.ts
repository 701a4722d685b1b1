import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { diagnose, Patcher, type Session } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import { code, ran, replace, withFiles } from "./support.js";

const net = "def net(row):\n    return row['price'] * (1 - row['discount'] / 10)";
const helpers = `${net}\n\n\ndef total(rows):\n    return sum(map(net, rows))\n`;
const shop = {
  load: "from lib.helpers import total\nrows = [{'price': 10, 'discount': 50}]",
  sum: "amount = total(rows)",
  check: "assert amount == 5",
};
const right = code(net.replace("/ 10", "/ 100"));
const fileOf = (session: Session) => path.join(session.info.workspace, "lib/helpers.py");
const repair = (session: Session, script: ConstructorParameters<typeof ScriptedModel>[0], options = {}) =>
  new Patcher({ model: new ScriptedModel(script) }).repair(session, options);

test("a wrong answer is blamed on the module, and never on the data", async () => {
  const { suspects } = (await diagnose(await ran(shop, withFiles({ "lib/helpers.py": helpers }))))!;
  expect(suspects).toMatchObject([{ step: "load", file: "lib/helpers.py" }, { step: "sum" }]);
});

test("a crash shows the module's frames, in either language", async () => {
  const session = await ran({ ...shop, sum: "amount = total([{}])" }, withFiles({ "lib/helpers.py": helpers }));
  expect((await diagnose(session))?.text).toMatch(
    /at step sum.*at lib\/helpers.py, line 2: return row.*1\. lib\/helpers.py: it raised/s,
  );
  const files = withFiles({ "h.mjs": "export const f = (x) => x.a.b;" }, { runtime: "javascript" });
  const script = await ran({ a: "import { f } from './h.mjs';", b: "f({});" }, files);
  expect((await diagnose(script))?.suspects[0]).toMatchObject({ file: "h.mjs" });
});

test("a module that cannot be read as UTF-8 is named, with the reason", async () => {
  const files = withFiles({});
  writeFileSync(path.join(files.workspace!, "old.py"), "# coding: latin-1\ndef f(): return 'é'.nope", "latin1");
  const diagnosis = await diagnose(await ran({ a: "import old\nold.f()" }, files));
  expect(diagnosis?.findings).toEqual([expect.stringMatching(/not UTF-8: old.py$/)]);
});

test("a patch edits a module in the file's own line ends, and one undo takes it back", async () => {
  const content = `\uFEFF${helpers.replaceAll("\n", "\r\n")}`;
  const session = await ran(shop, withFiles({ "lib/helpers.py": content }));
  const cheat = JSON.stringify({ op: "replace-text", step: "load", find: "50", replace: "5" });
  const useless = JSON.stringify({ op: "replace-text", step: "lib/helpers.py", find: "/ 10", replace: "/ 20" });
  const result = await repair(session, [cheat, useless, right]);
  expect(result.attempts.map(({ outcome }) => outcome)).toEqual(["refused", "no-help", "passed"]);
  expect(result).toMatchObject({ confirmed: true, diff: expect.stringMatching(/^--- a\/lib\/helpers.py/) });
  expect(readFileSync(fileOf(session), "utf8")).toBe(content.replace("/ 10", "/ 100"));

  await session.undo();
  expect([readFileSync(fileOf(session), "utf8"), session.steps().length]).toEqual([content, 3]);
  expect((await session.run()).failed).toEqual(["check"]);
});

test.each([
  ["lone carriage returns", helpers.replaceAll("\n", "\r")],
  ["mixed line ends", helpers.replace(/\n/, "\r\n").replace("10)\n", "10)\r\n")],
  ["tabs and no last line end", helpers.replaceAll("    ", "\t").trimEnd()],
])("a patch of a module with %s changes only its own line", async (_what, content) => {
  const session = await ran(shop, withFiles({ "lib/helpers.py": content }));
  const source = content.replace("/ 10", "/ 100").replace(/\r\n?|\n/g, "\r\n");
  expect((await repair(session, [replace("lib/helpers.py", source)])).ok).toBe(true);
  expect(readFileSync(fileOf(session), "utf8")).toBe(content.replace("/ 10", "/ 100"));
});

test("a module whose coding line names another encoding is given no text that Python would misread", async () => {
  const content = "# coding: latin-1\ndef unit():\n    return EURO\n";
  const session = await ran(
    { a: "from lib.helpers import unit\nsign = unit()" },
    withFiles({ "lib/helpers.py": content }),
  );
  const replies = ["'€'", "'\\u20ac'"].map((sign) => code(`def unit():\n    return ${sign}`));
  const { attempts } = await repair(session, replies);
  expect(attempts.map(({ outcome }) => outcome)).toEqual(["malformed", "passed"]);
  expect(await session.get("sign")).toBe("€");
});

test("an import is added below a module's coding line, which only counts in the first two", async () => {
  const [head, body] = ["#!/usr/bin/env python\n# coding: latin-1\n", "def root(x):\n    return math.sqrt(x)\n"];
  const session = await ran(
    { a: "from lib.helpers import root\nroot(4)" },
    withFiles({ "lib/helpers.py": head + body }),
  );
  await repair(session, []);
  expect(readFileSync(fileOf(session), "utf8")).toBe(`${head}import math\n${body}`);
});

test("a repair that gives up puts the module back, and candidates on forks each have their own", async () => {
  const session = await ran(shop, withFiles({ "lib/helpers.py": helpers }));
  const wrong = code(net.replace("/ 10", "/ 20"));
  expect(await repair(session, [wrong], { maxAttempts: 1 })).toMatchObject({ status: "gave-up", files: [] });
  expect([readFileSync(fileOf(session), "utf8"), await session.get("amount")]).toEqual([helpers, -40]);
  expect((await repair(session, [wrong, right], { candidates: 2 })).ok).toBe(true);
});

test("someone's edit of a module is never overwritten", async () => {
  const session = await ran(shop, withFiles({ "lib/helpers.py": helpers }));
  const meddle = () => {
    writeFileSync(fileOf(session), `${helpers}# mine\n`);
    return right;
  };
  await expect(repair(session, [meddle])).rejects.toMatchObject({ code: "FILE_CHANGED" });
  expect((await repair(session, [right])).ok).toBe(true);
  writeFileSync(fileOf(session), "# later\n");
  await session.undo();
  expect(readFileSync(fileOf(session), "utf8")).toBe("# later\n");
});

import { expect, test } from "vitest";
import { openTools } from "./support.js";

const TAX = "prices = [p * 1.2 for p in prices]";

test("a new step that fails blocks nothing, and its correction takes effect once", async (context) => {
  const { run, edit, peek, ids, reopen } = await openTools(context);
  await run("prices = [10]", "load");
  const failed = await run(`${TAX}\nprnt(prices)`);
  expect(failed).toMatchObject({ isError: true, value: { id: "s1", setAside: true, error: { type: "NameError" } } });
  expect(failed.text).not.toContain("Diagnosis");
  await reopen();
  expect(await run("print(prices)")).toMatchObject({ text: "Step s2 succeeded.\n[10]", started: ["s2"] });
  expect((await run(`${TAX}\nprint(prices)`)).text).toMatch(/^Step s3 succeeded\.\n\[12\.0\]/);
  expect((await edit("s1", `${TAX}\nprint(prices)`)).text).toContain("Nothing ran: step s3 already has this source");
  expect([await peek("prices"), ids()]).toEqual(["[12.0]", ["load", "s2", "s3"]]);
});

test("a step that was set aside can be edited, inspected, run again and removed by its id", async (context) => {
  const { run, call, ids } = await openTools(context);
  await run("a = 1", "a");
  await run("print(a + b)", "sum");
  expect((await call("undo")).text).toContain("set aside already");
  expect((await call("inspect", { id: "sum" })).text).toMatch(/set aside.*a \+ b/s);
  await run("b = 2", "b");
  expect((await call("rerun_step", { id: "sum" })).text).toBe("Step sum succeeded.\n3");
  await call("run_step", { id: "c", source: "b = b / 0", before: "sum" });
  expect((await call("edit_step", { id: "c", find: "/ 0", replace: "* 5" })).text).toContain("Step sum succeeded.\n11");
  await run("1 / 0", "gone");
  expect((await call("remove_step", { id: "gone" })).isError).toBe(false);
  expect([ids(), (await call("rerun_step", { id: "gone" })).isError]).toEqual([["a", "b", "c", "sum"], true]);
});

test("a step that breaks through an edit blocks its readers, and a refused new step does not stay", async (context) => {
  const { run, edit, peek, ids } = await openTools(context);
  await run("prices = [10]", "load");
  await run("print(prices)", "show");
  expect(await edit("load", "prices = [oops]")).toMatchObject({ isError: true, value: { blocked: ["show"] } });
  expect((await run(TAX)).text).toMatch(/^Step s1 did not run, and was set aside: .*waits for step load/);
  await edit("load", "prices = [20]");
  await run(TAX);
  expect([await peek("prices"), ids()]).toEqual(["[24.0]", ["load", "show", "s2"]]);
});

test("only the statements that a later step needs are kept from a failed one", async (context) => {
  const { run, call, peek, ids } = await openTools(context);
  await run("prices = [10]", "load");
  const source = ["import math", "import json", "RATE = 2", "def up(x):\n    return math.ceil(x * RATE)", TAX];
  await run(
    [...source, "seen = []", "def note(x):\n    seen.append(x)", "note(1)", "print(seen)", "boom", "late = 1"].join(
      "\n",
    ),
    "bad",
  );
  expect(await peek("up(1)")).toMatch(/^2\n.*failed step bad/);
  expect(ids()).toEqual(["load"]);

  const { text, started } = await run("print(up(1.2), prices)");
  expect(text).toMatch(/3 \[10\]\nKept from the failed step bad, as they provide up:\nimport math\nRATE = 2\ndef up/);
  expect(started).toEqual(["bad", "s1"]);
  expect((await run("print(seen)")).text).toMatch(/^Step s2 succeeded\.\n\[1\]/);
  expect((await run("late")).text).toContain("NameError");
  expect((await call("export")).text).not.toMatch(/json|1\.2 for|boom/);

  await call("edit_step", { id: "bad", find: "boom", replace: "pass" });
  expect([await peek("prices, late"), ids()]).toEqual(["([12.0], 1)", ["load", "bad", "s1", "s2"]]);
});

test("a kept value has all that was done to it, and nothing that merely used it", async (context) => {
  const { run, peek } = await openTools(context);
  await run("prices = [10]\ni = 0");
  const fill = "def put(into, n):\n    into[n] = random.random()\nfor i in range(2):\n    put(rates, i)";
  await run(`import random\nrandom.seed(1)\nrates = {}\n${fill}\nprices = [p * rates.get(0) for p in prices]\nboom`);
  expect((await run("[round(rate, 3) for rate in rates.values()]")).text).toMatch(
    /\[0\.134, 0\.847\]\n.*also change i:/,
  );
  expect(await peek("prices")).toBe("[10]");
});

test("a name that only running shows to be missing is kept too", async (context) => {
  const { run } = await openTools(context);
  await run("def area(r):\n    return round(pi * r * r)");
  await run("from math import *\n1 / 0");
  expect((await run("area(2)")).text).toMatch(/succeeded\.\n13\nKept.*\nfrom math import \*/);
  await run("from os.path import (join,\n  basename, nonesuch, dirname)");
  expect((await run("basename('a/b')")).text).toMatch(/'b'\nKept.*\nfrom os.path import join, basename$/);
});

test("kept statements repeat no action and no update", async (context) => {
  const { run, peek } = await openTools(context);
  await run("prices = [10]");
  await run(`${TAX}\ntotal = sum(prices)\nboom`);
  await run(TAX);
  expect((await run("print(total)")).text).toMatch(/NameError.*`total` was set only by step s2.*twice/s);
  expect(await peek("prices")).toBe("[12.0]");

  const acted = await run("import subprocess\nout = subprocess.run('true')\nboom", "act");
  expect(acted.text).toContain("What it did to the outside (process) was not undone.");
  expect(await run("out")).toMatchObject({ started: ["s5"], text: expect.stringContaining("not run again unasked") });
  expect((await run("subprocess.PIPE")).text).toMatch(/-1\nKept.*\nimport subprocess$/);
});

test("JavaScript steps are set aside and kept in the same way", async (context) => {
  const { run } = await openTools(context, { runtime: "javascript" });
  await run("const rate = 2;\nfunction up(x) { return x * rate; }\nconst unused = 0;\nboom();");
  expect((await run("console.log(up(4))")).text).toMatch(
    /8\nKept.*\nconst rate = 2;\nfunction up\(x\) \{ return x \* rate; \}$/,
  );
});

import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { stepTools } from "../../src/agent/index.js";
import { Advice } from "../../src/tools/steps/advice.js";
import { hasPython, need, python } from "../support/environment.js";
import { openTools } from "./support.js";

test("a look leaves nothing, and an old one that breaks does not make a correct edit an error", async (context) => {
  const { run, edit, call, peek, ids } = await openTools(context);
  await run("row = {'cost': 1}", "load");
  expect(await peek("row['cost'] += 1\nopen('junk', 'w').close()\nrow")).toBe("{'cost': 2}");
  expect([await peek("import os\nrow, os.listdir()"), ids()]).toEqual(["({'cost': 1}, [])", ["load"]]);
  expect((await call("peek", { source: "row['no']" })).isError).toBe(true);
  await run("print(row['cost'])", "look");

  const edited = await edit("load", "row = {'price': 1}");
  expect(edited).toMatchObject({ isError: false, value: { status: "success", failed: ["look"] } });
  expect(edited.text).toMatch(/^Step load succeeded\..*Step look failed, after this change.*KeyError/s);
  expect((await run("print(row)")).text).toBe("Step s1 succeeded.\n{'price': 1}");
  expect((await call("export")).text).not.toMatch(/cost|junk/);
});

test("arguments that a tool does not know, or that do not go together, are errors", async (context) => {
  const { run, call, session, peek } = await openTools(context);
  await run("a = 1 + 1", "a");
  const texts = [
    await call("run_step", { source: "1", after: "a" }),
    await call("run_step", { source: "1", before: "nope" }),
    await call("edit_step", { id: "a" }),
    await call("edit_step", { id: "a", source: "a = 3", find: "1", replace: "2" }),
    await call("edit_step", { id: "a", find: "1", replace: "2" }),
    await call("edit_step", { id: "a", find: "7", replace: "2" }),
  ].map(({ isError, text }) => isError && text);
  const causes = ['"after"', 'no step "nope"', "Give either", "Give either", "more than once", "does not occur"];
  expect(texts).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  await expect(stepTools(session())[0]!.run({ source: "1", name: "x" })).rejects.toThrow('"name"');
  await call("edit_step", { id: "a", source: null, find: "1 + 1", replace: "'$&'" });
  expect(await peek("a")).toBe("'$&'");
});

test("progress lines are collapsed, rich displays are text, and caches are not listed", async (context) => {
  const { run } = await openTools(context);
  const bar = await run(
    "for n in range(100):\n    print(f'\\r\\x1b[32m{n}%\\x1b[0m', end='')\nprint('\\r\\ndone')\ndel n",
  );
  expect(bar.text).toBe("Step s1 succeeded.\n99%\ndone");
  const rich = (kind: string, text: string) => `type('T', (), {'_repr_${kind}_': lambda _: '${text}'})()`;
  expect((await run(rich("markdown", "# Title"))).text).toBe("Step s2 succeeded.\n# Title");
  const table = "<style>td {}</style><table><tr><th>a</th><th>b</th></tr><tr><td>1 &lt; 2</td><td>3</td></tr></table>";
  expect((await run(rich("html", table))).text).toMatch(/succeeded\.\na +b\n1 < 2 +3$/);
  const files = ["out.txt", "tool/CACHEDIR.TAG", "tool/x", ".pytest_cache/v"];
  const source = `import os\nfor name in ${JSON.stringify(files)}:\n    os.makedirs(os.path.dirname(name) or '.', exist_ok=True)\n    open(name, 'w').close()`;
  expect((await run(source)).text).toContain("Files: out.txt\n");
});

test("notebook syntax and missing packages get advice that names only tools the model has", async (context) => {
  const { run } = await openTools(context);
  expect((await run("!ls")).text).toContain("To run a command, call shell.");
  expect((await run("%pip install rich")).text).toContain("Only the user can install packages.");
  expect((await run("import not_there")).text).toContain("list_packages");
  const error = { type: "SyntaxError", message: "", traceback: "", frames: [] };
  const advice = (tools: string[], usesBlocks = false) =>
    new Advice({ has: (name) => tools.includes(name), usesBlocks }, "python");
  expect(advice([]).about(error, "!ls")).toContain("subprocess.run");
  expect(advice(["install_packages"]).about(error, "!pip install x")).toContain("call install_packages");
  expect([advice([]), advice(["edit_step"]), advice(["rerun_step"], true)].map((one) => one.rerun("a"))).toEqual([
    "",
    expect.stringContaining("edit_step"),
    expect.stringContaining("`# rerun: a`"),
  ]);
});

test("a traceback keeps the step's frames, and the last one in a library", async (context) => {
  const { run } = await openTools(context);
  const { text } = await run("import json\njson.loads('{')");
  expect(text).toMatch(/<step s1>", line 2.*\n {2}\.\.\.\n {2}File .*raw_decode.*JSONDecodeError/s);
  expect(text.match(/File "/g)).toHaveLength(2);
});

test("an exit with status 0 ends only its step, also in the exported script", async (context) => {
  const { run, call } = await openTools(context);
  const tests =
    "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        assert x == 'a\\nb'\nunittest.main()";
  expect((await run('import sys\nx = """a\nb"""\nsys.exit(0)\nx = 2')).isError).toBe(false);
  expect(await run(tests)).toMatchObject({ isError: false, text: expect.stringMatching(/Ran 1 test.*OK/s) });
  expect([(await run(tests.replace("==", "!="))).isError, (await run("sys.exit(3)")).isError]).toEqual([true, true]);
  await run("print(repr(x))");
  const script = (await call("export")).text;
  expect(execFileSync(python, ["-c", script], { encoding: "utf8", stdio: "pipe" })).toBe("'a\\nb'\n");

  const javascript = await openTools(context, { runtime: "javascript" });
  await javascript.run("const y = 1; process.exit(0)");
  expect((await javascript.run("y")).text).toBe("Step s2 succeeded.\n1");
});

test("a reset leaves the files, and nothing else", async (context) => {
  const { run, call, read, ids } = await openTools(context);
  await run("x = 1\nopen('result.txt', 'w').write('kept')");
  await run("import json\nboom");
  await call("reset");
  expect([ids(), read("result.txt")]).toEqual([[], "kept"]);
  expect([(await run("x")).text, (await run("json")).text].join()).toMatch(/Step s1 failed.*NameError.*NameError/s);
  expect(read("result.txt")).toBe("kept");
});

test("a failed step's reply says that it can be edited in part, to a model that can", async (context) => {
  const { run, call } = await openTools(context);
  expect((await run("x = 2\nprnt(x)", "show")).text).toContain("To correct show, call edit_step with find and replace");
  expect((await call("edit_step", { id: "show", find: "prnt", replace: "print" })).text).toMatch(/succeeded\.\n2\n/);
  expect(new Advice({ has: (name) => name === "run_step" }, "python").correct("show")).toBeUndefined();
});

test("a step that ran again and printed the same is said to have", async (context) => {
  const { run, edit } = await openTools(context);
  await run("x = 1", "x");
  await run("print(x > 0)", "sign");
  await run("print(x)", "value");
  await run("open('x.txt', 'w').write(str(x));pass", "save");
  expect((await edit("x", "x = 2")).text).toContain(
    "Re-ran: sign, value, save.\nPrinted and showed the same as before: sign.\nStep value succeeded.\n2\n",
  );
});

test("variables beyond those described are named, without imports and definitions", async (context) => {
  const { run } = await openTools(context);
  const { text } = await run(
    "import json\nfrom os import getcwd\ndef z(): pass\na, b, c, d, e, f, g, h, i, j = range(10)",
  );
  expect(text.match(/^\w: int = /gm)).toHaveLength(8);
  expect(text).toMatch(/\nAlso set or changed: [a-j], [a-j]$/);
});

test("a wide table shows all its columns, and a table's columns are listed once", async (context) => {
  need(context, hasPython("pandas"), "pandas");
  const { run, edit, peek, call } = await openTools(context);
  const load = (rows: number) =>
    `import pandas as pd\ndf = pd.DataFrame({f'measurement_{n}': range(${rows}) for n in range(8)})`;
  expect((await run(load(9), "load")).text).toContain("df: pandas.DataFrame 9×8 (measurement_0: int64, ");
  const [header = "", row = ""] = (await peek("df[5:6]")).split("\n");
  const starts = (line: string) => [...line.matchAll(/\S+/g)].map(({ index }) => index);
  expect(header).toMatch(/^( +measurement_\d){8}$/);
  expect(starts(row)).toEqual([0, ...starts(header)]);
  expect(await peek("print(df.head(2))")).toContain(" ... ");
  expect((await run("df.tail(1)", "look")).text).toContain("measurement_4");

  const parts = (await run("top = df[7:]\ncolumn = df['measurement_0'][3:] * 2\nmean = column.mean()", "parts")).text;
  expect(parts.split("\n").slice(2).sort()).toEqual([
    "column: pandas.Series of 6 = {3: 6, 4: 8, 5: 10, 6: 12, 7: 14, …}",
    "mean = np.float64(11.0)",
    "top: pandas.DataFrame 2×8 (columns as last shown for df)",
  ]);
  expect((await edit("load", load(10))).text).toContain("df: pandas.DataFrame 10×8 (columns as last shown)");
  const retyped = (await edit("load", `${load(10)}.astype(float)`)).text;
  expect(retyped.match(/measurement_7: float64/g)).toHaveLength(1);
  expect((await call("inspect")).text.match(/measurement_7: float64/g)).toHaveLength(1);
  expect((await call("export", { id: "parts" })).text).toMatch(/^# %% load\n[^#]*# %% parts\n[^#]*$/);
});

test("the descriptions say what an edited module causes, and what held means", async (context) => {
  const { session } = await openTools(context);
  const described = Object.fromEntries(stepTools(session()).map(({ name, description }) => [name, description]));
  expect(described).toMatchObject({
    run_step: expect.stringMatching(/module that it imports is edited.*runs that step again.*edit_step/),
    rerun_step: expect.stringMatching(/started a process.*is held: it keeps its old result/),
    export: expect.stringContaining("It writes no file"),
  });
});

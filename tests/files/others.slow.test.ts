// Other people and programs work in the same folder.
import fs from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import Libsql from "libsql";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Session } from "../../src/index.js";
import { Restorer } from "../../src/session/files/restorer.js";
import { listTrash } from "../../src/session/files/trash-folder.js";
import { folders, pathIn, read, run, write } from "../session/support.js";
import { need, tempFolder } from "../support/environment.js";
import { readFiles, writeFiles } from "../support/promise.js";
import { LEVELS, openIn, openTraced, trashed } from "./support.js";

/** `exec` alone, since libsql keeps a connection open until its statements have been collected. */
function connect(file: string, sql: string): Libsql.Database {
  const database = new Libsql(file);
  database.exec(sql);
  return database;
}
const commit = (file: string, sql: string) => void connect(file, sql).close();

const QUERY = `import sqlite3
db = sqlite3.connect("app.db"); print(db.execute("select * from t").fetchall()); db.close()`;
const INSERT = `import sqlite3
db = sqlite3.connect("app.db"); db.execute("insert into t values ('step')"); db.commit(); db.close()`;

describe.for(LEVELS)("$level", ({ traceFiles }) => {
  test.for(["delete", "wal"])("a database that a step only reads is never touched (%s)", async (mode, context) => {
    const workspace = tempFolder();
    const file = path.join(workspace, "app.db");
    commit(file, `pragma journal_mode = ${mode}; create table t (x)`);
    const rows = [1, 2];
    const functions = { meanwhile: () => rows.length && commit(file, `insert into t values (${rows.shift()})`) };
    const options = { workspace, functions, traceFiles };
    const session = await openIn(context, "python", options, { a: `${QUERY}\nmeanwhile()\n1 / 0` });
    expect((await session.run()).displacedFiles).toEqual([]);
    await session.editStep("a", `${QUERY}\nmeanwhile()`);
    await run(session);
    expect([await run(session), await run(session), session.getStep("a").stdout]).toEqual([
      ["a"],
      [],
      "[(1,), (2,)]\n",
    ]);
    const bytes = fs.readFileSync(file);
    await session.removeStep("a");
    expect([(await session.run()).displacedFiles, fs.readFileSync(file)]).toEqual([[], bytes]);
  });

  test.for([
    ["delete", "connects again"],
    ["wal", "connects again"],
    ["wal", "closes last"],
  ])("a commit between a step's queries puts nothing in the trash (%s, %s)", async ([mode, then], context) => {
    const workspace = tempFolder();
    const file = path.join(workspace, "app.db");
    commit(file, `pragma journal_mode = ${mode}; create table t (x)`);
    const functions = { meanwhile: () => commit(file, "insert into t values (1)") };
    const first = `import sqlite3\nfirst = sqlite3.connect("app.db"); first.execute("select * from t").fetchall()`;
    const a = `${first}\nmeanwhile()\n${then === "closes last" ? "" : QUERY}\nfirst.close()`;
    const session = await openIn(context, "python", { workspace, functions, traceFiles }, { a });
    expect(await session.run()).toMatchObject({ ok: true, displacedFiles: [] });
    await session.setSteps([{ id: "show", source: QUERY }]);
    expect([(await session.run()).displacedFiles, session.getStep("show").stdout]).toEqual([[], "[(1,)]\n"]);
  });

  test("a database that a step wrote is undone, unless another program has it open", async (context) => {
    need(context, process.platform === "linux", "Linux, to look up open files");
    const session = await openIn(context, "python", { traceFiles }, { a: INSERT, show: QUERY });
    commit(pathIn(session, "app.db"), "create table t (x)");
    await run(session);
    await session.editStep("a", INSERT.replace("step", "edit"));
    await run(session);
    expect(session.getStep("show").stdout).toBe("[('edit',)]\n");
    const other = connect(pathIn(session, "app.db"), "select * from t");
    onTestFinished(() => void other.close());
    await session.removeStep("a");
    const { displacedFiles } = await session.run();
    expect(displacedFiles).toContainEqual({ path: "app.db", message: expect.stringContaining("has it open") });
    other.exec("insert into t values ('other')");
    await run(session);
    expect(session.getStep("show").stdout).toBe("[('edit',), ('other',)]\n");
  });

  test.for([
    ["wal", "select * from t"],
    ["wal", "insert into t values (0)"],
    ["wal", "insert into t values (0); commit"],
    ["delete", "insert into t values (0)"],
  ])("a connection that a failed step left open costs no later commit (%s, %s)", async ([mode, sql], context) => {
    const statements = `for sql in ${JSON.stringify(sql)}.split(";"): db.execute(sql).fetchall()`;
    const a = `import gc, sqlite3\ndb = sqlite3.connect("app.db")\n${statements}\n1 / 0`;
    const session = await openIn(context, "python", { traceFiles }, { a });
    const file = pathIn(session, "app.db");
    commit(file, `pragma journal_mode = ${mode}; create table t (x)`);
    const { ino } = fs.statSync(file);
    expect((await session.run()).failed).toEqual(["a"]);
    if (sql?.startsWith("select")) expect(fs.statSync(file).ino).toBe(ino);
    commit(file, "insert into t values ('other')");
    await session.editStep("a", `${INSERT}\nimport gc; gc.collect()\n${QUERY}`);
    await run(session);
    expect(session.getStep("a").stdout).toBe("[('other',), ('step',)]\n");
  });

  test("a step that left its connection open is undone in a database that an earlier step made", async (context) => {
    const make = `import sqlite3
db = sqlite3.connect("app.db"); db.executescript("pragma journal_mode = wal; create table t (x)"); db.close()`;
    const a = INSERT.replace("; db.close()", "");
    const session = await openIn(context, "python", { traceFiles }, { make, a, show: QUERY });
    await run(session);
    await session.editStep("a", a.replace("step", "edit"));
    await run(session);
    expect(session.getStep("show").stdout).toBe("[('edit',)]\n");
  });

  test("a connection is no effect, and what it writes to an attached database is undone", async (context) => {
    const steps = {
      connect: "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute(\"attach 'app.db' as app\");",
      write: "db.execute(\"insert into app.t values ('step')\"); db.commit(); db.close()",
    };
    const session = await openIn(context, "python", { traceFiles }, { ...steps, show: QUERY });
    commit(pathIn(session, "app.db"), "create table t (x)");
    await run(session);
    await session.editStep("write", steps.write.replace("step", "edit"));
    await run(session);
    expect([session.getStep("show").stdout, session.steps().flatMap(({ effects }) => effects)]).toEqual([
      "[('edit',)]\n",
      [],
    ]);
  });

  test("a write to a live database is an action, which is neither undone nor repeated", async (context) => {
    const session = await openIn(context, "python", { traceFiles }, { a: INSERT, show: QUERY });
    const other = connect(pathIn(session, "app.db"), "pragma journal_mode = wal; create table t (x)");
    onTestFinished(() => void other.close());
    await run(session);
    expect([session.getStep("a").effects, await run(session)]).toEqual([["outside-write"], []]);
    await session.removeStep("a");
    other.exec("insert into t values ('other')");
    await run(session);
    expect(session.getStep("show").stdout).toBe("[('step',), ('other',)]\n");
  });

  test.for([
    ["python", "import os\nprint(os.listdir('in'), os.path.exists('flag'), open('data').read())"],
    ["javascript", "const fs = require('fs')\nfs.readdirSync('in'), fs.existsSync('flag'), fs.readFileSync('data')"],
  ] as const)(
    "an input that changes, appears or goes during a %s step makes it stale",
    async ([language, code], context) => {
      const workspace = tempFolder();
      writeFiles(workspace, { "in/a": "", data: "1" });
      const changes = [
        () => writeFiles(workspace, { data: "2" }),
        () => writeFiles(workspace, { flag: "" }),
        () => fs.rmSync(path.join(workspace, "in/a")),
        () => writeFiles(workspace, { unrelated: "" }),
      ];
      const functions = { meanwhile: () => changes.shift()?.() };
      const session = await openIn(
        context,
        language,
        { workspace, functions, traceFiles },
        { a: `${code};\nmeanwhile()` },
      );
      for (let round = 0; round < 4; round++) expect(await run(session), `round ${round}`).toEqual(["a"]);
      expect(await run(session)).toEqual([]);
    },
  );

  test("a file saved into a folder that a step clears out goes to the trash", async (context) => {
    const source =
      "import os, shutil\nshutil.rmtree('out'); os.mkdir('out'); open('out/x', 'w').write('x')\nmeanwhile()";
    const functions = { meanwhile: (): void => write(session, "out/notes", "mine") };
    const session = await openIn(context, "python", { functions, traceFiles }, { a: source });
    writeFiles(session.info.workspace, { "out/x": "old" });
    await run(session);
    await session.editStep("a", source.replace("meanwhile()", ""));
    expect(trashed((await session.run()).displacedFiles)).toEqual({ "out/notes": "mine" });
  });

  test("a step that destroys what is too large to copy keeps all its files", async (context) => {
    const source = "import os\nif os.path.exists('raw'):\n    open('packed', 'w').write('p'); os.remove('raw')";
    const session = await openIn(context, "python", { traceFiles, limits: { savedFileBytes: 10 } }, { a: source });
    write(session, "raw", "more than ten bytes");
    expect((await session.run()).warnings).toEqual([expect.stringContaining("raw, which is too large to copy")]);
    expect([session.getStep("a").effects, await run(session)]).toEqual([["outside-write"], []]);
    await session.editStep("a", `${source}\nprint(1)`);
    await run(session);
    expect(readFiles(session.info.workspace)).toEqual({ packed: "p" });
  });
});

const put = (file: string, text: string) => `require("node:fs").writeFileSync(${file}, ${text})`;

test.for(["app.db-wal app.db", "app.db app.db-wal", "app.db-wal"])(
  "a step that removes %s leaves in the trash what another program has committed meanwhile",
  async (names, context) => {
    const workspace = tempFolder();
    const other = connect(path.join(workspace, "app.db"), "pragma journal_mode = wal; create table t (x)");
    onTestFinished(() => void other.close());
    const functions = { meanwhile: () => void other.exec("insert into t values ('other')") };
    const a = `import os\n${QUERY}\nmeanwhile()\nfor name in "${names}".split(): os.remove(name)`;
    const session = await openTraced(context, "python", { workspace, functions }, { a });
    const { displacedFiles } = await session.run();
    const logs = displacedFiles.flatMap((file) => trashed([file])["app.db-wal"] ?? []);
    expect(logs.some((log) => log.includes("other"))).toBe(true);
  },
);

test("a superseded output is cache, and one that goes for good is named", async (context) => {
  const steps = { same: put("'same'", "'1'"), random: put("'model'", "String(Math.random())") };
  const session = await openIn(context, "javascript", {}, steps);
  await run(session);
  expect((await session.run({ force: ["random"] })).displacedFiles).toEqual([]);
  const model = read(session, "model");
  await session.setSteps([]);
  const { displacedFiles, removedFiles } = await session.run();
  expect([trashed(displacedFiles), removedFiles]).toEqual([{ model }, ["same"]]);
});

test("gc keeps a user's replaced file after someone has changed the step's version", async (context) => {
  const options = folders();
  writeFiles(options.workspace, { config: "original" });
  const session = await openIn(context, "javascript", options, { a: put("'config'", "'made'") });
  await run(session);
  write(session, "config", "edited");
  await session.removeStep("a");
  await run(session);
  await session.close();
  await Session.gc(options.stateDir, { maxBytes: 0 });
  expect([trashed(listTrash(options.stateDir)), readFiles(options.workspace)]).toEqual([
    { config: "original" },
    { config: "edited" },
  ]);
});

test("gc keeps the value of a step that may execute only once", async (context) => {
  const options = folders();
  const first = await openIn(context, "javascript", options);
  await first.addStep("a", "const ticket = [Math.random()]", { once: true });
  await run(first);
  const ticket = await first.get("ticket");
  await first.close();
  await Session.gc(options.stateDir, { maxBytes: 0 });
  expect(await (await openIn(context, "javascript", options)).get("ticket")).toEqual(ticket);
});

test("ignored paths are neither inputs nor undone", async (context) => {
  const source = `import os
os.makedirs('ckpt', exist_ok=True); start = len(os.listdir('ckpt'))
for name in f'ckpt/{start}', 'run.log', 'model': open(name, 'a').write('x')
assert start > 0`;
  const session = await openIn(context, "python", { ignore: ["ckpt/", "*.log"] }, { a: source });
  expect(trashed((await session.run()).displacedFiles)).toEqual({ model: "x" });
  expect([await run(session), await run(session)]).toEqual([["a"], []]);
  await session.removeStep("a");
  await run(session);
  expect(readFiles(session.info.workspace)).toEqual({
    ckpt: "<folder>",
    "ckpt/0": "x",
    "ckpt/1": "x",
    "run.log": "xx",
  });
});

test("a run of another variant leaves the earlier files, and reuses the steps that it does not reach", async (context) => {
  const steps = {
    rate: "rate = given",
    load: "import os\nos.mkdir('out'); open('loads', 'a').write('+')",
    train: "open(f'out/{rate}', 'w').write('m'); open('results', 'a').write(f'{rate} ')",
  };
  const session = await openIn(context, "python", {}, steps);
  const sweep = async (given: number) => {
    await session.set("given", given);
    const { executed, displacedFiles } = await session.run({ variant: String(given) });
    return [executed, displacedFiles];
  };
  await sweep(1);
  for (const given of [2, 3]) expect(await sweep(given)).toEqual([["rate", "train"], []]);
  await session.editStep("train", steps.train.replace("{rate} ", "{rate}!"));
  await sweep(3);
  expect(readFiles(session.info.workspace)).toEqual({
    ...{ loads: "+", results: "1 2 3!", out: "<folder>" },
    ...{ "out/1": "m", "out/2": "m", "out/3": "m" },
  });
});

test("an output that cannot be made again still goes to the trash if its undo was cut short", async () => {
  const place = folders();
  {
    await using session = await Session.open({ ...place, runtime: "javascript" });
    await session.addStep("a", "require('node:fs').writeFileSync('receipt', 'paid')", { once: true });
    await run(session);
    await session.removeStep("a");
    const replace = vi.spyOn(Restorer.prototype, "replace").mockImplementation(() => {
      throw new Error("cut short");
    });
    await expect(session.run().finally(() => replace.mockRestore())).rejects.toThrow("cut short");
  }
  await using session = await Session.open({ ...place, runtime: "javascript" });
  expect(trashed((await session.run()).displacedFiles)).toEqual({ receipt: "paid" });
});

test("closing a deleted file is no write to the file that has its name now", async (context) => {
  const workspace = tempFolder();
  const old = fs.openSync(path.join(workspace, "log"), "w");
  fs.rmSync(path.join(workspace, "log"));
  const functions = { meanwhile: () => fs.closeSync(old) };
  const a = `with open("log", "w") as log: log.write("step")\nmeanwhile()`;
  const session = await openTraced(context, "python", { workspace, functions }, { a });
  expect([await run(session), await run(session)]).toEqual([["a"], []]);
  await session.setSteps([]);
  await run(session);
  expect(readFiles(workspace)).toEqual({});
});

test("what another program adds to a file that a step has open, and then removes, is in the trash", async (context) => {
  const workspace = tempFolder();
  const functions = { meanwhile: () => fs.appendFileSync(path.join(workspace, "log"), "theirs") };
  const a = `import os\nlog = open("log", "a")\nmeanwhile()\nos.remove("log")\nlog.close()`;
  const session = await openTraced(context, "python", { workspace, functions }, { a });
  expect(trashed((await session.run()).displacedFiles)).toEqual({ log: "theirs" });
});

test("an earlier step's file stays removed though another program wrote to it meanwhile", async (context) => {
  const workspace = tempFolder();
  const log = path.join(workspace, "log");
  const functions = { meanwhile: () => fs.appendFileSync(log, " theirs") };
  const steps = {
    a: `open("log", "w").write("a")`,
    b: `import os\nopen("log", "a").write("b")\nmeanwhile()\nos.remove("log")`,
  };
  const session = await openTraced(context, "python", { workspace, functions }, steps);
  expect(trashed((await session.run()).displacedFiles)).toEqual({ log: "ab theirs" });
  expect(fs.existsSync(log)).toBe(false);
  expect((await session.plan()).willRun).toEqual(["b"]);
});

test("of the versions that one step displaces, the newest is the trash's latest", async (context) => {
  const [workspace, stateDir] = [tempFolder(), tempFolder()];
  const log = path.join(workspace, "log");
  const functions = { meanwhile: () => fs.appendFileSync(log, " later") };
  const session = await openTraced(context, "python", { workspace, stateDir, functions }, { a: "pass" });
  await session.run();
  await setTimeout(20);
  fs.writeFileSync(log, "first");
  await session.editStep("a", `import os\nopen("log", "a").close()\nmeanwhile()\nos.remove("log")`);
  await session.run();
  expect(listTrash(stateDir).map(({ trash }) => fs.readFileSync(trash, "utf8"))).toEqual(["first", "first later"]);
});

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { Session } from "../../src/index.js";
import { Store } from "../../src/store/store.js";
import { need, python, tempFolder } from "../support/environment.js";
import { writeFiles } from "../support/promise.js";
import { counter, cpython, folders, open, run } from "./support.js";

test("a step lists its effects, and keeps its result until its inputs change", async (context) => {
  const [server, outside] = [await counter(), path.join(tempFolder(), "note")];
  const session = await open(
    { ...cpython(context), sandbox: "off" },
    {
      n: "n = 1",
      clock: "import time\nnow = time.time() + n",
      entropy: "import os\nos.urandom(4)",
      network: server.request,
      process: "import subprocess\nsubprocess.run(['true'])",
      "outside-write": `open(${JSON.stringify(outside)}, 'w').close()`,
    },
  );
  await run(session);
  for (const { id, effects } of session.steps().slice(1)) expect(effects).toContain(id);
  expect(await run(session)).toEqual([]);
  await session.editStep("n", "n = 2");
  expect([await run(session), server.hits]).toEqual([["n", "clock"], 1]);
});

test("a volatile step executes on every run, and its readers when its value changes", async () => {
  const answers = [1, 1, 2];
  const session = await open({ functions: { ask: () => answers.shift() } });
  await session.addStep("a", "let x = await ask()", { volatile: true });
  await session.addStep("b", "let y = x * 2");
  expect([await run(session), await run(session), await run(session)]).toEqual([["a", "b"], ["a"], ["a", "b"]]);
  expect(await session.get("y")).toBe(4);
  expect(await session.plan()).toMatchObject({ willRun: ["a"], mightRun: ["b"], reasons: { a: { kind: "volatile" } } });
});

test("a once step is never executed again without force, also after gc", async () => {
  const place = folders();
  let session = await open(place, { a: "let x = 1" });
  await session.addStep("send", "let sent = x.toFixed()", { once: true });
  await session.addStep("after", "sent");
  await run(session);
  await session.editStep("a", "let x = 2");
  const report = await session.run();
  expect(report).toMatchObject({ ok: false, executed: ["a"], blocked: ["send", "after"] });
  expect(report.reasons.send?.message).toMatch(/only once, but `x` changed in step a; force/);
  expect((await session.plan()).blocked).toEqual(["send"]);
  expect((await session.run({ force: ["send"] })).executed).toEqual(["send", "after"]);

  await session.editStep("a", "let x = null");
  expect((await session.run({ force: ["send"] })).failed).toEqual(["send"]);
  await session.close();
  await Session.gc(place.stateDir);
  session = await open(place);
  await session.editStep("a", "let x = 3");
  expect((await session.run()).executed).toEqual(["a"]);
  await session.editStep("a", "throw 1");
  await session.run();
  expect(session.getStep("send").blockedBy).toEqual(["a"]);
});

test("a step that has to start again repeats an effect with a warning, and a once step not at all", async (context) => {
  const server = await counter();
  const save = "import pickle\nclass Point: x = 7\nblob = pickle.dumps(Point())";
  const session = await open({ ...cpython(context), allowNetwork: true }, { save });
  const load = `${server.request}\nprint(pickle.loads(blob).x)`;
  await session.addStep("load", load);
  expect([(await session.run()).warnings, server.hits]).toEqual([[expect.stringMatching(/started again.*network/)], 2]);

  await session.removeStep("load");
  await session.addStep("send", load, { once: true });
  await session.run();
  expect([session.getStep("send").error?.type, server.hits]).toEqual(["CutShort", 3]);
  expect([(await session.run()).blocked, server.hits]).toEqual([["send"], 3]);
  await session.run({ force: ["send"] });
  expect([session.getStep("send").stdout, server.hits]).toEqual(["7\n", 4]);
});

test("a port that an earlier version of a step still holds is freed for it", async (context) => {
  need(context, !bubblewrapFault(), "bubblewrap, whose own network has the port free");
  const session = await open({ ...cpython(context), sandbox: "required" });
  const listen = "import socket\nserver = socket.create_server(('127.0.0.1', 4567))";
  await session.addStep("listen", listen);
  await run(session);
  await session.editStep("listen", `${listen}\nprint('again')`);
  await run(session);
  expect(session.getStep("listen").stdout).toBe("again\n");

  await session.addStep("twice", "other = socket.create_server(('127.0.0.1', 4567))");
  expect((await session.run()).failed).toEqual(["twice"]);
});

test("a once step that failed is tried again only if it cannot have acted on the outside", async (context) => {
  const server = await counter();
  const session = await open({ ...cpython(context), allowNetwork: true });
  await session.addStep("harmless", "1 / 0", { once: true });
  await session.addStep("raises", `import urllib.request as q\nq.urlopen("${server.url}").read()\n1 / 0`, {
    once: true,
  });
  await session.addStep("dies", `import os, urllib.request as r\nr.urlopen("${server.url}").read()\nos._exit(1)`, {
    once: true,
  });
  expect((await session.run()).failed).toEqual(["harmless", "raises", "dies"]);
  expect(await session.run()).toMatchObject({ executed: ["harmless"], blocked: ["raises", "dies"] });
  expect(server.hits).toBe(2);
});

test.for([false, true])("with replayEffects %s, a step that acted on the outside", async (replayEffects, context) => {
  const server = await counter();
  const session = await open(
    { ...cpython(context), allowNetwork: true, replayEffects, checkpoints: false },
    {
      fetch: `${server.request}\nrows = (n for n in range(3))`,
      use: "first = next(rows)",
      free: "k = 1",
    },
  );
  await run(session);
  await session.editStep("use", "every = list(rows)");
  const report = await session.run();
  if (replayEffects) expect(report).toMatchObject({ ok: true, executed: ["fetch", "use"], replayed: ["fetch"] });
  else {
    expect(report).toMatchObject({ ok: false, executed: [], blocked: ["use"], reused: ["fetch", "free"] });
    expect(report.reasons.use?.message).toMatch(
      /`rows` has to be rebuilt, but step fetch acted on the outside.*replayEffects/,
    );
    expect([session.getStep("use").blockedBy, server.hits]).toEqual([["fetch"], 1]);
    await session.run({ force: ["fetch"] });
  }
  expect([await session.get("every"), server.hits]).toEqual([[0, 1, 2], 2]);
});

test("a once step whose file is lost blocks the run", async (context) => {
  const options = { ...cpython(context), ...folders() };
  let session = await open(options, { other: "open('other', 'w').write('o')" });
  await session.addStep("a", "open('f', 'w').write('x' * 99999)", { once: true });
  await run(session);
  await session.close();
  const store = new Store(options.stateDir);
  for (const hash of store.files.sizes().keys()) store.files.delete(hash);
  store.close();
  session = await open({ ...options, workspace: tempFolder() });
  expect(await session.run()).toMatchObject({ ok: false, executed: ["other"], blocked: ["a"] });
  expect((await session.run({ force: ["a"] })).ok).toBe(true);
  expect(fs.readdirSync(session.info.workspace)).toEqual(["f", "other"]);
});

test("a replay that turns out differently executes its readers again", async (context) => {
  const session = await open(cpython(context), {
    draw: "import os\nn = os.urandom(8).hex()\ng = (c for c in n)",
    show: "print(n)",
    use: "next(g)",
  });
  await run(session);
  await session.editStep("use", "joined = ''.join(g)");
  const report = await session.run();
  expect(report).toMatchObject({
    executed: ["draw", "show", "use"],
    warnings: [expect.stringContaining("another result")],
  });
  expect(session.getStep("show").stdout).toBe(`${await session.get("joined")}\n`);
});

test("a file outside the workspace is an input", async (context) => {
  const outside = tempFolder();
  const file = path.join(outside, "rate");
  const source = `import os\nrate = open(${JSON.stringify(file)}).read() if os.path.exists(${JSON.stringify(file)}) else None`;
  const session = await open({ ...cpython(context), readable: [outside] }, { source, other: "1" });
  await run(session);
  for (const text of ["1", "2"]) {
    fs.writeFileSync(file, text);
    expect([await run(session), await session.get("rate"), await run(session)]).toEqual([["source"], text, []]);
  }
});

test("only the inherited variables that a step read are its inputs", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const executedWith = async (env: Record<string, string>) => {
    await using session = await open({ ...options, env }, { a: "import os", b: "os.environ.get('MODE')" });
    return await run(session);
  };
  await executedWith({});
  expect(await executedWith({ OTHER: "1" })).toEqual([]);
  expect(await executedWith({ MODE: "fast" })).toEqual(["b"]);
  expect(await executedWith({ MODE: "fast", OTHER: "2" })).toEqual([]);
});

test("another interpreter executes everything again", async (context) => {
  const place = folders();
  const first = await open({ ...cpython(context), ...place }, { a: "import sys\nplatform = sys.platform", b: "x = 1" });
  await run(first);
  await first.close();
  const session = await open({ ...place, runtime: "pyodide" });
  const { executed, reasons } = await session.run();
  expect([executed, reasons.b?.message, await session.get("platform")]).toEqual([
    ["a", "b"],
    "the interpreter changed",
    "emscripten",
  ]);
});

test("another version of a package executes the steps that use it, in an open session too", async (context) => {
  const options = cpython(context);
  const venv = tempFolder();
  expect(spawnSync(python, ["-m", "venv", "--without-pip", venv]).status).toBe(0);
  const site = path.join(venv, "lib", fs.readdirSync(path.join(venv, "lib"))[0] as string, "site-packages");
  const install = (version: string) => {
    for (const name of fs.readdirSync(site)) fs.rmSync(path.join(site, name), { recursive: true });
    writeFiles(site, {
      "shapes/__init__.py": `VERSION = "${version}"`,
      [`shapes-${version}.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: shapes\nVersion: ${version}\n`,
      [`shapes-${version}.dist-info/RECORD`]: "shapes/__init__.py,,\n",
    });
  };
  install("1.0");
  const session = await open({ ...options, python: venv }, { a: "import shapes", b: "v = shapes.VERSION", c: "k = 1" });
  await run(session);
  install("2.0");
  expect([await run(session), await session.get("v")]).toEqual([["a", "b"], "2.0"]);
  expect(await session.packages()).toEqual([{ name: "shapes", version: "2.0" }]);
});

test("so does another version of a Node package", async () => {
  const session = await open(
    {},
    { a: "const shapes = require('shapes')", b: "let v = shapes.version", c: "let k = 1" },
  );
  for (const [version, executed] of [
    ["1.0.0", ["a", "b", "c"]],
    ["2.0.0", ["a", "b"]],
  ]) {
    writeFiles(session.info.workspace, {
      "node_modules/shapes/package.json": JSON.stringify({ name: "shapes", version }),
      "node_modules/shapes/index.js": `exports.version = "${version}"`,
    });
    expect([await run(session), await session.get("v")]).toEqual([executed, version]);
  }
});

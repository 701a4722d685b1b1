// What is seen of children and native code where system calls are traced.
import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { counter, filesBelow, folders, pathIn, read, run, write } from "../session/support.js";
import { need, python, tempFolder } from "../support/environment.js";
import { readFiles, writeFiles } from "../support/promise.js";
import { git, openTraced, shell, trashed } from "./support.js";

describe.for(["python", "javascript"] as const)("%s", (language) => {
  test.for(["off", "required"] as const)(
    "a child depends on just what it read (sandbox %s)",
    async (sandbox, context) => {
      need(context, sandbox === "off" || !bubblewrapFault(), "bubblewrap");
      const steps = { a: shell(language, "cat in; ls list; test -f flag && echo flag; true") };
      const session = await openTraced(context, language, { sandbox }, steps);
      const { workspace, stateDir } = session.info;
      writeFiles(workspace, { in: "1\n", "list/x": "", large: "x".repeat(100_000) });
      await run(session);
      writeFiles(workspace, { README: "new", large: "other" });
      expect([await run(session), filesBelow(stateDir).filter((file) => file.includes("blobs"))]).toEqual([[], []]);
      for (const change of [{ in: "2\n" }, { "list/y": "" }, { flag: "" }] as Record<string, string>[]) {
        writeFiles(workspace, change);
        expect(await run(session)).toEqual(["a"]);
      }
      expect(session.getStep("a").stdout).toBe("2\nx\ny\nflag\n");
    },
  );

  test("an outside file is an input, and so is a link on the way to it", async (context) => {
    const outside = tempFolder();
    writeFiles(outside, { "v1/data": "1", "v2/data": "3" });
    fs.symlinkSync("v1", path.join(outside, "current"));
    const session = await openTraced(context, language, {}, { a: shell(language, `cat ${outside}/current/data`) });
    const printed = async () => [await run(session), session.getStep("a").stdout];
    await run(session);
    writeFiles(outside, { unrelated: "" });
    expect(await printed()).toEqual([[], "1"]);
    writeFiles(outside, { "v1/data": "2" });
    expect(await printed()).toEqual([["a"], "2"]);
    fs.rmSync(path.join(outside, "current"));
    fs.symlinkSync("v2", path.join(outside, "current"));
    expect(await printed()).toEqual([["a"], "3"]);
  });

  test("what a child writes, moves and removes is undone, and what the user saves meanwhile stays", async (context) => {
    const workspace = tempFolder();
    const before = { log: "0\n", doomed: "d", "tree/leaf": "l", "old/deep/f": "f", tool: "t" };
    writeFiles(workspace, before);
    const original = readFiles(workspace);
    const command = "echo 1 >> log; rm -r doomed tree; mv old new; mkdir d; echo 2 > d/f; ln -s log l; chmod +x tool";
    const functions = { meanwhile: () => writeFiles(workspace, { notes: "mine" }) };
    const steps = { a: `${shell(language, command)}\nmeanwhile()` };
    const session = await openTraced(context, language, { workspace, functions }, steps);
    await run(session);
    const after = readFiles(workspace);
    await session.removeStep("a");
    await run(session);
    expect(readFiles(workspace)).toEqual({ ...original, notes: "mine" });
    await session.undo();
    expect([await run(session), readFiles(workspace)]).toEqual([[], after]);
  });

  test("a file that someone else writes to beside the step is not undone", async (context) => {
    const workspace = tempFolder();
    const functions = { meanwhile: () => fs.appendFileSync(path.join(workspace, "log"), "other\n") };
    const steps = { a: `${shell(language, "echo step >> log; echo x > own")}\nmeanwhile()\nnoSuchName` };
    const session = await openTraced(context, language, { workspace, functions }, steps);
    expect(trashed((await session.run()).displacedFiles)).toEqual({ log: undefined, own: "x\n" });
    expect(readFiles(workspace)).toEqual({ log: "step\nother\n" });
  });

  test("an input that changes after a child has read it makes the step stale", async (context) => {
    const workspace = tempFolder();
    const changes = [{ "in/b": "" }, { flag: "" }, { "in/a": "new" }] as Record<string, string>[];
    const functions = { meanwhile: () => writeFiles(workspace, changes.shift()) };
    const steps = { a: `${shell(language, "cat in/*; test -f flag; true")}\nmeanwhile()` };
    writeFiles(workspace, { "in/a": "old" });
    const session = await openTraced(context, language, { workspace, functions }, steps);
    for (let round = 0; round < 4; round++) expect(await run(session)).toEqual(["a"]);
    expect([await run(session), session.getStep("a").stdout]).toEqual([[], "new"]);
  });

  test("a step that changes .git has acted on the outside, and its files stay", async (context) => {
    const [origin, workspace] = [tempFolder(), tempFolder()];
    const commit = (text: string) => {
      writeFiles(origin, { data: text });
      git(origin, "add", ".");
      git(origin, "commit", "-qm", text);
    };
    git(origin, "init", "-q");
    commit("v1");
    git(workspace, "clone", "-q", origin, ".");
    commit("v2");
    const steps = { pull: shell(language, "git pull -q"), use: shell(language, "git status --short; cat data") };
    const session = await openTraced(context, language, { workspace }, steps);
    await run(session);
    expect(session.steps().map(({ effects }) => effects.includes("outside-write"))).toEqual([true, false]);
    expect([await run(session), session.getStep("use").stdout]).toEqual([[], "v2"]);
    await session.removeStep("pull");
    await run(session);
    expect([read(session, "data"), git(workspace, "status", "--short")]).toEqual(["v2", ""]);
  });

  test("a child's connections and writes outside are effects, and its temporary files are none", async (context) => {
    const server = await counter();
    const steps = {
      temporary: shell(language, "f=$(mktemp); echo 1 > $f; cat $f; rm $f"),
      outside: shell(language, `echo 1 > ${tempFolder()}/f`),
      network: shell(language, `bash --norc -c 'exec 3<>/dev/tcp/127.0.0.1/${new URL(server.url).port}'`),
    };
    const session = await openTraced(context, language, {}, steps);
    await run(session);
    expect(session.steps().map(({ effects }) => effects)).toEqual([
      ["process"],
      ["outside-write", "process"],
      ["network", "process"],
    ]);
    expect(await run(session)).toEqual([]);
  });
});

test("native code's files are inputs and are undone, also through a handle from an earlier step", async (context) => {
  const steps = {
    open: `import ctypes
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
size = libc.read(libc.open(b"in", 0), ctypes.create_string_buffer(99), 99)
stream = ctypes.c_void_p(libc.fopen(b"out", b"w"))`,
    write: 'libc.fputs(b"x" * size, stream); libc.fflush(stream)',
  };
  const session = await openTraced(context, "python", {}, steps);
  write(session, "in", "12");
  await run(session);
  write(session, "README", "");
  expect([await run(session), read(session, "out"), session.getStep("write").files.writes]).toEqual([
    [],
    "xx",
    ["out"],
  ]);
  write(session, "in", "123");
  await run(session);
  expect(read(session, "out")).toBe("xxx");
  await session.setSteps([]);
  await run(session);
  expect(fs.existsSync(pathIn(session, "out"))).toBe(false);
});

test("a child Python depends on the modules that it imports, and not on the folder's other files", async (context) => {
  const session = await openTraced(context, "python", {}, { a: shell("python", `${python} -c 'import helper'`) });
  write(session, "helper.py", "print(1)");
  await run(session);
  await session.run({ force: ["a"] });
  write(session, "README", "");
  expect(await run(session)).toEqual([]);
  // Of the same size, and known to the child only by its time, which Python rounds to seconds.
  write(session, "helper.py", "print(2)");
  fs.utimesSync(pathIn(session, "helper.py"), 1e9, 1e9);
  expect([await run(session), session.getStep("a").stdout]).toEqual([["a"], "2\n"]);
});

test("another writer is seen in a folder that the step has made anew or renamed, and only then", async (context) => {
  const source = `import os, shutil
for name in 'abc': os.makedirs(name + '0'); open(name + '0/f', 'w').write('first')
shutil.rmtree('a0'); os.mkdir('a0'); os.rename('b0', 'b'); os.rename('c0', 'c')
os.mkdir('d'); open('d/f', 'w').close(); shutil.rmtree('d'); os.mkdir('d'); open('d/f', 'w').write('d')
open('c/f', 'a').write('+'); meanwhile(); 1 / 0`;
  const meanwhile = (): void => {
    for (const file of ["a0/f", "b/f"]) fs.appendFileSync(pathIn(session, file), " other");
  };
  const session = await openTraced(context, "python", { functions: { meanwhile } }, { a: source });
  expect(trashed((await session.run()).displacedFiles)).toMatchObject({ "c/f": "first+", "d/f": "d" });
  expect(readFiles(session.info.workspace)).toEqual({
    a0: "<folder>",
    "a0/f": " other",
    b: "<folder>",
    "b/f": "first other",
  });
});

test("a pool's workers read and write for the step", async (context) => {
  const source = `import multiprocessing, shutil
with multiprocessing.get_context("fork").Pool(1) as pool: pool.apply(shutil.copy, ["in", "out"])`;
  const session = await openTraced(context, "python", {}, { a: source });
  write(session, "in", "1");
  await run(session);
  expect(session.getStep("a").files).toMatchObject({ reads: expect.arrayContaining(["in"]), writes: ["out"] });
});

test("what a library does for itself is no effect and no input", async (context) => {
  const [home, site] = [tempFolder(), path.join(tempFolder(), "site-packages")];
  writeFiles(site, {
    "tool.py": `import os, subprocess
subprocess.run(["sh", "-c", "ls > $HOME/at-import"])
def work():
    os.makedirs(os.path.expanduser("~/.cache/tool"), exist_ok=True)
    subprocess.run(["sh", "-c", "uname >> $HOME/.cache/tool/seen"])
    return len(open(os.path.expanduser("~/.cache/tool/seen")).read()) > 0`,
  });
  const env = { HOME: home, PYTHONPATH: site, PATH: process.env.PATH };
  const session = await openTraced(context, "python", { ...folders(), env }, { a: "import tool\ntool.work()" });
  await run(session);
  writeFiles(home, { ".cache/tool/seen": "other" });
  write(session, "README", "");
  expect([session.getStep("a").effects, await run(session)]).toEqual([[], []]);
});

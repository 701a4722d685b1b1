import fs from "node:fs";
import path from "node:path";
import { expect, type TestContext, test } from "vitest";
import { cpython, filesBelow, folders, open, pathIn, read, run, write } from "../session/support.js";
import { tempFolder } from "../support/environment.js";
import { readFiles, writeFiles } from "../support/promise.js";
import { trashed } from "./support.js";

const modeOf = (file: string) => fs.statSync(file).mode & 0o777;

export function undoTests(traceFiles: boolean): void {
  const python = (context: TestContext) => ({ ...cpython(context), traceFiles });

  test("removing a step brings back what it overwrote, deleted, renamed or chmodded", async (context) => {
    const workspace = tempFolder();
    writeFiles(workspace, { over: "1", gone: "2", "tree/deep/leaf": "3", old: "4", mode: "5" });
    fs.symlinkSync("over", path.join(workspace, "tree/link"));
    for (const name of ["tree", "mode", "gone"]) fs.chmodSync(path.join(workspace, name), 0o700);
    const before = readFiles(workspace);
    const session = await open(
      { ...python(context), workspace },
      {
        a: `import os, shutil
open('over', 'w').write('x'); os.remove('gone'); shutil.rmtree('tree'); os.rename('old', 'new')
os.chmod('mode', 0o500); os.makedirs('made/in'); open('tree', 'w').close(); os.symlink('over', 'link')`,
      },
    );
    await run(session);
    const after = readFiles(workspace);
    await session.removeStep("a");
    expect((await session.run()).displacedFiles).toEqual([]);
    expect(readFiles(workspace)).toEqual(before);
    expect(["tree", "mode", "gone"].map((name) => modeOf(pathIn(session, name)))).toEqual([0o700, 0o700, 0o700]);
    await session.undo();
    expect([await run(session), readFiles(workspace), modeOf(pathIn(session, "mode"))]).toEqual([[], after, 0o500]);
  });

  test("a file that a step only chmods keeps the user's later edit", async (context) => {
    const session = await open(python(context), { a: "import os\nos.chmod('tool', 0o755)" });
    write(session, "tool", "1");
    await run(session);
    write(session, "tool", "2");
    await run(session);
    expect(read(session, "tool")).toBe("2");
  });

  test("an output that the user edited is left alone when its step goes, and is an input", async (context) => {
    const session = await open(python(context), {
      a: "open('out', 'w').write('made')",
      b: "text = open('out').read()",
    });
    await run(session);
    write(session, "out", "mine");
    await session.removeStep("a");
    expect(await session.run()).toMatchObject({ executed: ["b"], displacedFiles: [] });
    expect([read(session, "out"), await session.get("text")]).toEqual(["mine", "mine"]);
  });

  test.for(["reused", "edited"])(
    "an edited output goes to the trash when its %s step writes it",
    async (how, context) => {
      const session = await open(python(context), { a: "open('out', 'w').write('made')" });
      await run(session);
      write(session, "out", "mine");
      if (how === "edited") await session.editStep("a", "open('out', 'w').write('made') # again");
      expect(trashed((await session.run()).displacedFiles)).toEqual({ out: "mine" });
      expect([read(session, "out"), (await session.run()).displacedFiles]).toEqual(["made", []]);
    },
  );

  test("a link that the user put in an output's place is there again when the step goes", async (context) => {
    const session = await open(python(context), { a: "open('out', 'w').write('made')" });
    await run(session);
    write(session, "mine", "mine");
    fs.rmSync(pathIn(session, "out"));
    fs.symlinkSync("mine", pathIn(session, "out"));
    await session.run();
    await session.removeStep("a");
    await run(session);
    expect(readFiles(session.info.workspace)).toEqual({ mine: "mine", out: "<link to mine>" });
  });

  test("an undo does not follow a link that has taken a folder's place", async (context) => {
    const elsewhere = tempFolder();
    const session = await open(python(context), { a: "import os\nos.mkdir('out')\nopen('out/f', 'w').write('x')" });
    await run(session);
    fs.renameSync(pathIn(session, "out/f"), path.join(elsewhere, "f"));
    fs.rmdirSync(pathIn(session, "out"));
    fs.symlinkSync(elsewhere, pathIn(session, "out"));
    await session.removeStep("a");
    await run(session);
    expect([read(session, "out/f"), fs.readdirSync(elsewhere)]).toEqual(["x", ["f"]]);
  });

  test("a write through a link is undone in its target", async (context) => {
    const session = await open(python(context), { a: "open('link', 'a').write('+')\n1 / 0" });
    write(session, "target", "mine");
    fs.symlinkSync("target", pathIn(session, "link"));
    await session.run();
    expect(readFiles(session.info.workspace)).toEqual({ link: "<link to target>", target: "mine" });
  });

  test("a user's file in a step's folder stays, and the folder with it", async (context) => {
    const source = "import os\nos.makedirs('out', exist_ok=True)\nopen('out/made', 'w').write('x')";
    const session = await open(python(context), { a: source });
    await run(session);
    write(session, "out/mine", "mine");
    await session.editStep("a", source.replace("made", "other"));
    await run(session);
    await session.removeStep("a");
    await run(session);
    expect(readFiles(session.info.workspace)).toEqual({ out: "<folder>", "out/mine": "mine" });
  });

  test("a failed step's checkpoints go to the trash, which outlives a temporary state folder", async (context) => {
    const session = await open(
      { ...python(context), workspace: tempFolder() },
      { a: "open('model', 'w').write('epoch 9')\n1 / 0" },
    );
    await session.run();
    const { displacedFiles } = await session.run();
    await session.close();
    expect([trashed(displacedFiles), readFiles(session.info.workspace)]).toEqual([{ model: "epoch 9" }, {}]);
    const log = path.join(session.info.stateDir, "trash.jsonl");
    expect(filesBelow(session.info.stateDir)).toEqual([log, displacedFiles[0]?.trash]);
    fs.rmSync(session.info.stateDir, { recursive: true });
  });

  test("a user's file too large to copy is reported as not undone", async (context) => {
    const session = await open(
      { ...python(context), limits: { savedFileBytes: 10 } },
      { a: "open('big', 'a').write('+')\n1 / 0" },
    );
    write(session, "big", "more than ten bytes");
    expect((await session.run()).displacedFiles).toEqual([
      { path: "big", message: expect.stringContaining("not undone") },
    ]);
    expect(read(session, "big")).toBe("more than ten bytes+");
  });

  test("a step's file too large to copy is rebuilt by replay", async (context) => {
    const session = await open(
      { ...python(context), limits: { savedFileBytes: 10 } },
      {
        a: "open('big', 'a').write('x' * 20)",
        b: "open('big', 'a').write('+')\n1 / 0",
      },
    );
    await session.run();
    expect(read(session, "big")).toBe("x".repeat(20));
  });

  test("the document is not taken for a step's output when the user saves it during a run", async (context) => {
    const workspace = tempFolder();
    const document = { path: path.join(workspace, "main.py"), kind: "script" } as const;
    fs.writeFileSync(document.path, "old");
    const functions = { meanwhile: () => fs.writeFileSync(document.path, "new") };
    const session = await open(
      { ...python(context), workspace, document, functions },
      { a: "import os\nos.system(':')\nmeanwhile()\n1 / 0" },
    );
    expect((await session.run()).displacedFiles).toEqual([]);
    expect(read(session, "main.py")).toBe("new");
  });

  test("a state folder moved to another checkout restores the outputs and sees what differs", async (context) => {
    const [old, moved] = [folders(), folders()];
    const steps = {
      log: "open('log', 'a').write('+')",
      out: "open('out', 'w').write(open('in').read())",
      data: "data = open('data').read()",
      place: "import os\nhere = os.getcwd()",
    };
    writeFiles(old.workspace, { log: "0", in: "1", data: "old" });
    writeFiles(moved.workspace, { log: "0", in: "1", data: "new" });
    const first = await open({ ...python(context), ...old }, steps);
    await run(first);
    await first.close();
    fs.cpSync(old.stateDir, moved.stateDir, { recursive: true });
    const session = await open({ ...python(context), ...moved });
    expect(await session.run()).toMatchObject({ executed: ["data", "place"], displacedFiles: [] });
    expect(readFiles(moved.workspace)).toEqual({ log: "0+", in: "1", out: "1", data: "new" });
    expect(await session.get("here")).toBe(moved.workspace);
  });

  test("a state folder inside the workspace is no part of it", async (context) => {
    const workspace = tempFolder();
    const options = { ...python(context), workspace, stateDir: path.join(workspace, "state") };
    const session = await open(options, { a: "import os\nos.system(':'); open('f', 'w').write('1')" });
    await run(session);
    expect([session.getStep("a").files.writes, await run(session)]).toEqual([["f"], []]);
  });

  test("a user's file goes to the trash when a re-run clears out a step's folder", async (context) => {
    const source = "import os, shutil\nshutil.rmtree('out', ignore_errors=True)\nos.mkdir('out')";
    const session = await open(python(context), { source });
    await run(session);
    write(session, "out/mine", "mine");
    expect(trashed((await session.run({ force: ["source"] })).displacedFiles)).toMatchObject({ "out/mine": "mine" });
  });

  test("a step fails as in a fresh run when the user's folder has taken its file's place", async (context) => {
    const session = await open(python(context), { a: "open('out', 'w').write('x')" });
    await run(session);
    fs.rmSync(pathIn(session, "out"));
    writeFiles(session.info.workspace, { "out/mine": "mine" });
    await session.run();
    expect([session.getStep("a").error?.type, read(session, "out/mine")]).toEqual(["IsADirectoryError", "mine"]);
  });

  test("a workspace that was removed is made anew, with the steps' files", async (context) => {
    const session = await open(python(context), { a: "open('f', 'w').write('x')" });
    await run(session);
    fs.rmSync(session.info.workspace, { recursive: true });
    await session.addStep("b", "text = open('f').read()");
    expect([await run(session), await session.get("text")]).toEqual([["b"], "x"]);
  });
}

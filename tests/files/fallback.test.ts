// Where system calls are not traced.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { pathIn, read, run, write } from "../session/support.js";
import { tempFolder } from "../support/environment.js";
import { readFiles, writeFiles } from "../support/promise.js";
import { openIn, shell, trashed } from "./support.js";

const traceFiles = false;

describe.for(["python", "javascript"] as const)("%s", (language) => {
  test("a child's changes stay, what it may have read is an input, and the session says so once", async (context) => {
    const outside = tempFolder();
    writeFiles(outside, { data: "1" });
    const steps = { a: shell(language, `cat ${outside}/data $(cat name); echo x > made`) };
    const session = await openIn(context, language, { traceFiles }, steps);
    writeFiles(session.info.workspace, { name: "unnamed", unnamed: "a" });
    expect(session.info.fileTracking).toBe("language");
    expect((await session.run()).warnings).toEqual([expect.stringContaining("cannot be seen")]);
    expect(await run(session)).toEqual([]);
    writeFiles(outside, { data: "2" });
    expect(await session.run()).toMatchObject({ executed: ["a"], warnings: [] });
    write(session, "unnamed", "b");
    expect([await run(session), session.getStep("a").stdout]).toEqual([["a"], "2b"]);
    await session.removeStep("a");
    expect([(await session.run()).displacedFiles, read(session, "made")]).toEqual([[], "x\n"]);
  });

  test("an undone log goes to the trash, since someone else may have written to it", async (context) => {
    const append = {
      python: "with open('log', 'a') as file: file.write('step ')",
      javascript: "require('node:fs').appendFileSync('log', 'step ')",
    }[language];
    const functions = { meanwhile: (): void => fs.appendFileSync(pathIn(session, "log"), "other") };
    const session = await openIn(context, language, { traceFiles, functions }, { a: `${append}\nmeanwhile()` });
    write(session, "log", "first ");
    await run(session);
    await session.removeStep("a");
    expect(trashed((await session.run()).displacedFiles)).toEqual({ log: "first step other" });
    expect(readFiles(session.info.workspace)).toEqual({ log: "first " });
  });
});

test("native code depends on the paths that its step names, in strings, variables and patterns", async (context) => {
  const steps = {
    name: "import pathlib\nplace = pathlib.Path('in')",
    a: "import ctypes\nctypes.CDLL(None).open(bytes(place), 0) > 0, 'parts/*.csv'",
  };
  const session = await openIn(context, "python", { traceFiles }, steps);
  writeFiles(session.info.workspace, { in: "1", "parts/1.csv": "" });
  await run(session);
  write(session, "README", "");
  expect(await run(session)).toEqual([]);
  for (const file of ["in", "parts/1.csv", "parts/2.csv"]) {
    write(session, file, "changed");
    expect(await run(session), file).toContain("a");
  }
});

import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { findProgram } from "../../src/base/paths.js";
import { need } from "../support/environment.js";
import { openTools } from "./support.js";

const COUNT = "import subprocess\nsubprocess.run('echo ran >> /tmp/count', shell=True)";

test("an unrelated call does not commit again, and the hold is reported once", async (context) => {
  need(context, findProgram("git") !== undefined, "git");
  const { run, call, write, workspace, reopen } = await openTools(context);
  const git = (...args: string[]) => execFileSync("git", args, { cwd: workspace, encoding: "utf8" }).trim();
  git("init", "-q");
  git("config", "user.name", "test");
  git("config", "user.email", "test@example.com");
  write("a.txt", "a");
  await run("import subprocess\nsubprocess.run('git add -A && git commit -qm work', shell=True, check=True)", "commit");
  write(".env", "KEY=secret");

  const first = await run("print(1 + 1)");
  expect(first).toMatchObject({ isError: false, started: ["s1"] });
  expect(first.text).toMatch(/^Step s1 succeeded\.\n2\nStep commit is held.*rerun_step/);
  expect((await run("print(subprocess.PIPE)")).text).toBe("Step s2 succeeded.\n-1");
  await reopen();
  expect((await run("3")).text).not.toContain("held");
  expect([git("rev-list", "--count", "HEAD"), git("ls-files")]).toEqual(["1", "a.txt"]);
  expect((await call("export")).text).toContain("git commit");

  expect((await call("rerun_step", { id: "commit" })).started).toContain("commit");
  expect(git("rev-list", "--count", "HEAD")).toBe("2");
});

test("a person's correction of a step's file stays, and later steps read it", async (context) => {
  const { run, edit, call, read, write, reopen } = await openTools(context);
  await run("title = 'draft'", "title");
  await run("with open('report.md', 'w') as f:\n    f.write(title)", "report");
  await run("print(open('report.md').read())", "show");
  write("report.md", "corrected");

  const { text } = await run("print(1 + 1)");
  expect(text).toMatch(/Step show succeeded\.\ncorrected\nStep report is held.*report\.md.*rerun_step/s);
  await reopen();
  expect((await edit("title", "title = 'second'")).started).toEqual(["title"]);
  await call("undo");
  await run("open('report.md', 'a').write('!')", "append");
  await reopen();
  await run("0");
  expect(read("report.md")).toBe("corrected!");

  expect((await call("rerun_step", { id: "report" })).text).toMatch(/trash.*report\.md/s);
  expect(read("report.md")).toBe("draft!");
});

test("a step's file that was moved away by an action does not come back", async (context) => {
  const { run, call, workspace, read } = await openTools(context);
  await run("open('out.txt', 'w').write('x')", "write");
  await call("shell", { command: "mv out.txt final.txt" });
  await run("1");
  expect([existsSync(`${workspace}/out.txt`), read("final.txt")]).toEqual([false, "x"]);
  rmSync(`${workspace}/final.txt`);
  await call("rerun_step", { id: "write" });
  expect(read("out.txt")).toBe("x");
});

test("an edit above an action holds it, and what rests on its old result says so", async (context) => {
  const { run, edit, call, peek } = await openTools(context);
  await run("word = 'one'", "word");
  await run("import subprocess\nsaid = subprocess.check_output(['echo', word], text=True).strip()", "say");
  await run("loud = said.upper()", "loud");
  const edited = await edit("word", "word = 'two'");
  expect(edited).toMatchObject({ isError: false, started: ["word"], value: { held: ["say"] } });
  expect(edited.text).toMatch(/Step say is held.*`word` changed.*\(process\)/);
  expect((await run("print(loud)", "show")).text).toMatch(/ONE\n`loud` comes from the old result of step say/);
  expect(await peek("said")).toContain("old result of step say");
  expect((await call("inspect")).text).toContain("Step say (held)");
  expect((await call("rerun_step", { id: "say" })).text).toMatch(/Re-ran: loud, show\.\nStep show succeeded\.\nTWO/);
});

test("sending a step again runs it again, and a reused result says so", async (context) => {
  const { run, edit, call } = await openTools(context);
  expect((await run(COUNT, "test")).started).toEqual(["test"]);
  expect((await run(COUNT, "test")).started).toEqual(["test"]);
  expect((await edit("test", COUNT)).started).toEqual(["test"]);
  await run("x = 1", "x");
  await run("print(x)", "show");
  expect((await run("print(x)", "show")).text).toBe("Step show succeeded.\n1");
  await edit("x", "x = 2");
  const back = await edit("x", "x = 1");
  expect([back.started, back.text]).toEqual([[], expect.stringMatching(/Reused.*not run now: x, show\./)]);

  await edit("test", `${COUNT}\npass`);
  const undone = await call("undo");
  expect([undone.started, undone.text]).toEqual([[], expect.stringContaining("Step test is held")]);
});

test("a value that only an action could rebuild is a dead end with advice that a model can follow", async (context) => {
  const { run, call, reopen } = await openTools(context);
  await run("import subprocess\nsubprocess.run('true')\nnumbers = (n for n in range(3))", "make");
  await reopen();
  const stuck = await run("print(next(numbers))", "use");
  const others = [await call("peek", { source: "numbers" }), await call("inspect", { name: "numbers" })];
  for (const { text } of [stuck, ...others]) {
    expect(text).toContain("To run make again, call rerun_step.");
    expect(text).not.toMatch(/force|replayEffects/);
  }
  expect(stuck.text).toContain("The kernel was closed since the last call");
  await call("rerun_step", { id: "make" });
  expect((await call("rerun_step", { id: "use" })).text).toMatch(/^Step use succeeded\.\n0/);
});

test("a run that the host makes itself holds nothing", async (context) => {
  const { run, write, read, session } = await openTools(context);
  await run("open('a.txt', 'w').write('step')");
  write("a.txt", "person");
  await run("1");
  await session().run();
  expect(read("a.txt")).toBe("step");
});

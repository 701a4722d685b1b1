import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { listTrash } from "../../src/session/files/trash-folder.js";
import { Journal } from "../../src/tools/journal.js";
import { need, python, tempFolder } from "../support/environment.js";
import { openTools } from "./support.js";

test.for(["required", "off"] as const)("files are read, written and edited (sandbox %s)", async (sandbox, context) => {
  need(context, sandbox === "off" || !bubblewrapFault(), "bubblewrap");
  const { call, read, write, workspace, run, peek } = await openTools(context, { python, sandbox });
  const odd = "it's $(x) `y` \\n é\n";
  await call("write_file", { path: "new dir/a'b.txt", content: odd });
  expect([read("new dir/a'b.txt"), (await call("read_file", { path: "new dir/a'b.txt" })).text]).toEqual([odd, odd]);

  write("mod.py", "\uFEFFa = 1\r\nb = 2\r\nc = 3\r\n");
  chmodSync(`${workspace}/mod.py`, 0o755);
  await run("import mod\nprint(mod.b)", "use");
  await call("edit_file", { path: "mod.py", find: "a = 1\nb = 2", replace: "a = 1\nb = 5" });
  expect([read("mod.py"), statSync(`${workspace}/mod.py`).mode & 0o777]).toEqual([
    "\uFEFFa = 1\r\nb = 5\r\nc = 3\r\n",
    0o755,
  ]);
  expect(await peek("mod.b")).toMatch(/^Before this look:\nRe-ran: use.*\nThe look:\n5$/s);
  expect((await call("read_file", { path: "mod.py", offset: 2, limit: 1 })).text).toBe(
    "b = 5\n[Lines 2 to 2 of 3. Go on with offset 3.]",
  );

  write("latin.txt", Buffer.from("caf\xe9", "latin1"));
  const elsewhere = tempFolder();
  writeFileSync(`${elsewhere}/secret`, "s");
  symlinkSync(elsewhere, `${workspace}/link`);
  mkdirSync(`${workspace}/.stepgraph`);
  const refusals = [
    await call("edit_file", { path: "latin.txt", find: "c", replace: "d" }),
    await call("read_file", { path: "absent" }),
    await call("read_file", { path: "new dir" }),
    await call("read_file", { path: "link/secret" }),
    await call("write_file", { path: "link/new", content: "" }),
    await call("write_file", { path: `${elsewhere}/new`, content: "" }),
    await call("write_file", { path: ".stepgraph/x", content: "" }),
  ].map(({ isError, text }) => isError && text);
  const causes = ["not UTF-8", "no file absent", "a folder", "outside", "outside", "outside", "hidden"];
  expect(refusals).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  expect(existsSync(`${elsewhere}/new`)).toBe(false);
});

test("what a file tool writes over goes to the trash, unless a tool or a step can make it again", async (context) => {
  const { call, run, read, write, stateDir, reopen } = await openTools(context);
  const trashed = () => listTrash(stateDir).map(({ path, trash }) => [path, readFileSync(trash, "utf8")]);
  const rewrite = async (path: string, content: string) => (await call("write_file", { path, content })).text;
  write("notes.md", "mine");
  expect(await rewrite("notes.md", "first")).toMatch(
    /^Wrote notes.md.\nMoved to the trash .*: notes.md.\nThe user can/,
  );
  await reopen();
  expect(await rewrite("notes.md", "second")).toBe("Wrote notes.md.");
  write("notes.md", "second, corrected");
  expect((await call("edit_file", { path: "notes.md", find: "second", replace: "third" })).text).toContain("trash");

  expect((await run("open('made', 'w').write('by a step')")).text).not.toContain("notes.md");
  expect([await rewrite("made", "by a tool"), await rewrite("new", "x")]).toEqual(["Wrote made.", "Wrote new."]);
  expect(read("notes.md")).toBe("third, corrected");
  expect(trashed().sort()).toEqual([
    ["notes.md", "mine"],
    ["notes.md", "second, corrected"],
  ]);
});

test("the shell is confined like the kernel, runs once, and is journalled", async (context) => {
  need(context, !bubblewrapFault(), "bubblewrap");
  const options = { python, sandbox: "required", env: { GIVEN: "yes" } } as const;
  const { call, run, read, stateDir } = await openTools(context, options);
  const shell = (command: string) => call("shell", { command });
  const elsewhere = tempFolder();
  writeFileSync(`${elsewhere}/secret`, "s");
  expect((await shell(`echo "$GIVEN [$STEPGRAPH_TEST_PYTHON]"; python -c 'print(6 * 7)'; cat`)).text).toBe(
    "yes []\n42",
  );
  expect(await shell(`cat ${elsewhere}/secret ${stateDir}/state.db`)).toMatchObject({
    isError: true,
    value: { exitCode: 1 },
  });
  expect((await shell("cat <<EOF\nhere\nEOF\necho oops >&2; exit 3")).text).toBe("here\noops\nExit status 3.");
  await shell("echo once >> log; sleep 1000 &");
  await run("1");
  expect(read("log")).toBe("once\n");
  const journal = new Journal(stateDir);
  expect(journal.entries("actions", "tool").at(-1)).toMatchObject({ done: true, value: { tool: "shell" } });
  journal.close();
});

test("a command ends at the time limit, with what it had printed", async (context) => {
  const { call } = await openTools(context, { python, timeoutMs: 1000 });
  expect(await call("shell", { command: "echo begun; sleep 1000" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("ended after its limit of 1000 ms"),
  });
});

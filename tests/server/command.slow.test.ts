import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { findProgram } from "../../src/base/paths.js";
import { Project, until } from "../cli/support.js";
import { python } from "../support/environment.js";
import { needContainedPython, serveCommand } from "./support.js";

test("what was acknowledged outlives kill -9, and a step that was cut short leaves no file", async (context) => {
  needContainedPython(context);
  const args = ["--python", python, "--state", "state"];
  const first = await serveCommand(args);
  expect(first.api.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  const session = await first.api.session({
    a: "x = open('given.txt').read()",
    b: "open('part.txt', 'w').close()\nprint('written', flush=True)\nwhile True: pass",
  });
  await first.api.ok("PUT", `${session}/files/given.txt`, Buffer.from("kept"));
  const cutShort = first.api.send("POST", `${session}/run`).catch((error) => error.code);
  await until(() => readdirSync(first.project.path(`state${session}/workspace`))).toContain("part.txt");
  await expect(serveCommand(args, {}, first.project)).rejects.toThrow("STATE_LOCKED");
  first.child.kill("SIGKILL");
  expect(await cutShort).toBe("ECONNRESET");

  const { api, child, ended } = await serveCommand(args, {}, first.project);
  expect((await api.ok("GET", `${session}/files`)).files).toEqual([{ path: "given.txt", bytes: 4 }]);
  await api.ok("PATCH", `${session}/steps/b`, { source: "y = x * 2" });
  expect((await api.ok("POST", `${session}/run`)).executed).toEqual(["b"]);
  expect(await api.get(session, "y")).toBe("keptkept");
  child.kill("SIGTERM");
  expect((await ended).status).toBe(0);
});

test("without a token it makes one, and without --state it leaves nothing behind", async () => {
  const { api, output, child, ended, project } = await serveCommand(["--javascript", "--attached"], {
    STEPGRAPH_TOKEN: "",
  });
  await until(() => output.stderr).toMatch(/^Token: \S{32}$/m);
  expect(await api.refusal("GET", "/sessions")).toEqual([401, "UNAUTHORIZED"]);
  const authorization = `Bearer ${/^Token: (.*)$/m.exec(output.stderr)?.[1]}`;
  await api.ok("PUT", "/sessions/js", {}, { authorization });
  const { text } = await api.ok(
    "POST",
    "/sessions/js/tools/run_step",
    { source: "console.log(6 * 7)" },
    { authorization },
  );
  expect(text).toContain("42");
  child.stdin.end();
  expect((await ended).status).toBe(0);
  expect(readdirSync(project.folder)).toEqual([]);
});

test("where bubblewrap is missing, CPython is refused, and --launcher contains each session", async (context) => {
  needContainedPython(context);
  const project = new Project();
  await expect(serveCommand(["--python", python], { PATH: project.folder }, project)).rejects.toThrow(
    /--launcher.*SANDBOX_UNAV/,
  );

  // It stands for a container that is given one folder.
  const box = `${findProgram("bwrap")} --ro-bind / / --dev /dev --tmpfs '${project.folder}' --bind {workspace} {workspace}`;
  const { api } = await serveCommand(["--python", python, "--launcher", box], {}, project);
  const session = await api.session({
    a: "import os\nopen('out.txt', 'w').write(repr([os.listdir('..'), os.environ.get('STEPGRAPH_TOKEN')]))",
  });
  expect((await api.ok("GET", `${session}/info`)).sandbox).toBe("launcher");
  await api.ok("POST", `${session}/run`);
  expect(await api.ok("GET", `${session}/files/out.txt`)).toBe("[['workspace'], None]");
});

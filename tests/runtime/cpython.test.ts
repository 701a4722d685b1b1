import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import path from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { python, tempFolder } from "../support/environment.js";
import { bareKernel, folderWith, needs, run, runInterrupted } from "./support.js";

beforeEach((context) => needs(context, "cpython"));

function script(text: string): string {
  const file = path.join(tempFolder(), "program");
  writeFileSync(file, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return file;
}

/** Makes a virtual environment and gives its site-packages. */
function makeVenv(folder: string): string {
  execFileSync(python, ["-m", "venv", "--without-pip", folder]);
  return path.join(folder, "lib", readdirSync(path.join(folder, "lib"))[0]!, "site-packages");
}

test("children, threads and forks write to the step's output, and none disturbs the channel", async () => {
  const kernel = await bareKernel();
  const { stdout, result, error } = await run(
    kernel,
    `import os, subprocess, threading
print("a"); subprocess.run(["echo", "b"]); print("c")
if not (pid := os.fork()):
    print("d", channel.call({"kind": "untracked"}))
else:
    os.waitpid(pid, 0)
    result = []
    def ask(n):
        result.append(all(channel.call({"kind": "write", "paths": [f"{n}/{i}"]}) == f"{n}/{i}" for i in range(100)))
    threads = [threading.Thread(target=ask, args=[n]) for n in range(4)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()`,
    { onCall: (call) => (call.kind === "write" ? call.paths[0] : "parent") },
  );
  expect({ stdout, result, error }).toEqual({
    stdout: "a\nb\nc\nd None\n",
    result: [true, true, true, true],
    error: undefined,
  });
});

test("an error in the host's handler ends the kernel and reaches the caller", async () => {
  const kernel = await bareKernel();
  const fault = new Error("disk full");
  await expect(
    run(kernel, `channel.call({"kind": "untracked"})`, { onCall: () => Promise.reject(fault) }),
  ).rejects.toBe(fault);
  await expect(run(kernel, "")).rejects.toMatchObject({ code: "KERNEL_DIED" });
});

test("an unconfined kernel still sees only the environment it is given", async () => {
  vi.stubEnv("PLANTED_API_KEY", "secret");
  const { result } = await run(await bareKernel({ env: { GIVEN: "é" } }), "import os; result = dict(os.environ)");
  expect(result).toMatchObject({ GIVEN: "é", MPLBACKEND: "Agg" });
  expect(result).not.toHaveProperty("PLANTED_API_KEY");
});

test("an interpreter that is missing, too old or no Python is named in the error", async () => {
  const failure = (python: string) => bareKernel({ python }).catch(({ code, message }) => `${code}: ${message}`);
  expect(await failure("no-such-python")).toMatch(/^PYTHON_NOT_FOUND: .*"no-such-python": it is not on the PATH/);
  expect(await failure(tempFolder())).toMatch(/^PYTHON_NOT_FOUND: .*has no bin\/python/);
  expect(await failure(script("echo 'version 9 is not installed' >&2; exit 1"))).toMatch(
    /^PYTHON_NOT_FOUND: .*version 9/,
  );
  expect(await failure("false")).toMatch(/^KERNEL_START: .*false.*exited with status 1/);

  const old = folderWith({
    "sitecustomize.py": "import sys; sys.version_info = (3, 9, 1); sys.version = '3.9.1 (main)'",
  });
  await expect(bareKernel({ env: { PYTHONPATH: old } })).rejects.toMatchObject({
    code: "PYTHON_TOO_OLD",
    message: expect.stringMatching(/is Python 3\.9\.1, .* 3\.10 or later/),
  });
});

test("a virtual environment in the home folder works, editable installs too, and the rest of home is unseen", async (context) => {
  needs(context, "cpython", "bubblewrap");
  const home = folderWith({
    ".ssh/key": "secret",
    "project/.env": "secret",
    "project/src/by_path.py": "",
    "other/by_finder/__init__.py": "",
  });
  const site = makeVenv(path.join(home, "venv"));
  writeFileSync(path.join(site, "installed.py"), "");
  writeFileSync(path.join(site, "paths.pth"), `${home}/project/src\n${home}\nimport __editable___other_finder\n`);
  writeFileSync(
    path.join(site, "__editable___other_finder.py"),
    `print("noise"); MAPPING = {'by_finder': '${home}/other/by_finder'}`,
  );
  const shim = script(`exec ${home}/venv/bin/python "$@"`);
  vi.stubEnv("HOME", home);
  for (const given of [path.join(home, "venv"), shim]) {
    const { result, error } = await run(
      await bareKernel({ python: given, sandbox: "required" }),
      `import installed, by_path, os, sys
result = [sys.prefix, *(os.path.exists("${home}/" + name) for name in ["other/by_finder/__init__.py", ".ssh", "project/.env"])]`,
    );
    expect({ result, error }).toEqual({ result: [path.join(home, "venv"), true, false, false], error: undefined });
  }
});

test("a virtual environment in the workspace is read-only, and an editable source there is not", async (context) => {
  needs(context, "cpython", "bubblewrap");
  const workspace = tempFolder();
  const site = makeVenv(path.join(workspace, ".venv"));
  mkdirSync(path.join(workspace, "src"));
  writeFileSync(path.join(site, "project.pth"), `${workspace}/src`);
  const kernel = await bareKernel({ python: path.join(workspace, ".venv"), workspace, sandbox: "required" });
  expect((await run(kernel, "open('src/new.py', 'w').close(); import new")).error).toBeUndefined();
  expect((await run(kernel, `open("${site}/new.pth", "w")`)).error).toMatch(/Read-only file system/);
});

test("a confined kernel reaches the host's loopback only with allowNetwork", async (context) => {
  needs(context, "cpython", "bubblewrap");
  const server = createServer((socket) => socket.end("hello")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const code = `import socket; result = socket.create_connection(("localhost", ${port})).recv(5).decode()`;
  expect((await run(await bareKernel({ sandbox: "required" }), code)).error).toMatch(/Error/);
  expect((await run(await bareKernel({ sandbox: "required", allowNetwork: true }), code)).result).toBe("hello");
});

test.for([
  ["passes its arguments on", 'exec "$@"'],
  ["prints a banner and joins them for a shell, as ssh does", 'echo Welcome; cat | sh -c "$*"'],
])("a launcher that %s", async ([, text]) => {
  vi.stubEnv("PLANTED_API_KEY", "secret");
  const workspace = tempFolder();
  const kernel = await bareKernel({ launcher: [script(text!)], sandbox: "auto", env: { GIVEN: "it's é" }, workspace });
  const { result } = await run(
    kernel,
    "import os, sys; result = [os.getcwd(), os.getenv('GIVEN'), os.getenv('PLANTED_API_KEY'), sys.flags.hash_randomization]",
  );
  expect([kernel.sandbox, result]).toEqual(["launcher", [workspace, "it's é", null, 0]]);
  expect((await runInterrupted(kernel, "print('go')\nwhile True: pass")).error).toMatch(/^KeyboardInterrupt/);
  await expect(run(kernel, "os._exit(4)")).rejects.toThrow("exited with status 4");
});

test("a launcher that fails is quoted", async () => {
  const launcher = [script("echo 'no such container' >&2; exit 125")];
  await expect(bareKernel({ launcher })).rejects.toMatchObject({
    code: "KERNEL_START",
    message: expect.stringMatching(/status 125:\nno such container/),
  });
  await expect(bareKernel({ launcher: ["no-such-launcher"] })).rejects.toThrow(/no-such-launcher ENOENT/);
});

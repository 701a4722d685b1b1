// Containment and the deaths of kernels, as a user of Session meets them.
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Session } from "../../src/session/session.js";
import type { SessionOptions } from "../../src/session/types.js";
import { need, python, tempFolder } from "../support/environment.js";
import { firstOutput, folderWith, marked, needs, startHost, withoutBubblewrap } from "./support.js";

async function open(options: SessionOptions): Promise<Session> {
  const session = await Session.open({ python: options.runtime === "cpython" ? python : undefined, ...options });
  onTestFinished(() => session.close());
  return session;
}

const PYTHON = {
  read: (file: string) => `print(open(${JSON.stringify(file)}).read())`,
  write: (file: string) => `with open(${JSON.stringify(file)}, "w") as file: file.write("new")`,
  env: "import os; print(dict(os.environ))",
  bind: (name: string, value: string) => `${name} = ${value}`,
  exit: "import os; os._exit(7)",
  hog: "hog = [bytes([i]) * 10_000_000 for i in range(100)]",
  spin: "sum(range(10**15))",
};
const JAVASCRIPT: typeof PYTHON = {
  read: (file) => `console.log(require("node:fs").readFileSync(${JSON.stringify(file)}, "utf8"))`,
  write: (file) => `require("node:fs").writeFileSync(${JSON.stringify(file)}, "new")`,
  env: "console.log({ ...process.env })",
  bind: (name, value) => `const ${name} = ${value}`,
  exit: "process.exit(7)",
  hog: "const hog = []; for (;;) hog.push(new Array(1e6).fill(0.5))",
  spin: "for (;;);",
};

describe.for([
  ["cpython", "bubblewrap", PYTHON],
  ["pyodide", "bubblewrap", PYTHON],
  ["pyodide", "permissions", PYTHON],
  ["javascript", "bubblewrap", JAVASCRIPT],
  ["javascript", "permissions", JAVASCRIPT],
] as const)("a %s session under %s", ([runtime, level, code]) => {
  test("shows a step no key, no home folder, no state and no other workspace", async (context) => {
    needs(context, runtime, level);
    if (level === "permissions") withoutBubblewrap();
    const root = folderWith({
      "home/key": "SECRET",
      "other/data": "SECRET",
      "work/in": "mine",
      "shared/table": "ours",
    });
    const at = (name: string) => path.join(root, name);
    vi.stubEnv("PLANTED_API_KEY", "SECRET");
    const options = { workspace: at("work"), stateDir: at("state"), readable: [at("shared")], env: { GIVEN: "yes" } };
    const session = await open({ runtime, ...options });
    expect(session.info.sandbox).toBe(level);
    writeFileSync(at("state/note"), "SECRET");
    const allowed = {
      env: code.env,
      own: code.read("in"),
      shared: code.read(at("shared/table")),
      out: code.write("out"),
    };
    const denied = {
      home: code.read(at("home/key")),
      other: code.read(at("other/data")),
      state: code.read(at("state/note")),
      overwrite: code.write(at("shared/table")),
      outside: code.write(at("other/made")),
    };
    for (const [id, source] of Object.entries({ ...allowed, ...denied })) await session.addStep(id, source);

    expect((await session.run()).failed).toEqual(Object.keys(denied));
    expect(JSON.stringify(session.steps())).not.toContain("SECRET");
    expect(session.getStep("env").stdout).toContain("GIVEN");
    expect([readFileSync(at("work/out"), "utf8"), readFileSync(at("shared/table"), "utf8")]).toEqual(["new", "ours"]);
    expect(existsSync(at("other/made"))).toBe(false);
  });

  if (level === "permissions") return;

  test("goes on after an exit, a lack of memory and a step that heeds no interrupt", async (context) => {
    needs(context, runtime, level);
    const session = await open({ runtime, memoryMb: 200 });
    await session.addStep("before", code.bind("x", "20"));
    await session.addStep("exit", code.exit);
    await session.addStep("hog", code.hog);
    await session.addStep("after", code.bind("y", "x + 1"));
    expect((await session.run()).failed).toEqual(["exit", "hog"]);
    expect(session.getStep("exit").error?.message).toContain("7");
    expect(JSON.stringify(session.getStep("hog").error)).toMatch(/MemoryError|out of memory/);
    expect(await session.get("y")).toBe(21);

    const timed = await open({ runtime, timeoutMs: 3000 });
    await timed.addStep("spin", code.spin);
    await timed.addStep("after", code.bind("z", "1"));
    expect((await timed.run()).failed).toEqual(["spin"]);
    expect([timed.getStep("spin").error?.type, await timed.get("z")]).toEqual(["TimeoutError", 1]);
  });
});

test.for(["off", "required"] as const)(
  "a JavaScript step's child process does not outlive a killed host, with the sandbox %s",
  async (sandbox, context) => {
    needs(context, "javascript", sandbox === "off" ? "none" : "bubblewrap");
    need(context, process.platform === "linux", "Linux");
    const { env, count } = marked();
    const source = `require("node:child_process").spawn("sleep", ["300"], { detached: true }); console.log("busy"); for (;;);`;
    const host = startHost(
      "dist/src/session/session.js",
      `const session = await product.Session.open(input.options);
       session.on(({ text }) => text && console.log(text));
       await session.addStep("a", input.source);
       await session.run();`,
      { options: { runtime: "javascript", sandbox, env, workspace: tempFolder(), stateDir: tempFolder() }, source },
    );
    await firstOutput(host);
    expect(count()).toBeGreaterThan(1);
    host.kill("SIGKILL");
    await expect.poll(count, { timeout: 60_000 }).toBe(0);
  },
);

test("a JavaScript step reaches a server under bubblewrap only with allowNetwork, and always without it", async (context) => {
  needs(context, "javascript", "bubblewrap");
  const server = createServer((_, response) => response.end("hello")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const reaches = async (allowNetwork: boolean) => {
    const session = await open({ runtime: "javascript", allowNetwork });
    await session.addStep(
      "get",
      `await (await fetch("http://127.0.0.1:${(server.address() as AddressInfo).port}")).text()`,
    );
    return (await session.run()).ok;
  };
  expect([await reaches(false), await reaches(true)]).toEqual([false, true]);
  withoutBubblewrap();
  expect(await reaches(false)).toBe(true);
});

test("under the permission model a JavaScript step starts no process and no Worker", async () => {
  withoutBubblewrap();
  const session = await open({ runtime: "javascript" });
  await session.addStep("process", `require("node:child_process").execSync("echo")`);
  await session.addStep("worker", `new (require("node:worker_threads").Worker)("", { eval: true })`);
  expect((await session.run()).failed).toEqual(["process", "worker"]);
  expect(session.getStep("worker").error?.message).toContain("cannot start a Worker");
});

test("a session refuses to open without a sandbox that it requires", async () => {
  withoutBubblewrap();
  await expect(Session.open({ sandbox: "required" })).rejects.toMatchObject({ code: "SANDBOX_UNAVAILABLE" });
});

test("memoryMb bounds a JavaScript step's buffers, which lie outside the heap", async () => {
  const session = await open({ runtime: "javascript", memoryMb: 100 });
  await session.addStep("hog", "const kept = Buffer.alloc(400e6, 1); for (;;);");
  await session.run();
  expect(session.getStep("hog").error?.message).toContain("out of memory");
});

import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { outputs, ran } from "./support.js";

const sleep = (ms: number) => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;

test("leftover timers and rejections neither kill the session nor reach another step", async () => {
  const { session, report } = await ran({
    soon: "setTimeout(() => console.log('soon'));",
    late: "let n = 0; setTimeout(() => console.log(n++), 600); setInterval(() => {}, 5);",
    ticks:
      "void (async () => { for await (const _ of require('timers/promises').setInterval(400)) console.log(n++); })();",
    thrown: "setImmediate(() => { throw new Error('in a timer'); });",
    rejected: "Promise.reject(new Error('nobody waits'));",
    next: `${sleep(800)} console.log(n);`,
  });
  expect(report).toMatchObject({ ok: true, warnings: [] });
  expect(outputs(session)).toEqual({ soon: "soon\n", late: "", ticks: "", thrown: "", rejected: "", next: "0\n" });
  expect(session.steps().map(({ stderr }) => stderr)).toEqual([
    "",
    expect.stringContaining("2 timers were cancelled"),
    expect.stringContaining("1 timer was cancelled"),
    expect.stringContaining("Uncaught Error: in a timer"),
    expect.stringContaining("Uncaught Error: nobody waits"),
    "",
  ]);
});

test("a promise that a step keeps is settled before the next step", async () => {
  const { session } = await ran({
    start: "const answer = new Promise((resolve) => setTimeout(resolve, 400, 42)), never = new Promise(() => {});",
    main: `async function main() { ${sleep(400)} console.log("done"); }\nmain();`,
    use: "console.log(await answer);",
  });
  expect(outputs(session)).toEqual({ start: "", main: "done\n", use: "42\n" });
});

test("an exception in a callback fails the step that is waiting for it", async () => {
  const { session } = await ran({ wait: "await new Promise(() => setTimeout(() => { throw new Error('lost'); }));" });
  expect(session.getStep("wait").error).toMatchObject({ message: "lost", frames: [{ step: "wait", line: 1 }] });
});

test("in a file, a rejection that nothing handles is a failure, as is an exit code", async () => {
  const document = { path: "main.js", kind: "script" } as const;
  const { report } = await ran(
    { main: "(async () => { throw new Error('no'); })();", code: "process.exitCode = 2;", fine: "0;" },
    { document },
  );
  expect(report.failed).toEqual(["main", "code"]);
});

test.each([
  ["a promise that never settles", "await new Promise(() => {});"],
  ["an endless chain of timers", `for (;;) { ${sleep(1)} console.log(next()); }`],
  ["an endless loop in a timer", "await new Promise(() => setTimeout(() => { for (;;); }));"],
  ["an endless loop after an await", "await 0; for (;;);"],
])("a timeout ends %s and keeps earlier state", async (_, stuck) => {
  const steps = { make: "const next = ((n) => () => ++n)(0);", first: "next();", stuck };
  const { session } = await ran(steps, { timeoutMs: 2000 });
  expect(session.getStep("stuck").error?.type).toBe("TimeoutError");
  await session.editStep("stuck", `${sleep(20)} console.log(next());`);
  await session.run();
  expect(outputs(session).stuck).toBe("2\n");
});

test("files written through promises, callbacks, handles and streams are undone", async () => {
  const steps = {
    load: "import fs from 'node:fs'; import { appendFile, open } from 'node:fs/promises';",
    promise: "await appendFile('a.txt', 'X');",
    callback: "fs.appendFile('b.txt', 'X', () => {});",
    open: "const handle = await open('c.txt', 'a'), stream = fs.createWriteStream('d.txt', { flags: 'a' });",
    write: "await handle.write('X'); stream.write('X');",
    close: "await handle.close(); stream.end();",
  };
  const { session } = await ran(steps);
  for (const [id, source] of Object.entries(steps)) await session.editStep(id, source.replaceAll("X", "Y"));
  expect(await session.run()).toMatchObject({ ok: true, warnings: [] });
  const { workspace } = session.info;
  expect(fs.readdirSync(workspace).map((name) => fs.readFileSync(path.join(workspace, name), "utf8"))).toEqual([
    ..."YYYY",
  ]);
});

test("a server that a step leaves running serves later steps, and an edit starts a new kernel", async () => {
  const serve = (reply: string) => `const server = require("http").createServer((_, out) => out.end("${reply}"));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));`;
  const ask = "console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text());";
  const { session } = await ran({ serve: serve("one"), ask }, { replayEffects: true });
  expect(session.getStep("ask")).toMatchObject({ stdout: "one\n", effects: expect.arrayContaining(["network"]) });
  await session.editStep("serve", serve("two"));
  expect((await session.run()).warnings).toEqual([expect.stringContaining("left a server")]);
  expect(outputs(session).ask).toBe("two\n");
});

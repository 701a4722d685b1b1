import fs from "node:fs";
import { expect, test } from "vitest";
import { collectOften } from "../support/environment.js";
import { cpython, folders, open, pathIn, printed, read, run, statuses } from "./support.js";

test("a failed step leaves no trace, and blocks the readers of what it binds, assigns into or changed", async (context) => {
  const session = await open(cpython(context), {
    setup: "import os\nassigned = {}\nchanged = []\npassed = [1]",
    bad: "changed.append(1)\nos.environ['K'] = 'v'\nlen(passed)\n1 / 0\nbound = 1\nassigned['k'] = 1",
    bound: "second = bound",
    assigned: "print(assigned)",
    changed: "print(changed)",
    passed: "print(passed)",
    second: "print(second)",
    rebinds: "bound = 2",
    after: "print(bound)",
  });
  const report = await session.run();
  expect(report).toMatchObject({ ok: false, failed: ["bad"], blocked: ["bound", "assigned", "changed", "second"] });
  expect(report.executed).toEqual(["setup", "bad", "passed", "rebinds", "after"]);
  expect(session.getStep("second")).toMatchObject({ status: "pending", blockedBy: ["bad"] });
  expect(session.getStep("bad").error).toMatchObject({ type: "ZeroDivisionError", frames: [{ step: "bad", line: 4 }] });
  expect(await session.get("changed")).toEqual([]);
  await session.editStep("bad", "bound = 1");
  expect(await run(session)).toEqual(["bad", "bound", "assigned", "changed", "second"]);
  expect(session.getStep("second").blockedBy).toBeUndefined();
});

test("it blocks the readers of what its last good version wrote, files included, without executing them", async (context) => {
  const good = "x = 1\nopen('f', 'w').write('1')";
  const session = await open(cpython(context), { a: good, name: "print(x)", file: "print(open('f').read())" });
  await run(session);
  await session.editStep("a", "this is no Python");
  expect(await session.run()).toMatchObject({ executed: ["a"], failed: ["a"], blocked: ["name", "file"] });
  expect(session.getStep("file")).toMatchObject({ status: "stale", blockedBy: ["a"] });
  expect(fs.existsSync(pathIn(session, "f"))).toBe(false);
  await expect(session.get("x")).rejects.toThrow("waits for step a");
  await session.editStep("a", good);
  expect([await run(session), read(session, "f")]).toEqual([[], "1"]);
});

test("the last good version is the one that was last in use, also after reopening", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const session = await open(options, { base: "x = y = 0", a: "x = 1", x: "print(x)", y: "print(y)" });
  for (const source of ["x = 1", "y = 1", "x = 1", "raise ValueError"]) {
    await session.editStep("a", source);
    await session.run();
  }
  await session.close();
  expect((await (await open(options)).run()).blocked).toEqual(["x"]);
});

test("a new step that turns out to read a failed step's file is blocked and rolled back", async (context) => {
  const session = await open(cpython(context), {
    a: "open('f', 'w').write('half')\nraise ValueError",
    b: "open('g', 'w').write('g')\nopen('f').read()",
  });
  const report = await session.run();
  expect(report).toMatchObject({ failed: ["a"], blocked: ["b"] });
  expect(fs.readdirSync(session.info.workspace)).toEqual([]);
});

test("a child process waits for a failed step's files, if it reads them", async (context) => {
  const session = await open(cpython(context), {
    imports: "import os",
    a: "open('f', 'w').write('whole')",
    reader: "os.system('cat f')",
    other: "os.system(':')",
  });
  await run(session);
  await session.editStep("a", "raise ValueError");
  expect(await session.run()).toMatchObject({ executed: ["a"], blocked: ["reader"], reused: ["imports", "other"] });
});

test("a step that turned out to be blocked does not use up what is replayed for a later one", async (context) => {
  const session = await open(cpython(context), {
    make: "g = (n for n in range(3))",
    bad: "open('f', 'w').close()\nraise ValueError",
    blocked: "next(g)\nopen('f').read()",
    rest: "rest = list(g)",
  });
  expect(await session.run()).toMatchObject({ failed: ["bad"], blocked: ["blocked"] });
  expect(await session.get("rest")).toEqual([0, 1, 2]);
});

test("stopOnFailure blocks all later steps, whose results come back without executing", async () => {
  const session = await open({}, { a: "let x = 1", b: "let y = 2" });
  await run(session);
  await session.editStep("a", "throw new Error('no')");
  expect(await session.run({ stopOnFailure: true })).toMatchObject({ failed: ["a"], blocked: ["b"], reused: [] });
  expect(await session.run()).toMatchObject({ executed: ["a"], blocked: [], reused: ["b"] });
});

test("a failure is tried again unless retryFailed is false; force executes whatever the state", async () => {
  const session = await open({}, { a: "let x = 1", b: "x.no.more", c: "x + 1" });
  await session.run();
  expect((await session.run()).reasons).toEqual({ b: { kind: "retry", message: "it failed last time" } });
  expect(await session.run({ retryFailed: false })).toMatchObject({ ok: false, executed: [], failed: ["b"] });
  const forced = await session.run({ retryFailed: false, force: ["a"] });
  expect(forced).toMatchObject({ executed: ["a"], reused: ["c"], reasons: { a: { kind: "forced" } } });
});

test("a step that may raise succeeds with its error, and keeps what it did", async (context) => {
  const session = await open(cpython(context));
  await session.addStep("a", "x = 1\nraise KeyError('k')", { mayRaise: true });
  await session.addStep("b", "y = x + 1");
  await run(session);
  expect(session.getStep("a")).toMatchObject({ status: "success", error: { type: "KeyError" } });
  expect(await session.get("y")).toBe(2);
  await session.editStep("a", session.getStep("a").source, { mayRaise: false });
  expect(await session.run()).toMatchObject({ failed: ["a"], blocked: ["b"] });
});

const CHANGES = "x.append(2)\nopen('f', 'a').write('more')\ny = 1\nprint('looping', flush=True)\n";
const around = (middle: string) => ({
  first: "x = [1]\nopen('f', 'w').write('first')",
  middle: CHANGES + middle,
  needs: "print(y)",
  free: "z = 3",
});

test.for([
  ["a loop", "while True: pass", "TimeoutError", "limit of 1500 ms"],
  [
    "a loop that swallows the interrupt",
    "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
    "TimeoutError",
    "limit",
  ],
  ["an exit", "import os\nos._exit(7)", "KernelDied", "7"],
  ["a segfault", "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)", "KernelDied", "SIGSEGV"],
] as const)("%s fails its step, rolls back, and the session goes on", async ([, source, type, text], context) => {
  const timeoutMs = type === "TimeoutError" ? 1500 : undefined;
  const session = await open({ ...cpython(context), timeoutMs }, around(source));
  expect(await session.run()).toMatchObject({ failed: ["middle"], blocked: ["needs"], replayed: [], cancelled: false });
  expect(session.getStep("middle")).toMatchObject({
    stdout: "looping\n",
    error: { type, message: expect.stringContaining(text) },
  });
  expect([await session.get("x"), await session.get("z"), read(session, "f")]).toEqual([[1], 3, "first"]);
});

test("a cancelled step rolls back and blocks its readers; nothing more executes, and other results stay", async (context) => {
  const session = await open(cpython(context), { ...around("while True: pass"), middle: "", needs: "" });
  await session.addStep("keeps", "open('kept', 'w').write('kept')");
  await run(session);
  await session.setSteps([
    ...Object.entries(around("while True: pass")).map(([id, source]) => ({ id, source })),
    session.getStep("keeps"),
    { id: "new", source: "1" },
  ]);
  const abort = new AbortController();
  void printed(session, "looping").then(() => abort.abort());
  const report = await session.run({ signal: abort.signal });
  expect(report).toMatchObject({
    ok: false,
    cancelled: true,
    executed: ["middle"],
    failed: ["middle"],
    blocked: ["needs"],
  });
  expect(statuses(session)).toMatchObject({ first: "success", free: "success", keeps: "success", new: "pending" });
  expect(session.getStep("middle").error?.type).toBe("Cancelled");
  expect([await session.get("x"), read(session, "f"), read(session, "kept")]).toEqual([[1], "first", "kept"]);
  expect((await session.plan()).reasons.middle?.message).toBe("it was cancelled last time");
});

test("a timeout signal that only the run holds still cancels it", async () => {
  const session = await open({ timeoutMs: 30_000 }, { a: "for (;;);" });
  collectOften();
  expect(await session.run({ signal: AbortSignal.timeout(500) })).toMatchObject({ cancelled: true });
});

test("a run that is cancelled beforehand executes nothing and loses nothing", async () => {
  const session = await open({}, { a: "let x = 1" });
  await run(session);
  await session.addStep("b", "let y = x");
  const report = await session.run({ signal: AbortSignal.abort(), force: ["a"] });
  expect(report).toMatchObject({ ok: false, cancelled: true, executed: [], reused: ["a"] });
  expect(await run(session)).toEqual(["b"]);
});

test("a cancelled replay leaves its step as good as it was", async (context) => {
  const abort = new AbortController();
  let calls = 0;
  const wait = () => (++calls === 2 ? new Promise(() => abort.abort()) : null);
  const session = await open(
    { ...cpython(context), functions: { wait }, replayEffects: true },
    { a: "wait()\ng = (n for n in range(3))", b: "next(g)" },
  );
  await run(session);
  await session.editStep("b", "x = list(g)");
  expect(await session.run({ signal: abort.signal })).toMatchObject({ cancelled: true, failed: [] });
  expect(statuses(session)).toEqual({ a: "success", b: "stale" });
  await run(session);
  expect(await session.get("x")).toEqual([0, 1, 2]);
});

import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { Session } from "../../src/index.js";
import { need } from "../support/environment.js";
import { code, cpython, folders, open, printed, run, statuses } from "./support.js";

test("overlapping calls take turns in the order in which they were made", async () => {
  const session = await open();
  const results = await Promise.allSettled([
    session.addStep("a", "let x = 1"),
    session.run(),
    session.get("x"),
    session.editStep("none", ""),
    session.editStep("a", "let x = 2"),
    session.run(),
    session.run(),
    session.get("x"),
  ]);
  expect(results.map((one) => (one.status === "fulfilled" ? one.value : one.reason.code))).toMatchObject([
    "a",
    { executed: ["a"] },
    1,
    "UNKNOWN_STEP",
    undefined,
    { executed: ["a"] },
    { executed: [] },
    2,
  ]);
});

test("close cancels a run, rolls its step back and keeps the earlier work", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const session = await open(options, {
    a: "x = 1",
    b: "open('f', 'w').close()\nprint('looping', flush=True)\nwhile True: pass",
  });
  const running = session.run();
  await printed(session, "looping");
  await Promise.all([session.close(), session.close()]);
  expect(await running).toMatchObject({ cancelled: true, failed: ["b"] });
  expect(fs.readdirSync(options.workspace)).toEqual([]);
  await expect(session.run()).rejects.toEqual(code("SESSION_CLOSED"));
  expect(() => session.steps()).toThrow(code("SESSION_CLOSED"));
  expect(statuses(await open(options))).toEqual({ a: "success", b: "failed" });
});

test("close ends a kernel that hangs while it saves a value", async (context) => {
  const source = "class Stuck:\n  def __reduce__(self):\n    while True: pass\nx = Stuck()\nprint('made')";
  const session = await open(cpython(context), { source });
  const running = session.run();
  await printed(session, "made");
  await setTimeout(500);
  await session.close();
  expect((await running).executed).toEqual(["source"]);
});

test("a read-only session plans beside the writer, and changes nothing", async () => {
  const place = folders();
  const writer = await open(place, { a: "let x = 1", b: "x + 1" });
  await run(writer);
  const reader = await open({ ...place, readOnly: true });
  await reader.editStep("a", "let x = 2");
  expect(await reader.plan()).toMatchObject({ willRun: ["a"], mightRun: ["b"] });
  await expect(reader.run()).rejects.toEqual(code("READ_ONLY"));
  await writer.close();
  expect((await open(place)).getStep("a")).toMatchObject({ source: "let x = 1", status: "success" });
});

test("opening and closing leaves no descriptor, process or temporary folder behind", async (context) => {
  need(context, fs.existsSync("/proc/self/fd"), "/proc");
  const cycle = async () => {
    await using session = await Session.open({ runtime: "javascript" });
    await session.addStep("a", "let x = 1");
    await run(session);
    return session.info;
  };
  const descriptors = () => fs.readdirSync("/proc/self/fd").length;
  await cycle();
  const before = descriptors();
  for (let n = 0; n < Number(process.env.STEPGRAPH_CYCLES ?? 10); n++) {
    const { workspace, stateDir } = await cycle();
    expect([workspace, stateDir].filter(fs.existsSync)).toEqual([]);
  }
  await expect.poll(descriptors, { timeout: 10_000 }).toBeLessThanOrEqual(before);
});

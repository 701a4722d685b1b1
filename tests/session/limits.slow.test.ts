import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { writeFiles } from "../support/promise.js";
import { cpython, folders, open, run } from "./support.js";

const limit = (name: string) => ({ code: "LIMIT", message: expect.stringContaining(`limits.${name}`) });

test("a source or a value past its limit is refused, with the limit's name", async (context) => {
  const session = await open(
    { ...cpython(context), limits: { sourceBytes: 20, nesting: 3 } },
    { a: "x = [[[[[1]]]]]" },
  );
  await expect(session.addStep("b", "é".repeat(11))).rejects.toMatchObject(limit("sourceBytes"));
  await expect(session.editStep("a", "1".repeat(21))).rejects.toMatchObject(limit("sourceBytes"));
  await expect(session.set("y", [[[[1]]]])).rejects.toMatchObject(limit("nesting"));
  await run(session);
  await expect(session.get("x")).rejects.toThrow("limits.nesting");
});

test("long output keeps its head and its tail", async () => {
  const session = await open(
    { limits: { outputChars: 20 } },
    { a: "for (let n = 1000; n < 2000; n++) console.log(n)" },
  );
  await run(session);
  expect(session.getStep("a").stdout).toBe(
    "1000\n1001\n\n[4980 characters left out: over limits.outputChars]\n1998\n1999\n",
  );
});

test("a step that needs more than memoryMb fails, and the session goes on", async (context) => {
  const session = await open(
    { ...cpython(context), memoryMb: 300 },
    { a: "x = 1", b: "big = b'x' * 900_000_000", c: "y = x + 1" },
  );
  expect((await session.run()).failed).toEqual(["b"]);
  expect(JSON.stringify(session.getStep("b").error)).toMatch(/memory/i);
  expect(await session.get("y")).toBe(2);
});

test("a value past savedValueBytes is rebuilt by replay", async (context) => {
  const options = { ...cpython(context), limits: { savedValueBytes: 1000 }, checkpoints: false };
  const session = await open(options, { a: "big = list(range(5000))", b: "big.pop()" });
  await run(session);
  await session.editStep("b", "n = len(big)");
  expect(await session.run()).toMatchObject({ replayed: ["a"], reasons: { a: { kind: "replay", name: "big" } } });
  expect(await session.get("n")).toBe(5000);
});

test("a step that saves more than the host holds in memory is restored", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const first = await open(options, { a: "a = b'a' * 140_000_000\nb = b'b' * 140_000_000\nc = b'c' * 9_000_000" });
  await run(first);
  await first.close();
  const session = await open(options);
  await session.addStep("b", "counts = [a.count(b'a'), b.count(b'b'), c.count(b'c')]");
  expect([await run(session), await session.get("counts")]).toEqual([["b"], [140e6, 140e6, 9e6]]);
});

test("without tracing, the host lists folders only for a child process, and never packages", async (context) => {
  const session = await open({ ...cpython(context), traceFiles: false }, { a: "open('out', 'w').write('x')" });
  const { workspace } = session.info;
  writeFiles(workspace, {
    "data/f": "",
    "node_modules/p/f": "",
    "env/pyvenv.cfg": "",
    "env/lib/f": "",
    ".git/objects/f": "",
  });
  const spy = vi.spyOn(fs, "readdirSync");
  onTestFinished(() => spy.mockRestore());
  const listed = () =>
    new Set(spy.mock.calls.map(([at]) => path.relative(workspace, String(at))).filter((at) => !at.startsWith("..")));
  await run(session);
  await run(session);
  expect(listed()).toEqual(new Set());
  await session.addStep("b", "import os\nos.system(':')");
  await run(session);
  expect(listed()).toEqual(new Set(["", "data"]));
});

test.for(["cpython", "pyodide"] as const)(
  "an interrupt inside asyncio's own clean-up leaves no event loop running, on %s",
  async (runtime, context) => {
    const stop = `import asyncio, sys
def interrupt(frame, event, function):
    if event == "c_call" and function.__name__ == "_set_running_loop" and asyncio._get_running_loop():
        raise KeyboardInterrupt
sys.setprofile(interrupt)
asyncio.new_event_loop().run_until_complete(asyncio.sleep(0))`;
    const session = await open(runtime === "cpython" ? cpython(context) : { runtime }, { a: stop });
    expect((await session.run()).failed).toEqual(["a"]);
    expect(session.getStep("a").error?.type).toBe("KeyboardInterrupt");
    await session.editStep("a", "import asyncio\nx = asyncio.run(asyncio.sleep(0, 7))");
    await run(session);
    expect(await session.get("x")).toBe(7);
  },
);

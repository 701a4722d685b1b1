import fs from "node:fs";
import path from "node:path";
import { expect, type TestContext, test } from "vitest";
import { hasPython, need } from "../support/environment.js";
import { cpython, filesBelow, folders, open, run } from "./support.js";

const COUNT = 3_000_000;
const MAKE = `import numpy as np\nbig = np.arange(${COUNT})`;
const SUM = (COUNT * (COUNT - 1)) / 2;

function withNumpy(context: TestContext) {
  need(context, hasPython("numpy"), "CPython with numpy");
  return { ...cpython(context), ...folders() };
}

const blobsIn = (stateDir: string) => filesBelow(path.join(stateDir, "blobs", "values"));

test("a value is stored as its step left it, before step-end, whatever the next step does", async (context) => {
  const options = withNumpy(context);
  const first = await open(options, { make: MAKE, spoil: "big[:] = 0\nimport os\nos._exit(1)" });
  const events: string[] = [];
  first.on((event) => {
    if (event.type === "step-start") events.push(event.id);
    if (event.type === "step-end") events.push(`${event.id}: ${blobsIn(options.stateDir).length} chunks`);
  });
  await first.run();
  expect(events).toEqual(["make", "make: 6 chunks", "spoil", "spoil: 6 chunks"]);
  await first.close();

  const session = await open(options, { make: MAKE, sum: "int(big.sum())" });
  expect(await run(session)).toEqual(["sum"]);
  expect(session.getStep("sum").value).toBe(SUM);
});

test("a damaged chunk is found, and stored again by the replay", async (context) => {
  const options = withNumpy(context);
  const first = await open(options, { make: MAKE });
  await run(first);
  await first.close();
  const [chunk = ""] = blobsIn(options.stateDir);
  const content = fs.readFileSync(chunk);
  fs.writeFileSync(chunk, Buffer.alloc(content.length));

  const session = await open(options, { make: MAKE, sum: "int(big.sum())" });
  expect(await session.run()).toMatchObject({ replayed: ["make"], warnings: [expect.stringContaining("damaged")] });
  expect(session.getStep("sum").value).toBe(SUM);
  expect(fs.readFileSync(chunk).equals(content)).toBe(true);
});

test("a write to a large array is seen, whoever makes it and in whichever copy of the kernel", async (context) => {
  const steps = { make: MAKE, write: "big[-1] += 1", sum: "int(big.sum())" };
  const session = await open(withNumpy(context), steps);
  await run(session);
  for (const [source, change] of [
    ["import ctypes\nctypes.memset(big.ctypes.data + 8 * 7, 0, 8)", -7],
    ["open('/dev/zero', 'rb', buffering=0).readinto(big[1_000_000:1_000_001])", -1_000_000],
    ["big[5] = big[5]", 0],
    ["big.resize(9, refcheck=False)\nbig.resize(3_000_000, refcheck=False)", 36 - SUM],
  ] as const) {
    await session.editStep("write", source);
    await run(session);
    expect(session.getStep("sum").value, source).toBe(SUM + change);
    expect(session.getStep("write").mutates, source).toEqual(change ? ["big"] : []);
  }
});

// A first run hashes them while the next step runs. A later execution hashes them at once, and must find the same.
test.for([
  ["an array", "", {}],
  ["an array and a view of it", "half = big[::2]", {}],
  ["an array that is too small for a fork", "big = np.arange(300_000)", {}],
  ["an array in two frames", "import pandas as pd\na = pd.DataFrame({'x': big})\nb = a[['x']]", {}],
  ["an array beside a thread", "", { before: "import threading\nthreading.Timer(999, print).start()" }],
  ["an array that shares with an older value", "box.append(big)", { before: "box = []" }],
  ["an array of a step that may run only once", "", { once: true }],
  ["an array that cannot be saved", "import re\nboth = big, re.match('a', 'a')", { isReplayed: true }],
  ["an array that is too large to save", "", { limits: { savedValueBytes: 1 << 20 }, isReplayed: true }],
] as const)("%s keeps its fingerprint and comes back whole", async ([, more, given], context) => {
  need(context, hasPython("pandas"), "CPython with pandas");
  const { before = "pass", once, limits, isReplayed } = given as Record<string, never>;
  const options = { ...withNumpy(context), limits };
  const make = `${MAKE}\n${more}`;
  const first = await open(options, { before, make, sum: "int(big.max())" });
  await first.editStep("make", make, { once });
  await run(first);
  expect(first.getStep("sum").mutates).toEqual([]);
  await first.editStep("make", `${make}\npass`);
  const forced = await first.run({ force: ["make"] });
  expect(forced).toMatchObject({ ok: true, reused: expect.arrayContaining(["sum"]), warnings: [] });
  await first.undo();
  await first.close();

  const session = await open(options);
  await session.addStep("again", "int(big.max())");
  const { replayed, warnings } = await session.run();
  expect([replayed.includes("make"), warnings]).toEqual([isReplayed ?? false, []]);
  expect(session.getStep("again").value).toBe(session.getStep("sum").value);
});

test("a change by the step that runs while a value is being hashed is seen, also after going back", async (context) => {
  const steps = { make: `${MAKE}\nnumbers = (n for n in range(9))`, write: "next(numbers)\nbig[-1] += 1" };
  const session = await open(withNumpy(context), { ...steps, sum: "int(big.sum())" });
  await run(session);
  expect([session.getStep("write").mutates, session.getStep("sum").value]).toEqual([["big", "numbers"], SUM + 1]);
  await session.editStep("write", "next(numbers)\nbig[-1] += 0");
  expect(await run(session)).toEqual(["write", "sum"]);
  expect([session.getStep("write").mutates, session.getStep("sum").value]).toEqual([["numbers"], SUM]);
});

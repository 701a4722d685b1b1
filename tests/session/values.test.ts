import { expect, test } from "vitest";
import { hasPython, need } from "../support/environment.js";
import { code, cpython, folders, open, run } from "./support.js";

test("get converts Python's values without loss", async (context) => {
  const cases: [string, unknown][] = [
    ["None", null],
    ["True", true],
    ["2**53 - 1", Number.MAX_SAFE_INTEGER],
    ["-2**53 - 1", -(2n ** 53n) - 1n],
    ["10**5000", 10n ** 5000n],
    ["[0.1, -0.0, float('nan'), float('-inf')]", [0.1, -0, Number.NaN, -Infinity]],
    ["'a\\0\\ud800😀'", "a\0\ud800😀"],
    ["b'\\x00\\xff'", new Uint8Array([0, 255])],
    ["bytearray(b'a')", new Uint8Array([97])],
    ["(1, [2, ()])", [1, [2, []]]],
    ["{1, 2}", new Set([1, 2])],
    ["{'$': 'bigint', 'v': '1'}", { $: "bigint", v: "1" }],
    ["{'__proto__': 1}", JSON.parse('{"__proto__": 1}')],
    [
      "{1: 'a', '1': 'b'}",
      new Map<unknown, string>([
        [1, "a"],
        ["1", "b"],
      ]),
    ],
  ];
  const session = await open(cpython(context), { a: cases.map(([source], n) => `v${n} = ${source}`).join("\n") });
  await run(session);
  for (const [n, [source, value]] of cases.entries()) expect(await session.get(`v${n}`), source).toEqual(value);
});

test("arrays become nested lists, and frames records", async (context) => {
  need(context, hasPython("numpy", "pandas"), "CPython with numpy and pandas");
  const source = `import numpy as np, pandas as pd
grid = np.arange(4).reshape(2, 2)
large = np.int64(2**62)
frame = pd.DataFrame({"k": ["a", "b"], "n": [1.5, None]})`;
  const session = await open(cpython(context), { source });
  await run(session);
  expect(await session.get("grid")).toEqual([
    [0, 1],
    [2, 3],
  ]);
  expect(await session.get("large")).toBe(2n ** 62n);
  expect(await session.get("frame")).toEqual([
    { k: "a", n: 1.5 },
    { k: "b", n: Number.NaN },
  ]);
  expect(await session.describe("frame")).toMatchObject({ shape: [2, 2] });
});

test("what has no JavaScript form is an error that names its type, and is left as it was", async (context) => {
  const session = await open(cpython(context), {
    a: "class Point: pass\npoint = [Point()]\nlazy = (n for n in range(3))\nloop = []\nloop.append(loop)",
  });
  await run(session);
  for (const [name, text] of Object.entries({ point: "Point", lazy: "generator", loop: "itself" })) {
    await expect(session.get(name)).rejects.toMatchObject({
      code: "UNCONVERTIBLE",
      message: expect.stringContaining(text),
    });
  }
  await session.addStep("b", "rest = list(lazy)");
  await run(session);
  expect(await session.get("rest")).toEqual([0, 1, 2]);
});

test.for(["javascript", "cpython"])("what is set comes back the same through a %s step", async (runtime, context) => {
  const value = {
    n: [1, 2.5, 2n ** 70n, -0, Infinity],
    s: "é\0",
    b: new Uint8Array([1]),
    set: new Set(["a"]),
    map: new Map([[1, null]]),
    $: true,
  };
  const session = await open(runtime === "cpython" ? cpython(context) : {}, { a: "out = [given]" });
  await session.set("given", value);
  await run(session);
  expect(await session.get("out")).toEqual([value]);
});

test("get restores after reopening, and describe sees a value as a step saw it", async (context) => {
  const options = { ...cpython(context), ...folders() };
  const first = await open(options, { a: "x = [1]", b: "x.append(2)" });
  await run(first);
  await first.close();
  const session = await open(options);
  session.on(({ type }) => expect(type).not.toBe("step-start"));
  expect(await session.describe("x", { before: "b" })).toMatchObject({ type: "list", preview: "[1]" });
  expect(await session.get("x")).toEqual([1, 2]);
  expect(await session.run()).toMatchObject({ executed: [], warnings: [] });
});

test("get replays what was not saved, past new steps but not past stale ones", async (context) => {
  const options = { ...cpython(context), ...folders(), limits: { savedValueBytes: 1000 } };
  let session = await open(options, { a: "n = 5000", b: "big = 'x' * n" });
  await run(session);
  await session.close();
  session = await open(options);
  await session.addStep("new", "big = None");
  expect(await session.get("big")).toHaveLength(5000);
  expect(session.getStep("new").status).toBe("pending");
  await session.close();
  session = await open(options);
  await session.editStep("a", "n = 6000");
  await expect(session.get("big")).rejects.toEqual(code("NOT_RUN"));
  expect(await run(session)).toEqual(["a", "b", "new"]);
});

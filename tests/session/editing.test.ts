import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { Session, type SessionEvent } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";
import { code, cpython, folders, open, run, statuses } from "./support.js";

const CHAIN = { a: "let x = 10", b: "let y = x % 2", c: "console.log(y)", other: "let z = 1" };

test("changes execute nothing, and statuses follow them", async () => {
  const session = await open({}, CHAIN);
  expect(new Set(Object.values(statuses(session)))).toEqual(new Set(["pending"]));
  expect(await run(session)).toEqual(["a", "b", "c", "other"]);
  await session.editStep("a", "let x = 11");
  expect(statuses(session)).toEqual({ a: "stale", b: "stale", c: "stale", other: "success" });
  expect([session.getStep("c").stdout, await session.get("x")]).toEqual(["0\n", 10]);
  await session.editStep("a", CHAIN.a);
  expect(new Set(Object.values(statuses(session)))).toEqual(new Set(["success"]));
  expect(await run(session)).toEqual([]);
});

test("an unchanged value stops the re-run, and each executed step has its reason", async () => {
  const session = await open({}, CHAIN);
  expect((await session.run()).reasons.a).toEqual({ kind: "new", message: "it is new" });
  await session.editStep("a", "let x = 12");
  expect(await session.plan()).toMatchObject({ willRun: ["a"], mightRun: ["b", "c"], reused: ["other"], blocked: [] });
  const report = await session.run();
  expect(report).toMatchObject({ ok: true, executed: ["a", "b"], reused: ["c", "other"], replayed: [], failed: [] });
  expect(report.reasons).toEqual({
    a: { kind: "edited", message: "it was edited" },
    b: { kind: "input-changed", name: "x", step: "a", message: "`x` changed in step a" },
  });
});

test("a revert executes nothing, and until the run the readers that show other results are stale", async () => {
  const session = await open({}, CHAIN);
  await run(session);
  await session.editStep("a", "let x = 11");
  await run(session);
  await session.editStep("a", CHAIN.a);
  expect(statuses(session)).toEqual({ a: "stale", b: "stale", c: "stale", other: "success" });
  expect(await run(session)).toEqual([]);
  expect([session.getStep("c").stdout, await session.get("y")]).toEqual(["0\n", 0]);
});

test("inserting, moving and removing give what the new order gives", async (context) => {
  const session = await open(cpython(context), { one: "x = [1]", show: "print(x)" });
  const shown = async () => [await run(session), session.getStep("show").stdout];
  await shown();
  expect(await session.addStep("grow", "x.append(2)", { before: "show" })).toBe("grow");
  expect(await shown()).toEqual([["grow", "show"], "[1, 2]\n"]);
  await session.moveStep("grow");
  expect(await shown()).toEqual([[], "[1]\n"]);
  expect(await session.get("x")).toEqual([1, 2]);
  await session.removeStep("grow");
  await run(session);
  expect(await session.get("x")).toEqual([1]);
  await session.moveStep("show", { before: "one" });
  expect((await session.run()).failed).toEqual(["show"]);
});

test("the order survives many insertions at one place, and reopening", async () => {
  const place = folders();
  const session = await open(place, { first: "", last: "" });
  const ids = Array.from({ length: 80 }, (_, n) => `s${n}`);
  for (const id of ids) await session.addStep(id, "", { before: "last" });
  await session.close();
  expect((await open(place)).steps().map(({ id }) => id)).toEqual(["first", ...ids, "last"]);
});

test("a step says what it read, wrote, mutated and showed", async (context) => {
  const session = await open(cpython(context), {
    a: "items = [1]\nn = 2",
    b: "import sys\nitems.append(n)\nm = 3\nprint('out')\nprint('err', file=sys.stderr)\nitems",
  });
  await run(session);
  const step = session.getStep("b");
  expect(step).toMatchObject({ stdout: "out\n", stderr: "err\n", repr: "[1, 2]", mutates: ["items"], effects: [] });
  expect(step.reads).toEqual(expect.arrayContaining(["items", "n"]));
  expect(step.writes.toSorted()).toEqual(["m", "sys"]);
  expect(session.edges()).toEqual([{ from: "a", to: "b", names: ["items", "n"] }]);
  expect(session.variables().sort()).toEqual(["items", "m", "n", "sys"]);
});

test("an input comes before the first step, and changing it makes only its readers stale", async (context) => {
  const session = await open(cpython(context), { use: "print(limit)", other: "k = 1" });
  const limit = [5];
  const setting = session.set("limit", limit);
  limit.push(6);
  await setting;
  expect([await session.get("limit"), session.inputs()]).toEqual([[5], { limit: [5] }]);
  expect(await run(session)).toEqual(["use", "other"]);
  await session.set("limit", [5]);
  expect(await run(session)).toEqual([]);
  await session.set("limit", 7);
  expect(statuses(session)).toEqual({ use: "stale", other: "success" });
  expect((await session.run()).reasons).toEqual({
    use: { kind: "input-changed", name: "limit", message: "`limit` changed" },
  });
  await session.addStep("drop", "del limit");
  await run(session);
  await expect(session.get("limit")).rejects.toEqual(code("UNKNOWN_NAME"));
  await session.unset("limit");
  expect((await session.run()).failed).toEqual(["use", "drop"]);
});

test("events come in order, and a listener that throws harms nothing", async () => {
  const session = await open({}, { a: "let x = 1", b: "console.log(x); let y = x.no.more", c: "y" });
  const events: SessionEvent[] = [];
  const stop = session.on((event) => events.push(event));
  session.on((event) => {
    if (event.type === "step-start") throw new Error(`saw ${session.getStep(event.id).status}`);
  });
  const { warnings } = await session.run();
  expect(events).toMatchObject([
    { type: "step-start", id: "a", reason: { kind: "new" } },
    { type: "step-end", id: "a", status: "success" },
    { type: "step-start", id: "b" },
    { type: "output", id: "b", stream: "stdout", text: "1\n" },
    { type: "step-end", id: "b", status: "failed" },
    { type: "step-blocked", id: "c", reason: { by: ["b"] } },
  ]);
  expect(warnings).toContain("A listener threw: Error: saw executing");
  stop();
  await session.run();
  expect(events).toHaveLength(6);
});

test("any text is an id or a source, and comes back as it was", async () => {
  const place = folders();
  const steps = ["__proto__", "constructor", "a'\"; --", "阶段 😀"].map((id) => ({
    id,
    source: "console.log('\0é') // \ud800",
  }));
  const session = await open(place);
  await session.setSteps(steps);
  expect(session.definitions()).toEqual(steps);
  expect(Object.keys((await session.run()).reasons)).toEqual(steps.map(({ id }) => id));
  await session.close();
  expect((await open(place)).steps()).toMatchObject(
    steps.map((step) => ({ ...step, stdout: "\0é\n", status: "success" })),
  );
});

test("a bad argument is a coded error and changes nothing", async () => {
  const session = await open({}, { a: "1" });
  const bad = (value: unknown) => value as never;
  const calls: [string, Promise<unknown>][] = [
    ["DUPLICATE_STEP", session.addStep("a", "2")],
    [
      "DUPLICATE_STEP",
      session.setSteps([
        { id: "b", source: "" },
        { id: "b", source: "" },
      ]),
    ],
    ["UNKNOWN_STEP", session.addStep("b", "2", { before: "none" })],
    ["UNKNOWN_STEP", session.editStep("none", "2")],
    ["UNKNOWN_STEP", session.moveStep("a", { before: "none" })],
    ["UNKNOWN_STEP", session.removeStep("none")],
    ["UNKNOWN_STEP", session.run({ force: ["none"] })],
    ["UNKNOWN_NAME", session.get("none")],
    ["UNCONVERTIBLE", session.set("f", () => 1)],
    ["BAD_ARGUMENT", session.addStep("", "2")],
    ["BAD_ARGUMENT", session.addStep("b", bad(undefined))],
    ["BAD_ARGUMENT", session.addStep("b", "", bad(null))],
    ["BAD_ARGUMENT", session.editStep("a", "2", { once: bad("no") })],
    ["BAD_ARGUMENT", session.setSteps(bad({ a: "1" }))],
    ["BAD_ARGUMENT", session.setSteps([bad(null)])],
    ["BAD_ARGUMENT", session.set("no name", 1)],
    ["BAD_ARGUMENT", session.run({ force: bad("a") })],
    ["BAD_ARGUMENT", session.run({ signal: bad(new AbortController()) })],
  ];
  expect(await Promise.all(calls.map(([, call]) => call.catch((error) => error)))).toEqual(
    calls.map(([name]) => code(name)),
  );
  for (const call of [session.getStep, session.history, session.slice]) {
    expect(() => call.call(session, "none")).toThrow(code("UNKNOWN_STEP"));
  }
  expect(() => session.on(bad("output"))).toThrow(code("BAD_ARGUMENT"));
  expect(session.steps()).toMatchObject([{ id: "a", source: "1", status: "pending" }]);
});

test("a bad option is named", async () => {
  const folder = tempFolder();
  fs.writeFileSync(path.join(folder, "file"), "");
  const cases: [object, string][] = [
    [{ runtime: "ruby" }, "runtime"],
    [{ sandbox: true }, "sandbox"],
    [{ timeoutMs: Number.NaN }, "timeoutMs"],
    [{ memoryMb: -1 }, "memoryMb"],
    [{ env: { PORT: 80 } }, "env.PORT"],
    [{ readable: "data" }, "readable"],
    [{ limits: { size: 1 } }, "size"],
    [{ workspace: path.join(folder, "file") }, "workspace"],
    [{ workspace: path.join(folder, "..inner"), stateDir: folder }, "state folder"],
    [{ readOnly: true }, "stateDir"],
  ];
  for (const [options, name] of cases) {
    await expect(Session.open(options)).rejects.toMatchObject({
      code: "BAD_ARGUMENT",
      message: expect.stringContaining(name),
    });
  }
});

test("a step calls the host's functions, whose errors it can catch", async (context) => {
  const functions = {
    add: async ({ args, named }: { args: readonly unknown[]; named: Record<string, unknown> }) =>
      Number(args[0]) + Number(named.to),
    refuse: () => Promise.reject(new Error("not today")),
  };
  const source = "print(add(1, to=2))\ntry:\n  refuse()\nexcept Exception as e:\n  print(e)";
  const session = await open({ ...cpython(context), functions }, { a: source });
  await run(session);
  expect(session.getStep("a").stdout).toMatch(/^3\n.*not today/);
});

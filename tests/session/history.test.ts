import fs from "node:fs";
import { expect, test } from "vitest";
import { tempFolder } from "../support/environment.js";
import { code, cpython, folders, open, read, run, statuses, write } from "./support.js";

test("every version of a step is kept, through reopening and removal", async () => {
  const place = folders();
  const first = await open(place, { a: "1" });
  for (const source of ["2", "2", "3"]) await first.editStep("a", source);
  await first.removeStep("a");
  await first.close();
  const session = await open(place);
  const sources = () => session.history("a").map(({ source }) => source);
  expect(sources()).toEqual(["1", "2", "3"]);
  await session.undo();
  expect(sources()).toEqual(["1", "2", "3"]);
});

test("undo takes back each kind of change in turn, and results come back without executing", async () => {
  const place = folders();
  let session = await open(place);
  const states: unknown[] = [];
  const state = () => [session.inputs(), session.steps().map(({ id, source, stdout }) => [id, source, stdout])];
  for (const change of [
    () => session.set("n", 1),
    () => session.addStep("a", "console.log(n)"),
    () => session.addStep("b", "n += 1"),
    () => session.moveStep("b", { before: "a" }),
    () => session.editStep("b", "n += 2"),
    () => session.set("n", 5),
    () => session.removeStep("b"),
    () => session.setSteps([{ id: "c", source: "3" }]),
  ]) {
    states.push(state());
    await change();
    await run(session);
  }
  await session.close();
  session = await open(place);
  for (const earlier of states.reverse()) {
    expect([await session.undo(), await run(session), state()]).toEqual([true, [], earlier]);
  }
  expect(await session.undo()).toBe(false);
});

test("a fork executes nothing, and neither side sees the other's changes", async (context) => {
  const parent = await open(cpython(context), {
    make: "x = list(range(99999))",
    log: "open('log', 'a').write('a')",
    sum: "n = len(x)",
  });
  write(parent, "log", "0");
  await run(parent);
  await using fork = await parent.fork();
  expect([statuses(fork), await run(fork)]).toEqual([statuses(parent), []]);
  await fork.editStep("log", "open('log', 'a').write('b')");
  await fork.editStep("sum", "x.clear()");
  expect([await run(fork), await run(parent)]).toEqual([["log", "sum"], []]);
  expect([read(fork, "log"), read(parent, "log"), await parent.get("n")]).toEqual(["0b", "0a", 99999]);
  await parent.close();
  expect(fs.existsSync(parent.info.workspace)).toBe(false);
  await fork.undo();
  expect([await run(fork), await fork.get("x")]).toEqual([[], expect.objectContaining({ length: 99999 })]);
});

test("a fork does not write into its parent's workspace by a remembered path", async (context) => {
  const parent = await open(cpython(context), { a: "import os\ntarget = os.path.abspath('out')" });
  await run(parent);
  await using fork = await parent.fork();
  await fork.addStep("b", "open(target, 'w').write('fork')");
  await run(fork);
  expect([read(fork, "out"), fs.readdirSync(parent.info.workspace)]).toEqual(["fork", []]);
});

test("a fork goes only into empty folders, and can be reopened there", async () => {
  const parent = await open({}, { a: "let x = 1" });
  await run(parent);
  const place = folders();
  await (await parent.fork(place)).close();
  await expect(parent.fork({ stateDir: place.stateDir })).rejects.toEqual(code("BAD_ARGUMENT"));
  const full = tempFolder();
  fs.writeFileSync(`${full}/mine`, "");
  await expect(parent.fork({ workspace: full })).rejects.toEqual(code("BAD_ARGUMENT"));
  expect(await (await open(place)).get("x")).toBe(1);
});

test("a slice follows variables, mutation, files and interpreter state, and reproduces its step", async (context) => {
  const session = await open(cpython(context), {
    imports: "import os, random",
    overwritten: "x = [0]",
    make: "x = [1]",
    unrelated: "y = 2\nopen('other', 'w').close()",
    looks: "print(x)",
    grow: "x.append(2)",
    seed: "random.seed(1)",
    folder: "os.mkdir('out')",
    file: "open('out/f', 'w').write('f')",
    goal: "print(x, random.random(), open('out/f').read())",
    later: "x.append(3)",
  });
  await run(session);
  const slice = session.slice("goal");
  expect(slice.map(({ id }) => id)).toEqual(["imports", "make", "grow", "seed", "folder", "file", "goal"]);
  const alone = await open(cpython(context));
  await alone.setSteps(slice);
  await run(alone);
  expect(alone.getStep("goal").stdout).toBe(session.getStep("goal").stdout);
});

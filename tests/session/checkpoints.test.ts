import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { describe, expect, type TestContext, test } from "vitest";
import type { Session, SessionOptions } from "../../src/index.js";
import { need } from "../support/environment.js";
import { cpython, open, read, run } from "./support.js";

/** Slow enough for a checkpoint to pay. */
const SLOW = "import time\ntime.sleep(0.06)";
const DATABASE = `${SLOW}
import sqlite3
db = sqlite3.connect(":memory:")
db.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")`;
const NUMBERS = `${SLOW}\nnumbers = (n for n in range(9))`;

async function start(context: TestContext, steps: Record<string, string>, options: SessionOptions = {}) {
  need(context, process.platform === "linux", "Linux");
  const session = await open({ ...cpython(context), ...options }, steps);
  await session.run();
  return session;
}

async function edit(session: Session, id: string, source: string): Promise<readonly string[]> {
  await session.editStep(id, source);
  return (await session.run()).executed;
}

describe("going back", () => {
  test("a checkpoint is resumed any number of times, also after a failure", async (context) => {
    const session = await start(context, { load: DATABASE, query: "db.execute('SELECT wrong FROM t')" });
    expect(session.getStep("query").error?.message).toContain("no such column");
    for (const n of [3, 4, 5]) {
      const source = `db.execute("INSERT INTO t VALUES (${n})")\ndb.execute("SELECT sum(n) FROM t").fetchone()[0]`;
      expect(await edit(session, "query", source)).toEqual(["query"]);
      expect(session.getStep("query").value).toBe(3 + n);
    }
  });

  test("without checkpoints the same edit replays", async (context) => {
    const session = await start(context, { make: NUMBERS, take: "next(numbers)" }, { checkpoints: false });
    expect(await edit(session, "take", "next(numbers) + 1")).toEqual(["make", "take"]);
  });

  test.for([
    ["crashes", "import ctypes\nnext(numbers)\nctypes.string_at(0)", "KernelDied"],
    ["exits", "import os\nnext(numbers)\nos._exit(3)", "KernelDied"],
    ["has to be killed", "next(numbers)\nsum(range(10**15))", "TimeoutError"],
  ])("a checkpoint outlives a worker that %s", async ([, source, type], context) => {
    const session = await start(context, { make: NUMBERS, take: "next(numbers)" }, { timeoutMs: 700 });
    expect(await edit(session, "take", source as string)).toEqual(["take"]);
    expect(session.getStep("take").error?.type).toBe(type);
    expect(await edit(session, "take", "next(numbers) + 10")).toEqual(["take"]);
    expect(session.getStep("take").value).toBe(10);
  });

  test("a value that may not be made again is not left behind", async (context) => {
    const session = await start(context, { make: NUMBERS, take: "first = next(numbers)" });
    await session.addStep("unique", "letters = (c for c in 'abc')", { once: true });
    await session.addStep("both", "first, next(letters)");
    await session.editStep("both", "first");
    await run(session);
    await session.editStep("take", "first = next(numbers) + 5");
    await session.editStep("both", "[first, next(letters)]");
    await run(session);
    expect(session.getStep("both").value).toEqual([5, "a"]);
  });
});

describe("a resumed copy does not differ", () => {
  test("in file offsets, the state of random, or shared memory", async (context) => {
    const make = `${NUMBERS}
import mmap, os, random
open("lines.txt", "w").write("abcdef")
file = open("lines.txt", "rb", buffering=0)
memory = mmap.mmap(-1, 10)
random.seed(1)
os.register_at_fork(after_in_child=lambda: print("forked"))`;
    const use = "next(numbers)\nmemory[0] += 1\nprint(file.read(2), memory[0], random.random())";
    const session = await start(context, { make, use });
    const { stdout } = session.getStep("use");
    expect(stdout).toBe("b'ab' 1 0.13436424411240122\n");
    expect((await session.peek(use)).stdout).toMatch(/^b'cd' 2 /);
    expect((await session.peek(use)).stdout).toMatch(/^b'cd' 2 /);
    expect(await edit(session, "use", `${use} # again`)).toEqual(["use"]);
    expect(session.getStep("use").stdout).toBe(stdout);
  });

  test("but a forced step draws new numbers from an unseeded generator", async (context) => {
    const session = await start(context, {
      make: `${NUMBERS}\nimport random`,
      draw: "next(numbers) + random.random()",
    });
    const { value } = session.getStep("draw");
    expect((await session.run({ force: ["draw"] })).executed).toEqual(["draw"]);
    expect(session.getStep("draw").value).not.toBe(value);
  });

  test("in a file that it writes to", async (context) => {
    const make = `${NUMBERS}\nlog = open("log.txt", "w", buffering=1)\nprint("start", file=log)`;
    const session = await start(context, { make, use: "print(next(numbers), 'a', file=log)" });
    await edit(session, "use", "print(next(numbers), 'b', file=log)");
    expect(read(session, "log.txt")).toBe("start\n0 b\n");
  });

  test("in a temporary folder", async (context) => {
    const make = `${NUMBERS}\nimport os, tempfile\nfolder = tempfile.mkdtemp()`;
    const use = (name: string) => `next(numbers)\nopen(folder + "/${name}", "w").close()\nos.listdir(folder)`;
    const session = await start(context, { make, use: use("a") });
    await edit(session, "use", use("b"));
    expect(session.getStep("use").value).toEqual(["b"]);
  });

  test("and a step does not find it among its children", async (context) => {
    const session = await start(context, { make: NUMBERS, wait: "import os\nnext(numbers)\nos.wait()" });
    expect(session.getStep("wait").error?.type).toBe("ChildProcessError");
    expect(await edit(session, "wait", "import os\nnext(numbers)\nos.waitpid(-1, 0)")).toEqual(["wait"]);
    expect(session.getStep("wait").error?.type).toBe("ChildProcessError");
  });

  test("in what the C library knows of its thread", async (context) => {
    const use = `import ctypes, signal
next(numbers)
lock, libc = ctypes.create_string_buffer(256), ctypes.CDLL(None)
signal.pthread_kill(__import__("threading").get_ident(), 0)
[libc.pthread_rwlock_rdlock(lock), libc.pthread_rwlock_unlock(lock)]`;
    const session = await start(context, { make: NUMBERS, use });
    expect(await edit(session, "use", `pass\n${use}`)).toEqual(["use"]);
    expect(session.getStep("use").value).toEqual([0, 0]);
  });
});

test.for([
  [
    "a thread",
    "import threading\nthreading.Thread(target=time.sleep, args=[9], name='nap', daemon=True).start()",
    "nap",
  ],
  ["a connection", "import socket\nends = socket.socketpair()", "a connection is open"],
  ["a child process", "import subprocess\nchild = subprocess.Popen(['sleep', '9'])", "child process"],
])("with %s there is no checkpoint, and the reason says so", async ([, source, why], context) => {
  const steps = { imports: "import time", open: source as string, make: NUMBERS, take: "next(numbers)" };
  const session = await start(context, steps);
  await session.editStep("take", "next(numbers) + 1");
  const { reasons } = await session.run();
  expect(reasons.make?.message).toMatch(new RegExp(`No checkpoint was taken, since .*${why}`));
  expect(session.getStep("take").value).toBe(1);
});

test("a checkpoint is dropped before the kernel is killed for its memory", async (context) => {
  const change = (n: number) => `for at in range(0, len(block), 4096): block[at] = ${n}\ntime.sleep(${n && 0.6})`;
  const make = `${SLOW}\nimport mmap\nblock = mmap.mmap(-1, 70_000_000, flags=mmap.MAP_PRIVATE)\n${change(0)}`;
  const session = await start(context, { make, change: change(1) }, { memoryMb: 130 });
  expect(session.getStep("change").status).toBe("success");
  await session.editStep("change", "block[0]");
  expect((await session.run()).reasons.make?.message).toContain("dropped to save memory");
});

test("there are few checkpoints, none for cheap steps, and none after close", async (context) => {
  const mark = `STEPGRAPH_TEST_MARK=${randomUUID()}`;
  const count = () =>
    fs.readdirSync("/proc").filter((pid) => {
      try {
        return /^\d+$/.test(pid) && fs.readFileSync(`/proc/${pid}/environ`, "utf8").includes(mark);
      } catch {
        return false;
      }
    }).length;
  const env = Object.fromEntries([mark.split("=")]);
  const session = await start(context, { a: "items = [1]", b: "items.append(2)" }, { env, sandbox: "off" });
  const without = count();
  expect(without).toBe(2);

  await session.addStep("make", `${SLOW}\nnumbers = (n for n in range(99))`);
  for (let n = 0; n < 12; n++) await session.addStep(`take${n}`, "next(numbers)").then(() => run(session));
  await expect.poll(count).toBe(without + 8);
  await session.close();
  expect(count()).toBe(0);
});

test("a peek in a script shows its value", async (context) => {
  const session = await start(context, { a: "x = 2" }, { document: { path: "script.py", kind: "script" } });
  expect((await session.peek("x + 1")).repr).toBe("3");
});

test("a peek runs in a copy, which may even crash", async (context) => {
  const session = await start(context, {});
  await session.addStep("make", "numbers = (n for n in range(9))", { once: true });
  await run(session);
  expect((await session.peek("next(numbers), next(numbers)")).repr).toBe("(0, 1)");
  expect((await session.peek("import os; os._exit(1)")).error?.type).toBe("KernelDied");
  await session.addStep("take", "next(numbers)");
  expect(await run(session)).toEqual(["take"]);
  expect(session.getStep("take").value).toBe(0);
});

test("values made after two resumptions of one checkpoint are told apart", async (context) => {
  const take = (n: number) => `first = next(numbers) + ${n}`;
  const session = await start(context, { make: NUMBERS, take: take(1) });
  await edit(session, "take", take(2));
  expect(await edit(session, "take", take(1))).toEqual([]);
  expect(await session.get("first")).toBe(1);
});

describe("an edit below a slow statement", () => {
  const HEAD = `import time
print("before", end=" ")
items.append(tick())
open("model.txt", "w").write("trained")
def half(n):
    return n / 0
time.sleep(0.5)
`;

  async function afterSlip(context: TestContext) {
    let ticks = 0;
    const steps = { data: "items = [0]", other: "offset = 10", train: `${HEAD}print(itmes)` };
    const session = await start(context, steps, { functions: { tick: () => ++ticks } });
    expect(session.getStep("train").error?.type).toBe("NameError");
    return session;
  }

  test("does not repeat it, and the step stays one", async (context) => {
    const session = await afterSlip(context);
    expect([await session.get("items"), fs.readdirSync(session.info.workspace)]).toEqual([[0], []]);

    await edit(session, "train", `${HEAD}items.append(7)\nhalf(1)`);
    expect(session.getStep("train").error?.traceback).toMatch(/line 9, in <module>\n.*half\(1\).*return n \/ 0/s);
    expect([await session.get("items"), fs.readdirSync(session.info.workspace)]).toEqual([[0], []]);

    let heard = "";
    session.on((event) => {
      if (event.type === "output") heard += event.text;
    });
    await edit(session, "train", `${HEAD}total = sum(items) + offset\nprint(items, open("model.txt").read())`);
    expect(heard).toBe("before [0, 1] trained\n");
    expect(session.getStep("train")).toMatchObject({
      ...{ status: "success", stdout: heard, mutates: ["items"] },
      reads: expect.arrayContaining(["items", "offset"]),
      writes: expect.arrayContaining(["half", "total"]),
      files: { writes: ["model.txt"] },
    });
    expect([await session.get("total"), read(session, "model.txt")]).toEqual([11, "trained"]);

    await session.removeStep("train");
    await run(session);
    expect([await session.get("items"), fs.readdirSync(session.info.workspace)]).toEqual([[0], []]);
  });

  test("repeats it rather than lose a later value that may not be made again", async (context) => {
    const slow = "import time\ntime.sleep(0.3)\n";
    const session = await start(context, { slow: `${slow}n = 1` });
    await session.addStep("unique", "letters = (c for c in 'abc')", { once: true });
    await run(session);
    await session.addStep("both", "[n, next(letters)]");
    await edit(session, "slow", `${slow}n = 2`);
    expect(session.getStep("both").value).toEqual([2, "a"]);
  });

  test("repeats it if its inputs have changed too", async (context) => {
    const session = await afterSlip(context);
    await session.editStep("data", "items = [5]");
    await edit(session, "train", `${HEAD}print(items)`);
    expect(session.getStep("train").stdout).toBe("before [5, 2]\n");
  });

  test("repeats it if the edit continues that statement", async (context) => {
    const loop = "import time\nfor n in range(2):\n    time.sleep(0.15)\n";
    const session = await start(context, { loop: `${loop}print('end')` });
    await edit(session, "loop", `${loop}    print(n)\nprint('end')`);
    expect(session.getStep("loop").stdout).toBe("0\n1\nend\n");
  });
});

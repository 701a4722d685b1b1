import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/environment.js";
import { bareKernel, folderWith, run, runInterrupted } from "./support.js";

const runtime = "pyodide";

test("asyncio blocks as it does on CPython, and can be interrupted", async () => {
  const kernel = await bareKernel({ runtime });
  const { result } = await run(
    kernel,
    `import asyncio
async def later(seconds, value):
    await asyncio.sleep(seconds)
    return await asyncio.to_thread(str, value)
async def both():
    return await asyncio.gather(later(0.02, 1), later(0, 2))
result = [asyncio.run(both()), asyncio.new_event_loop().run_until_complete(later(0.01, 3))]`,
  );
  expect(result).toEqual([["1", "2"], "3"]);
  // The task is suspended before it prints: asyncio drops one that is interrupted as it starts, and then waits for it.
  const { error } = await runInterrupted(
    kernel,
    `async def forever():
    asyncio.get_running_loop().call_soon(print, "go")
    await asyncio.Event().wait()
asyncio.run(forever())`,
  );
  expect(error).toMatch(/^KeyboardInterrupt/);
});

test("the workspace is the real folder, and the host's changes to it are seen at once", async () => {
  const workspace = tempFolder();
  const at = (name: string) => path.join(workspace, name);
  writeFileSync(at("helper.py"), "answer = 42");
  const kernel = await bareKernel({ runtime, workspace });
  const make = `import helper, os, sqlite3
os.mkdir("out")
with open("out/a.txt", "x") as file: file.write("a")
db = sqlite3.connect("data.db")
db.execute("create table t (x)"); db.execute("insert into t values (?)", [helper.answer]); db.commit(); db.close()
result = sqlite3.connect("data.db").execute("select x from t").fetchall()`;
  expect(await run(kernel, make)).toMatchObject({ result: [[42]], error: undefined });
  expect(readdirSync(workspace).sort()).toEqual(["data.db", "helper.py", "out"]);
  expect(statSync(at("out/a.txt")).mode).toBe(statSync(at("helper.py")).mode);

  for (const name of ["out", "data.db"]) rmSync(at(name), { recursive: true });
  expect(await run(kernel, make)).toMatchObject({ result: [[42]], error: undefined });
  expect(readFileSync(at("out/a.txt"), "utf8")).toBe("a");

  rmSync(at("data.db"));
  mkdirSync(at("data.db"));
  expect((await run(kernel, "result = os.listdir('data.db')")).result).toEqual([]);
});

test("deep recursion is an ordinary error or none", async () => {
  const kernel = await bareKernel({ runtime });
  const cached = "import functools\n@functools.cache\ndef f(n): return n and f(n - 1) + 1\nresult = f(900)";
  expect((await run(kernel, cached)).result).toBe(900);
  expect((await run(kernel, "def g(): g()\ng()")).error).toMatch(/^RecursionError/);
});

test("kernels from one snapshot share string hashes but no random numbers or variables", async () => {
  const probe = `import ctypes, os, random
assert ctypes.pythonapi.Py_IsInitialized() and ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 3)() == 3
result = [hash("a"), random.random(), os.environ.get("WHO")]`;
  const results = [];
  for (const env of [{ WHO: "first" }, {}, {}] as Record<string, string>[]) {
    results.push((await run(await bareKernel({ runtime, env }), probe)).result as unknown[]);
  }
  expect(new Set(results.map(([hash]) => hash)).size).toBe(1);
  expect(new Set(results.map(([, random]) => random)).size).toBe(3);
  expect(results.map(([, , who]) => who)).toEqual(["first", null, null]);
});

test("the least memoryMb starts, and a smaller one is refused", async () => {
  expect((await run(await bareKernel({ runtime, memoryMb: 64 }), "result = 1")).result).toBe(1);
  await expect(bareKernel({ runtime, memoryMb: 20 })).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

test("unconfined, it reads the host's files and its shell runs in the current folder", async () => {
  const outside = folderWith({ "a.txt": "outside" });
  const code = `import os; os.chdir("${outside}"); print(open("a.txt").read()); result = os.system("cat a.txt; exit 2")`;
  expect(await run(await bareKernel({ runtime }), code)).toMatchObject({ stdout: "outside\noutside", result: 512 });
});

test("PYTHONPATH may name a readable folder, even inside a hidden one", async () => {
  const hidden = folderWith({ "site/extra.py": "value = 5" });
  const site = path.join(hidden, "site");
  const kernel = await bareKernel({
    runtime,
    sandbox: "auto",
    hidden: [hidden],
    readable: [site],
    env: { PYTHONPATH: site },
  });
  expect((await run(kernel, "from extra import value as result")).result).toBe(5);
});

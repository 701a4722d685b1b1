import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import { readCached, writeCached } from "../../runtime/cache.js";
import { tempFolder } from "../support/environment.js";
import { bareKernel, folderWith, needs, run } from "./support.js";

test.for([
  ["cpython", "bytecode"],
  ["pyodide", "snapshots"],
] as const)("%s keeps its %s through concurrent starts and damage", async ([runtime, kind], context) => {
  needs(context, runtime);
  const folder = tempFolder();
  vi.stubEnv("STEPGRAPH_CACHE_DIR", folder);
  const start = async () => expect((await run(await bareKernel({ runtime }), "result = 6 * 7")).result).toBe(42);
  await Promise.all([start(), start()]);
  const names = readdirSync(path.join(folder, kind));
  expect(names).toHaveLength(1);
  const file = path.join(folder, kind, names[0]!);
  const first = statSync(file).ino;

  await start();
  expect(statSync(file).ino).toBe(first);

  writeFileSync(file, readFileSync(file).fill(7, 1000, 5000));
  await start();
  expect(statSync(file).ino).not.toBe(first);
});

test("a cache folder that cannot be made is no obstacle", async (context) => {
  needs(context, "cpython");
  vi.stubEnv("STEPGRAPH_CACHE_DIR", path.join(folderWith({ file: "" }), "file", "cache"));
  expect((await run(await bareKernel({ sandbox: "auto" }), "result = 1")).result).toBe(1);
});

test("bytecode that another version of Python left is replaced", async (context) => {
  needs(context, "cpython");
  const folder = tempFolder();
  vi.stubEnv("STEPGRAPH_CACHE_DIR", folder);
  await bareKernel({ runtime: "cpython" });
  const name = `bytecode/${readdirSync(path.join(folder, "bytecode"))[0]}`;
  const own = await readCached(name);
  await writeCached(name, Buffer.from("of another version"));
  expect((await run(await bareKernel({ runtime: "cpython" }), "result = 6 * 7")).result).toBe(42);
  expect((await readCached(name))?.subarray(0, 20)).toEqual(own?.subarray(0, 20));
});

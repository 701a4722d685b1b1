import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";

const output = async (name: string) =>
  (await promisify(execFile)(process.execPath, [packagePath("examples", name)])).stdout;

test("the demo reuses the simulation, and gets back what the first run trimmed away", async () => {
  const [first, second] = (await output("demo.mjs")).split("After editing");
  expect(first).toContain("99509 waits");
  expect(second).toMatch(/ran limit.*\n.*ran trim.*\n.*ran report.*\n +reused seed, simulate\n +99975 waits/);
});

test("a caller's own executor is told what to execute", async () => {
  expect((await output("own-executor.mjs")).trim().split("\n")).toEqual([
    "executed prices, rate, extra, total; the total is 90",
    "executed rate, total; the total is 135",
    "executed prices, extra, total; the total is 150",
  ]);
});

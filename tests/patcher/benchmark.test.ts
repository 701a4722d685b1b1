import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package-root.js";

test("the benchmark seeds its faults, and the diagnosis finds those of a development program", {
  timeout: 300_000,
}, async () => {
  const script = packagePath("benchmarks/diagnosis.mjs");
  const { stdout } = await promisify(execFile)(process.execPath, [
    script,
    "--set",
    "development",
    "--program",
    "inventory",
    "--probe",
    "0",
  ]);
  const countsOf = (method: string) =>
    stdout
      .split("\n")
      .find((row) => row.includes(method))
      ?.match(/\d+/g)
      ?.slice(1);
  const [faults, , topThree] = countsOf("diagnose")!;
  expect([faults, topThree]).toEqual(["10", "10"]);
  expect(countsOf("step that raised")).toEqual(["10", "5", "5"]);
});

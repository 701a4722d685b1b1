import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { onTestFinished, type TestContext } from "vitest";

/** The CPython that tests use. CI points it at a virtual environment with the data packages. */
export const python = process.env.STEPGRAPH_TEST_PYTHON ?? "python3";

/** For the slow tier: an interpreter with the heavy libraries of .ci/requirements-full.txt. */
export const fullPython = process.env.STEPGRAPH_TEST_FULL_PYTHON ?? python;

/** Whether an interpreter is CPython 3.10 or later and has these packages. */
export function hasPackages(interpreter: string, ...packages: string[]): boolean {
  const check =
    "import sys, importlib.util as u; assert sys.version_info >= (3, 10) and all(map(u.find_spec, sys.argv[1:]))";
  return spawnSync(interpreter, ["-c", check, ...packages]).status === 0;
}

export const hasPython = (...packages: string[]): boolean => hasPackages(python, ...packages);

/** Skips the test, saying why, when something is absent. In CI nothing may be absent. */
export function need(context: Pick<TestContext, "skip">, present: boolean, what: string): void {
  if (present) return;
  if (process.env.CI) throw new Error(`CI must provide ${what}`);
  context.skip(`needs ${what}`);
}

/** A new folder, removed when the current test ends. */
export function tempFolder(): string {
  const folder = realpathSync(mkdtempSync(path.join(tmpdir(), "stepgraph-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Collects garbage every few milliseconds until the current test ends. */
export function collectOften(): void {
  setFlagsFromString("--expose-gc");
  const timer = setInterval(runInNewContext("gc"), 50);
  onTestFinished(() => clearInterval(timer));
}

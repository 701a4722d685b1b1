import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { TestContext } from "vitest";
import type { Step, StepVersion } from "../../src/index.js";
import { need, python, tempFolder } from "../support/environment.js";
import { unpack } from "./archive.mjs";

interface Fixture {
  readonly madeWith: Readonly<Record<string, string>>;
  /** As the release that made it showed them. */
  readonly steps: readonly Step[];
  readonly history: Readonly<Record<string, readonly StepVersion[]>>;
  /** What each of the program's later steps printed under that release. */
  readonly printed: Readonly<Record<string, string>>;
}

const folders: Record<string, string> = {};

/** `PREFIX` is `sys.prefix`. */
function folderOfPython(name: string): string {
  folders[name] ??= String(spawnSync(python, ["-c", `import sys; print(sys.${name.toLowerCase()}, end="")`]).stdout);
  return folders[name];
}

/** Unpacks a fixture into a folder that is removed when the test ends. */
export function fixture(name: string) {
  const text = fs.readFileSync(path.join(import.meta.dirname, `0.1.0/${name}.json`), "utf8");
  const { files, ...rest } = JSON.parse(text.replace(/@((?:BASE_)?PREFIX)@/g, (_, name) => folderOfPython(name)));
  const folder = tempFolder();
  unpack(files, folder);
  const places = { workspace: path.join(folder, "work"), stateDir: path.join(folder, "state") };
  return { ...(rest as Fixture), folder, places };
}

/** Saved values hold bytecode and pickles, which only the versions that saved them can load. */
export function needVersions(context: TestContext, madeWith: Fixture["madeWith"]): void {
  const { node, python: wanted, ...packages } = madeWith;
  if (node) need(context, node === process.version, `Node.js ${node}, which saved the fixture's values`);
  if (!wanted) return;
  const { stdout } = spawnSync(python, [path.join(import.meta.dirname, "versions.py"), ...Object.keys(packages)]);
  const same = stdout?.length > 0 && isDeepStrictEqual(JSON.parse(String(stdout)), madeWith);
  const pinned = Object.keys(packages).length ? " with the packages of .ci/requirements.txt" : "";
  need(context, same, `CPython ${wanted}${pinned}, which saved the fixture's values`);
}

// Checks the promise: a session's outputs and workspace against a fresh run of its successful steps.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { expect } from "vitest";
import type { Session, SessionOptions, StepDefinition } from "../../src/index.js";
import { python } from "./environment.js";

export type Files = Readonly<Record<string, string>>;
export type Runtime = NonNullable<SessionOptions["runtime"]>;

export const optionsFor = (runtime: Runtime, interpreter = python): SessionOptions =>
  runtime === "cpython" ? { runtime, python: interpreter } : { runtime };

export function writeFiles(folder: string, files: Files = {}): void {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text);
  }
}

/** A database and its journal only by their presence, since their bytes vary. */
export function readFiles(folder: string): Files {
  const names = fs
    .readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((at) => !at.includes("__pycache__"));
  const contentOf = (file: string) => {
    const stats = fs.lstatSync(file);
    if (!stats.isFile()) return stats.isDirectory() ? "<folder>" : `<link to ${fs.readlinkSync(file)}>`;
    if (file.endsWith("-journal")) return "<journal>";
    return fs.readFileSync(file, "latin1").replace(/^SQLite format 3.*/s, "<database>");
  };
  return Object.fromEntries(names.sort().map((name) => [name, contentOf(path.join(folder, name))]));
}

const executables = new Map<string, string>();

/** Past any shim, which is slow and may choose another Python in another folder. */
function executableOf(interpreter: string): string {
  const ask = () => spawnSync(interpreter, ["-c", "import sys; print(sys.executable)"]).stdout.toString().trim();
  if (!executables.has(interpreter)) executables.set(interpreter, ask());
  return executables.get(interpreter) as string;
}

export function freshRun(
  language: "python" | "javascript",
  steps: readonly StepDefinition[],
  files: Files,
  interpreter = python,
) {
  const folder = fs.mkdtempSync(path.join(tmpdir(), "stepgraph-fresh-"));
  const [cwd, resultFile] = [path.join(folder, "work"), path.join(folder, "result.json")];
  try {
    fs.mkdirSync(cwd);
    writeFiles(cwd, files);
    const [command, script] =
      language === "python" ? [executableOf(interpreter), "fresh.py"] : [process.execPath, "fresh.mjs"];
    const ran = spawnSync(command, [path.join(import.meta.dirname, script), resultFile], {
      cwd,
      env: { ...process.env, PYTHONHASHSEED: "0", MPLBACKEND: "Agg" },
      input: JSON.stringify(steps.map(({ id, source }) => ({ id, source }))),
    });
    if (!fs.existsSync(resultFile)) throw new Error(`The oracle died: ${ran.stderr}`);
    const results: Record<string, { stdout: string; error: string | null }> = JSON.parse(
      fs.readFileSync(resultFile, "utf8"),
    );
    return { results, files: readFiles(cwd) };
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/** `files` are what the workspace held before any step, with the changes made from outside since. */
export function expectFresh(session: Session, files: Files, interpreter = python): void {
  const { language, workspace } = session.info;
  const steps = session.steps();
  const good = steps.filter(({ status }) => status === "success");
  const fresh = freshRun(language, good, files, interpreter);
  expect(Object.fromEntries(good.map(({ id, stdout }) => [id, { stdout, error: null }]))).toEqual(fresh.results);
  expect(readFiles(workspace)).toEqual(fresh.files);

  for (const [at, step] of steps.entries()) {
    if (step.status === "success") continue;
    const earlier = steps.slice(0, at);
    if (step.status !== "failed") {
      const failedBefore = earlier.filter(({ status }) => status === "failed").map(({ id }) => id);
      expect(step.blockedBy?.length, `${step.id} is ${step.status}, and blocked by nothing`).toBeGreaterThan(0);
      expect(failedBefore).toEqual(expect.arrayContaining([...(step.blockedBy ?? [])]));
    } else if (step.error?.type !== "KernelDied") {
      const again = freshRun(
        language,
        [...earlier.filter(({ status }) => status === "success"), step],
        files,
        interpreter,
      );
      expect(
        again.results[step.id]?.error,
        `${step.id} succeeds in a fresh run: ${step.error?.traceback}`,
      ).toBeTruthy();
    }
  }
}

/** `describe` is code that prints every variable with its name. It must print what it does after a fresh run. */
export async function expectFreshVariables(session: Session, files: Files, describe: string, interpreter = python) {
  const good = session.steps().filter(({ status }) => status === "success");
  const { results } = freshRun(
    session.info.language,
    [...good, { id: "variables", source: describe }],
    files,
    interpreter,
  );
  const { stdout, error } = await session.peek(describe);
  expect({ stdout, error: error?.traceback ?? null }).toEqual(results.variables);
  expect(stdout).not.toBe("");
}

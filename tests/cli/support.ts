import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, type TestContext } from "vitest";
import { packagePath } from "../../src/base/package-root.js";
import type { RunReport, Step } from "../../src/index.js";
import type { Difference } from "../../src/report/outcome.js";
import { fullPython, hasPackages, hasPython, need, python, tempFolder } from "../support/environment.js";

export type JsonReport = RunReport & { steps: Step[]; differences?: Difference[]; varying?: Difference[] };
type Environment = Record<string, string>;

/** A folder of files in which to call the built command. */
export class Project {
  readonly folder = tempFolder();
  /** Follow the arguments of each call. */
  flags: string[] = [];

  constructor(files: Record<string, string> = {}) {
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  path(name: string): string {
    return path.join(this.folder, name);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  write(name: string, text: string): void {
    mkdirSync(path.dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  edit(name: string, from: string, to: string): void {
    expect(this.read(name)).toContain(from);
    this.write(name, this.read(name).replace(from, to));
  }

  start(args: string[], env: Environment = {}) {
    const child = spawn(process.execPath, [packagePath("dist/src/cli/main.js"), ...args, ...this.flags], {
      cwd: this.folder,
      env: { ...process.env, VIRTUAL_ENV: "", CONDA_PREFIX: "", ...env },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        output[stream] += text;
      });
    }
    const ended = new Promise<typeof output & { status: number | null }>((resolve) =>
      child.on("close", (status) => resolve({ ...output, status })),
    );
    return { child, output, ended };
  }

  call(...args: string[]) {
    return this.start(args).ended;
  }

  async json<T = JsonReport>(...args: string[]): Promise<T> {
    const { stdout, stderr } = await this.call(...args, "--json");
    expect(stdout, stderr).not.toBe("");
    return JSON.parse(stdout);
  }
}

export function onCPython(context: TestContext, files: Record<string, string>, ...packages: string[]): Project {
  need(context, hasPython(...packages), ["CPython", ...packages].join(", "));
  const project = new Project(files);
  project.flags = ["--python", python];
  return project;
}

/** For the slow tier. */
export function onFullPython(context: TestContext, files: Record<string, string>, ...packages: string[]): Project {
  need(context, hasPackages(fullPython, ...packages), packages.join(", "));
  const project = new Project(files);
  project.flags = ["--python", fullPython];
  return project;
}

export const cells = (named: Record<string, string>): string =>
  Object.entries(named)
    .map(([marker, code]) => `# %% ${marker}\n${code}\n`)
    .join("\n");

export const PRICES = cells({
  load: 'prices = [10, 30]\nprint("loaded")',
  rate: "rate = 2",
  total: "total = sum(prices) * rate",
  show: "print(total)",
});

export const until = <T>(look: () => T) => expect.poll(look, { timeout: 150_000 });

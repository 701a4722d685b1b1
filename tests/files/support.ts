import { execFileSync } from "node:child_process";
import fs from "node:fs";
import type { TestContext } from "vitest";
import type { DisplacedFile, Session, SessionOptions } from "../../src/index.js";
import { cpython, open } from "../session/support.js";
import { need } from "../support/environment.js";

export type Language = "python" | "javascript";

/** By path: what the trash holds of each, or undefined for one that was left in place. */
export const trashed = (displaced: readonly DisplacedFile[]) =>
  Object.fromEntries(displaced.map((file) => [file.path, file.trash && fs.readFileSync(file.trash, "utf8")]));

const GIT = { GIT_AUTHOR_NAME: "u", GIT_COMMITTER_NAME: "u", EMAIL: "u@example.com", GIT_CONFIG_GLOBAL: "/dev/null" };

export const git = (cwd: string, ...args: string[]): string =>
  execFileSync("git", args, { cwd, encoding: "utf8", env: { ...process.env, ...GIT } });

/** An unconfined session. */
export function openIn(
  context: TestContext,
  language: Language,
  options: SessionOptions,
  steps?: Record<string, string>,
): Promise<Session> {
  const own = { sandbox: "off", env: { PATH: process.env.PATH, ...GIT } } as const;
  return open({ ...(language === "python" && cpython(context)), ...own, ...options }, steps);
}

/** Skips the test where system calls cannot be traced. */
export async function openTraced(...[context, language, options, steps]: Parameters<typeof openIn>): Promise<Session> {
  const session = await openIn(context, language, { ...options, traceFiles: true }, steps);
  need(context, session.info.fileTracking === "system-calls", "Linux with seccomp's user notifications");
  return session;
}

/** A step that prints what a shell command does. */
export const shell = (language: Language, command: string): string =>
  language === "python"
    ? `import subprocess\nprint(subprocess.check_output(${JSON.stringify(command)}, shell=True, text=True), end="")`
    : `void process.stdout.write(require("node:child_process").execSync(${JSON.stringify(command)}))`;

/** Both ways of seeing files, for `describe.for`. */
export const LEVELS = [
  { level: "traced", traceFiles: true },
  { level: "fallback", traceFiles: false },
] as const;

// Runs a shell script under the same confinement, and with the same environment, as a session's kernel.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { StepgraphError } from "../src/base/errors.js";
import { findInterpreter } from "./cpython/interpreter.js";
import { findLayout, fontLists } from "./cpython/layout.js";
import { defaultEnv, FIXED_PYTHON_ENV } from "./environment.js";
import type { KernelOptions } from "./kernel.js";
import type { Command } from "./process.js";
import { inBubblewrap } from "./sandbox/bubblewrap.js";
import { installation } from "./sandbox/mounts.js";
import { sandboxLevel } from "./start.js";

export interface ShellHandlers {
  /** Ends the script and all that it started. */
  readonly signal?: AbortSignal;
  onOutput(stream: "stdout" | "stderr", chunk: Buffer): void;
}

/** How long the pipes may stay open after the exit, held by a process that got away. */
const DRAIN_MS = 500;
/** Bytecode is judged fresh by the second and the size, so a quick edit of a module could go unnoticed. */
const SHELL_ENV = { PYTHONDONTWRITEBYTECODE: "1" };

export const shellQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** Node's permission model confines a kernel, but cannot confine a program that it starts. */
export const canRunShell = (options: Pick<KernelOptions, "runtime" | "sandbox" | "launcher">): boolean =>
  process.platform !== "win32" &&
  sandboxLevel({ ...options, sandbox: options.sandbox === "off" ? "off" : "auto" }) !== "permissions";

/** The script travels on standard input, which has no limit of size and which any launcher passes on unchanged. */
async function plan(options: KernelOptions, script: string): Promise<{ command: Command; input: string }> {
  const { launcher, workspace } = options;
  if (launcher) {
    const env = Object.entries({ ...SHELL_ENV, ...options.env }).map(([name, value]) =>
      shellQuoted(`${name}=${value}`),
    );
    const inner = `exec env -i "PATH=$PATH" "HOME=$HOME" ${env.join(" ")} sh -c ${shellQuoted(script)} </dev/null`;
    const command = {
      argv: [...launcher.map((word) => word.split("{workspace}").join(workspace)), "sh"],
      env: process.env,
      cwd: process.cwd(),
    };
    return { command, input: `cd ${shellQuoted(workspace)} && ${inner}\n` };
  }
  const python = options.runtime === "cpython" ? await findInterpreter(options.python ?? "python3") : undefined;
  const program = python?.executable ?? process.execPath;
  const env = { ...defaultEnv(program), ...python?.env, ...SHELL_ENV, ...options.env, ...FIXED_PYTHON_ENV };
  const argv = [existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh"];
  const input = `eval ${shellQuoted(script)} </dev/null\n`;
  if (sandboxLevel(options) !== "bubblewrap") return { command: { argv, env, cwd: workspace }, input };
  const layout = python
    ? findLayout(python, env, workspace)
    : { programs: [program, ...installation(path.dirname(path.dirname(program)))], data: [], userBase: undefined };
  const command = {
    argv,
    env: { ...env, ...(layout.userBase && { PYTHONUSERBASE: layout.userBase }) },
    cwd: workspace,
  };
  return { command: inBubblewrap(command, options, layout, fontLists()), input };
}

export async function runShell(options: KernelOptions, script: string, handlers: ShellHandlers) {
  if (!canRunShell(options)) {
    throw new StepgraphError("SANDBOX_UNAVAILABLE", "A shell cannot be confined here, since that needs bubblewrap.");
  }
  if (script.includes("\0")) throw new StepgraphError("BAD_ARGUMENT", "A shell cannot take a NUL character.");
  const { command, input } = await plan(options, script);
  return runToEnd(command, input, handlers);
}

/** Gives the exit status, or the signal that ended it. What the command left running is ended with it. */
export async function runToEnd(command: Command, input: string, { signal, onOutput }: ShellHandlers) {
  signal?.throwIfAborted();
  const [file = "", ...args] = command.argv;
  const child = spawn(file, args, { cwd: command.cwd, env: command.env, detached: process.platform !== "win32" });
  const killGroup = () => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group is gone, or this is Windows, which has none.
      child.kill("SIGKILL");
    }
  };
  signal?.addEventListener("abort", killGroup);
  for (const stream of ["stdout", "stderr"] as const) child[stream].on("data", (chunk) => onOutput(stream, chunk));
  // A broken pipe means that the shell has ended, and its status says why.
  child.stdin.on("error", () => {}).end(input);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<number | NodeJS.Signals>((resolve, reject) => {
      child.once("error", reject).once("close", (status, killedBy) => resolve(status ?? killedBy ?? 0));
      child.once("exit", () => {
        killGroup();
        timer = setTimeout(() => {
          for (const stream of [child.stdout, child.stderr]) stream.destroy();
        }, DRAIN_MS);
      });
    });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", killGroup);
  }
}

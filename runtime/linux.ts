// All that observing files asks of Linux on the host's side. Elsewhere, these functions find nothing.
import fs from "node:fs";
import { packagePath } from "../src/base/package-root.js";
import { findProgram, ifPresent, isProgram } from "../src/base/paths.js";

const SYSTEM_PYTHON = "/usr/bin/python3";

/** Loads the tracer from `argv[1]`. If that fails, as on an old Python, the rest of `argv` runs without it. */
const RUN_TRACED = `import os, sys
sys.path.insert(0, sys.argv[1])
try:
    from stepgraph_kernel.observe.launch import main
except Exception:
    os.execv(sys.argv[2], sys.argv[2:])
main(sys.argv[2:])`;

/**
 * What to put before a command so that it runs under the tracer, and the files that this takes. Node cannot install a
 * seccomp filter, so the system's Python does. A confined command cannot see any other.
 */
export function tracerLauncher(confined: boolean): { argv: string[]; files: string[] } | undefined {
  if (process.platform !== "linux") return undefined;
  const python = isProgram(SYSTEM_PYTHON) ? SYSTEM_PYTHON : confined ? undefined : findProgram("python3");
  const sources = packagePath("runtime", "python");
  return python ? { argv: [python, "-I", "-S", "-c", RUN_TRACED, sources], files: [sources] } : undefined;
}

export const processIds = (): number[] =>
  (ifPresent(() => fs.readdirSync("/proc")) ?? []).filter((name) => /^\d+$/.test(name)).map(Number);

/** 0 if the process has gone. */
export function parentOf(pid: number): number {
  const status = ifPresent(() => fs.readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "";
  return Number(status.slice(status.lastIndexOf(")")).split(" ")[2] ?? 0);
}

/**
 * Those of the files that some process has open, each with whether one can write to it. The process `except` and its
 * descendants do not count, and other users' processes cannot be looked into.
 */
export function openElsewhere(files: ReadonlySet<string>, except: number | undefined): Map<string, boolean> {
  const found = new Map<string, boolean>();
  const isExcepted = (pid: number): boolean => pid === except || (pid > 1 && isExcepted(parentOf(pid)));
  for (const pid of files.size > 0 ? processIds() : []) {
    for (const number of ifPresent(() => fs.readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const link = `/proc/${pid}/fd/${number}`;
      const file = ifPresent(() => fs.readlinkSync(link));
      if (file === undefined || !files.has(file) || isExcepted(pid)) continue;
      // The link's own permissions say how the file was opened.
      const writes = ((ifPresent(() => fs.lstatSync(link).mode) ?? 0) & fs.constants.S_IWUSR) !== 0;
      found.set(file, writes || found.get(file) === true);
    }
  }
  return found;
}

/** Whether this process has a POSIX lock on a file with that inode. */
export function holdsLock(inode: bigint): boolean {
  const locks = ifPresent(() => fs.readFileSync("/proc/locks", "latin1")) ?? "";
  return new RegExp(`POSIX .* ${process.pid} \\w+:\\w+:${inode} `).test(locks);
}

import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import path from "node:path";
import { findProgram } from "../../src/base/paths.js";
import type { KernelOptions } from "../kernel.js";
import type { Command } from "../process.js";
import { type Mount, type Needs, planMounts, safeToShow } from "./mounts.js";

export const SANDBOX_HOME = "/home/stepgraph";

/** Where a confined kernel sees the saved values, if it may: the state folder itself is hidden. */
export const confinedValuesFolder = ({ valuesFolder, workspace }: KernelOptions): string | undefined =>
  valuesFolder && safeToShow([valuesFolder], workspace).length > 0 ? "/dev/stepgraph-values" : undefined;

const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
const SPECIAL_FOLDERS = ["--proc", "/proc", "--dev", "/dev"];
/** These would act on bubblewrap itself. The others are inherited, which keeps them off the command line. */
const LOADER_VARIABLE = /^(LD_|GCONV_|GLIBC_)/;
const TRIAL_MS = 30_000;

const working = new Set<string>();

/** Why bubblewrap cannot be used here, if it cannot. */
export function bubblewrapFault(): string | undefined {
  if (process.platform !== "linux") return "bubblewrap runs only on Linux";
  const program = findProgram("bwrap");
  if (!program) return "bubblewrap (bwrap) is not on the PATH";
  if (working.has(program)) return undefined;
  const args = [...ISOLATION, "--ro-bind", "/", "/", ...SPECIAL_FOLDERS, "/bin/sh", "-c", ":"];
  const trial = spawnSync(program, args, { encoding: "utf8", env: {}, cwd: "/", timeout: TRIAL_MS });
  if (trial.status !== 0) {
    return `bubblewrap does not work here (${trial.error?.message ?? (trial.stderr.trim() || `status ${trial.status}`)})`;
  }
  working.add(program);
  return undefined;
}

const isFolder = (file: string) => statSync(file).isDirectory();

function mountArguments(mount: Mount): string[] {
  switch (mount.kind) {
    case "writable":
      return ["--bind", mount.path, mount.path];
    case "read-only":
      return ["--ro-bind", mount.path, mount.path];
    case "scratch":
      return ["--tmpfs", mount.path];
    case "hidden":
      return isFolder(mount.path) ? ["--tmpfs", mount.path] : ["--ro-bind", "/dev/null", mount.path];
    case "link":
      return ["--symlink", mount.target, mount.path];
  }
}

/** The same command, confined. `seeds` are files to show read-only by their paths there, which start from its home folder. */
export function inBubblewrap(
  command: Command,
  options: KernelOptions,
  needs: Omit<Needs, "scratch">,
  seeds: Readonly<Record<string, string>> = {},
): Command {
  const env: Command["env"] = { HOME: SANDBOX_HOME, USER: "stepgraph", ...command.env };
  const scratch = ["/tmp", "/var/tmp", env.HOME ?? "", env.TMPDIR ?? ""].filter((folder) => path.isAbsolute(folder));
  const mounts = planMounts(options, { ...needs, scratch });
  const hidden = mounts.filter((mount) => mount.kind === "hidden" && isFolder(mount.path));
  const variables = Object.entries(env);
  const argv = [
    findProgram("bwrap") ?? "bwrap",
    ...ISOLATION,
    ...(options.allowNetwork ? ["--share-net"] : []),
    // A readable root must not cover the private /proc, while a workspace in /dev/shm must cover the private /dev.
    ...mounts.filter((mount) => mount.path === "/").flatMap(mountArguments),
    ...SPECIAL_FOLDERS,
    ...mounts.filter((mount) => mount.path !== "/").flatMap(mountArguments),
    ...Object.entries(seeds).flatMap(([name, file]) => ["--ro-bind-try", file, path.resolve(SANDBOX_HOME, name)]),
    ...[...hidden.map((mount) => mount.path), "/"].flatMap((folder) => ["--remount-ro", folder]),
    ...variables.flatMap(([name, value]) => (LOADER_VARIABLE.test(name) ? ["--setenv", name, value ?? ""] : [])),
    ...["--chdir", command.cwd, "--", ...command.argv],
  ];
  return { argv, env: Object.fromEntries(variables.filter(([name]) => !LOADER_VARIABLE.test(name))), cwd: "/" };
}

// The options that several commands share, and the session options that they stand for.
import { existsSync } from "node:fs";
import path from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { split } from "shlex";
import { StepgraphError } from "../base/errors.js";
import { isWithin } from "../base/paths.js";
import type { SessionOptions } from "../session/types.js";

export interface SessionFlags {
  readonly python?: string;
  readonly launcher?: readonly string[];
  readonly workspace?: string;
  /** The tracked folder, if it is wider than the one that steps start in. */
  readonly root?: string;
  readonly state?: string;
  readonly stateless?: readonly string[];
  readonly adapter?: readonly string[];
  readonly ignore?: readonly string[];
  /** In seconds. */
  readonly timeout?: number;
  readonly memory?: number;
  readonly env?: readonly string[];
  readonly read?: readonly string[];
  readonly allowNetwork?: boolean;
  /** Absent unless `--sandbox` or `--no-sandbox` was given. */
  readonly sandbox?: boolean;
}

type Language = "python" | "javascript";

export function positiveNumber(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0) throw new InvalidArgumentError("Give a number above 0.");
  return value;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

/** Splits it as a shell would, and expands nothing. */
export function commandLine(text: string): string[] {
  let words: string[];
  try {
    words = split(text);
  } catch {
    throw new InvalidArgumentError("A quote is not closed.");
  }
  if (!words[0]) throw new InvalidArgumentError("Give a command with its arguments, as one quoted argument.");
  return words;
}

/** For an option that may be given several times. */
export const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];

export function addPlaceOptions(command: Command): Command {
  return command
    .option("--workspace <dir>", "the folder that steps work in")
    .option("--state <dir>", "where steps, results and saved values are kept");
}

/** All of `SessionFlags` but the two folders. */
export function addKernelOptions(command: Command): Command {
  return command
    .option("--python <exe>", "a CPython or a virtual environment (default: the active one, else Pyodide)")
    .option("--launcher <command>", "start CPython behind this command, such as `docker run -i …`", commandLine)
    .option("--stateless <package>", "trust that a package keeps no state of its own (repeatable)", collect)
    .option("--adapter <file>", "load an adapter, which tells the kernel about a package (repeatable)", collect)
    .option("--ignore <pattern>", "neither track nor undo these paths, as in .gitignore (repeatable)", collect)
    .option("--timeout <seconds>", "the time limit of each step", positiveNumber)
    .option("--memory <mb>", "the kernel's memory limit", positiveInteger)
    .option("--env <name[=value]>", "give steps this environment variable (repeatable)", collect)
    .option("--read <path>", "let a confined kernel read this outside the workspace (repeatable)", collect)
    .option("--allow-network", "let a confined kernel use the network")
    .option("--sandbox", "confine the kernel with bubblewrap, or refuse to run")
    .option("--no-sandbox", "do not confine the kernel");
}

export const addSessionOptions = (command: Command): Command => addKernelOptions(addPlaceOptions(command));

function activeEnvironment(): string | undefined {
  const { VIRTUAL_ENV, CONDA_PREFIX } = process.env;
  if (VIRTUAL_ENV || !CONDA_PREFIX) return VIRTUAL_ENV || undefined;
  return ["bin/python", "python.exe"].map((name) => path.join(CONDA_PREFIX, name)).find((file) => existsSync(file));
}

function interpreterOf(flags: SessionFlags): string | undefined {
  // Behind a launcher it is a name on the far side.
  if (flags.launcher) return flags.python ?? "python3";
  const given = flags.python ?? activeEnvironment();
  // The kernel starts in the workspace, where a relative path would mean something else.
  return given && (/[\\/]/.test(given) || existsSync(path.join(given, "pyvenv.cfg")) ? path.resolve(given) : given);
}

function commonOptions(flags: SessionFlags, language: Language): SessionOptions {
  const python = language === "python" ? interpreterOf(flags) : undefined;
  const variables = (flags.env ?? []).map((entry) => {
    const at = entry.indexOf("=");
    return at < 0 ? [entry, process.env[entry]] : [entry.slice(0, at), entry.slice(at + 1)];
  });
  return {
    runtime: language === "javascript" ? "javascript" : python ? "cpython" : "pyodide",
    python,
    launcher: flags.launcher,
    workspace: flags.workspace && path.resolve(flags.workspace),
    stateDir: flags.state && path.resolve(flags.state),
    timeoutMs: flags.timeout && Math.ceil(flags.timeout * 1000),
    memoryMb: flags.memory,
    env: Object.fromEntries(variables),
    readable: flags.read?.map((file) => path.resolve(file)),
    allowNetwork: flags.allowNetwork,
    ignore: flags.ignore,
    statelessPackages: flags.stateless,
    ...(flags.adapter && language === "python" && { adapters: flags.adapter.map((file) => path.resolve(file)) }),
  };
}

const askedFor = (flags: SessionFlags) => (flags.sandbox ? "required" : "off");

/** For the user's own code. On CPython it runs as `python` would run it, unless `--sandbox` is given. */
export function ownCodeOptions(flags: SessionFlags, language: Language = "python"): SessionOptions {
  const options = { ...commonOptions(flags, language), replayEffects: true };
  const sandbox = flags.sandbox !== undefined ? askedFor(flags) : options.runtime === "cpython" ? "off" : "auto";
  if (sandbox !== "off" || options.launcher) return { ...options, sandbox };
  return { ...options, sandbox, allowNetwork: true, env: { ...process.env, ...options.env } };
}

/**
 * For a model's code: it sees only the variables named with `--env`, and CPython needs bubblewrap, `--launcher` or
 * `--no-sandbox`.
 */
export function containedOptions(flags: SessionFlags, language: Language = "python"): SessionOptions {
  const options = commonOptions(flags, language);
  const byDefault = options.runtime === "cpython" && !options.launcher ? "required" : "auto";
  return { ...options, sandbox: flags.sandbox === undefined ? byDefault : askedFor(flags) };
}

/** Says which kernel the options choose, and why. */
export function describeKernel(options: SessionOptions, flags: SessionFlags): string {
  if (options.runtime === "javascript") return `JavaScript (Node ${process.versions.node})`;
  if (options.runtime !== "cpython") return "Pyodide (no --python and no active virtual environment)";
  if (options.launcher) return `CPython (${options.python}, behind ${options.launcher[0]})`;
  return `CPython (${flags.python ? "" : "the active virtual environment, "}${options.python})`;
}

/** With `--root`, the folder that a file's steps start in, relative to that. */
export function startFolderOf(file: string, { root, workspace }: SessionFlags): string | undefined {
  if (root === undefined) return undefined;
  const [top, start] = [path.resolve(root), path.resolve(workspace ?? path.dirname(file))];
  if (isWithin(start, top)) return path.relative(top, start) || undefined;
  throw new StepgraphError("BAD_ARGUMENT", `--root ${root} does not hold ${start}, where ${path.basename(file)} runs.`);
}

/** The workspace and the state folder of a file. With `several`, the files share `--state` as a parent folder. */
export function foldersOf(file: string, flags: SessionFlags, several = false): { workspace: string; stateDir: string } {
  const absolute = path.resolve(file);
  const workspace = path.resolve(flags.root ?? flags.workspace ?? path.dirname(absolute));
  if (flags.state !== undefined) {
    const parts = path.relative(flags.root ?? ".", absolute).split(path.sep);
    const own = path.resolve(flags.state, ...parts.map((part) => (part === ".." ? "__" : part.replace(":", ""))));
    return {
      workspace,
      stateDir: several || flags.root || existsSync(path.join(own, path.sep)) ? own : path.resolve(flags.state),
    };
  }
  const home = absolute.startsWith(path.join(workspace, path.sep)) ? workspace : path.dirname(absolute);
  return { workspace, stateDir: path.join(home, ".stepgraph", path.relative(home, absolute)) };
}

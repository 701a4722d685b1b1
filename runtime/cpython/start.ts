// Starts a CPython kernel. All of stepgraph that the interpreter needs arrives on its standard input.
import path from "node:path";
import { messageOf, StepgraphError } from "../../src/base/errors.js";
import { cacheKey, readCached, writeCached } from "../cache.js";
import { Connection } from "../connection.js";
import { defaultEnv, FIXED_PYTHON_ENV } from "../environment.js";
import type { Kernel, KernelOptions, SandboxLevel } from "../kernel.js";
import { type Command, KernelProcess } from "../process.js";
import { BOOT_MODULE, digestOf, type PythonSources } from "../python-sources.js";
import { confinedValuesFolder, inBubblewrap } from "../sandbox/bubblewrap.js";
import { findInterpreter } from "./interpreter.js";
import { findLayout, fontLists } from "./layout.js";

const BYTECODE_KEPT = 64;

// These lines are valid in every version of Python, so that an old one gets as far as saying that it is.
/** Reads unbuffered, so that nothing after the line is consumed. */
const RUN_A_LINE = "exec(__import__('io').FileIO(0,closefd=False).readline(),{})";
/** The same program whether or not a launcher, as ssh does, passes it through a shell. */
const RUN_A_LINE_ANYWHERE = `"""${RUN_A_LINE}" #""";${RUN_A_LINE}`;
const CHECK_VERSION =
  "sys.version_info >= (3, 10) and sys.implementation.name == 'cpython' or sys.exit('unsupported: ' + sys.version)";
const UNSUPPORTED = /^unsupported: (\S+)/m;
/** What process/boot.py says if another version of Python has taken the interpreter's place. */
const OUTDATED = /^outdated bytecode$/m;

/** Starts the interpreter anew with the kernel's environment, which a launcher does not pass on. */
function restartLine(env: Readonly<Record<string, string>>): string {
  const given = Buffer.from(JSON.stringify(env)).toString("hex");
  return [
    `import os, sys; ${CHECK_VERSION}; os.chdir('/'); import json`,
    "env = {name: os.environ[name] for name in ('PATH', 'HOME') if name in os.environ}",
    `env.update(json.loads(bytes.fromhex('${given}')))`,
    `os.execve(sys.executable, [sys.executable, '-c', ${JSON.stringify(RUN_A_LINE)}], env)\n`,
  ].join("; ");
}

/** The interpreter starts outside the workspace, whose files could shadow the modules it starts with. */
function pythonEnv(env: Readonly<Record<string, string>>, workspace: string): Record<string, string> {
  const entries = env.PYTHONPATH ? env.PYTHONPATH.split(":").map((entry) => path.posix.resolve(workspace, entry)) : [];
  return { ...env, ...(entries.length ? { PYTHONPATH: entries.join(":") } : {}), ...FIXED_PYTHON_ENV };
}

interface Launch {
  readonly command: Command;
  /** Tells interpreters apart in messages and in the cache. */
  readonly name: string;
  readonly firstLine?: string;
  readonly valuesFolder?: string;
}

async function planLaunch(options: KernelOptions, sandbox: SandboxLevel): Promise<Launch> {
  const { launcher, workspace, python = "python3" } = options;
  if (launcher) {
    const words = launcher.map((word) => word.split("{workspace}").join(workspace));
    return {
      command: { argv: [...words, python, "-c", RUN_A_LINE_ANYWHERE], env: process.env, cwd: process.cwd() },
      name: `${python} through ${launcher[0]}`,
      firstLine: restartLine(pythonEnv({ LANG: "C.UTF-8", ...options.env }, workspace)),
    };
  }
  if (process.platform === "win32") {
    throw new StepgraphError(
      "KERNEL_START",
      "The CPython kernel needs Linux or macOS. On Windows, use WSL or Pyodide.",
    );
  }
  const interpreter = await findInterpreter(python);
  const name = interpreter.executable;
  const env = pythonEnv({ ...defaultEnv(name), ...interpreter.env, ...options.env }, workspace);
  const command = { argv: [name, "-c", RUN_A_LINE], env, cwd: "/" };
  if (sandbox !== "bubblewrap") return { command, name, valuesFolder: options.valuesFolder };
  const layout = findLayout(interpreter, env, workspace);
  if (layout.userBase) env.PYTHONUSERBASE = layout.userBase;
  const valuesFolder = confinedValuesFolder(options);
  const seeds = {
    ...fontLists(),
    ...(valuesFolder && options.valuesFolder && { [valuesFolder]: options.valuesFolder }),
  };
  return { command: inBubblewrap(command, options, layout, seeds), name, valuesFolder };
}

export async function startCPython(
  options: KernelOptions,
  sandbox: SandboxLevel,
  sources: PythonSources,
  usesCache = true,
): Promise<Kernel> {
  const { workspace, memoryMb, launcher, traceFiles } = options;
  const { command, name, valuesFolder, firstLine = "" } = await planLaunch(options, sandbox);
  const child = new KernelProcess(command, "stdio");
  const kernel = new Connection(child, { name, sandbox, memoryMb, valuesFolder, forks: true });
  // With PYTHONPATH, code from the workspace can run before the kernel's and so could forge its bytecode.
  const key = cacheKey(digestOf(sources), name, sandbox, launcher, options.env.PYTHONPATH && workspace);
  const cacheName = `bytecode/${key}`;
  const booting = Promise.resolve(usesCache ? readCached(cacheName) : undefined).then((cached) => {
    const boot = Buffer.from(sources[BOOT_MODULE]?.text ?? "");
    const runBoot = `exec(compile(sys.stdin.buffer.read(${boot.length}), '<stepgraph>', 'exec')); main()`;
    child.write(`${firstLine}import sys; ${CHECK_VERSION}; ${runBoot}\n`);
    child.write(boot);
    child.send("boot", { workspace, memoryMb, traceFiles, ...(!cached && { sources }) }, cached ? [cached] : []);
  });
  try {
    const [bytecode] = await Promise.all([kernel.ready, booting]);
    if (bytecode) await writeCached(cacheName, bytecode, BYTECODE_KEPT);
    return kernel;
  } catch (error) {
    if (usesCache && OUTDATED.test(messageOf(error))) return startCPython(options, sandbox, sources, false);
    const version = UNSUPPORTED.exec(messageOf(error))?.[1];
    if (!version) throw error;
    throw new StepgraphError(
      "PYTHON_TOO_OLD",
      `${name} is Python ${version}, and stepgraph needs CPython 3.10 or later.`,
    );
  }
}

// Starts a CPython kernel. All that the interpreter needs arrives on its standard input.
import path from "node:path";
import { cacheKey, readCached, writeCached } from "./cache.js";
import { Connection } from "./connection.js";
import type { Kernel, KernelOptions, SandboxLevel } from "./kernel.js";
import { KernelProcess } from "./process.js";
import { BOOT_MODULE, type PythonSources } from "./python-sources.js";

/** Reads unbuffered, so that nothing after the line is consumed. */
const RUN_A_LINE = "exec(__import__('io').FileIO(0,closefd=False).readline(),{})";
/** The same program whether or not a launcher, as ssh does, passes it through a shell. */
const RUN_A_LINE_ANYWHERE = `"""${RUN_A_LINE}" #""";${RUN_A_LINE}`;

export async function startCPython(
  options: KernelOptions,
  sandbox: SandboxLevel,
  sources: PythonSources,
): Promise<Kernel> {
  const python = options.python ?? "python3";
  const env = { LANG: "C.UTF-8", PATH: process.env.PATH, ...options.env, PYTHONHASHSEED: "0", MPLBACKEND: "Agg" };
  const cacheName = `bytecode/${cacheKey(sources, python, options.launcher)}`;
  const cached = await readCached(cacheName);
  const argv = [python, "-c", RUN_A_LINE_ANYWHERE];
  const child = new KernelProcess({ argv, env, cwd: path.parse(options.workspace).root }, "stdio");
  const kernel = new Connection(child, { name: python, sandbox, memoryMb: options.memoryMb });
  const boot = Buffer.from(sources[BOOT_MODULE]?.text ?? "");
  child.write(`import sys;exec(compile(sys.stdin.buffer.read(${boot.length}),'<stepgraph>','exec'));main()\n`);
  child.write(boot);
  child.send("boot", { sources, workspace: options.workspace, memoryMb: options.memoryMb }, cached ? [cached] : []);
  const bytecode = await kernel.ready;
  if (bytecode) await writeCached(cacheName, bytecode);
  return kernel;
}

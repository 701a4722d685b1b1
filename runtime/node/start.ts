// Starts the process of a kernel that runs in Node.
import path from "node:path";
import { packagePath } from "../../src/base/package-root.js";
import { Connection } from "../connection.js";
import { defaultEnv } from "../environment.js";
import type { Kernel, KernelOptions, SandboxLevel } from "../kernel.js";
import { tracerLauncher } from "../linux.js";
import { KernelProcess } from "../process.js";
import { inBubblewrap } from "../sandbox/bubblewrap.js";
import { kernelCode, permissionFlags } from "../sandbox/permissions.js";
import type { NodeSettings } from "./shared.js";

const WASM_PAGES_PER_MB = 16;
const WASM_MAX_MB = 4096;

/** `ownMb` is the memory that the runtime itself may take, beside `memoryMb`. */
const RUNTIMES = {
  pyodide: { worker: "pyodide/worker.js", ownMb: 384 },
  javascript: { worker: "node/javascript-worker.js", ownMb: 128 },
};

function pyodideFlags(options: KernelOptions, sandbox: SandboxLevel): string[] {
  const pages = Math.ceil(Math.min(options.memoryMb ?? WASM_MAX_MB, WASM_MAX_MB) * WASM_PAGES_PER_MB);
  const flags = [`--wasm-max-mem-pages=${pages}`];
  if (sandbox === "bubblewrap") flags.push(...permissionFlags(options));
  // Only where nothing else confines Python's reach into JavaScript: a few compiled packages need `eval`.
  if (sandbox === "permissions") flags.push("--disallow-code-generation-from-strings");
  return flags;
}

export function spawnNode(
  runtime: keyof typeof RUNTIMES,
  options: KernelOptions,
  sandbox: SandboxLevel,
): KernelProcess {
  const { memoryMb, workspace } = options;
  const { worker, ownMb } = RUNTIMES[runtime];
  const settings: NodeSettings = {
    worker: packagePath("dist", "runtime", worker),
    heapMb: runtime === "javascript" ? memoryMb : undefined,
    residentMb: memoryMb && memoryMb + ownMb,
  };
  const code = sandbox === "none" ? [] : kernelCode(runtime);
  // Under the permission model there are no children and no addons to trace.
  const traced = runtime === "javascript" && options.traceFiles && sandbox !== "permissions";
  const tracer = traced ? tracerLauncher(sandbox === "bubblewrap") : undefined;
  const framesOn = tracer ? "sockets" : "socket";
  const argv = [
    ...(tracer?.argv ?? []),
    process.execPath,
    "--no-warnings",
    ...(runtime === "pyodide"
      ? pyodideFlags(options, sandbox)
      : ["--experimental-vm-modules", "--experimental-import-meta-resolve"]),
    ...(sandbox === "permissions" ? permissionFlags(options, { code }) : []),
    packagePath("dist/runtime/node/supervisor.js"),
    JSON.stringify(settings),
  ];
  const command = { argv, env: { ...defaultEnv(process.execPath), ...options.env }, cwd: workspace };
  if (sandbox !== "bubblewrap") return new KernelProcess(command, framesOn);
  const programs = [process.execPath, path.join(process.execPath, "../../lib"), ...code, ...(tracer?.files ?? [])];
  return new KernelProcess(inBubblewrap(command, options, { programs, data: [] }), framesOn);
}

export async function startJavaScript(options: KernelOptions, sandbox: SandboxLevel): Promise<Kernel> {
  const child = spawnNode("javascript", options, sandbox);
  const kernel = new Connection(child, { name: "JavaScript", sandbox, memoryMb: options.memoryMb });
  await kernel.ready;
  return kernel;
}

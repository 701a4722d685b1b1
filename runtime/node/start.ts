// Starts the process of a kernel that runs in Node.
import { packagePath } from "../../analyzers/package-root.js";
import { Connection } from "../connection.js";
import type { Kernel, KernelOptions, SandboxLevel } from "../kernel.js";
import { KernelProcess } from "../process.js";
import type { NodeSettings } from "./shared.js";

const WASM_PAGES_PER_MB = 16;
const WASM_MAX_MB = 4096;

export function spawnNode(options: KernelOptions, _sandbox: SandboxLevel): KernelProcess {
  const { runtime, memoryMb, workspace } = options;
  const worker = runtime === "pyodide" ? "pyodide/worker.js" : "node/javascript-worker.js";
  const settings: NodeSettings = { worker: packagePath("dist", "runtime", worker), memoryMb };
  const flags = ["--no-warnings"];
  if (runtime === "javascript") flags.push("--experimental-vm-modules", "--experimental-import-meta-resolve");
  else if (memoryMb)
    flags.push(`--wasm-max-mem-pages=${Math.ceil(Math.min(memoryMb, WASM_MAX_MB) * WASM_PAGES_PER_MB)}`);
  const argv = [process.execPath, ...flags, packagePath("dist/runtime/node/supervisor.js"), JSON.stringify(settings)];
  return new KernelProcess({ argv, env: options.env, cwd: workspace }, "socket");
}

export async function startJavaScript(options: KernelOptions, sandbox: SandboxLevel): Promise<Kernel> {
  const kernel = new Connection(spawnNode(options, sandbox), {
    name: "JavaScript",
    sandbox,
    memoryMb: options.memoryMb,
  });
  await kernel.ready;
  return kernel;
}

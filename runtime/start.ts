import { startCPython } from "./cpython.js";
import type { Kernel, KernelOptions, SandboxLevel } from "./kernel.js";
import { startJavaScript } from "./node/start.js";
import { startPyodide } from "./pyodide/start.js";
import { pythonSources } from "./python-sources.js";

/** What would confine a kernel started with these options. */
export function sandboxLevel(options: Pick<KernelOptions, "runtime" | "sandbox" | "launcher">): SandboxLevel {
  return options.launcher ? "launcher" : "none";
}

/** Resolves when the kernel can take its first request. */
export async function startKernel(options: KernelOptions, sources = pythonSources): Promise<Kernel> {
  const level = sandboxLevel(options);
  if (options.runtime === "javascript") return startJavaScript(options, level);
  if (options.runtime === "pyodide") return startPyodide(options, level, sources());
  return startCPython(options, level, sources());
}

import { messageOf, StepgraphError } from "../src/base/errors.js";
import { startCPython } from "./cpython/start.js";
import type { Kernel, KernelOptions, SandboxLevel } from "./kernel.js";
import { startJavaScript } from "./node/start.js";
import { startPyodide } from "./pyodide/start.js";
import { pythonSources } from "./python-sources.js";
import { bubblewrapFault } from "./sandbox/bubblewrap.js";

/** What would confine a kernel started with these options. */
export function sandboxLevel(options: Pick<KernelOptions, "runtime" | "sandbox" | "launcher">): SandboxLevel {
  const { runtime, sandbox, launcher } = options;
  if (launcher && (runtime !== "cpython" || !launcher[0])) {
    throw new StepgraphError("BAD_ARGUMENT", 'A launcher is a command with its arguments, for the runtime "cpython".');
  }
  if (sandbox === "off") return launcher ? "launcher" : "none";
  const fault = launcher ? "a launcher takes the place of bubblewrap" : bubblewrapFault();
  if (!fault) return "bubblewrap";
  if (sandbox === "required") throw new StepgraphError("SANDBOX_UNAVAILABLE", `A sandbox is required, but ${fault}.`);
  if (launcher) return "launcher";
  return runtime === "cpython" ? "none" : "permissions";
}

/** Resolves when the kernel can take its first request. */
export async function startKernel(options: KernelOptions, sources = pythonSources): Promise<Kernel> {
  const level = sandboxLevel(options);
  try {
    if (options.runtime === "javascript") return await startJavaScript(options, level);
    return await (options.runtime === "pyodide" ? startPyodide : startCPython)(options, level, sources());
  } catch (error) {
    if (error instanceof StepgraphError) throw error;
    throw new StepgraphError("KERNEL_START", `The kernel did not start: ${messageOf(error)}`, { cause: error });
  }
}

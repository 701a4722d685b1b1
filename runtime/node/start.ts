// Starts a kernel that runs in Node.
import { packagePath } from "../../analyzers/package-root.js";
import { Connection } from "../connection.js";
import type { Kernel, KernelOptions, SandboxLevel } from "../kernel.js";
import { KernelProcess } from "../process.js";

export async function startJavaScript(options: KernelOptions, sandbox: SandboxLevel): Promise<Kernel> {
  const settings = { entry: packagePath("dist/runtime/javascript/server.js"), memoryMb: options.memoryMb };
  const argv = [
    process.execPath,
    "--experimental-vm-modules",
    "--no-warnings",
    packagePath("dist/runtime/node/supervisor.js"),
    JSON.stringify(settings),
  ];
  const child = new KernelProcess({ argv, env: options.env, cwd: options.workspace }, "socket");
  const kernel = new Connection(child, { name: options.runtime, sandbox, memoryMb: options.memoryMb });
  child.send("boot", null);
  await kernel.ready;
  return kernel;
}

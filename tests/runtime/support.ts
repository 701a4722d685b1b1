import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { onTestFinished, type TestContext, vi } from "vitest";
import type { Kernel, KernelOptions, RequestHandlers, Runtime, SandboxLevel } from "../../runtime/kernel.js";
import type { Notice } from "../../runtime/protocol.js";
import { pythonSources } from "../../runtime/python-sources.js";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import { startKernel } from "../../runtime/start.js";
import { packagePath } from "../../src/base/package-root.js";
import { ifPresent } from "../../src/base/paths.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";

const file = fileURLToPath(new URL("fixtures/server.py", import.meta.url));
export const bareSources = () => ({
  ...pythonSources(),
  "stepgraph_kernel.server": { file, text: readFileSync(file, "utf8") },
});

/** A new folder with these files in it. */
export function folderWith(files: Record<string, string>): string {
  const folder = tempFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), content);
  }
  return folder;
}

let pythonPresent: boolean | undefined;

/** Skips the test unless this machine can run such a kernel. */
export function needs(context: Pick<TestContext, "skip">, runtime: Runtime, level: SandboxLevel = "none"): void {
  if (runtime === "cpython") {
    pythonPresent ??= hasPython();
    need(context, pythonPresent, "CPython 3.10 or later");
  }
  if (level === "bubblewrap") need(context, !bubblewrapFault(), "bubblewrap");
}

/** Until the test ends, the host finds no program on its PATH. */
export const withoutBubblewrap = () => vi.stubEnv("PATH", tempFolder());

export const kernelOptions = (options: Partial<KernelOptions>): KernelOptions => ({
  runtime: "cpython",
  python,
  hidden: [],
  readable: [],
  env: {},
  sandbox: "off",
  allowNetwork: false,
  ...options,
  workspace: options.workspace ?? tempFolder(),
});

/** A Python kernel whose server is fixtures/server.py, killed when the test ends. */
export async function bareKernel(options: Partial<KernelOptions> = {}): Promise<Kernel> {
  const kernel = await startKernel(kernelOptions(options), bareSources);
  onTestFinished(() => kernel.kill());
  return kernel;
}

/** Runs code in a bare kernel. `result` is what it bound to that name, and `error` what it raised. */
export async function run(kernel: Kernel, code: string, handlers: RequestHandlers = {}) {
  const notices: Notice[] = [];
  const output = { stdout: "", stderr: "" };
  const onNotice: RequestHandlers["onNotice"] = (notice, parts) => {
    notices.push(notice);
    if (notice.kind === "output") output[notice.stream] += notice.text;
    handlers.onNotice?.(notice, parts);
  };
  const reply = await kernel.request("read", { view: [], name: code, form: "value" }, { ...handlers, onNotice });
  const result = reply.kind === "value" ? reply.value : undefined;
  return { ...output, notices, result, error: reply.kind === "unconvertible" ? reply.message : undefined };
}

/** Runs code and interrupts it when it first prints. */
export function runInterrupted(kernel: Kernel, code: string) {
  let sent = false;
  return run(kernel, code, {
    onNotice(notice) {
      if (notice.kind !== "output" || sent) return;
      sent = true;
      kernel.interrupt();
    },
  });
}

/** An environment for a kernel, and a count of the live processes that inherited it. */
export function marked() {
  const mark = randomUUID();
  const carries = (pid: string) => ifPresent(() => readFileSync(`/proc/${pid}/environ`).includes(mark));
  return { env: { MARK: mark }, count: () => readdirSync("/proc").filter(carries).length };
}

/** Runs `program` in a process of its own, with the built `module` as `product`, and with `input`. */
export function startHost(module: string, program: string, input: unknown) {
  const preamble = `import * as product from ${JSON.stringify(pathToFileURL(packagePath(module)))};
    const input = await (await import("node:stream/consumers")).json(process.stdin);`;
  const host = spawn(process.execPath, ["--input-type=module", "-e", preamble + program], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  host.stdin.end(JSON.stringify(input));
  return host;
}

/** Resolves when the host first prints, and rejects if it ends without doing so. */
export const firstOutput = (host: ReturnType<typeof startHost>) =>
  new Promise((resolve, reject) => {
    host.stdout.once("data", resolve);
    host.once("close", (status) => reject(new Error(`The host exited with status ${status}.`)));
  });

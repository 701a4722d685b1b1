// A session's options once they are checked, and what a kernel is told of them.
import fs from "node:fs";
import path from "node:path";
import type { Runtime } from "../../runtime/kernel.js";
import type { Requests } from "../../runtime/protocol.js";
import { messageOf, StepgraphError } from "../base/errors.js";
import { checkpointsAreForced } from "./kernel/checkpoints.js";
import type { Limits, SessionOptions } from "./types.js";

export interface Settings extends SessionOptions {
  readonly runtime: Runtime;
  readonly workspace: string;
  readonly stateDir: string;
  readonly limits: Limits;
}

/** The workspace's path is free of links, so one that is compared with it must be too. */
export const realPath = (file: string): string => (fs.existsSync(file) ? fs.realpathSync.native(file) : file);

/** How the kernel's process is started. */
export function kernelOptions(settings: Settings) {
  const { runtime, python, workspace, stateDir, memoryMb, launcher, packageBaseUrl } = settings;
  const env = Object.entries(settings.env ?? {}).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return {
    ...{ runtime, python, workspace, memoryMb, launcher, packageBaseUrl },
    hidden: [
      stateDir,
      path.join(workspace, ".stepgraph"),
      ...(settings.hidden ?? []).map((at) => realPath(path.resolve(workspace, at))),
    ],
    readable: (settings.readable ?? []).map((at) => path.resolve(at)),
    env: Object.fromEntries(env),
    sandbox: settings.sandbox ?? "auto",
    traceFiles: settings.traceFiles ?? process.env.STEPGRAPH_TRACE_FILES !== "0",
    allowNetwork: settings.allowNetwork ?? false,
  };
}

function readAdapter(file: string): { path: string; source: string } {
  try {
    return { path: file, source: new TextDecoder().decode(fs.readFileSync(file)) };
  } catch (cause) {
    throw new StepgraphError("BAD_ARGUMENT", `Cannot read the adapter ${file}: ${messageOf(cause)}`, { cause });
  }
}

/** The kernel's first request. */
export function kernelConfiguration(settings: Settings): Requests["configure"] {
  const { savedValueBytes, nesting } = settings.limits;
  return {
    workspace: settings.workspace,
    document: settings.document && { ...settings.document, path: path.resolve(settings.document.path) },
    checkpoints: settings.checkpoints === false ? "off" : checkpointsAreForced() ? "forced" : "on",
    // The fork that sends them would count toward the limit.
    savesInBackground: settings.memoryMb === undefined,
    savedValueBytes,
    nesting,
    stateless: settings.statelessPackages ?? [],
    adapters: settings.adapters?.map(readAdapter),
    functions: Object.keys(settings.functions ?? {}),
    pythonArguments: settings.pythonArguments,
  };
}

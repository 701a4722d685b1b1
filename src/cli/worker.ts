import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { messageOf, StepgraphError } from "../base/errors.js";
import type { ServeOptions, Workflow } from "../workflow/workflow.js";
import { commandLine, positiveInteger } from "./options.js";
import { interruption } from "./signals.js";

export function define(command: Command): void {
  command
    .argument("<module>", "a JavaScript module that exports workflows with a transport")
    .option("--concurrency <n>", "how many nodes of each workflow run at once", positiveInteger, 4)
    .option("--launcher <command>", "start the agents' CPython behind this command", commandLine)
    .option("--no-sandbox", "let agents run their steps on CPython without bubblewrap")
    .action(
      async (module: string, { sandbox, ...flags }: { concurrency: number; sandbox: boolean; launcher?: string[] }) => {
        await serveUntilStopped(await workflowsIn(module), { ...flags, sandbox: sandbox ? "required" : "off" });
        // The module may hold connections of its own, which nothing here can close.
        process.exit();
      },
    );
}

async function workflowsIn(module: string): Promise<Workflow[]> {
  if (!existsSync(module)) throw new StepgraphError("BAD_ARGUMENT", `There is no file ${module}.`);
  const exported: object = await import(pathToFileURL(path.resolve(module)).href).catch((cause) => {
    throw new StepgraphError("BAD_ARGUMENT", `Cannot load ${module}: ${messageOf(cause)}`, { cause });
  });
  // By shape, as the module may have its own copy of this package.
  const workflows = Object.values(exported)
    .flat()
    .filter((value: Partial<Workflow> | undefined) => value?.definition?.options?.transport);
  if (workflows.length > 0) return [...new Set<Workflow>(workflows)];
  throw new StepgraphError("BAD_ARGUMENT", `${module} exports no workflow that has a transport.`);
}

/** Resolves after Ctrl-C or SIGTERM, once the nodes that were running have finished. */
export async function serveUntilStopped(workflows: readonly Workflow[], options: ServeOptions): Promise<void> {
  const stop = interruption();
  let last = { message: "", at: 0 };
  const onError = ({ message }: Error) => {
    // A client reports each of its tries to connect again.
    if (message === last.message && Date.now() - last.at < 30_000) return;
    last = { message, at: Date.now() };
    console.error(`stepgraph: ${message}`);
  };
  try {
    await Promise.all(workflows.map((workflow) => workflow.serve({ ...options, onError })));
    console.error(`Serving ${workflows.map(({ name }) => name).join(", ")}.`);
    if (!stop.aborted) await once(stop, "abort");
    console.error("Finishing the nodes that are running. Interrupt again to leave them to another worker.");
  } finally {
    await Promise.all(workflows.map((workflow) => workflow.close()));
  }
}

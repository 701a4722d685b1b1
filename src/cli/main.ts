#!/usr/bin/env node
import { readFileSync } from "node:fs";
import v8 from "node:v8";
import { Command, CommanderError } from "commander";
import { StepgraphError } from "../base/errors.js";
import { packagePath } from "../base/package-root.js";

/** Adds the command's arguments, options and action. The action reports failure through `process.exitCode`. */
type Load = () => Promise<{ define(command: Command): void }>;

const COMMANDS: readonly (readonly [name: string, summary: string, load: Load])[] = [
  ["run", "run notebooks and scripts, executing only the stale steps", () => import("./commands/run.js")],
  ["plan", "say what a run would execute, and why", () => import("./commands/plan.js")],
  ["why", "say why a step ran, and why it will run again", () => import("./commands/why.js")],
  ["graph", "draw the steps and their data flow", () => import("./commands/graph.js")],
  ["fix", "mend a file that fails, or change it as you say", () => import("./commands/fix.js")],
  ["trash", "list the files that undos displaced, or get one back", () => import("./commands/trash.js")],
  ["gc", "free the space that state folders no longer need", () => import("./commands/gc.js")],
  ["agent", "have a model work on a task, in steps", () => import("./commands/agent.js")],
  ["approve", "list or answer the tickets that runs wait for", () => import("./commands/approve.js")],
  ["check-model", "try a model's service with a few short calls", () => import("./commands/check-model.js")],
  ["mcp", "serve a persistent, contained kernel to an MCP client", () => import("./commands/mcp.js")],
  ["serve", "serve sessions over HTTP, to Python, MCP and other clients", () => import("./commands/serve.js")],
  ["bench", "run an agent or the patcher on a set of tasks, and score it", () => import("./commands/bench.js")],
  ["worker", "run the nodes of a module's workflows, as they come from a broker", () => import("./worker.js")],
];

const WITHOUT_BUBBLEWRAP =
  " To run CPython in a container, give --launcher (see docs/kernels.md). To run the code unconfined, give --no-sandbox.";

const words = process.argv.slice(2).filter((word) => !word.startsWith("-"));
const wanted = words[0] === "help" ? words[1] : words[0];
const { version } = JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string };
const program = new Command("stepgraph")
  .description("Edit a step of a program, re-run only what is stale, and get what a fresh run gives.")
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError("(add --help for usage)")
  .exitOverride();

// A reader such as `head` may leave early, or the terminal close. The work goes on, so that the state stays whole.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE" && error.code !== "EIO") throw error;
  });
}

try {
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).description(summary);
    // Only the command in use is loaded, as start-up is most of a run in which nothing changed.
    if (name === wanted) (await load()).define(command);
  }
  // Optimizing the WebAssembly parser takes longer than parsing a file with it, and the process would wait for that.
  if (/^(?:run|plan|why)$/.test(wanted ?? "")) v8.setFlagsFromString("--wasm-tiering-budget=2000000000");
  await program.parseAsync();
} catch (error) {
  if (error instanceof StepgraphError) {
    const advice = error.code === "SANDBOX_UNAVAILABLE" ? WITHOUT_BUBBLEWRAP : "";
    console.error(`stepgraph: ${error.message}${advice} (${error.code})`);
  } else if (!(error instanceof CommanderError)) console.error(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
}

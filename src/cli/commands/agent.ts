import { existsSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { Agent } from "../../agent/agent.js";
import type { AgentReport } from "../../agent/report.js";
import { Conversation } from "../../agent/state/conversation.js";
import { defaultStateDir } from "../../agent/state/layout.js";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { Journal } from "../../tools/journal.js";
import { jsonText, oneLine } from "../../tools/text.js";
import type { Tool } from "../../tools/tool.js";
import { harmless, showProgress, summaryOf, usageText } from "../agent-output.js";
import { addModelOptions, type ModelFlags, modelFromOptions } from "../model-options.js";
import type { SessionFlags } from "../options.js";
import { addSessionOptions, collect, containedOptions, positiveInteger, positiveNumber } from "../options.js";
import { interruption } from "../signals.js";

interface Flags extends SessionFlags, ModelFlags {
  readonly resume?: boolean;
  readonly json?: boolean;
  readonly list?: boolean;
  readonly conversation?: string;
  readonly file?: string[];
  readonly image?: string[];
  readonly tools?: string;
  readonly mcpConfig?: string;
  readonly skills?: string[];
  readonly plan?: boolean;
  readonly remember?: boolean;
  readonly javascript?: boolean;
  readonly toolCalling: boolean;
  readonly actions: boolean;
  readonly needsApproval?: string[];
  readonly maxTurns?: number;
  readonly maxTokens?: number;
  readonly maxCost?: number;
  readonly maxTime?: number;
}

const EXIT = { completed: 0, stopped: 1, failed: 1, waiting: 3, cancelled: 130 };
const misuse = (message: string) => new StepgraphError("BAD_ARGUMENT", message);

export function define(command: Command): void {
  addSessionOptions(addModelOptions(command))
    .argument("[task]", "what to do")
    .option("--resume", "go on with the latest run; given another task, go on with its conversation")
    .option("--json", "print the run's report as JSON")
    .option("--conversation <id>", "start or continue this conversation")
    .option("--list", "list the conversations, with their cost")
    .option("--file <path>", "give the task this file (repeatable)", collect)
    .option("--image <path>", "show the model this image (repeatable)", collect)
    .option("--tools <module>", "a JavaScript module whose default export is a list of tools")
    .option("--mcp-config <file>", "a JSON file with mcpServers")
    .option("--skills <dir>", "a folder of skills (repeatable; default: .agents/skills in the workspace)", collect)
    .option("--plan", "split the task into phases first")
    .option("--remember", "keep and recall notes across runs")
    .option("--javascript", "steps are JavaScript")
    .option("--no-tool-calling", "send no tools, for a model that only writes fenced code")
    .option("--no-actions", "withhold shell, read_file, write_file and edit_file")
    .option(
      "--needs-approval <tool>",
      "wait for `stepgraph approve` before each call of this tool (repeatable)",
      collect,
    )
    .option("--max-turns <n>", "stop after this many turns (default: 1000)", positiveInteger)
    .option("--max-tokens <n>", "stop after this many tokens", positiveInteger)
    .option("--max-cost <dollars>", "stop at this cost", positiveNumber)
    .option("--max-time <seconds>", "stop after this long", positiveNumber)
    .action(async (task: string | undefined, flags: Flags) => {
      const workspace = path.resolve(flags.workspace ?? ".");
      const stateDir = path.resolve(flags.state ?? defaultStateDir(workspace));
      if (flags.list) return list(stateDir, flags);
      if (task === undefined && !flags.resume) throw misuse("Give a task, or --resume.");
      const agent = await agentFor(flags, workspace, stateDir);
      showProgress(agent);
      let streamed = "";
      agent.on("text-delta", ({ text }) => {
        streamed += text;
      });
      const report = await work(agent, task, flags, workspace).finally(() => agent.close());
      const isOnScreen =
        process.stdout.isTTY && process.stderr.isTTY && streamed.trimEnd().endsWith(report.answer.trim());
      if (flags.json) console.log(jsonText(report, 2));
      else if (report.answer && !isOnScreen)
        console.log(process.stdout.isTTY ? harmless(report.answer) : report.answer);
      console.error(summaryOf(report));
      process.exitCode = EXIT[report.status];
    });
}

function list(stateDir: string, flags: Flags): void {
  const journal = existsSync(Journal.fileIn(stateDir)) ? new Journal(stateDir) : undefined;
  const conversations = journal ? Conversation.list(journal) : [];
  journal?.close();
  const rows = conversations.map(({ id, runs, usage }) => {
    return `${id}  ${runs.at(-1)?.status}  ${usageText(usage)}  ${oneLine(runs[0]?.task ?? "", 60)}`;
  });
  console.log(flags.json ? jsonText(conversations, 2) : harmless(rows.join("\n")) || "There are no conversations.");
}

async function agentFor(flags: Flags, workspace: string, stateDir: string): Promise<Agent> {
  const model = modelFromOptions(flags);
  if (!model) throw misuse("Name a model with --model, or a server with --base-url.");
  const { maxTurns, maxTokens, maxCost, maxTime } = flags;
  const usualSkills = path.join(workspace, ".agents", "skills");
  return new Agent({
    model,
    workspace,
    stateDir,
    session: containedOptions(flags, flags.javascript ? "javascript" : "python"),
    tools: flags.tools ? await loadTools(flags.tools) : undefined,
    mcpServers: flags.mcpConfig,
    skills: flags.skills ?? (existsSync(usualSkills) ? [usualSkills] : []),
    planner: flags.plan,
    memory: flags.remember,
    toolCalling: flags.toolCalling,
    actions: flags.actions,
    needsApproval: flags.needsApproval,
    guards: { maxTurns, maxTokens, maxCost, maxDurationMs: maxTime && maxTime * 1000 },
  });
}

async function loadTools(file: string): Promise<Tool[]> {
  const loaded = await import(pathToFileURL(path.resolve(file)).href).catch((error: unknown) => {
    throw misuse(`Cannot load ${file}: ${messageOf(error)}`);
  });
  if (!Array.isArray(loaded.default)) throw misuse(`The default export of ${file} must be a list of tools.`);
  return loaded.default;
}

async function work(agent: Agent, text: string | undefined, flags: Flags, workspace: string): Promise<AgentReport> {
  const signal = interruption();
  const known = agent
    .conversations()
    .findLast(({ id }) => (flags.conversation ? id === flags.conversation : flags.resume));
  const last = flags.resume ? known?.runs.at(-1) : undefined;
  if (last && (text === undefined || text === last.task)) return agent.resume(last.id, { signal });
  if (text === undefined) throw misuse(`There is no run to resume in ${agent.options.stateDir}.`);
  // With no run on record, as when the first was killed before it began, --resume starts the task.
  const place = { conversation: known?.id ?? flags.conversation, workspace: known ? undefined : workspace };
  return agent.run({ text, files: flags.file, images: flags.image }, { ...place, signal });
}

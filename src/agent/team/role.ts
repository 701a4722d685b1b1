import * as z from "zod";
import { StepgraphError } from "../../base/errors.js";
import { McpConnection } from "../../tools/mcp.js";
import { readMcpServers } from "../../tools/mcp-config.js";
import { loadSkills, type Skill, skillTool } from "../../tools/skills.js";
import { definitionOf, type Tool } from "../../tools/tool.js";
import type { AgentOptions, Preset } from "../options.js";
import type { Conversation } from "../state/conversation.js";
import type { Host } from "../state/host.js";
import { memoryTools } from "../state/memory.js";

export const verdict = z.object({ passed: z.boolean(), feedback: z.string().default("") });

const PLANNER =
  "Split the task into a few phases that others will carry out in order, each building on the one before. " +
  "Say in one sentence for each what must be true when it is done.";

const FOR_THE_WHOLE_TASK = ["name", "planner", "output", "criteria", "evaluator", "guards"];

/** What the roles of one agent have in common. */
interface Shared {
  /** The environment of the steps. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** By the `mcpServers` option that lists them, which an executor shares with its planner. */
  readonly connections: Map<unknown, McpConnection[]>;
}

/** An agent's options made ready for use, with the roles of the agents that work for it. */
export class Role {
  readonly options: AgentOptions;
  readonly name: string;
  readonly preset: Preset;
  readonly skills: readonly Skill[];
  readonly delegates: readonly Role[];
  readonly evaluator?: Role;
  readonly planner?: Role;
  readonly executor?: Role;
  readonly #shared: Shared;

  constructor(options: AgentOptions, shared: Shared = { env: options.session?.env ?? {}, connections: new Map() }) {
    const { model, context, toolCalling, mcpServers, skills = [], criteria = [], planner, preset = "code" } = options;
    this.options = preset === "evaluator" ? { ...options, output: options.output ?? verdict } : options;
    this.name = options.name ?? "agent";
    this.preset = preset;
    this.#shared = shared;
    this.skills = loadSkills("folders" in skills ? skills : { folders: skills }, shared.env);
    for (const tool of options.tools ?? []) definitionOf(tool);
    if (mcpServers && !shared.connections.has(mcpServers)) {
      const servers = Object.entries(readMcpServers(mcpServers, options.workspace));
      shared.connections.set(
        mcpServers,
        servers.map(([name, config]) => new McpConnection(name, config)),
      );
    }

    this.delegates = (options.delegates ?? []).map((agent) => new Role(agent.options, shared));
    const names = (options.delegates ?? []).map((agent) => agent.options.name);
    if (names.includes(undefined) || new Set(names).size < names.length) {
      throw new StepgraphError("BAD_ARGUMENT", "Each delegate needs a `name` of its own.");
    }
    const basics = { model, context, toolCalling };
    if (options.evaluator || criteria.some((criterion) => typeof criterion === "string")) {
      const given: AgentOptions = options.evaluator?.options ?? basics;
      // An evaluator may change the work that it judges only if its own options say so.
      const judge = { ...given, name: given.name ?? "evaluator", preset: given.preset ?? "evaluator", output: verdict };
      this.evaluator = new Role(judge, shared);
    }
    if (planner) {
      const { executor, maxPhases = 12 } = planner === true ? {} : planner;
      const output = z.object({ phases: z.array(z.string().trim().min(1)).min(1).max(maxPhases) });
      const instructions = [PLANNER, options.instructions].filter(Boolean).join("\n\n");
      this.planner = new Role({ ...basics, name: "planner", preset: "chat", instructions, output }, shared);
      const inherited = Object.entries(options).filter(([key]) => !FOR_THE_WHOLE_TASK.includes(key));
      const own = executor?.options ?? { ...Object.fromEntries(inherited), model };
      this.executor = new Role({ name: "executor", ...own }, shared);
    }
  }

  get hasSteps(): boolean {
    return this.preset === "code";
  }

  /** This role and all that work for it. */
  get team(): Role[] {
    const helpers = [...this.delegates, this.evaluator, this.planner, this.executor];
    return [this, ...helpers.flatMap((role) => role?.team ?? [])];
  }

  /** The tools that both the model and its steps may call. Connects to the MCP servers. */
  async callableTools(host: Host, conversation: Conversation): Promise<Tool[]> {
    const { tools = [], mcpServers, memory } = this.options;
    const servers = this.#shared.connections.get(mcpServers) ?? [];
    const remote = await Promise.all(servers.map((server) => server.tools()));
    return [
      ...tools,
      ...remote.flat(),
      ...(this.skills.length ? [skillTool(this.skills)] : []),
      ...(memory ? memoryTools(host.memory, conversation.settings.memoryScope) : []),
    ];
  }

  /** The callable tools of the whole team. */
  async teamTools(host: Host, conversation: Conversation): Promise<Tool[]> {
    return (await Promise.all(this.team.map((role) => role.callableTools(host, conversation)))).flat();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#shared.connections.values()].flat().map((connection) => connection.close()));
  }
}

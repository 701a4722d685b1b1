import type * as z from "zod";
import type { ImagePart, Model, ModelRequest } from "../models/types.js";
import type { SessionOptions } from "../session/types.js";
import type { McpServers } from "../tools/mcp-config.js";
import type { SkillOptions } from "../tools/skills.js";
import type { Tool } from "../tools/tool.js";
import type { AgentEvent } from "./events.js";
import type { Guards } from "./guards.js";
import type { Stage, StageContext } from "./stage.js";
import type { MemoryOptions } from "./state/memory.js";

/**
 * `code` works in steps. `chat` has only the tools that you give it. `minimal` is `chat` with no compaction, cache marks
 * or handling of reasoning. `evaluator` may inspect steps, and answers with a verdict.
 */
export type Preset = "code" | "chat" | "minimal" | "evaluator";

/** A sentence, which a model judges, or a function that gives `true`, or else what is wrong. */
export type Criterion = string | ((context: StageContext) => boolean | string | Promise<boolean | string>);

export interface ContextOptions {
  /** In tokens. Default: the model's. */
  readonly window?: number;
  /** The share of the window at which long results are cut and superseded attempts dropped. Default 0.75. */
  readonly trimAt?: number;
  /** The share at which the oldest turns are summarized. Default 0.9. */
  readonly summarizeAt?: number;
  /** What a long result is cut to. Default 3,000. */
  readonly resultChars?: number;
  /** In place of asking the agent's model. */
  summarize?(turns: string, signal: AbortSignal): string | Promise<string>;
  /** In place of an estimate from the prompt's length and the model's last count. */
  countTokens?(prompt: Pick<ModelRequest, "system" | "messages" | "tools">): number;
}

/** An `Agent` that works for another. Only its options are used. */
export interface Teammate {
  /** @internal */
  readonly options: AgentOptions;
  with(changes: Partial<AgentOptions>): Teammate;
}

export interface AgentOptions<Output = unknown> {
  readonly model: Model;
  /** Default `code`. */
  readonly preset?: Preset;
  /** Shown in events, and with `description` to an agent that may delegate to this one. */
  readonly name?: string;
  readonly description?: string;
  /** Added to the preset's system prompt. */
  readonly instructions?: string;

  readonly tools?: readonly Tool[];
  /** The servers, or the path of a JSON file that lists them. */
  readonly mcpServers?: McpServers | string;
  readonly skills?: readonly string[] | SkillOptions;
  /** Named agents that this one may hand work to. They work on its steps, in its workspace. */
  readonly delegates?: readonly Teammate[];
  /** How the calls of one reply run. Default `sequential`. */
  readonly toolExecution?: "sequential" | "parallel";
  /** `false` sends the model no tools. It then acts through fenced code alone, and calls tools from there. */
  readonly toolCalling?: boolean;
  /** `false` withholds the tool with which the model asks for packages. */
  readonly installPackages?: boolean;
  /** `false` withholds `shell`, `read_file`, `write_file` and `edit_file`. */
  readonly actions?: boolean;
  /** Tools, built-in ones too, that wait for an approval before each call. */
  readonly needsApproval?: readonly string[];

  /** The answer must be JSON that fits this. */
  readonly output?: z.ZodType<Output>;
  readonly criteria?: readonly Criterion[];
  readonly evaluator?: Teammate;
  /** How often a rejected answer goes back to the model. Default 2. */
  readonly maxRevisions?: number;
  /** Splits the task into phases first. Each is carried out by `executor`, or by this agent with a new transcript. */
  readonly planner?: boolean | { readonly executor?: Teammate; readonly maxPhases?: number };

  readonly guards?: Guards;
  readonly context?: ContextOptions;
  readonly memory?: boolean | MemoryOptions;
  readonly stages?: readonly Stage[];

  /** Holds the journal, the conversations and the memory. When omitted it is temporary, and `close` removes it. */
  readonly stateDir?: string;
  /** Runs that name no conversation work here, one at a time. A named conversation gets a folder inside. */
  readonly workspace?: string;
  /** An interpreter or a virtual environment. Steps run in Pyodide when omitted. */
  readonly python?: string;
  /** For each conversation's session. On CPython, `sandbox` defaults to `required`. */
  readonly session?: Omit<SessionOptions, "workspace" | "stateDir" | "document" | "readOnly">;
  /** By default at most 4 kernels are open, and one closes after 60 idle seconds unless a step may have left something running in it. */
  readonly pool?: { readonly maxKernels?: number; readonly idleMs?: number };
}

export interface Task {
  readonly text: string;
  /** Copied into the workspace, unless they are in it. */
  readonly files?: readonly (string | { readonly name: string; readonly content: string | Uint8Array })[];
  /** Paths, bytes or parts, for a model that takes images. */
  readonly images?: readonly (string | Uint8Array | ImagePart)[];
}

export interface ResumeOptions {
  readonly signal?: AbortSignal;
  readonly onEvent?: (event: AgentEvent) => void;
}

export interface AgentRunOptions extends ResumeOptions {
  /** If the journal has a run with this id, that run is resumed, or its report given. */
  readonly id?: string;
  /** Continues this conversation, or starts it. When omitted, the run starts one of its own. */
  readonly conversation?: string;
  /** For a new conversation: the very folder that it works in. */
  readonly workspace?: string;
  /** For a new conversation: whose notes it shares. By default a named conversation shares with no other. */
  readonly memoryScope?: string;
  /** The only tools that this run may use, the built-in ones included. */
  readonly allowTools?: readonly string[];
  readonly denyTools?: readonly string[];
}

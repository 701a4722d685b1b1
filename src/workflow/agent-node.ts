import path from "node:path";
import type { AgentOptions, Task } from "../agent/options.js";
import { StepgraphError } from "../base/errors.js";
import { Queues } from "../base/waiting.js";
import type { Call, LeafResult } from "./call.js";
import type { NodeOf } from "./nodes.js";
import type { Work } from "./reports.js";

export interface AgentNodeOptions {
  readonly signal: AbortSignal;
  /** Where the agent keeps its state, in place of its own folder. */
  readonly folder?: string;
  /** With `folder`: replaces the agent's own setting, if its steps run on CPython. */
  readonly sandbox?: "required" | "off";
  /** Likewise. */
  readonly launcher?: readonly string[];
}

/** An agent lets one run at a time into its `workspace`, but its copies do not know of each other. */
const workspaces = new Queues<string>();

/** Adds the agent's report to `parts`. Running it again with the same call resumes it. */
export function runAgent(
  node: NodeOf<"agent">,
  { input, context, answers }: Call,
  { signal, folder, ...containment }: AgentNodeOptions,
  parts: Partial<Work>[],
): Promise<LeafResult["ending"]> {
  const { options } = node.agent;
  async function run(): Promise<LeafResult["ending"]> {
    const agent =
      folder === undefined ? node.agent : node.agent.with({ stateDir: folder, ...confined(options, containment) });
    try {
      for (const { ticket, ...answer } of answers) agent.approve(ticket, answer);
      const report = await agent.run(taskOf(node, input), { id: context.idempotencyKey, signal });
      parts.push(report);
      const data = report.output === undefined ? report.answer : report.output;
      if (report.status === "completed") return { kind: "value", data };
      if (report.status === "waiting") return { kind: "waiting" };
      signal.throwIfAborted();
      const { code, message } = report.reason ?? { code: "NODE_FAILED", message: "It gave no reason." };
      throw new StepgraphError(
        report.status === "stopped" ? "AGENT_STOPPED" : code,
        `The agent ${report.status}: ${message}`,
      );
    } finally {
      if (agent !== node.agent) await agent.close();
    }
  }
  return options.workspace === undefined ? run() : workspaces.run(path.resolve(options.workspace), run, signal);
}

function confined(
  { python, session }: AgentOptions,
  { sandbox, launcher }: Pick<AgentNodeOptions, "sandbox" | "launcher">,
): Pick<AgentOptions, "session"> {
  const onCPython = (python ?? session?.python) !== undefined || session?.runtime === "cpython";
  if (launcher && onCPython) return { session: { ...session, launcher, sandbox: "auto" } };
  // A launcher is the user's own container.
  return { session: sandbox && onCPython && !session?.launcher ? { ...session, sandbox } : session };
}

function taskOf({ options }: NodeOf<"agent">, input: unknown): string | Task {
  if (typeof input === "string") return input;
  if (input === undefined) throw new StepgraphError("INVALID_INPUT", "An agent needs a task, and was given undefined.");
  const isTask =
    typeof (input as Partial<Task> | null)?.text === "string" &&
    Object.keys(input as object).every((key) => /^(text|files|images)$/.test(key));
  // A task can name files of the host. Only the developer's own mapping may do that, not data that a model wrote.
  return isTask && options.mapInput ? (input as Task) : JSON.stringify(input, (_, value) => readable(value), 2);
}

/** What JSON would refuse, or show as `{}`. */
function readable(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}

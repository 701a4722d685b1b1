import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { stepToolsOn } from "../tools/step-tools.js";
import { functionName, type Tool, type ToolContext, ToolResult, tool } from "../tools/tool.js";
import { memoryTools } from "./memory.js";
import type { Role } from "./role.js";
import type { Run } from "./run.js";
import { recordedCalls } from "./step-calls.js";
import type { Thread } from "./thread.js";

export const DELEGATE = "delegate";

export interface Toolbox {
  /** All that the model may call, by name. */
  readonly offered: ReadonlyMap<string, Tool>;
  /** Those that steps may call too. The others work on the session, which a running step holds. */
  readonly callable: readonly Tool[];
}

export async function callableTools(
  { host, conversation }: Pick<Run, "host" | "conversation">,
  role: Role,
): Promise<Tool[]> {
  const memory = role.options.memory ? memoryTools(host.memory, conversation.settings.memoryScope) : [];
  return [...(await role.tools()), ...memory];
}

function builtInTools(thread: Thread): Tool[] {
  const { run, role } = thread;
  const steps = stepToolsOn(
    (job, context) => thread.withSession(job, context),
    (step) => recordedCalls(run, step),
  );
  const mayInspect = role.preset === "evaluator" && run.root.team.some((member) => member.hasSteps);
  const install = role.hasSteps && role.options.installPackages !== false && run.host.packagesTool(run.conversation);
  return [
    ...steps.filter(({ name }) => role.hasSteps || (mayInspect && name === "inspect")),
    ...(install ? [install] : []),
    ...(role.delegates.length ? [delegateTool(thread)] : []),
  ];
}

function delegateTool(thread: Thread): Tool {
  const { delegates } = thread.role;
  const who = delegates.map(({ name, options }) => `${name}: ${options.description ?? "an agent"}`);
  return tool({
    name: DELEGATE,
    description: `Hand work to another agent. It sees your steps and files, but not this conversation.\n${who.join("\n")}`,
    parameters: z.object({ agent: z.enum(delegates.map(({ name }) => name)), task: z.string().min(1) }),
    exclusive: true,
    idempotent: true,
    async run({ agent, task }, { callId }: ToolContext) {
      const role = delegates.find(({ name }) => name === agent) as Role;
      const { answer, stopped } = await thread.ask(`${thread.run.keyOf(callId as string)}/${DELEGATE}`, role, task);
      if (!stopped) return answer;
      return new ToolResult(`${agent} did not finish. ${stopped.message}\n${answer}`, { isError: true });
    },
  });
}

export async function toolboxOf(thread: Thread): Promise<Toolbox> {
  const { allowTools, denyTools = [] } = thread.run.input;
  const isAllowed = ({ name }: Tool) => (allowTools?.includes(name) ?? true) && !denyTools.includes(name);
  const callable = await callableTools(thread.run, thread.role);
  const all = [...builtInTools(thread), ...callable];
  const names = all.map(functionName);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new StepgraphError("BAD_TOOL", `Two tools are named ${twice}.`);

  if (!thread.parent) {
    const others = await Promise.all(thread.role.team.map((role) => callableTools(thread.run, role)));
    const known = new Set([...all, ...others.flat()].map(({ name }) => name));
    const unknown = [...(allowTools ?? []), ...denyTools].filter(
      (name) => !known.has(name) && name !== "install_packages",
    );
    if (unknown.length) throw new StepgraphError("BAD_ARGUMENT", `The agent has no tool named ${unknown.join(", ")}.`);
  }
  return {
    offered: new Map(all.filter(isAllowed).map((one) => [one.name, one])),
    callable: callable.filter(isAllowed),
  };
}

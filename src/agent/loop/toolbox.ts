import { StepgraphError } from "../../base/errors.js";
import { ACTIONS, actionToolsOn } from "../../tools/actions/tools.js";
import { stepToolsOn } from "../../tools/step-tools.js";
import { functionName, type Tool } from "../../tools/tool.js";
import { delegateTool } from "../team/delegate.js";
import { recordedCalls } from "./step-calls.js";
import type { Thread, Toolbox } from "./thread.js";

/**
 * Built-in tools that give way. A tool of the user's by the same name takes the place of one, and a run that may not
 * add steps gets one only if `allowTools` names it.
 */
const OPTIONAL = ["peek", "rerun_step", ...ACTIONS];

const rootOf = (thread: Thread): Thread => (thread.parent ? rootOf(thread.parent) : thread);

function builtInTools(thread: Thread, has: (name: string) => boolean): Tool[] {
  const { run, role, withSession } = thread;
  const { toolCalling, installPackages, actions } = role.options;
  const steps = stepToolsOn(withSession, {
    recorded: (step) => recordedCalls(run, step),
    abilities: { has, usesBlocks: toolCalling === false },
  });
  const mayInspect = role.preset === "evaluator" && rootOf(thread).role.team.some((member) => member.hasSteps);
  const install = role.hasSteps && installPackages !== false && run.host.packagesTool(run.conversation);
  return [
    ...steps.filter(({ name }) => role.hasSteps || (mayInspect && name === "inspect")),
    ...(role.hasSteps && actions !== false ? actionToolsOn(withSession, run.host.actionOptions) : []),
    ...(install ? [install] : []),
    ...(role.delegates.length ? [delegateTool(thread)] : []),
  ];
}

export async function toolboxOf(thread: Thread): Promise<Toolbox> {
  const { run, role } = thread;
  const { allowTools, denyTools = [] } = run.input;
  const callable = await role.callableTools(run.host, run.conversation);
  const isReplaced = ({ name }: Tool) => OPTIONAL.includes(name) && callable.some((one) => functionName(one) === name);
  const has = (name: string): boolean => offered.has(name) && builtIn.some((one) => one.name === name);
  const builtIn = builtInTools(thread, has).filter((one) => !isReplaced(one));
  const all = [...builtIn, ...callable];
  const names = all.map(functionName);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new StepgraphError("BAD_TOOL", `Two tools are named ${twice}.`);
  if (!thread.parent) await checkNames(thread, all);

  const isAllowed = (tool: Tool) => {
    if (denyTools.includes(tool.name)) return false;
    if (allowTools) return allowTools.includes(tool.name);
    return !(denyTools.includes("run_step") && OPTIONAL.includes(tool.name) && builtIn.includes(tool));
  };
  // The main agent's list holds for its whole team, or a delegate would be a way around it.
  const guarded = [...(rootOf(thread).role.options.needsApproval ?? []), ...(role.options.needsApproval ?? [])];
  const guard = (tool: Tool): Tool => (guarded.includes(tool.name) ? withApproval(tool) : tool);
  const offered = new Map(all.filter(isAllowed).map((one) => [one.name, guard(one)]));
  return { offered, callable: callable.flatMap(({ name }) => offered.get(name) ?? []) };
}

/** The tool may be an instance of a class, whose methods a spread would lose. */
const withApproval = (tool: Tool): Tool => {
  const { name, description, parameters, volatile, idempotent, exclusive } = tool;
  const run = tool.run.bind(tool);
  return { name, description, parameters, volatile, idempotent, exclusive, run, needsApproval: true };
};

/** A misspelt name would leave a tool unguarded without a word. */
async function checkNames({ run, role }: Thread, own: readonly Tool[]): Promise<void> {
  const { allowTools = [], denyTools = [] } = run.input;
  const others = await role.teamTools(run.host, run.conversation);
  const known = new Set([...[...own, ...others].map(({ name }) => name), "install_packages", ...ACTIONS]);
  const unknown = [...allowTools, ...denyTools, ...(role.options.needsApproval ?? [])].filter(
    (name) => !known.has(name),
  );
  if (unknown.length) throw new StepgraphError("BAD_ARGUMENT", `The agent has no tool named ${unknown.join(", ")}.`);
}

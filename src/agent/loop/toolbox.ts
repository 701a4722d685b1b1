import { StepgraphError } from "../../base/errors.js";
import { stepToolsOn } from "../../tools/step-tools.js";
import { functionName, type Tool } from "../../tools/tool.js";
import { delegateTool } from "../team/delegate.js";
import { recordedCalls } from "./step-calls.js";
import type { Thread, Toolbox } from "./thread.js";

const rootOf = (thread: Thread): Thread => (thread.parent ? rootOf(thread.parent) : thread);

function builtInTools(thread: Thread): Tool[] {
  const { run, role } = thread;
  const steps = stepToolsOn(
    (job, context) => thread.withSession(job, context),
    (step) => recordedCalls(run, step),
  );
  const mayInspect = role.preset === "evaluator" && rootOf(thread).role.team.some((member) => member.hasSteps);
  const install = role.hasSteps && role.options.installPackages !== false && run.host.packagesTool(run.conversation);
  return [
    ...steps.filter(({ name }) => role.hasSteps || (mayInspect && name === "inspect")),
    ...(install ? [install] : []),
    ...(role.delegates.length ? [delegateTool(thread)] : []),
  ];
}

export async function toolboxOf(thread: Thread): Promise<Toolbox> {
  const { run, role } = thread;
  const { allowTools, denyTools = [] } = run.input;
  const isAllowed = ({ name }: Tool) => (allowTools?.includes(name) ?? true) && !denyTools.includes(name);
  const callable = await role.callableTools(run.host, run.conversation);
  const all = [...builtInTools(thread), ...callable];
  const names = all.map(functionName);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new StepgraphError("BAD_TOOL", `Two tools are named ${twice}.`);

  if (!thread.parent) {
    const others = await role.teamTools(run.host, run.conversation);
    const known = new Set([...all, ...others].map(({ name }) => name));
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

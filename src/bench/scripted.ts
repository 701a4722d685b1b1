// Models that need no server. They check the harness and a task set, and say nothing of any real model.
import { StepgraphError } from "../base/errors.js";
import { ScriptedModel, type ScriptedReply } from "../models/scripted.js";
import type { StepDefinition } from "../session/types.js";
import type { SolverName } from "./solvers.js";
import { MAIN_STEP, type Task } from "./tasks.js";

export const SCRIPTS = ["reference", "empty"] as const;
export type Script = (typeof SCRIPTS)[number];

export function checkReferences(tasks: readonly Task[]): void {
  const lacking = tasks.find(({ stages }) => stages.some(({ solution }) => !solution?.length));
  if (lacking) throw new StepgraphError("BAD_TASKS", `Task ${lacking.id} has no reference solution.`);
}

/** `stage` says which stage is being worked on. */
export function scriptedModel(script: Script, solver: SolverName, task: Task, stage: () => number): ScriptedModel {
  const answered = new Set<number>();
  const reply = (): ScriptedReply => {
    const at = stage();
    if (script === "empty" || answered.has(at)) return "I have nothing to add.";
    answered.add(at);
    const known = new Set(task.stages.slice(0, at).flatMap(({ solution = [] }) => solution.map(({ id }) => id)));
    const solution = task.stages[at]?.solution ?? [];
    return solver === "agent" ? toolCalls(solution, known) : patch(solution, known.add(MAIN_STEP));
  };
  return new ScriptedModel(reply, { name: `${script} solutions` });
}

const toolCalls = (steps: readonly StepDefinition[], known: ReadonlySet<string>): ScriptedReply => ({
  toolCalls: steps.map((step) => ({ name: known.has(step.id) ? "edit_step" : "run_step", arguments: step })),
});

const patch = (steps: readonly StepDefinition[], known: ReadonlySet<string>): ScriptedReply =>
  JSON.stringify({
    edits: steps.map(({ id, source }) => ({ op: known.has(id) ? "replace" : "insert", step: id, source })),
  });

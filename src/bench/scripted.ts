// Models that need no server. They check the harness and a task set, and say nothing of any real model.
import { StepgraphError } from "../base/errors.js";
import { ScriptedModel, type ScriptedReply } from "../models/scripted.js";
import type { StepDefinition } from "../session/types.js";
import { answerText } from "./answers.js";
import { RUN_CODE } from "./append-only.js";
import type { SolverName } from "./solvers.js";
import { MAIN_STEP, type Task } from "./task.js";

export const SCRIPTS = ["reference", "empty"] as const;
export type Script = (typeof SCRIPTS)[number];

const NOTHING = "I have nothing to add.";

export function checkReferences(tasks: readonly Task[]): void {
  const lacking = tasks.find(({ stages }) => stages.some(({ test, solution }) => test && !solution?.length));
  if (lacking) throw new StepgraphError("BAD_TASKS", `Task ${lacking.id} has no reference solution.`);
}

/** `stage` says which stage is being worked on. */
export function scriptedModel(script: Script, solver: SolverName, task: Task, stage: () => number): ScriptedModel {
  const answered = new Set<number>();
  const reply = (): ScriptedReply => {
    const at = stage();
    const { solution = [], answer } = task.stages[at] ?? {};
    if (script === "empty") return NOTHING;
    if (answered.has(at) || !solution.length) return answer ? answerText(answer) : NOTHING;
    answered.add(at);
    const earlier = task.stages.slice(0, at).flatMap((one) => one.solution ?? []);
    if (solver === "append-only") return cells(solution, earlier);
    const known = new Set(earlier.map(({ id }) => id));
    return solver === "agent" ? toolCalls(solution, known) : patch(solution, known.add(MAIN_STEP));
  };
  return new ScriptedModel(reply, { name: `${script} solutions` });
}

const toolCalls = (steps: readonly StepDefinition[], known: ReadonlySet<string>): ScriptedReply => ({
  toolCalls: steps.map((step) => ({ name: known.has(step.id) ? "edit_step" : "run_step", arguments: step })),
});

/** As "run all below" does: the first step that changes, and every step after it. */
function cells(steps: readonly StepDefinition[], earlier: readonly StepDefinition[]): ScriptedReply {
  const program = [...new Map([...earlier, ...steps].map(({ id, source }) => [id, source]))];
  const first = program.findIndex(([id]) => steps.some((step) => step.id === id));
  return { toolCalls: program.slice(first).map(([, source]) => ({ name: RUN_CODE, arguments: { source } })) };
}

const patch = (steps: readonly StepDefinition[], known: ReadonlySet<string>): ScriptedReply =>
  JSON.stringify({
    edits: steps.map(({ id, source }) => ({ op: known.has(id) ? "replace" : "insert", step: id, source })),
  });

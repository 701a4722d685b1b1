// One try at one task: solve each stage, grade it, and compare the ways of re-running.
import { isDeepStrictEqual } from "node:util";
import { addRunUsage, NO_USAGE, type RunUsage } from "../agent/report.js";
import { StepgraphError } from "../base/errors.js";
import { ModelError } from "../models/errors.js";
import { fenced } from "../models/fences.js";
import type { Model, Usage } from "../models/types.js";
import type { SessionOptions } from "../session/types.js";
import { checkAnswer } from "./answers.js";
import { type Comparison, compare } from "./compare.js";
import { type Script, scriptedModel } from "./scripted.js";
import { SOLVERS, type Solution, type SolverName, type StepList } from "./solvers.js";
import type { Task } from "./task.js";
import { withSession } from "./workspace.js";

/** What the caller decides. */
export interface Settings {
  readonly solver: SolverName;
  readonly scripted?: Script;
  readonly samples: number;
  readonly maxTurns: number;
  readonly temperature?: number;
  readonly compare: boolean;
}

/** What the process that does the work brings. */
export interface Equipment {
  readonly model?: Model;
  readonly kernel: SessionOptions;
}

export interface StageResult {
  readonly passed: boolean;
  /** What the grader saw go wrong. */
  readonly failure?: string;
  /** Why the solver ended without being done. */
  readonly note?: string;
}

export interface Sample {
  readonly task: string;
  readonly sample: number;
  readonly model: string;
  /** Every stage passed. */
  readonly passed: boolean;
  readonly stages: readonly StageResult[];
  readonly usage: RunUsage;
  /** These two leave out grading and comparing. */
  readonly durationMs: number;
  readonly stepsExecuted: number;
  readonly comparison?: Comparison;
  /** After the last stage. */
  readonly program: StepList;
}

const PREVIEW_LINES = 5;

function filesNote(files: Task["files"]): string {
  const previews = Object.entries(files).map(([name, text]) => {
    if (typeof text !== "string") return `\n\nThe file ${name} is in the current folder.`;
    const start = text.split("\n").slice(0, PREVIEW_LINES).join("\n").slice(0, 500);
    return `\n\nThe file ${name} begins:\n${fenced(start)}`;
  });
  return previews.join("");
}

export async function runSample(
  { task, sample, settings }: { readonly task: Task; readonly sample: number; readonly settings: Settings },
  { model: real, kernel }: Equipment,
  signal: AbortSignal,
): Promise<Sample> {
  const { files, given } = task;
  const answers: Solution[] = [];
  const source = settings.scripted
    ? scriptedModel(settings.scripted, settings.solver, task, () => answers.length)
    : real;
  if (!source) throw new StepgraphError("BAD_ARGUMENT", "This worker has no model. Start it with --model.");
  let usage = NO_USAGE;
  const model = metered(source, settings.temperature, (spent) => {
    usage = addRunUsage(usage, { ...spent, modelCalls: 1 });
  });

  const programs: StepList[] = [];
  let stepsExecuted = 0;
  const started = performance.now();
  await SOLVERS[settings.solver](
    {
      ...{ files, given, model, kernel, signal, maxTurns: settings.maxTurns },
      isTested: task.stages.some(({ test }) => test !== undefined),
      onSessionEvent: ({ type }) => type === "step-start" && stepsExecuted++,
      onProgram: (program) => isDeepStrictEqual(program, programs.at(-1) ?? []) || programs.push(program),
    },
    async (answer) => {
      for (const { prompt } of task.stages)
        answers.push(await answer(answers.length ? prompt : prompt + filesNote(files)));
    },
  );
  const durationMs = performance.now() - started;

  // Only now, when the solver's kernel is gone, does a test reach a kernel.
  const stages: StageResult[] = [];
  for (const [at, { program, reply = "", note }] of answers.entries()) {
    const { test, answer } = task.stages[at] ?? {};
    const failure =
      (answer && checkAnswer(reply, answer)) ?? (test && (await grade(task, program, test, kernel, signal)));
    stages.push({ passed: failure === undefined, failure, note });
  }
  return {
    ...{ task: task.id, sample, model: model.name, passed: stages.every(({ passed }) => passed), stages },
    ...{ usage, durationMs, stepsExecuted },
    comparison: settings.compare ? await compare(programs, { files, kernel, signal }) : undefined,
    program: answers.at(-1)?.program ?? [],
  };
}

function metered(model: Model, temperature: number | undefined, spend: (usage: Usage) => void): Model {
  const { name, provider, contextWindow, acceptsImages } = model;
  return {
    ...{ name, provider, contextWindow, acceptsImages },
    async generate(request) {
      const reply = await model
        .generate(temperature === undefined ? request : { ...request, temperature })
        .catch((error) => {
          if (error instanceof ModelError && error.usage) spend(error.usage);
          throw error;
        });
      spend(reply.usage);
      return reply;
    },
  };
}

/** Runs the program afresh and then the test. Gives what went wrong, if anything did. */
function grade({ files, given }: Task, program: StepList, test: string, kernel: SessionOptions, signal: AbortSignal) {
  // Numbered, as the solver may have used any id.
  const steps = [
    ...(given === undefined ? [] : [{ id: "the given code", source: given }]),
    ...program.map(({ source, mayRaise }, at) => ({ id: `step ${at + 1}`, source, mayRaise })),
    { id: "the test", source: test },
  ];
  return withSession(files, kernel, async (session) => {
    await session.setSteps(steps);
    await session.run({ signal, stopOnFailure: true });
    signal.throwIfAborted();
    const failed = session.steps().find(({ status }) => status !== "success");
    if (!failed) return undefined;
    const { type = "It did not run", message = "" } = failed.error ?? {};
    return `In ${failed.id}: ${type}${message && `: ${message.slice(0, 500)}`}`;
  });
}

// The ways of answering a task's prompts. None is given a test, an expected answer or a reference solution.
import { Agent } from "../agent/agent.js";
import type { AgentReport } from "../agent/report.js";
import type { Stage } from "../agent/stage.js";
import { StepgraphError } from "../base/errors.js";
import type { Model } from "../models/types.js";
import { definitionOf } from "../patcher/patch.js";
import { Patcher } from "../patcher/patcher.js";
import type { Session } from "../session/session.js";
import type { SessionEvent, SessionOptions, StepDefinition } from "../session/types.js";
import { listed } from "../tools/text.js";
import { runCodeTool } from "./append-only.js";
import { MAIN_STEP, type Task } from "./task.js";
import { withSession, withWorkspace } from "./workspace.js";

export type StepList = readonly StepDefinition[];

export interface Assignment extends Pick<Task, "files" | "given"> {
  /** Tests grade the program, and not only the replies. */
  readonly isTested: boolean;
  readonly model: Model;
  readonly kernel: SessionOptions;
  /** Of model calls for each prompt. */
  readonly maxTurns: number;
  readonly signal: AbortSignal;
  readonly onSessionEvent: (event: SessionEvent) => void;
  /** Told of the whole program whenever it may have changed. */
  readonly onProgram: (program: StepList) => void;
}

export interface Solution {
  readonly program: StepList;
  /** The solver's last words. */
  readonly reply?: string;
  /** Why the solver ended without being done. */
  readonly note?: string;
}

type Answer = (prompt: string) => Promise<Solution>;
type Solver = (assignment: Assignment, work: (answer: Answer) => Promise<void>) => Promise<void>;

/** Failures that are the model's own, and count against it. Any other ends the run, so that no outage passes for a score. */
const OWN_FAULTS = new Set(["MODEL_REFUSAL", "MODEL_CONTEXT_TOO_LONG", "MODEL_BAD_REPLY"]);

const programOf = (session: Session): StepList => session.steps().map(definitionOf);

const INSTRUCTIONS =
  "Your steps are the solution. After each request they are run afresh, and tests that you cannot see " +
  "check the variables, functions and files that they leave. Later requests change the requirements.";

/** Gives the agent one prompt after another, in one conversation. */
async function converse(
  agent: Agent,
  {
    workspace,
    signal,
    programIn,
  }: { workspace: string; signal: AbortSignal; programIn(report: AgentReport): StepList },
  work: (answer: Answer) => Promise<void>,
): Promise<void> {
  const answer: Answer = async (prompt) => {
    const report = await agent.run(prompt, { conversation: "task", workspace, signal });
    const { status, reason } = report;
    signal.throwIfAborted();
    if (status === "failed" && reason && !OWN_FAULTS.has(reason.code))
      throw new StepgraphError(reason.code, reason.message);
    return { program: programIn(report), reply: report.answer, note: reason?.message };
  };
  await work(answer).finally(() => agent.close());
}

const agent: Solver = ({ files, isTested, model, kernel, maxTurns, signal, onSessionEvent, onProgram }, work) =>
  withWorkspace(files, async (workspace) => {
    const watch: Stage = {
      name: "watch-program",
      after: "tools",
      async run(context) {
        if (context.calls.length > 0) onProgram(await context.withSession(programOf));
      },
    };
    const options = { model, session: kernel, guards: { maxTurns }, stages: [watch] };
    // What an action did would be missing when the program is run afresh.
    const limits = { installPackages: false, actions: false };
    const agent = new Agent({ ...options, ...limits, instructions: isTested ? INSTRUCTIONS : undefined });
    agent.on("step", ({ event }) => onSessionEvent(event));
    await converse(agent, { workspace, signal, programIn: ({ steps }) => steps }, work);
  });

/** The same loop and model, with one tool that only appends cells. */
const appendOnly: Solver = ({ files, isTested, model, kernel, maxTurns, signal, onSessionEvent, onProgram }, work) =>
  withSession(files, kernel, async (session) => {
    session.on(onSessionEvent);
    const packages = (await session.packages()).map(({ name }) => name);
    const instructions = [
      "You solve tasks by running Python. When you have the result, reply with no tool call.",
      `Packages beyond the standard library: ${listed(packages, 150) || "none"}.`,
      ...(isTested ? [INSTRUCTIONS.replace("steps", "cells")] : []),
    ].join("\n\n");
    const agent = new Agent({
      model,
      preset: "chat",
      instructions,
      tools: [runCodeTool(session)],
      guards: { maxTurns },
    });
    agent.on("turn-end", () => onProgram(session.definitions()));
    await converse(agent, { workspace: session.info.workspace, signal, programIn: () => session.definitions() }, work);
  });

const patcher: Solver = ({ files, given, model, kernel, maxTurns, signal, onSessionEvent, onProgram }, work) =>
  withSession(files, kernel, async (session) => {
    // A patch needs a step to change.
    await session.addStep(MAIN_STEP, given ?? "# The program goes here.");
    session.on((event) => {
      onSessionEvent(event);
      if (event.type === "step-start") onProgram(programOf(session));
    });
    await work(async (feedback) => {
      const { ok, message, error, attempts } = await new Patcher({ model }).repair(session, {
        feedback,
        maxAttempts: maxTurns,
        signal,
      });
      signal.throwIfAborted();
      if (error && !OWN_FAULTS.has(error.code)) throw error;
      onProgram(programOf(session));
      const note = ok ? undefined : `${message} ${attempts.at(-1)?.message ?? ""}`.trim();
      return { program: programOf(session), note };
    });
  });

export const SOLVERS = { agent, patcher, "append-only": appendOnly };
export type SolverName = keyof typeof SOLVERS;

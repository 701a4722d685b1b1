// The two ways of answering a task's prompts. Neither is given a test or a reference solution.

import { Agent } from "../agent/agent.js";
import type { Stage } from "../agent/stage.js";
import { StepgraphError } from "../base/errors.js";
import type { Model } from "../models/types.js";
import { definitionOf } from "../patcher/patch.js";
import { Patcher } from "../patcher/patcher.js";
import type { Session } from "../session/session.js";
import type { SessionEvent, SessionOptions, StepDefinition } from "../session/types.js";
import { MAIN_STEP, type Task } from "./tasks.js";
import { withSession, withWorkspace } from "./workspace.js";

export type Program = readonly StepDefinition[];

export interface Assignment extends Pick<Task, "files" | "given"> {
  readonly model: Model;
  readonly kernel: SessionOptions;
  /** Of model calls for each prompt. */
  readonly maxTurns: number;
  readonly signal: AbortSignal;
  readonly onSessionEvent: (event: SessionEvent) => void;
  /** Told of the whole program whenever it may have changed. */
  readonly onProgram: (program: Program) => void;
}

/** `note` says why the solver ended without being done. */
export type Answer = (prompt: string) => Promise<{ program: Program; note?: string }>;
type Solver = (assignment: Assignment, work: (answer: Answer) => Promise<void>) => Promise<void>;

/** Failures that are the model's own, and count against it. Any other ends the run, so that no outage passes for a score. */
const OWN_FAULTS = new Set(["MODEL_REFUSAL", "MODEL_CONTEXT_TOO_LONG", "MODEL_BAD_REPLY"]);

const programOf = (session: Session): Program => session.steps().map(definitionOf);

const INSTRUCTIONS =
  "Your steps are the solution. After each request they are run afresh, and tests that you cannot see " +
  "check the variables, functions and files that they leave. Later requests change the requirements.";

const agent: Solver = ({ files, model, kernel, maxTurns, signal, onSessionEvent, onProgram }, work) =>
  withWorkspace(files, async (workspace) => {
    const watch: Stage = {
      name: "watch-program",
      after: "tools",
      async run(context) {
        if (context.calls.length > 0) onProgram(await context.withSession(programOf));
      },
    };
    const options = { model, session: kernel, instructions: INSTRUCTIONS, guards: { maxTurns }, stages: [watch] };
    const agent = new Agent({ ...options, installPackages: false });
    agent.on("step", ({ event }) => onSessionEvent(event));
    const answer: Answer = async (prompt) => {
      const { status, reason, steps } = await agent.run(prompt, { conversation: "task", workspace, signal });
      signal.throwIfAborted();
      if (status === "failed" && reason && !OWN_FAULTS.has(reason.code))
        throw new StepgraphError(reason.code, reason.message);
      return { program: steps, note: reason?.message };
    };
    await work(answer).finally(() => agent.close());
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

export const SOLVERS = { agent, patcher };
export type SolverName = keyof typeof SOLVERS;

import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { Queues } from "../base/waiting.js";
import type { Session } from "../session/session.js";
import { exportProgram, hasResult, type RecordedCalls } from "./export.js";
import { type Abilities, Advice } from "./steps/advice.js";
import { changeProgram } from "./steps/change.js";
import { addition, edit, findStep, removal, rerun, undoing } from "./steps/choose.js";
import { inspect, peek } from "./steps/look.js";
import type { Change } from "./steps/reply.js";
import { checkArguments, type ToolContext, ToolResult, tool, type ZodTool } from "./tool.js";

/** A model's endless loop must come back to it as a failure. */
export const STEP_TIME_LIMIT_MS = 600_000;

/** Lends a session for the length of one job. */
export type WithSession = <T>(job: (session: Session) => Promise<T>, context: ToolContext) => Promise<T>;

export type StepTool = ZodTool<unknown, ToolResult>;

type Job = (session: Session, advice: Advice) => Promise<ToolResult>;

export interface StepToolOptions {
  readonly recorded?: RecordedCalls;
  /** All that the model can do, so that no reply advises anything else. By default it has the step tools alone. */
  readonly abilities?: Abilities;
}

/**
 * `run_step`, `edit_step`, `remove_step`, `inspect`, `undo`, `export`, `peek` and `rerun_step`, for any loop that calls
 * tools. Calls take turns. A step that fails is a result with `isError`, and a call that makes no sense throws.
 */
export function stepTools(session: Session): StepTool[] {
  const queue = new Queues<Session>();
  return stepToolsOn((job, { signal }) => queue.run(session, () => job(session), signal));
}

/** A tool that checks its own arguments, since a caller's loop may not. */
export function checkedTool<Args>(definition: Parameters<typeof tool<Args, ToolResult>>[0]): StepTool {
  return tool({
    ...definition,
    run: async (args, context) =>
      definition.run((await checkArguments(definition as StepTool, args ?? {})) as Args, context),
  });
}

export function stepToolsOn(withSession: WithSession, { recorded, abilities }: StepToolOptions = {}): StepTool[] {
  const flags = { exclusive: true, idempotent: true };
  const own = { has: (name: string) => tools.some((one) => one.name === name) };
  const use = (context: ToolContext, job: Job) =>
    withSession((session) => whileHolding(session, new Advice(abilities ?? own, session.info.language), job), context);
  const change = (context: ToolContext, choose: (session: Session) => Change | ToolResult) =>
    use(context, (session, advice) => changeProgram(session, context, advice, () => choose(session)));
  const tools: StepTool[] = [
    checkedTool({
      name: "run_step",
      description:
        "Add a step of code to the program and run it. Steps share their variables and files. When a file that a " +
        "step read or a module that it imports is edited, the next change or peek runs that step again. A new step " +
        "that fails is set aside and changes nothing: correct it with edit_step, or send it again.",
      parameters: z.strictObject({
        source: z.string(),
        id: z.string().optional().describe("A short name for the step"),
        before: z.string().optional().describe("The step to put it before. Default: the end"),
      }),
      ...flags,
      run: (args, context) => change(context, (session) => addition(session, args)),
    }),
    checkedTool({
      name: "edit_step",
      description:
        "Change a step: give its whole new `source`, or `find` and `replace`. It and the later steps that depend on " +
        "it run again.",
      parameters: z.strictObject({
        id: z.string(),
        source: z.string().optional(),
        find: z.string().optional().describe("Text that occurs exactly once in the step"),
        replace: z.string().optional(),
      }),
      ...flags,
      run: (args, context) => change(context, (session) => edit(session, args)),
    }),
    checkedTool({
      name: "remove_step",
      description: "Remove a step, and all that it did to variables and files.",
      parameters: z.strictObject({ id: z.string() }),
      ...flags,
      run: ({ id }, context) => change(context, (session) => removal(session, id)),
    }),
    checkedTool({
      name: "inspect",
      description: "Show the program and its variables, or one step, or one variable.",
      parameters: z.strictObject({
        id: z.string().optional().describe("A step"),
        name: z.string().optional().describe("A variable"),
      }),
      ...flags,
      run: (args, context) => use(context, (session, advice) => inspect(session, args, advice)),
    }),
    checkedTool({
      name: "undo",
      description: "Take back the last change to the program.",
      parameters: z.strictObject({}),
      ...flags,
      run: (_, context) => change(context, undoing),
    }),
    checkedTool({
      name: "export",
      description:
        "Give the successful steps as the text of a script or a notebook. It writes no file. With an id, only the " +
        "steps which that one needs, and so none that only looked.",
      parameters: z.strictObject({ format: z.enum(["script", "notebook"]).optional(), id: z.string().optional() }),
      ...flags,
      run: ({ format = "script", id }, context) =>
        use(context, async (session) => {
          const roots = id ? [findStep(session, id)] : session.steps();
          if (id && !roots.every((step) => hasResult(session, step))) throw new Error(`Step ${id} has not succeeded.`);
          return new ToolResult((await exportProgram(session, roots, format, recorded)) || "No step has succeeded.");
        }),
    }),
    checkedTool({
      name: "peek",
      description:
        "Run code only to look, such as `df.head()`. It sees the steps' variables and files. Whatever it sets or " +
        "writes is discarded, and it does not join the program.",
      parameters: z.strictObject({ source: z.string() }),
      ...flags,
      run: ({ source }, context) => use(context, (session, advice) => peek(session, source, context, advice)),
    }),
    checkedTool({
      name: "rerun_step",
      description:
        "Run a step again as it is. A step that started a process, used the network or wrote outside the workspace, " +
        "or whose file someone has edited since, is held: it keeps its old result until you run it with this.",
      parameters: z.strictObject({ id: z.string() }),
      ...flags,
      run: ({ id }, context) => change(context, (session) => rerun(session, id)),
    }),
  ];
  return tools;
}

/** Runs one call. No step repeats an action or overwrites an edit meanwhile, and errors give advice fit for the model. */
async function whileHolding(session: Session, advice: Advice, job: Job): Promise<ToolResult> {
  try {
    return await session.holding(() => job(session, advice));
  } catch (error) {
    if (!(error instanceof StepgraphError && /^NOT_(REPLAYABLE|RUN)$/.test(error.code))) throw error;
    throw new StepgraphError(error.code, advice.reword(error.message), { cause: error });
  }
}

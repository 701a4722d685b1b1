import * as z from "zod";
import { Queues } from "../base/waiting.js";
import type { Session } from "../session/session.js";
import type { Step } from "../session/types.js";
import { imagesOf } from "./artifacts.js";
import { exportProgram, type RecordedCalls } from "./export.js";
import { type Change, changeProgram } from "./step-changes.js";
import { lines, programText, stepText, summaryText } from "./step-text.js";
import { cut, listed } from "./text.js";
import { type ToolContext, ToolResult, tool, type ZodTool } from "./tool.js";

/** A model's endless loop must come back to it as a failure. */
export const STEP_TIME_LIMIT_MS = 600_000;

/** Lends a session for the length of one job. */
export type WithSession = <T>(job: (session: Session) => Promise<T>, context: ToolContext) => Promise<T>;

export type StepTool = ZodTool<unknown, ToolResult>;

/**
 * `run_step`, `edit_step`, `remove_step`, `inspect`, `undo` and `export`, for any loop that calls tools.
 * Calls take turns. A step that fails is a result with `isError`, and a call that makes no sense throws.
 */
export function stepTools(session: Session): StepTool[] {
  const queue = new Queues<Session>();
  return stepToolsOn((job, { signal }) => queue.run(session, () => job(session), signal));
}

function find(session: Session, id: string): Step {
  const steps = session.definitions();
  if (steps.some((step) => step.id === id)) return session.getStep(id);
  const known = steps.length ? `The steps are ${listed(steps.map((each) => each.id).reverse())}.` : "There are none.";
  throw new Error(`There is no step ${JSON.stringify(id)}. ${known}`);
}

function addition(session: Session, source: string, id: string | undefined): Change {
  const steps = session.definitions();
  if (!id) {
    const highest = steps.reduce((most, step) => Math.max(most, Number(/^s(\d{1,9})$/.exec(step.id)?.[1] ?? 0)), 0);
    return { kind: "add", id: `s${highest + 1}`, source };
  }
  const existing = steps.some((step) => step.id === id) ? session.getStep(id) : undefined;
  if (existing?.status === "success" && existing.source !== source) {
    throw new Error(`Step ${id} already exists. Change it with edit_step, or choose another id.`);
  }
  return { kind: existing ? "edit" : "add", id, source };
}

export function stepToolsOn(withSession: WithSession, recorded?: RecordedCalls): StepTool[] {
  const flags = { exclusive: true, idempotent: true };
  const change = (context: ToolContext, choose: (session: Session) => Change) =>
    withSession((session) => changeProgram(session, context, choose), context);
  return [
    tool({
      name: "run_step",
      description: "Add a step of code to the end of the program and run it. Steps share their variables and files.",
      parameters: z.object({ source: z.string(), id: z.string().optional().describe("A short name for the step") }),
      ...flags,
      run: ({ source, id }, context) => change(context, (session) => addition(session, source, id)),
    }),
    tool({
      name: "edit_step",
      description: "Replace all the source of a step. It and the later steps that depend on it run again.",
      parameters: z.object({ id: z.string(), source: z.string() }),
      ...flags,
      run: ({ id, source }, context) =>
        change(context, (session) => ({ kind: "edit", id: find(session, id).id, source })),
    }),
    tool({
      name: "remove_step",
      description: "Remove a step, and all that it did to variables and files.",
      parameters: z.object({ id: z.string() }),
      ...flags,
      run: ({ id }, context) => change(context, (session) => ({ kind: "remove", id: find(session, id).id })),
    }),
    tool({
      name: "inspect",
      description: "Show the program and its variables, or one step, or one variable.",
      parameters: z.object({
        id: z.string().optional().describe("A step"),
        name: z.string().optional().describe("A variable"),
      }),
      ...flags,
      run: ({ id, name }, context) => withSession((session) => inspect(session, id, name), context),
    }),
    tool({
      name: "undo",
      description: "Take back the last change to the program.",
      parameters: z.object({}),
      ...flags,
      run: (_, context) => change(context, () => ({ kind: "undo" })),
    }),
    tool({
      name: "export",
      description: "Give the successful steps as a script or a notebook. With an id, only those which that step needs.",
      parameters: z.object({ format: z.enum(["script", "notebook"]).optional(), id: z.string().optional() }),
      ...flags,
      run: ({ format = "script", id }, context) =>
        withSession(async (session) => {
          const roots = id ? [find(session, id)] : session.steps();
          if (id && roots[0]?.status !== "success") throw new Error(`Step ${id} has not succeeded.`);
          return new ToolResult((await exportProgram(session, roots, format, recorded)) || "No step has succeeded.");
        }, context),
    }),
  ];
}

async function inspect(session: Session, id?: string, name?: string): Promise<ToolResult> {
  const variable = name && summaryText(name, await session.describe(name), 2000);
  if (!id) return new ToolResult(variable || (await programText(session, 12_000)));
  const step = find(session, id);
  const uses = { Reads: [...step.reads, ...step.files.reads], Writes: step.writes, Mutates: step.mutates };
  const text = lines(
    stepText(step, session.info.language, 20_000),
    step.status === "failed" && cut(step.error?.traceback ?? "", 3000),
    ...Object.entries(uses).map(([label, names]) => names.length && `${label}: ${listed(names)}`),
    variable,
  );
  return new ToolResult([{ type: "text", text }, ...imagesOf(step, session.info.workspace).slice(-4)]);
}

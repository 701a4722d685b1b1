// Reads HumanEval's and MBPP's formats, and the multi-step one, into one kind of task.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";
import { fenced } from "../models/fences.js";
import type { StepDefinition } from "../session/types.js";

export interface Stage {
  readonly prompt: string;
  /** Python that raises unless the program is right. Only the grader sees it. */
  readonly test: string;
  /** The reference: each step replaces the one with its id, or else is appended. */
  readonly solution?: readonly StepDefinition[];
}

export interface Task {
  readonly id: string;
  /** Text by relative path, in the workspace from the start. */
  readonly files: Readonly<Record<string, string>>;
  /** Code that the prompt shows, and that a solution may take for granted. */
  readonly given?: string;
  readonly stages: readonly Stage[];
}

/** The step that a solution in one piece is. */
export const MAIN_STEP = "main";

const taskId = z.union([z.string().min(1), z.number()]).transform(String);
const code = z.string().regex(/\S/, "It must not be empty");
const mainStep = (source: string) => [{ id: MAIN_STEP, source }];

const humanEval = z
  .object({ task_id: taskId, prompt: code, entry_point: code, test: code, canonical_solution: z.string().optional() })
  .transform(({ task_id, prompt, entry_point, test, canonical_solution: body }): Task => {
    const stage = {
      prompt: `Write the whole function ${entry_point}, with what it needs:\n\n${fenced(prompt, "python")}`,
      test: `${test}\ncheck(${entry_point})\n`,
      solution: body === undefined ? undefined : mainStep(prompt + body),
    };
    return { id: task_id, files: {}, given: prompt, stages: [stage] };
  });

const mbpp = z
  .object({
    task_id: taskId,
    text: code.optional(),
    prompt: code.optional(),
    code: z.string(),
    test_list: z.array(code).min(1),
    test_setup_code: z.string().default(""),
    test_imports: z.array(z.string()).default([]),
  })
  .refine(({ text, prompt }) => text ?? prompt, 'It needs "text" or "prompt"')
  .transform((task): Task => {
    const test = [...task.test_imports, task.test_setup_code, ...task.test_list].join("\n");
    // MBPP's text does not name the function. The usual cure, showing the tests, would give them away.
    const signatures = [...task.code.matchAll(/^(?:def|class)\s+(\w+)\s*(?:\((?:[^()]|\([^()]*\))*\))?/gm)]
      .filter(([, name]) => new RegExp(`\\b${name}\\b`).test(test))
      .map(([signature]) => `${signature}: ...`);
    const prompt = `${task.text ?? task.prompt}\n\nDefine:\n${fenced(signatures.join("\n"), "python")}`;
    return { id: task.task_id, files: {}, stages: [{ prompt, test, solution: mainStep(task.code) }] };
  });

const isInside = (name: string) => name.split("/").every((part) => /^(?!\.\.?$)[^\\:\0]+$/.test(part));

const multiStep = z
  .strictObject({
    format: z.literal(1, "This stepgraph reads format 1").optional(),
    id: taskId,
    files: z
      .record(z.string(), z.string())
      .refine((files) => Object.keys(files).every(isInside), "A file's path must stay inside the workspace")
      .default({}),
    stages: z
      .array(
        z.strictObject({
          prompt: code,
          test: code,
          solution: z.array(z.strictObject({ id: z.string().min(1), source: z.string() })).optional(),
        }),
      )
      .min(1),
  })
  .transform(({ id, files, stages }): Task => ({ id, files, stages }));

/** Each is told by a field that only it has. */
const FORMATS = { stages: multiStep, entry_point: humanEval, test_list: mbpp };

function parseTask(record: unknown): Task {
  const schema = Object.entries(FORMATS).find(([field]) => Object.hasOwn(record ?? {}, field))?.[1];
  if (!schema) throw new Error('A task has "stages" (multi-step), "entry_point" (HumanEval) or "test_list" (MBPP).');
  const parsed = schema.safeParse(record);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  return parsed.data;
}

/** JSON Lines, or one JSON list, with or without gzip. */
export function readTasks(file: string): Task[] {
  let where = file;
  try {
    const bytes = readFileSync(file);
    const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
    const text = new TextDecoder("utf-8", { fatal: true }).decode(isGzip ? gunzipSync(bytes) : bytes);
    const isList = /^\s*\[/.test(text);
    const records: string[] = isList ? JSON.parse(text).map((item: unknown) => JSON.stringify(item)) : text.split("\n");
    const tasks = new Map<string, Task>();
    for (const [at, record] of records.entries()) {
      if (!record.trim()) continue;
      where = `${file}, ${isList ? "item" : "line"} ${at + 1}`;
      const task = parseTask(JSON.parse(record));
      if (tasks.has(task.id)) throw new Error(`An earlier task has the id ${JSON.stringify(task.id)} too.`);
      tasks.set(task.id, task);
    }
    if (tasks.size === 0) throw new Error("It has no tasks.");
    return [...tasks.values()];
  } catch (cause) {
    throw new StepgraphError("BAD_TASKS", `Cannot read ${where}: ${messageOf(cause)}`, { cause });
  }
}

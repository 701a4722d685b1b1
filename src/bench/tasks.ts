// Reads the formats of HumanEval, MBPP and DABench, and our own two, into one kind of task.
import { existsSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";
import { fenced } from "../models/fences.js";
import type { Expected } from "./answers.js";
import {
  asking,
  filled as code,
  daBench,
  expectedAnswer,
  label,
  plainQuestion,
  type QuestionSources,
  taskId,
} from "./questions.js";
import { MAIN_STEP, type Task } from "./task.js";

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
        z
          .strictObject({
            prompt: code,
            test: code.optional(),
            answer: expectedAnswer.optional(),
            solution: z.array(z.strictObject({ id: z.string().min(1), source: z.string() })).optional(),
          })
          .refine(({ test, answer }) => test ?? answer, 'A stage needs "test" or "answer"')
          .transform((stage) => (stage.answer ? { ...stage, prompt: asking(stage.prompt, stage.answer) } : stage)),
      )
      .min(1),
  })
  .transform(({ id, files, stages }): Task => ({ id, files, stages }));

function parse<T>(schema: z.ZodType<T>, record: unknown): T {
  const parsed = schema.safeParse(record);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  return parsed.data;
}

/** Records with distinct ids, from JSON Lines or one JSON list, with or without gzip. */
function readRecords<T extends { id: string }>(file: string, convert: (record: unknown) => T): T[] {
  let where = file;
  try {
    const bytes = readFileSync(file);
    const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
    const text = new TextDecoder("utf-8", { fatal: true }).decode(isGzip ? gunzipSync(bytes) : bytes);
    const isList = /^\s*\[/.test(text);
    const records: string[] = isList
      ? JSON.parse(text).map((item: unknown) => JSON.stringify(item))
      : text.split(/\r\n?|\n/);
    const tasks = new Map<string, T>();
    for (const [at, record] of records.entries()) {
      if (!record.trim()) continue;
      where = `${file}, ${isList ? "item" : "line"} ${at + 1}`;
      const task = convert(JSON.parse(record));
      if (tasks.has(task.id)) throw new Error(`An earlier task has the id ${JSON.stringify(task.id)} too.`);
      tasks.set(task.id, task);
    }
    if (tasks.size === 0) throw new Error("It has no tasks.");
    return [...tasks.values()];
  } catch (cause) {
    if (cause instanceof StepgraphError) throw cause;
    throw new StepgraphError("BAD_TASKS", `Cannot read ${where}: ${messageOf(cause)}`, { cause });
  }
}

/** Where questions find their data and their labels, if not in the usual places. */
export interface TaskPlaces {
  readonly data?: string;
  readonly labels?: string;
}

/** DABench keeps da-dev-labels.jsonl and da-dev-tables/ beside da-dev-questions.jsonl. */
function sourcesBeside(file: string, places: TaskPlaces): QuestionSources {
  const [folder, name] = [path.dirname(file), path.basename(file)];
  const sibling = (pattern: RegExp, word: string) =>
    pattern.test(name) ? [path.join(folder, name.replace(pattern, word))].find(existsSync) : undefined;
  let labels: Map<string, Expected> | undefined;
  return {
    dataFolder: () => places.data ?? sibling(/questions.*/, "tables") ?? folder,
    labels() {
      const source = places.labels ?? sibling(/questions/, "labels");
      if (!source) throw new Error("Its expected answers are in a file of labels. Name that with --labels.");
      labels ??= new Map(
        readRecords(source, (record) => parse(label, record)).map((one) => [one.id, one.common_answers]),
      );
      return labels;
    },
  };
}

export function readTasks(file: string, places: TaskPlaces = {}): Task[] {
  const sources = sourcesBeside(file, places);
  // Each format is told by the first of these fields that a record has.
  const formats: Record<string, z.ZodType<Task>> = {
    stages: multiStep,
    entry_point: humanEval,
    test_list: mbpp,
    file_name: daBench(sources),
    question: plainQuestion(sources),
  };
  return readRecords(file, (record) => {
    const schema = Object.entries(formats).find(([field]) => Object.hasOwn(record ?? {}, field))?.[1];
    if (schema) return parse(schema, record);
    throw new Error('A task has "stages" (multi-step), "question", "entry_point" (HumanEval) or "test_list" (MBPP).');
  });
}

/** So that a missing file is found before a model is paid. */
export function checkDataFiles(tasks: readonly Task[]): void {
  for (const { id, files } of tasks) {
    for (const file of Object.values(files)) {
      if (typeof file === "string" || statSync(file.path, { throwIfNoEntry: false })?.isFile()) continue;
      throw new StepgraphError("BAD_TASKS", `Task ${id} needs the file ${file.path}. Name its folder with --data.`);
    }
  }
}

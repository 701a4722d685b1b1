// Questions about data files, in DABench's format or in a plain one.
import path from "node:path";
import * as z from "zod";
import type { Expected } from "./answers.js";
import type { Task } from "./task.js";

/** Where a file of questions finds what it does not hold itself. */
export interface QuestionSources {
  /** The folder that the names of data files start from. */
  dataFolder(): string;
  /** DABench's labels, by the question's id. */
  labels(): ReadonlyMap<string, Expected>;
}

export const taskId = z.union([z.string().min(1), z.number()]).transform(String);
export const filled = z.string().regex(/\S/, "It must not be empty");
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const commonAnswers = z
  .array(z.tuple([z.string(), scalar]))
  .min(1)
  .transform((pairs): Expected => Object.fromEntries(pairs));

export const label = z.object({ id: taskId, common_answers: commonAnswers });

const dataFiles = (names: readonly string[], folder: string): Task["files"] =>
  Object.fromEntries(names.map((name) => [path.basename(name), { path: path.resolve(folder, name) }]));

export const daBench = (sources: QuestionSources) =>
  z
    .object({
      id: taskId,
      question: filled,
      constraints: z.string().default(""),
      format: filled,
      file_name: filled,
      common_answers: commonAnswers.optional(),
    })
    .transform(({ id, question, constraints, format, file_name, common_answers }): Task => {
      const answer = common_answers ?? sources.labels().get(id);
      if (!answer) throw new Error(`The labels have no answer for question ${id}.`);
      const prompt = [question, constraints && `Constraints: ${constraints}`, `Answer in this format: ${format}`];
      const stage = { prompt: prompt.filter(Boolean).join("\n\n"), answer };
      return { id, files: dataFiles([file_name], sources.dataFolder()), stages: [stage] };
    });

export const expectedAnswer = z.union([
  scalar.transform((answer): Expected => ({ answer })),
  z.record(z.string().regex(/^\w+$/), scalar).refine((all) => Object.keys(all).length > 0, "It must not be empty"),
]);

/** A prompt with the form that its answer must have. */
export const asking = (prompt: string, expected: Expected): string =>
  `${prompt}\n\nEnd your reply with ${Object.keys(expected)
    .map((name) => `@${name}[value]`)
    .join(" ")}.`;

export const plainQuestion = (sources: QuestionSources) =>
  z
    .strictObject({
      id: taskId,
      question: filled,
      files: z
        .array(filled)
        .refine(
          (names) => new Set(names.map((name) => path.basename(name))).size === names.length,
          "Two files have one name",
        )
        .default([]),
      answer: expectedAnswer,
    })
    .transform(({ id, question, files, answer }): Task => {
      return {
        id,
        files: dataFiles(files, sources.dataFolder()),
        stages: [{ prompt: asking(question, answer), answer }],
      };
    });

import type { StepDefinition } from "../session/types.js";
import type { Expected } from "./answers.js";

/** One request to the solver. Only the grader sees `test` and `answer`, and a stage has at least one of them. */
export interface TaskStage {
  readonly prompt: string;
  /** Python that raises unless the program is right. */
  readonly test?: string;
  /** What the solver's reply must say. */
  readonly answer?: Expected;
  /** The reference: each step replaces the one with its id, or else is appended. */
  readonly solution?: readonly StepDefinition[];
}

export interface Task {
  readonly id: string;
  /** In the workspace from the start, by relative path: the text, or the file to copy. */
  readonly files: Readonly<Record<string, string | { readonly path: string }>>;
  /** Code that the prompt shows, and that a solution may take for granted. */
  readonly given?: string;
  readonly stages: readonly TaskStage[];
}

/** The step that a solution in one piece is. */
export const MAIN_STEP = "main";

import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { StepDefinition } from "../session/types.js";

const id = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, "a step's id has no control characters");

const editSchema = z.discriminatedUnion("op", [
  z.strictObject({ op: z.literal("replace"), step: id, source: z.string() }),
  /** `find` must occur exactly once. */
  z.strictObject({ op: z.literal("replace-text"), step: id, find: z.string().min(1), replace: z.string() }),
  /** `step` is the new step's id. Appends without `before`. */
  z.strictObject({ op: z.literal("insert"), step: id, before: id.optional(), source: z.string() }),
  z.strictObject({ op: z.literal("remove"), step: id }),
]);
const patchSchema = z.object({ why: z.string().optional(), edits: z.array(editSchema).min(1) });

export type Edit = z.infer<typeof editSchema>;

export interface Patch {
  readonly why?: string;
  /** Each sees the result of those before it. In an edit of a workspace module, `step` is the module's path. */
  readonly edits: readonly Edit[];
}

/** A program's text: the modules, each under its path, and then the steps. */
export type Version = readonly StepDefinition[];

export const badPatch = (message: string): StepgraphError => new StepgraphError("BAD_PATCH", message);

export function checkedPatch(data: unknown): Patch {
  const checked = patchSchema.safeParse(data);
  if (!checked.success) throw badPatch(`The patch is malformed:\n${z.prettifyError(checked.error)}`);
  return checked.data;
}

export const definitionOf = ({ id, source, volatile, once, mayRaise }: StepDefinition): StepDefinition => ({
  id,
  source,
  ...(volatile && { volatile }),
  ...(once && { once }),
  ...(mayRaise && { mayRaise }),
});

function replaceText(step: StepDefinition, find: string, replacement: string): string {
  const at = step.source.indexOf(find);
  const where = `The text ${JSON.stringify(find)}`;
  if (at < 0) throw badPatch(`${where} is not in step ${step.id}. Copy it exactly, or replace the whole step.`);
  if (step.source.includes(find, at + 1)) {
    throw badPatch(`${where} is in step ${step.id} more than once. Give more of the text around it.`);
  }
  return step.source.slice(0, at) + replacement + step.source.slice(at + find.length);
}

/**
 * The steps as the patch leaves them, for `session.setSteps`. Throws `BAD_PATCH` if any edit does not apply, and
 * never changes its arguments.
 */
export function applyPatch(steps: readonly StepDefinition[], patch: Patch): StepDefinition[] {
  const result = steps.map(definitionOf);
  const indexOf = (wanted: string) => {
    const index = result.findIndex((step) => step.id === wanted);
    if (index < 0) throw badPatch(`There is no step ${JSON.stringify(wanted)}.`);
    return index;
  };
  for (const edit of checkedPatch(patch).edits) {
    if (edit.op === "insert") {
      if (result.some((step) => step.id === edit.step)) throw badPatch(`There is already a step ${edit.step}.`);
      const at = edit.before === undefined ? result.length : indexOf(edit.before);
      result.splice(at, 0, { id: edit.step, source: edit.source });
      continue;
    }
    const at = indexOf(edit.step);
    const step = result[at] as StepDefinition;
    if (edit.op === "remove") result.splice(at, 1);
    else
      result[at] = {
        ...step,
        source: edit.op === "replace" ? edit.source : replaceText(step, edit.find, edit.replace),
      };
  }
  return result;
}

export const sourcesOf = (steps: readonly StepDefinition[]): Map<string, string> =>
  new Map(steps.map((step) => [step.id, step.source]));

/** Those that were edited, added or removed. */
export const changedIds = (old: ReadonlyMap<string, string>, now: ReadonlyMap<string, string>): string[] =>
  [...new Set([...now.keys(), ...old.keys()])].filter((step) => old.get(step) !== now.get(step));

/** A unified diff in which each step that differs stands as a file. */
export function diffSteps(before: readonly StepDefinition[], after: readonly StepDefinition[]): string {
  const [old, now] = [sourcesOf(before), sourcesOf(after)];
  const text = (source = "") => (source && !source.endsWith("\n") ? `${source}\n` : source);
  return changedIds(old, now)
    .map((step) => {
      const [from, to] = [old.has(step) ? `a/${step}` : "/dev/null", now.has(step) ? `b/${step}` : "/dev/null"];
      const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
      return createTwoFilesPatch(from, to, text(old.get(step)), text(now.get(step)), undefined, undefined, options);
    })
    .join("");
}

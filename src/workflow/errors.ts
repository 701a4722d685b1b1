import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { WorkflowReport } from "./types.js";

/** A run that ended without a result. What a node threw is the `cause`. */
export class WorkflowError extends StepgraphError {
  override readonly name = "WorkflowError";
  readonly report: WorkflowReport;

  constructor(code: string, message: string, report: WorkflowReport, options?: ErrorOptions) {
    super(code, message, options);
    this.report = report;
  }
}

export const quote = (name: unknown): string => (typeof name === "string" ? JSON.stringify(name) : String(name));

export const listed = (names: Iterable<string>): string => [...names].map(quote).join(", ") || "none";

/** Past this, a timer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Checks options that are counts or times, each unless it is `undefined`. */
export function checkNumbers(least: 0 | 1, values: Readonly<Record<string, number | undefined>>): void {
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined) continue;
    const isTime = name.endsWith("Ms");
    if ((isTime ? Number.isFinite(value) : Number.isInteger(value)) && value >= least && value <= MAX_TIMER_MS)
      continue;
    const wanted = `${isTime ? "a number" : "a whole number"} from ${least} to ${MAX_TIMER_MS}`;
    throw new StepgraphError("BAD_ARGUMENT", `${name} must be ${wanted}, not ${quote(value)}.`);
  }
}

export async function validate(schema: z.ZodType | undefined, value: unknown, side: "input" | "output", of: string) {
  if (!schema) return value;
  const parsed = await schema.safeParseAsync(value);
  if (parsed.success) return parsed.data;
  const message = `The ${side} of ${of} does not fit its schema:\n${z.prettifyError(parsed.error)}`;
  throw new StepgraphError(side === "input" ? "INVALID_INPUT" : "INVALID_OUTPUT", message, { cause: parsed.error });
}

import * as z from "zod";
import { StepgraphError } from "../../base/errors.js";

const CODES_BY_STATUS: Readonly<Record<number, readonly string[]>> = {
  400: ["BAD_ARGUMENT"],
  401: ["UNAUTHORIZED"],
  403: ["FORBIDDEN"],
  405: ["METHOD_NOT_ALLOWED"],
  409: ["CANCELLED", "DUPLICATE_STEP", "NOT_REPLAYABLE", "NOT_RUN", "SESSION_CLOSED", "STATE_LOCKED", "STATE_NEWER"],
  413: ["LIMIT"],
  429: ["RATE_LIMIT", "TOO_MANY"],
  500: ["INTERNAL", "STATE_DAMAGED", "STORAGE"],
  502: ["KERNEL_DIED", "KERNEL_PROTOCOL"],
  503: ["ANALYZER_UNAVAILABLE", "KERNEL_START", "PYTHON_NOT_FOUND", "PYTHON_TOO_OLD", "SERVER_BUSY"],
  507: ["DISK_FULL"],
};

export function statusOf(code: string): number {
  const [status] = Object.entries(CODES_BY_STATUS).find(([, codes]) => codes.includes(code)) ?? [];
  return Number(status ?? (code.startsWith("UNKNOWN_") ? 404 : 422));
}

export const errorBody = z
  .object({
    error: z.object({
      code: z.string().describe("Stable across releases"),
      message: z.string(),
      line: z.int().optional().describe("Of a SYNTAX_ERROR"),
    }),
  })
  .meta({ id: "Error" });

/** Anything but a `StepgraphError` is a fault of the server, and goes to its log. */
export function describeError(error: unknown): z.infer<typeof errorBody> {
  if (error instanceof StepgraphError) {
    return { error: { code: error.code, message: error.message, line: (error as { line?: number }).line } };
  }
  console.error(error);
  return { error: { code: "INTERNAL", message: "The server failed. Its log has the cause." } };
}

import { addRunUsage, NO_USAGE, type WorkReport } from "../agent/report.js";
import { messageOf } from "../base/errors.js";

/** The parts of a report that add up. */
export type Work = Pick<WorkReport, "usage" | "toolCalls" | "approvals" | "artifacts">;

export function sumWork(parts: readonly Partial<Work>[]): Work {
  return {
    usage: parts.reduce((sum, { usage }) => (usage ? addRunUsage(sum, { ...NO_USAGE, ...usage }) : sum), NO_USAGE),
    toolCalls: parts.flatMap((part) => part.toolCalls ?? []),
    approvals: parts.flatMap((part) => part.approvals ?? []),
    artifacts: parts.flatMap((part) => part.artifacts ?? []),
  };
}

/** Starts a clock, and gives the function that reads it. */
export function stopwatch(): () => Pick<WorkReport, "startedAt" | "durationMs"> {
  const startedAt = new Date().toISOString();
  const start = performance.now();
  return () => ({ startedAt, durationMs: performance.now() - start });
}

export function reasonOf(error: unknown): NonNullable<WorkReport["reason"]> {
  const code = (error as { code?: unknown } | undefined)?.code;
  return { code: typeof code === "string" ? code : "NODE_FAILED", message: messageOf(error) };
}

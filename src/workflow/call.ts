// What goes into a function or an agent, and what comes out. Both travel between a caller and a worker.
import type { WorkReport } from "../agent/report.js";
import type { ApprovalAnswer } from "../tools/approvals.js";
import type { Outcome } from "./jumps.js";
import type { Work } from "./reports.js";
import type { NodeContext } from "./types.js";

/** Plain data, except for the user's own values in `input` and `context`. */
export interface Call {
  readonly input: unknown;
  readonly context: Omit<NodeContext, "signal" | "attempt" | "report">;
  /** The answers to an agent's tickets, by the ids that the agent gave them. */
  readonly answers: readonly (ApprovalAnswer & { readonly ticket: string })[];
}

export interface LeafResult {
  /** When it is `waiting`, the pending tickets are in `work`. */
  readonly ending: Outcome | { readonly kind: "waiting" } | { readonly kind: "failed"; readonly error: unknown };
  readonly work: Work & Pick<WorkReport, "startedAt" | "durationMs">;
}

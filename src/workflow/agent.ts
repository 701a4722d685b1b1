import type { AgentReport } from "../agent/report.js";
import type { ApprovalAnswer } from "../tools/approvals.js";

/** What a node needs of an agent. */
export interface Agent<Output> {
  run(task: string | { text: string }, options: { id: string; signal: AbortSignal }): Promise<AgentReport<Output>>;
  with(overrides: { stateDir: string }): Agent<Output>;
  approve(ticket: string, answer: ApprovalAnswer): unknown;
  close(): Promise<void>;
}

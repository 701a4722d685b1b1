// What the agent's commands show a person.
import type { Agent } from "../agent/agent.js";
import type { AgentReport } from "../agent/report.js";
import type { Usage } from "../models/types.js";
import type { ApprovalTicket } from "../tools/approvals.js";
import { jsonText, oneLine } from "../tools/text.js";

/** A model's text must not send control codes to the terminal, least of all where a person decides what to approve. */
export const harmless = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (mark) => {
    return `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });

export function ticketText({ id, status, tool, args, step }: ApprovalTicket): string {
  return harmless(`${id}  ${status}  ${tool} ${jsonText(args)}${step === undefined ? "" : `  (from step ${step})`}`);
}

export function usageText({ inputTokens, outputTokens, cost }: Usage): string {
  return `${inputTokens} tokens in, ${outputTokens} out, ${cost === null ? "cost unknown" : `$${cost.toFixed(4)}`}`;
}

/** Writes the model's words to stderr as they come, and a line for each event. */
export function showProgress(agent: Agent): void {
  let midLine = false;
  const endLine = () => {
    if (midLine) process.stderr.write("\n");
    midLine = false;
  };
  const say = (text: string, limit = 160) => {
    endLine();
    console.error(harmless(oneLine(text, limit)));
  };
  agent.on("text-delta", ({ text }) => {
    process.stderr.write(harmless(text));
    if (text) midLine = !text.endsWith("\n");
  });
  agent.on("stage-exit", endLine);
  agent.on("result", endLine);
  agent.on("reply-restart", () => say("The reply broke off, and starts again."));
  agent.on("request-repair", ({ message }) => say(`Request changed: ${message}`, 500));
  agent.on("tool-end", ({ turn, tool, status, text }) => say(`[${turn}] ${tool} ${status}: ${text}`));
  agent.on("phase", ({ title, status }) => say(`Phase ${status}: ${title}`));
  agent.on("compaction", ({ kind, before, after }) => say(`Context ${kind}: ${before} to ${after} tokens`));
}

export function summaryOf(report: AgentReport): string {
  const { status, reason, turns, usage, durationMs, artifacts, approvals, paths } = report;
  const pending = approvals.filter((ticket) => ticket.status === "pending");
  const rows = [
    `${status} after ${turns} turn${turns === 1 ? "" : "s"}, ${(durationMs / 1000).toFixed(1)} s, ${usageText(usage)}`,
    reason?.message,
    ...pending.map(ticketText),
    pending.length && "Answer with `stepgraph approve TICKET [--deny]`, then run this command with --resume.",
    ...artifacts.map((artifact) => `${artifact.kind}: ${artifact.path}`),
    paths.plan && `plan: ${paths.plan}`,
    paths.script && `script: ${paths.script}`,
    `journal: ${paths.journal}`,
  ];
  return harmless(rows.filter(Boolean).join("\n"));
}

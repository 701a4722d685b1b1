import { fenced } from "../models/fences.js";
import { fileNotices } from "../session/files/notice.js";
import { type FileRun, outcomesOf, passed, tally, tracebackOf } from "./outcome.js";
import { counted, duration, oneLine, printable, shortened } from "./text.js";

/** GitHub refuses a summary of more than 1 MiB, so a long run is cut. */
const MAX_ROWS = 200;
const MAX_DETAILS = 20;

const inline = (text: string) =>
  shortened(oneLine(text), 300)
    .replace(/[\\`*_[\]|~$!#@]|:(?=\/\/)|(?<=www)\./gi, "\\$&")
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

const codeBlock = (text: string) =>
  fenced(printable(text.length > 8000 ? `…${text.slice(-8000)}` : text).trimEnd(), "text");

function section(run: FileRun): string[] {
  const outcomes = outcomesOf(run);
  const notable = outcomes.length > MAX_ROWS ? outcomes.filter(({ outcome }) => outcome !== "reused") : outcomes;
  const rows = notable.slice(0, MAX_ROWS).map(({ step, outcome, reason, current }) => {
    const time = current && outcome !== "reused" ? duration(step.durationMs) : "";
    return `| ${inline(step.id)} | ${outcome} | ${time} | ${inline(reason)} |`;
  });
  const details = outcomes.flatMap(({ step, outcome, differences }) => [
    ...(outcome === "failed" ? [`**${inline(step.id)} failed**\n\n${codeBlock(tracebackOf(step, run.document))}`] : []),
    ...differences.map(({ message }) => `**${inline(step.id)} differs from a fresh run**\n\n${codeBlock(message)}`),
  ]);
  const notes = [...run.report.warnings, ...fileNotices(run.report)];
  return [
    `### ${inline(run.file)}: ${passed(run) ? "passed" : "failed"}`,
    `${tally(run)}.`,
    ...(rows.length > 0 ? [["| Step | Outcome | Time | Why |", "|---|---|--:|---|", ...rows].join("\n")] : []),
    ...(rows.length < outcomes.length ? [`Not listed: ${counted(outcomes.length - rows.length, "step")}.`] : []),
    ...details.slice(0, MAX_DETAILS),
    ...notes.slice(0, MAX_DETAILS).map((note) => `Note: ${inline(note)}`),
  ];
}

export const markdownSummary = (runs: readonly FileRun[]): string => `${runs.flatMap(section).join("\n\n")}\n`;

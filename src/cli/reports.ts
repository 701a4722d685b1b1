// What `run` and `fix` can check and write once a file has run. Each part is loaded only if it is asked for.
import path from "node:path";
import type { Command } from "commander";
import { StepgraphError } from "../base/errors.js";
import type { FileRun } from "../report/outcome.js";
import { checkWritable, writeReport } from "./output.js";

export interface ReportFlags {
  readonly verify?: boolean;
  readonly junit?: string;
  readonly summary?: string;
  readonly output?: string;
}

export const addReportOptions = (command: Command): Command =>
  command
    .option("--verify", "also run afresh in a copy, and report each step that differs")
    .option("--junit <file>", "write a JUnit XML report")
    .option("--summary <file>", "write a Markdown summary")
    .option("--output <file.ipynb>", "write the executed notebook");

/** With `inPlace`, the executed notebook may replace the one that ran. */
export function checkReports(
  { junit, summary, output }: ReportFlags,
  inputs: readonly string[],
  inPlace: boolean,
): void {
  for (const file of [junit, summary]) if (file !== undefined) checkWritable(file, inputs);
  if (output === undefined) return;
  if (inputs.length > 1) throw new StepgraphError("BAD_ARGUMENT", "--output takes one file to run.");
  if (path.extname(output).toLowerCase() !== ".ipynb")
    throw new StepgraphError("BAD_ARGUMENT", "The file of --output must end in .ipynb.");
  checkWritable(output, inPlace ? [] : inputs);
}

export async function writeReports({ junit, summary, output }: ReportFlags, runs: readonly FileRun[]): Promise<void> {
  if (junit !== undefined) writeReport(junit, (await import("../report/junit.js")).junit(runs));
  if (summary !== undefined) {
    const text = (await import("../report/markdown.js")).markdownSummary(runs);
    // That file belongs to the whole workflow step, which may run other commands too.
    writeReport(summary, text, summary === process.env.GITHUB_STEP_SUMMARY);
  }
  if (output !== undefined && runs[0]) await (await import("./executed.js")).writeExecuted(output, runs[0]);
}

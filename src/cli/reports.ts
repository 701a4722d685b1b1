// What `run` and `fix` can check and write once a file has run. Each part is loaded only if it is asked for.
import path from "node:path";
import type { Command } from "commander";
import { messageOf, StepgraphError } from "../base/errors.js";
import { isFolder } from "../base/paths.js";
import type { FileRun } from "../report/outcome.js";
import { collect } from "./options.js";
import { checkWritable, writeReport } from "./output.js";

export interface ReportFlags {
  readonly verify?: boolean;
  readonly verifyIgnore?: readonly string[];
  readonly junit?: string;
  readonly summary?: string;
  readonly output?: string;
}

export const addReportOptions = (command: Command): Command =>
  command
    .option("--verify", "also run afresh in a copy, and report each result that is stale")
    .option("--verify-ignore <regexp>", "leave what matches out of that comparison (repeatable)", collect)
    .option("--junit <file>", "write a JUnit XML report")
    .option("--summary <file>", "write a Markdown summary")
    .option("--output <path>", "write the executed notebook to this file, or each one into this folder");

export function patternsOf(sources: readonly string[] = []): RegExp[] {
  return sources.map((source) => {
    try {
      return new RegExp(source, "gm");
    } catch (cause) {
      throw new StepgraphError("BAD_ARGUMENT", `--verify-ignore takes a regular expression. ${messageOf(cause)}.`);
    }
  });
}

/** Where the executed notebook of `input` goes. `base` holds all the inputs, if there may be several. */
function executedPath(output: string, input: string, base: string | undefined): string {
  const extension = path.extname(output).toLowerCase();
  const namesFolder = /[\\/]$/.test(output) || isFolder(output);
  if (extension === ".ipynb" && !namesFolder) {
    if (base === undefined) return output;
    throw new StepgraphError("BAD_ARGUMENT", "With several files to run, --output takes a folder.");
  }
  if (extension && !namesFolder && base === undefined) {
    throw new StepgraphError("BAD_ARGUMENT", "The file of --output must end in .ipynb.");
  }
  const { dir, name } = path.parse(path.relative(base ?? path.dirname(input), input));
  return path.join(output, dir, `${name}.ipynb`);
}

/** With `inPlace`, an executed notebook may replace the one that ran. */
export function checkReports(flags: ReportFlags, inputs: readonly string[], inPlace: boolean, base?: string): void {
  const { junit, summary, output } = flags;
  patternsOf(flags.verifyIgnore);
  for (const file of [junit, summary]) if (file !== undefined) checkWritable(file, inputs);
  if (output === undefined) return;
  const sources = new Map<string, string>();
  for (const input of inputs) {
    const file = executedPath(output, input, base);
    if (sources.has(file)) {
      throw new StepgraphError("BAD_ARGUMENT", `${sources.get(file)} and ${input} would both be written to ${file}.`);
    }
    sources.set(file, input);
    checkWritable(file, inPlace ? inputs.filter((other) => other !== input) : inputs);
  }
}

export async function writeReports(flags: ReportFlags, runs: readonly FileRun[], base?: string): Promise<void> {
  const { junit, summary, output } = flags;
  if (junit !== undefined) writeReport(junit, (await import("../report/junit.js")).junit(runs));
  if (summary !== undefined) {
    const text = (await import("../report/markdown.js")).markdownSummary(runs);
    // That file belongs to the whole workflow step, which may run other commands too.
    writeReport(summary, text, summary === process.env.GITHUB_STEP_SUMMARY);
  }
  if (output === undefined) return;
  const { writeExecuted } = await import("./executed.js");
  for (const run of runs) await writeExecuted(executedPath(output, run.file, base), run);
}

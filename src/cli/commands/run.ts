import { existsSync } from "node:fs";
import type { Command } from "commander";
import { isRunnable } from "../../documents/read.js";
import { addFileOptions } from "../file-session.js";
import { collect, positiveInteger } from "../options.js";
import { addReportOptions } from "../reports.js";
import { findFiles } from "../run/find-files.js";
import type { RunFlags } from "../run/flags.js";
import { Runner } from "../run/runner.js";

export function define(command: Command): void {
  command.argument("[files...]", "notebooks, scripts and folders of them").usage("[options] <files or folders...>");
  addReportOptions(addFileOptions(command))
    .option("-j, --jobs <n>", "run this many files at once", positiveInteger)
    .option("--keep-going", "after a failure, go on with the steps and files that do not need it")
    .option("--force [step]", "execute this step (repeatable), or every step, whatever its state", (step, earlier) =>
      collect(step, Array.isArray(earlier) ? earlier : []),
    )
    .option("--watch", "run again whenever a file or an input changes")
    .option("--json", "print the report and the steps as one JSON object")
    .option("-q, --quiet", "show only the steps' output, failures and warnings")
    .action(async (given: string[], flags: RunFlags) => {
      // In `run --force a.py` the word after the flag is a file, and not a step.
      const words = flags.force === true ? [] : (flags.force ?? []);
      const isPath = (word: string) =>
        given.length === 0 ? isRunnable(word) || existsSync(word) : isRunnable(word) && existsSync(word);
      const swallowed = words.filter(isPath);
      const names = [...given, ...swallowed];
      if (swallowed.length > 0) names.sort((a, b) => process.argv.indexOf(a) - process.argv.indexOf(b));
      if (names.length === 0) names.push(...(flags.paths ?? []));
      if (names.length === 0) command.error("error: missing required argument 'files'");
      await new Runner(
        findFiles(names, flags.output),
        swallowed.length > 0 ? { ...flags, force: true } : flags,
      ).start();
    });
}

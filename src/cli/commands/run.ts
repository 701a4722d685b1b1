import { existsSync, realpathSync } from "node:fs";
import type { Command } from "commander";
import { StepgraphError } from "../../base/errors.js";
import { unusedParameters } from "../../documents/parameters.js";
import { isRunnable, type Parsed } from "../../documents/read.js";
import { type FileRun, passed, tally } from "../../report/outcome.js";
import { counted } from "../../report/text.js";
import * as files from "../file-session.js";
import { collect, describeKernel } from "../options.js";
import { printJson, row } from "../output.js";
import { Progress } from "../progress.js";
import { addReportOptions, checkReports, type ReportFlags, writeReports } from "../reports.js";
import { interruption } from "../signals.js";

interface RunFlags extends files.FileFlags, ReportFlags {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly keepGoing?: boolean;
  /** `true` stands for every step. */
  readonly force?: true | readonly string[];
  readonly watch?: boolean;
}

export function define(command: Command): void {
  command.argument("[files...]", "notebooks and scripts, run in this order").usage("[options] <files...>");
  addReportOptions(files.addFileOptions(command))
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
      const swallowed = words.filter((word) => isRunnable(word) && (given.length === 0 || existsSync(word)));
      const names = [...given, ...swallowed];
      if (swallowed.length > 0) names.sort((a, b) => process.argv.indexOf(a) - process.argv.indexOf(b));
      if (names.length === 0) command.error("error: missing required argument 'files'");
      await new Runner(names, swallowed.length > 0 ? { ...flags, force: true } : flags).start();
    });
}

const badUsage = (message: string) => new StepgraphError("BAD_ARGUMENT", message);

class Runner {
  readonly #names: readonly string[];
  readonly #flags: RunFlags;
  readonly #signal = interruption();
  /** While watching, a file's session stays open, so that its values stay live. */
  readonly #open = new Map<string, files.FileSession>();
  #force: RunFlags["force"];

  constructor(names: readonly string[], flags: RunFlags) {
    this.#names = names;
    this.#flags = flags;
    this.#force = flags.force;
  }

  async start(): Promise<void> {
    const read = await this.#read();
    this.#checkUsage();
    try {
      if (!this.#flags.watch) return await this.#round(read);
      const { watch } = await import("../watch.js");
      const waiting = () => process.stderr.write(row("watching", "for changes; Ctrl-C ends it"));
      await watch(this.#names, () => this.#watchedRound(), this.#signal, waiting);
      process.exitCode = 0;
    } finally {
      for (const { session } of this.#open.values()) await session.close();
    }
  }

  /** All of them, so that a bad file stops the command before anything has run. */
  async #read(): Promise<Parsed[]> {
    const read: Parsed[] = [];
    for (const name of this.#names) read.push(await files.readFile(name));
    await files.checkParameters(read, this.#flags);
    return read;
  }

  #checkUsage(): void {
    const { watch, param } = this.#flags;
    const real = this.#names.map((name) => realpathSync(name));
    const twice = this.#names.find((_, index) => real.indexOf(real[index] as string) < index);
    if (twice) throw badUsage(`${twice} is given twice.`);
    // A notebook may be executed in place, unless that would write a parameter into it or race with an editor.
    checkReports(this.#flags, this.#names, !param && !watch);
  }

  async #watchedRound() {
    try {
      await this.#round(await this.#read());
    } catch (error) {
      const mendable = ["BAD_FILE", "UNKNOWN_MAGIC", "BAD_ARGUMENT", "LIMIT"];
      if (!(error instanceof StepgraphError && mendable.includes(error.code))) throw error;
      process.stderr.write(row("failed", error.message));
    }
    this.#force = undefined;
    return Array.from(this.#open.values(), ({ session }) => session);
  }

  async #round(read: readonly Parsed[]): Promise<void> {
    const runs: FileRun[] = [];
    const skipped: string[] = [];
    for (const [index, name] of this.#names.entries()) {
      const stop = this.#signal.aborted || (!this.#flags.keepGoing && runs.some(({ report }) => !report.ok));
      if (stop) skipped.push(name);
      else runs.push(await this.#runFile(name, read[index] as Parsed));
    }
    if (skipped.length > 0) process.stderr.write(row("not run", skipped.join(", ")));
    await this.#report(runs, skipped);
    process.exitCode = this.#signal.aborted ? 130 : runs.every(passed) ? 0 : 1;
  }

  async #openFile(name: string, parsed: Parsed): Promise<files.FileSession> {
    const kept = this.#open.get(name);
    if (kept?.document.kind === parsed.layout.kind) {
      return { ...kept, ...(await files.loadInto(kept.session, parsed, this.#flags)) };
    }
    this.#open.delete(name);
    await kept?.session.close();
    const opened = await files.openFile(name, parsed, this.#flags, { several: this.#names.length > 1 });
    this.#open.set(name, opened);
    return opened;
  }

  #forced({ document, program }: files.FileSession): string[] {
    if (this.#force === true) return program.steps.map(({ id }) => id);
    if (this.#force && this.#names.length > 1) throw badUsage("--force STEP takes one file to run.");
    return (this.#force ?? []).map((wanted) => {
      const id = files.findStep(document, wanted);
      if (id === undefined) throw files.unknownStep(wanted, document);
      return id;
    });
  }

  async #runFile(name: string, parsed: Parsed): Promise<FileRun> {
    const flags = this.#flags;
    const opened = await this.#openFile(name, parsed);
    const { session, document, program } = opened;
    const options = { signal: this.#signal, stopOnFailure: !flags.keepGoing, force: this.#forced(opened) };
    const progress = new Progress(opened, { outputs: !flags.json, quiet: flags.quiet ?? false });
    const confined = session.info.sandbox === "none" ? "" : `, confined by ${session.info.sandbox}`;
    const kernel = describeKernel(opened.options, flags);
    progress.note("file", `${name}: ${counted(document.steps.length, "step")} on ${kernel}${confined}`);

    const stopListening = session.on(progress.listener);
    const result = await session.run(options).finally(stopListening);
    const steps = session.steps();
    const warnings = [...document.warnings, ...result.warnings, ...(result.ok ? unusedParameters(program, steps) : [])];
    let run: FileRun = { file: name, document, report: { ...result, warnings }, steps };
    progress.finish(run.report);
    progress.note(result.cancelled ? "cancelled" : "done", tally(run));

    if (flags.verify && !result.cancelled) {
      const warn = (warning: string) => {
        warnings.push(warning);
        progress.warn(warning);
      };
      const { verify } = await import("../verify.js");
      const differences = await verify(opened, options, { warn, note: (word, text) => progress.note(word, text) });
      run = { ...run, differences };
    }
    if (!flags.watch) await session.close();
    return run;
  }

  async #report(runs: readonly FileRun[], skipped: readonly string[]): Promise<void> {
    const { json, watch } = this.#flags;
    if (json) {
      const objects = runs.map((run) => {
        const { file, report, steps, differences } = run;
        return { ...report, ok: passed(run), file, steps, differences };
      });
      const all = { ok: skipped.length === 0 && runs.every(passed), files: objects, notRun: skipped };
      printJson(this.#names.length === 1 ? (objects[0] ?? all) : all, watch ? 0 : 2);
    }
    await writeReports(this.#flags, runs);
  }
}

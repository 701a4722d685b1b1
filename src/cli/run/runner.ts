import { StepgraphError } from "../../base/errors.js";
import { documentOptions } from "../../documents/open.js";
import type { Parsed } from "../../documents/read.js";
import { type FileRun, passed, tally } from "../../report/outcome.js";
import type { SessionOptions } from "../../session/types.js";
import * as files from "../file-session.js";
import { foldersOf } from "../options.js";
import { printJson, row } from "../output.js";
import { type Write, writeNow } from "../progress.js";
import { checkReports, writeReports } from "../reports.js";
import { interruption } from "../signals.js";
import { fileUse } from "./file-use.js";
import type { FoundFiles } from "./find-files.js";
import type { RunFlags } from "./flags.js";
import { runFile, withEarlier } from "./run-file.js";
import { type Ending, Schedule } from "./schedule.js";
import { Standby } from "./standby.js";

/** How libraries say that a path is absent. */
const ABSENT = /FileNotFound|no such file|no files found|(?:does not|doesn't) exist/i;

const RAN_BESIDE_WRITER = "it ran beside another file that writes what it reads";

function endingOf({ report, steps }: FileRun): Ending {
  if (report.ok) return "ok";
  const errors = steps.filter(({ id }) => report.failed.includes(id)).map(({ error }) => error);
  return errors.some((error) => ABSENT.test(`${error?.type} ${error?.message}`)) ? "missing-input" : "failed";
}

/**
 * Whether a session opened with the first options can serve for the second. A notebook uses IPython with or without
 * magics.
 */
const runsAlike = ({ document: a }: SessionOptions, { document: b }: SessionOptions) =>
  a?.kind === b?.kind && a?.history === b?.history && (a?.kind === "notebook" || a?.magics === b?.magics);

/** One call of `stepgraph run`. */
export class Runner {
  readonly #found: FoundFiles;
  readonly #flags: RunFlags;
  readonly #several: boolean;
  readonly #signal = interruption();
  /** While watching, a file's session stays open, so that its values stay live. */
  readonly #open = new Map<string, files.FileSession>();
  readonly #standby: Standby;
  #parsed = new Map<string, Parsed>();
  #force: RunFlags["force"];

  constructor(found: FoundFiles, flags: RunFlags) {
    this.#found = found;
    this.#flags = flags;
    this.#several = found.fromFolder || found.names.length > 1;
    this.#force = flags.force;
    this.#standby = new Standby(flags);
  }

  async start(): Promise<void> {
    const { watch, param, force } = this.#flags;
    for (const warning of this.#found.warnings) process.stderr.write(row("warning", warning));
    await this.#read();
    if (Array.isArray(force) && this.#found.names.length > 1) {
      throw new StepgraphError("BAD_ARGUMENT", "--force STEP takes one file to run.");
    }
    // A notebook may be executed in place, unless that would write a parameter into it or race with an editor.
    checkReports(this.#flags, this.#found.names, !param && !watch, this.#base);
    try {
      if (!watch) return await this.#round();
      const waiting = () => process.stderr.write(row("watching", "for changes; Ctrl-C ends it"));
      await (await import("../watch.js")).watch(this.#found.names, () => this.#watchedRound(), this.#signal, waiting);
      process.exitCode = 0;
    } finally {
      for (const { session } of this.#open.values()) await session.close();
    }
  }

  get #base(): string | undefined {
    return this.#several ? this.#found.base : undefined;
  }

  /** All of them, so that a bad file stops the command before anything has run. */
  async #read(): Promise<void> {
    const parsed = new Map<string, Parsed>();
    for (const name of this.#found.names) parsed.set(name, await files.readFile(name));
    await files.checkParameters([...parsed.values()], this.#flags);
    if (this.#several) await files.checkMagics(parsed, this.#flags);
    this.#parsed = parsed;
  }

  async #watchedRound() {
    try {
      await this.#read();
      await this.#round();
    } catch (error) {
      const mendable = ["BAD_FILE", "UNKNOWN_MAGIC", "BAD_ARGUMENT", "LIMIT"];
      if (!(error instanceof StepgraphError && mendable.includes(error.code))) throw error;
      process.stderr.write(row("failed", error.message));
    }
    this.#force = undefined;
    return Array.from(this.#open.values(), ({ session }) => session);
  }

  async #round(): Promise<void> {
    const { names } = this.#found;
    const ran = this.#several ? await this.#runAll() : [await this.#run(names[0] as string, writeNow)];
    const runs = this.#flags.verify ? await this.#verifyAll(ran) : ran;
    const skipped = names.filter((name) => !runs.some(({ file }) => file === name));
    if (skipped.length > 0) process.stderr.write(row("not run", skipped.join(", ")));
    await this.#report(runs, skipped);
    process.exitCode = this.#signal.aborted ? 130 : skipped.length === 0 && runs.every(passed) ? 0 : 1;
  }

  async #runAll(): Promise<FileRun[]> {
    const { names, fromFolder } = this.#found;
    const { jobs = 1, keepGoing, quiet } = this.#flags;
    const runs = new Map<string, FileRun>();
    // Output is held until the order is known, unless the user has given one and the files take turns.
    const holds = names.length > 1 && (fromFolder || jobs > 1);
    const held = new Map<string, Parameters<Write>[]>();
    const note = (word: string, text: string) => quiet || process.stderr.write(row(word, text));
    const schedule = new Schedule(names, {
      jobs,
      afterFailure: keepGoing ? "go-on" : fromFolder ? "skip-readers" : "stop",
      signal: this.#signal,
      use: (name) => fileUse(foldersOf(name, this.#flags, true)),
      expect: (name) => this.#open.has(name) || this.#standby.expect(name, this.#parsed.get(name) as Parsed),
      run: async (name, again) => {
        if (again) note("again", `${name}: another file has written what it reads`);
        else if (holds) note("start", name);
        const output: Parameters<Write>[] = [];
        held.set(name, output);
        const run = await this.#run(name, holds ? (...piece) => void output.push(piece) : writeNow, again?.force);
        const earlier = runs.get(name)?.report;
        runs.set(name, earlier ? withEarlier(run, earlier) : run);
        if (holds) note("end", `${name}: ${tally(run)}`);
        return { ending: endingOf(run), executed: run.report.executed };
      },
    });
    let order = names;
    try {
      order = await schedule.complete();
    } finally {
      await this.#standby.close();
      for (const piece of order.flatMap((name) => held.get(name) ?? [])) writeNow(...piece);
    }
    return order.flatMap((name) => runs.get(name) ?? []);
  }

  #run(name: string, write: Write, forcedAgain?: readonly string[]): Promise<FileRun> {
    return this.#withFile(name, (opened) => {
      const mayRepeat = (id: string) => opened.program.steps.some((step) => step.id === id && !step.once);
      const again = forcedAgain && { force: forcedAgain.filter(mayRepeat), whyForced: RAN_BESIDE_WRITER };
      return runFile(opened, { ...this.#runOptions(opened), ...again }, this.#flags, write);
    });
  }

  /** After all have run, since a file is verified in a copy of a workspace that others may write to. */
  async #verifyAll(ran: readonly FileRun[]): Promise<FileRun[]> {
    const { verify } = await import("../verify/verify.js");
    const runs = [...ran];
    const queue = ran.entries();
    const work = async () => {
      for (const [index, run] of queue) {
        if (run.report.cancelled || this.#signal.aborted) continue;
        const warnings = [...run.report.warnings];
        const warn = (warning: string) => {
          warnings.push(warning);
          process.stderr.write(row("warning", warning));
        };
        const note = (word: string, text: string) => void (this.#flags.quiet || process.stderr.write(row(word, text)));
        const options = { ignore: this.#flags.verifyIgnore, named: this.#several, warn, note };
        const found = await this.#withFile(run.file, (opened) => verify(opened, this.#runOptions(opened), options));
        runs[index] = { ...run, report: { ...run.report, warnings }, ...found };
      }
    };
    const ends = await Promise.allSettled(Array.from({ length: Math.min(this.#flags.jobs ?? 1, ran.length) }, work));
    for (const end of ends) if (end.status === "rejected") throw end.reason;
    return runs;
  }

  async #withFile<T>(name: string, work: (opened: files.FileSession) => Promise<T>): Promise<T> {
    const opened = await this.#openFile(name, this.#parsed.get(name) as Parsed);
    try {
      return await work(opened);
    } finally {
      if (!this.#flags.watch) {
        this.#open.delete(name);
        await opened.session.close();
      }
    }
  }

  async #openFile(name: string, parsed: Parsed): Promise<files.FileSession> {
    const kept = this.#open.get(name);
    if (kept && runsAlike(kept.options, documentOptions(parsed, {}))) {
      return kept.reload(parsed);
    }
    this.#open.delete(name);
    await kept?.session.close();
    const ready = await this.#standby.take(name);
    const unloaded = ready ?? (await files.openSession(name, parsed, this.#flags, { several: this.#several }));
    const opened = await files.load(unloaded, parsed);
    this.#open.set(name, opened);
    return opened;
  }

  #runOptions({ document, program }: files.FileSession) {
    const idOf = (wanted: string) => {
      const id = files.findStep(document, wanted);
      if (id === undefined) throw files.unknownStep(wanted, document);
      return id;
    };
    const force = this.#force === true ? program.steps.map(({ id }) => id) : (this.#force ?? []).map(idOf);
    return { signal: this.#signal, stopOnFailure: !this.#flags.keepGoing, force };
  }

  async #report(runs: readonly FileRun[], skipped: readonly string[]): Promise<void> {
    const { json, watch } = this.#flags;
    if (json) {
      const objects = runs.map((run) => {
        const { file, report, steps, differences, varying } = run;
        return { ...report, ok: passed(run), file, steps, differences, varying };
      });
      const all = { ok: skipped.length === 0 && runs.every(passed), files: objects, notRun: skipped };
      printJson(this.#several ? all : objects[0], watch ? 0 : 2);
    }
    await writeReports(this.#flags, runs, this.#base);
  }
}

import path from "node:path";
import { type Command, Option } from "commander";
import { applyPatch, createTwoFilesPatch, FILE_HEADERS_ONLY, structuredPatch } from "diff";
import { StepgraphError } from "../../base/errors.js";
import { documentOptions } from "../../documents/open.js";
import { placeOf } from "../../documents/places.js";
import type { Parsed } from "../../documents/read.js";
import type { Document } from "../../documents/types.js";
import { reviseDocument, writeDocument } from "../../documents/write.js";
import { diffSteps, sourcesOf } from "../../patcher/patch.js";
import { Patcher } from "../../patcher/patcher.js";
import type { RepairResult } from "../../patcher/repair/types.js";
import type { FileRun } from "../../report/outcome.js";
import { counted, printable } from "../../report/text.js";
import { editFiles, reversed } from "../../session/files/edits.js";
import { Session } from "../../session/session.js";
import type { StepDefinition } from "../../session/types.js";
import * as files from "../file-session.js";
import { addModelOptions, type ModelFlags, modelFromOptions } from "../model-options.js";
import { containedOptions, describeKernel, foldersOf, positiveInteger, positiveNumber } from "../options.js";
import { printJson, row } from "../output.js";
import { addReportOptions, checkReports, type ReportFlags, writeReports } from "../reports.js";
import { interruption } from "../signals.js";
import { verify } from "../verify/verify.js";

interface FixFlags extends files.FileFlags, ModelFlags, ReportFlags {
  readonly feedback?: string;
  readonly write?: boolean;
  readonly maxAttempts?: number;
  readonly candidates?: number;
  /** In seconds. */
  readonly probe?: number | false;
  readonly force?: boolean;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

/** A model's patch may loop for ever. */
const DEFAULT_TIMEOUT_SECONDS = 600;
const DEFAULT_PROBE_SECONDS = 10;

export function define(command: Command): void {
  addModelOptions(command.argument("<file>", "a notebook or a script"))
    .option("--feedback <text>", "what should be different, in your words")
    .option("--write", "change the file; without this the diff is only printed")
    .option("--max-attempts <count>", "how often to ask the model (default: 5)", positiveInteger)
    .option("--candidates <count>", "patches to try side by side in each attempt", positiveInteger)
    .option(
      "--probe <seconds>",
      "how long to try small changes, to find the code behind a failed check",
      positiveNumber,
      DEFAULT_PROBE_SECONDS,
    )
    .option("--no-probe", "go by the traceback and the data flow alone");
  addReportOptions(files.addFileOptions(command))
    .option("--force", "execute every step, whatever an earlier run recorded")
    // A repair always looks past the first failure, so a line copied from `run` may keep this flag.
    .addOption(new Option("--keep-going").hideHelp())
    .option("--json", "print the result as one JSON object")
    .option("-q, --quiet", "show no progress")
    .action(fix);
}

/** A session on copies of the workspace and of what `run` recorded, which both stay as they are. */
async function openCopy(file: string, parsed: Parsed, flags: FixFlags) {
  const { workspace, stateDir } = foldersOf(file, flags);
  const contained = containedOptions({ timeout: DEFAULT_TIMEOUT_SECONDS, ...flags }, parsed.language);
  const state = files.isStateFolder(stateDir) ? { stateDir, readOnly: true } : { stateDir: undefined };
  const document = files.fileDocument(file, parsed, flags);
  const options = documentOptions(parsed, { ...contained, replayEffects: true, workspace, document, ...state });
  const original = await Session.open(options);
  try {
    return { session: await original.fork(), options: { ...options, readOnly: false } };
  } finally {
    await original.close();
  }
}

/** The patched steps as the file should hold them: the values of `--param` are no part of it. */
function stepsForFile(document: Document, ran: readonly StepDefinition[], patched: readonly StepDefinition[]) {
  const [inFile, asRun] = [sourcesOf(document.steps), sourcesOf(ran)];
  return patched.flatMap((step) => {
    const [own, before] = [inFile.get(step.id), asRun.get(step.id)];
    if (own === before) return [step];
    if (step.source === before) return own === undefined ? [] : [{ ...step, source: own }];
    const change = structuredPatch("", "", `${before}\n`, `${step.source}\n`, "", "", { context: 0 });
    const source = own !== undefined && applyPatch(`${own}\n`, change);
    if (source !== false) return [{ ...step, source: source.slice(0, -1) }];
    throw new StepgraphError("BAD_ARGUMENT", `The repair changes a value that --param gave to step ${step.id}.`);
  });
}

/** With the path that `git apply` takes. */
function fileDiff(file: string, before: string, after: string): string {
  const name = path.relative(".", file).replaceAll(path.sep, "/");
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return before === after
    ? ""
    : createTwoFilesPatch(`a/${name}`, `b/${name}`, before, after, undefined, undefined, options);
}

/** A notebook's JSON would hide the change, so there it is the diff of the cells. */
function documentDiff(file: string, document: Document, revised: Document): string {
  if (document.kind === "notebook") return diffSteps(document.steps, revised.steps);
  return fileDiff(file, Buffer.from(document.content).toString(), Buffer.from(revised.content).toString());
}

/** What is still wrong, and the patches that got that far. */
function findings({ diagnosis, partialDiff }: RepairResult, document: Document): string {
  const suspects = diagnosis?.suspects.slice(0, 3).flatMap(({ step, file }) => (file ? [] : step)) ?? [];
  const places = [...new Set([diagnosis?.failure.step ?? [], suspects].flat())].flatMap((id) =>
    placeOf(document, id) ? `Step ${id} is at ${placeOf(document, id)}.\n` : [],
  );
  const partial = partialDiff && `These changes help, but are not enough:\n${partialDiff}\n`;
  return `${partial}${diagnosis ? `${diagnosis.text}\n` : ""}${places.join("")}`;
}

/** The file and the modules together, or none of them. */
async function write(document: Document, steps: readonly StepDefinition[], workspace: string, { files }: RepairResult) {
  editFiles(workspace, files);
  try {
    await writeDocument(document, steps);
  } catch (error) {
    editFiles(workspace, files.map(reversed));
    throw error;
  }
}

function tally({ executed, reused, usage }: RepairResult): string {
  const tokens = usage.inputTokens + usage.outputTokens;
  const cost = usage.cost === null ? "cost unknown" : `$${usage.cost.toFixed(4)}`;
  return `${counted(executed.length, "step")} executed, ${reused.length} reused${tokens ? `; ${tokens} tokens, ${cost}` : ""}`;
}

/** The program as the repair left it. What its attempts executed counts as executed. */
async function lastRun(
  { file, session, document }: Pick<files.FileSession, "file" | "session" | "document">,
  repair: RepairResult,
  signal: AbortSignal,
): Promise<FileRun> {
  const report = await session.run({ signal, retryFailed: false });
  const executed = report.reused.filter((id) => repair.executed.includes(id));
  const reused = report.reused.filter((id) => !executed.includes(id));
  return {
    file,
    document,
    steps: session.steps(),
    report: { ...report, reused, executed: [...executed, ...report.executed] },
  };
}

async function fix(file: string, flags: FixFlags): Promise<void> {
  const note = (word: string, text: string) => void (flags.quiet || process.stderr.write(row(word, text)));
  const parsed = await files.readFile(file);
  await files.checkParameters([parsed], flags);
  checkReports(flags, [file], false);
  const patcher = new Patcher({ model: modelFromOptions(flags) });
  const signal = interruption();
  const { session, options } = await openCopy(file, parsed, flags);
  try {
    const { document, program } = await files.loadInto(session, parsed, flags);
    const confined = session.info.sandbox === "none" ? "unconfined" : `confined by ${session.info.sandbox}`;
    note(
      "file",
      `${file}: ${counted(document.steps.length, "step")} on ${describeKernel(options, flags)}, ${confined}, in a copy of the workspace`,
    );
    await session.run({ signal, force: flags.force ? program.steps.map(({ id }) => id) : [] });

    const checks = document.steps.filter(({ tags }) => tags.includes("check")).map(({ id }) => ({ step: id }));
    const result = await patcher.repair(session, {
      feedback: [flags.feedback ?? "", ...checks],
      maxAttempts: flags.maxAttempts,
      candidates: flags.candidates,
      probeMs: (flags.probe || 0) * 1000,
      signal,
      onAttempt: ({ by, patch, message }) => note(by, patch?.why ? `${patch.why}. ${message}` : message),
    });
    const mended = result.status === "mended";
    const steps = stepsForFile(document, program.steps, session.steps());
    const revised = mended ? await reviseDocument(document, steps) : document;
    const { workspace } = foldersOf(file, flags);
    const modules = result.files.map((edit) => fileDiff(path.join(workspace, edit.path), edit.before, edit.after));
    const diff = mended ? documentDiff(file, document, revised) + modules.join("") : "";
    // Shown first, so that the repair is not lost if the file cannot be written.
    if (!flags.json) {
      const text = result.ok ? diff : findings(result, document);
      process.stdout.write(process.stdout.isTTY ? printable(text) : text);
    }
    const ended = { file, session, options, document: revised, program: { ...program, steps: session.definitions() } };
    const warn = (message: string) => void process.stderr.write(row("warning", message));
    const verifying = { note, warn, ignore: flags.verifyIgnore };
    const differences =
      flags.verify && result.ok ? (await verify(ended, { signal }, verifying)).differences : undefined;
    const written = mended && flags.write === true && !differences?.length && !signal.aborted;
    if (written) await write(document, steps, workspace, result);
    if (flags.junit ?? flags.summary ?? flags.output)
      await writeReports(flags, [{ ...(await lastRun(ended, result, signal)), differences }]);
    if (flags.json) printJson({ ...result, error: result.error?.code, file, diff, written, differences });

    if (!result.ok) process.stderr.write(row("failed", `${file} is not mended. ${result.message}`));
    else if (differences?.length) process.stderr.write(row("failed", "A fresh run differs, so nothing is written."));
    else if (!mended) note("done", `${file} has nothing to mend`);
    else {
      const names = [
        ...(documentDiff(file, document, revised) ? [file] : []),
        ...result.files.map((edit) => edit.path),
      ].join(", ");
      if (!result.confirmed) warn(result.message);
      note(
        result.confirmed ? "mended" : "changed",
        `${tally(result)}; ${written ? "wrote" : "add --write to change"} ${names}`,
      );
    }
    process.exitCode = signal.aborted ? 130 : result.ok && !differences?.length ? 0 : 1;
  } finally {
    await session.close();
  }
}

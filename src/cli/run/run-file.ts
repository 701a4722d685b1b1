import { toPlainText } from "../../base/raw-text.js";
import { unusedParameters } from "../../documents/parameters.js";
import { withFileLines } from "../../documents/places.js";
import type { Document } from "../../documents/types.js";
import { type FileRun, tally } from "../../report/outcome.js";
import { counted } from "../../report/text.js";
import { END_STEP } from "../../session/execute/program-end.js";
import type { Output, RunOptions, RunReport, Step, StepError } from "../../session/types.js";
import { type FileSession, parametersOf } from "../file-session.js";
import { describeKernel } from "../options.js";
import { Progress, type Write } from "../progress.js";
import type { RunFlags } from "./flags.js";

/** The step as reports show it: in plain text, and with the script's own lines in its tracebacks and warnings. */
function placed(step: Step, document: Document): Step {
  const text = (given: string) => withFileLines(toPlainText(given), document);
  const error = (given: StepError) => ({ ...given, traceback: text(given.traceback) });
  const output = (given: Output): Output => {
    if (given.type === "stream") return { ...given, text: text(given.text) };
    return given.type === "error" ? { ...given, error: error(given.error) } : given;
  };
  const outputs = step.outputs.map(output);
  return {
    ...step,
    outputs,
    stdout: text(step.stdout),
    stderr: text(step.stderr),
    error: step.error && error(step.error),
  };
}

/** The parameters that concern the file, whatever their order. */
function variantOf({ program }: FileSession, flags: RunFlags): string {
  const values = new Map(parametersOf(flags).map(({ name, json }) => [name, json]));
  return [...program.boundBy.keys()]
    .sort()
    .map((name) => `${name}=${values.get(name)}`)
    .join("\n");
}

/** Runs one file and shows its progress. */
export async function runFile(
  opened: FileSession,
  options: RunOptions,
  flags: RunFlags,
  write: Write,
): Promise<FileRun> {
  const { file, session, document, program } = opened;
  const progress = new Progress(opened, { outputs: !flags.json, quiet: flags.quiet ?? false, write });
  const confined = session.info.sandbox === "none" ? "" : `, confined by ${session.info.sandbox}`;
  const kernel = describeKernel(opened.options, flags);
  progress.note("file", `${file}: ${counted(document.steps.length, "step")} on ${kernel}${confined}`);

  const stopListening = session.on(progress.listener);
  const result = await session.run({ ...options, variant: variantOf(opened, flags) }).finally(stopListening);
  const ended = [...result.executed, ...result.reused].includes(END_STEP.id);
  const steps = [...session.steps(), ...(ended ? [session.getStep(END_STEP.id)] : [])];
  const warnings = [...document.warnings, ...result.warnings, ...(result.ok ? unusedParameters(program, steps) : [])];
  const run = { file, document, report: { ...result, warnings }, steps: steps.map((step) => placed(step, document)) };
  progress.finish(run.report);
  progress.note(result.cancelled ? "cancelled" : "done", tally(run));
  return run;
}

/** The report of a file that ran a second time, with what the first time executed. */
export function withEarlier(run: FileRun, earlier: RunReport): FileRun {
  const { report } = run;
  const executed = report.reused.filter((id) => earlier.executed.includes(id));
  const inOrder = (ids: readonly string[]) => run.steps.map(({ id }) => id).filter((id) => ids.includes(id));
  const reasons = Object.fromEntries(Object.entries(earlier.reasons).filter(([id]) => executed.includes(id)));
  const savedMs = run.steps.reduce(
    (ms, step) => ms - (executed.includes(step.id) ? step.durationMs : 0),
    report.savedMs,
  );
  return {
    ...run,
    report: {
      ...report,
      executed: inOrder([...executed, ...report.executed]),
      replayed: inOrder([...earlier.replayed, ...report.replayed]).filter((id) =>
        [earlier, report].every((one) => one.replayed.includes(id) || !one.executed.includes(id)),
      ),
      reused: report.reused.filter((id) => !executed.includes(id)),
      reasons: { ...report.reasons, ...reasons },
      displacedFiles: [...earlier.displacedFiles, ...report.displacedFiles],
      removedFiles: earlier.removedFiles
        ? [...earlier.removedFiles, ...(report.removedFiles ?? [])]
        : report.removedFiles,
      durationMs: earlier.durationMs + report.durationMs,
      savedMs: Math.max(0, savedMs),
    },
  };
}

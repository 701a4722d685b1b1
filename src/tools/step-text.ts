// How steps and variables are put to a model.
import { messageOf } from "../base/errors.js";
import { cut } from "../base/text.js";
import { fenced } from "../models/fences.js";
import { fileNotices } from "../session/files/notice.js";
import type { Session } from "../session/session.js";
import type { RunReport, Step, StepError, ValueSummary } from "../session/types.js";
import { withoutCaches } from "./artifacts.js";
import { asShown, shownParts } from "./output-text.js";
import { digest, listed, oneLine } from "./text.js";

/** All that a step printed, showed and wrote, but for its error. */
export function outputText(step: Step, limit: number): string {
  const written = step.status === "success" ? withoutCaches(step.files.writes) : [];
  return lines(cut(lines(...shownParts(step)), limit), written.length && `Files: ${listed(written)}`);
}

/** Frames in the standard library or in installed packages, each with its lines of source. */
const LIBRARY_FRAMES = /(?:^ {2}File "(?:[^"\n]*\/lib\/python3[^"\n]*|[^"\n]*\.(?:pyx|pxi))",.*\n(?: {4}.*\n)*){2,}/gm;

/** Of several such frames in a row, only the last says anything about the error. */
const withoutLibraryFrames = (traceback: string): string =>
  traceback.replace(LIBRARY_FRAMES, (frames) => `  ...\n${frames.slice(frames.lastIndexOf('\n  File "') + 1)}`);

export const errorText = (error: StepError | undefined): string =>
  error ? cut(withoutLibraryFrames(asShown(error.traceback)) || `${error.type}: ${error.message}`, 3000) : "";

export const lines = (...parts: (string | false | 0 | undefined)[]): string =>
  parts.flatMap((part) => (part ? part.replace(/\n$/, "") : [])).join("\n");

export const statusText = (step: Step): string =>
  step.blockedBy?.length ? `blocked by ${listed(step.blockedBy)}` : step.status;

export function stepText(step: Step, language: string, outputLimit: number, isHeld = false): string {
  const error = step.status === "failed" && step.error && `${step.error.type}: ${oneLine(step.error.message, 300)}`;
  const output = step.status === "success" || step.status === "failed" ? outputText(step, outputLimit) : "";
  return lines(`Step ${step.id} (${isHeld ? "held" : statusText(step)})`, fenced(step.source, language), output, error);
}

/** `sameColumns` stands in place of a table's columns. */
export function summaryText(name: string, summary: ValueSummary, limit: number, sameColumns?: string): string {
  const { type, shape, length = shape?.length === 1 ? shape[0] : undefined, columns, keys, preview } = summary;
  const size = shape && shape.length > 1 ? ` ${shape.join("×")}` : length === undefined ? "" : ` of ${length}`;
  const parts = columns ?? (preview.length > limit ? keys : undefined);
  // The start of a table only repeats its columns.
  const value = columns && preview.length > limit ? "" : ` = ${oneLine(preview, limit)}`;
  const constructorName = /^(?:\w+\.)*(\w+)\(/.exec(preview)?.[1];
  if (!size && !parts && constructorName === type.split(".").at(-1)) return name + value;
  return `${name}: ${type}${size}${parts ? ` (${sameColumns ?? listed(parts)})` : ""}${value}`;
}

const DEFINITION_TYPE = /^(?:module|function|type|\S+Meta|builtin_function_or_method|_io\.(?:Text|Buffered)\w+)$/;

/** Fewer columns than this take no more room than a reference to them. */
const FEWEST_COLUMNS_REFERRED_TO = 4;

const columnsDigest = ({ columns, shape }: ValueSummary): string | undefined =>
  columns && columns.length >= FEWEST_COLUMNS_REFERRED_TO ? digest([columns, shape?.[1]]) : undefined;

/**
 * One line for each name. Modules, definitions and open files are left out, as the source shows them. A table's columns
 * are listed once: `shownColumns` has a fingerprint of them for each name that was shown, and is brought up to date.
 */
export async function variablesText(
  session: Session,
  names: readonly string[],
  reword = (message: string) => message,
  shownColumns = new Map<string, string>(),
): Promise<string> {
  const summaries = new Map<string, ValueSummary | string>();
  for (const name of names) {
    const summary = await session.describe(name).catch((error: unknown) => oneLine(reword(messageOf(error)), 200));
    if (typeof summary === "string" || shownColumns.get(name) !== columnsDigest(summary)) shownColumns.delete(name);
    if (typeof summary === "string" || !DEFINITION_TYPE.test(summary.type)) summaries.set(name, summary);
  }
  const described = [...summaries].map(([name, summary]) => {
    if (typeof summary === "string") return `${name}: not available (${summary})`;
    if (shownColumns.has(name)) return summaryText(name, summary, 100, "columns as last shown");
    const columns = columnsDigest(summary);
    const [twin] = [...shownColumns].find(([, shown]) => shown === columns) ?? [];
    if (columns) shownColumns.set(name, columns);
    return summaryText(name, summary, 100, twin && `columns as last shown for ${twin}`);
  });
  return lines(...described);
}

/** The program and its variables in about `limit` characters. The newest steps are in full, and older ones by name. */
export async function programText(
  session: Session,
  limit: number,
  reword?: (message: string) => string,
): Promise<string> {
  const steps = session.definitions();
  if (!steps.length) return "There are no steps.";
  const count = Math.min(30, Math.ceil(limit / 400));
  const names = session.variables();
  const others = names.length > count && `Other names: ${listed(names.slice(0, -count).reverse(), 40)}`;
  const variables = cut(
    lines(await variablesText(session, names.slice(-count), reword), others),
    Math.floor(limit / 4),
  );
  let room = limit - variables.length;
  const take = (render: (step: Step) => string, reserve: number): string[] => {
    const taken: string[] = [];
    for (let step = steps.at(-1); step; step = steps.at(-1)) {
      const text = render(session.getStep(step.id));
      if (text.length > room - (steps.length > 1 ? reserve : 0)) break;
      room -= text.length + 1;
      taken.unshift(text);
      steps.pop();
    }
    return taken;
  };
  const full = take((step) => stepText(step, session.info.language, 300, session.held().has(step.id)), limit / 5);
  const brief = take((step) => `Step ${step.id} (${statusText(step)}): ${oneLine(step.source, 60)}`, 0);
  const hidden = steps.length && `${steps.length} earlier steps are not shown.`;
  return lines(hidden, ...brief, ...full, variables && `Variables:\n${variables}`);
}

/** What was moved or removed. The trash is out of the model's reach, and so is the usual advice on it. */
export function filesText(files: Pick<RunReport, "displacedFiles" | "removedFiles">): string[] {
  return [
    ...fileNotices(files, { mostNamed: 10 }).filter((notice) => !notice.includes("stepgraph trash")),
    ...(files.displacedFiles.some(({ trash }) => trash) ? ["The user can restore files from the trash."] : []),
  ];
}

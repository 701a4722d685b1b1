import { copyFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createTwoFilesPatch, OMIT_HEADERS } from "diff";
import { isWithin } from "../../base/paths.js";
import { toPlainText } from "../../base/raw-text.js";
import type { Difference } from "../../report/outcome.js";
import { printable, shortened } from "../../report/text.js";
import { END_STEP } from "../../session/execute/program-end.js";
import { removeTree } from "../../session/folders.js";
import { Session } from "../../session/session.js";
import type { RunOptions, Step, StepDefinition } from "../../session/types.js";
import type { FileSession } from "../file-session.js";
import { row } from "../output.js";
import { patternsOf } from "../reports.js";
import { differsOnlyWhereRunsDo, type Result, resultsOf } from "./results.js";

/** The second is nbval's. */
const UNVERIFIED_TAGS = ["no-verify", "nbval-ignore-output"];
/** Between two fresh runs, so that a time stamp in whole seconds differs. */
const PAUSE_MS = 1000;

export interface VerifyOptions {
  /** Regular expressions for what is not compared. */
  readonly ignore?: readonly string[];
  /** Lines name the file, as it is one of several. */
  readonly named?: boolean;
  note(word: string, text: string): void;
  warn(message: string): void;
}

export interface Verified {
  /** Where the kept result is not what fresh runs give. */
  readonly differences: Difference[];
  /** Where it differs, but so do two fresh runs. */
  readonly varying: Difference[];
}

type Verifiable = Omit<FileSession, "reload">;

const stepsOf = (session: Session, ends: boolean | undefined): Step[] => [
  ...session.steps(),
  ...(ends ? [session.getStep(END_STEP.id)] : []),
];

/** Runs the steps in a copy of the workspace as it was before any step, and looks at it. Nothing if cancelled. */
async function inFreshRun<T>(
  { session, options, document, program }: Verifiable,
  steps: readonly StepDefinition[],
  runOptions: RunOptions,
  look: (fresh: Session) => Promise<T>,
): Promise<T | undefined> {
  const home = session.info.workspace;
  const parent = realpathSync(mkdtempSync(path.join(tmpdir(), "stepgraph-verify-")));
  const workspace = path.join(parent, path.basename(home) || "workspace");
  let fresh: Session | undefined;
  try {
    // A run of no steps takes back every file that the steps wrote.
    fresh = await session.fork({ workspace });
    await fresh.setSteps([]);
    await fresh.run();
    await fresh.close();

    const real = realpathSync(document.path);
    const file = isWithin(real, home) ? path.join(workspace, path.relative(home, real)) : document.path;
    mkdirSync(path.dirname(file), { recursive: true });
    if (!existsSync(file)) copyFileSync(document.path, file);
    const moved = {
      workspace,
      stateDir: undefined,
      document: { ...options.document, path: file, kind: document.kind },
    };
    fresh = await Session.open({ ...options, ...moved });
    await fresh.setSteps(steps);
    for (const [name, value] of program.inputs) await fresh.set(name, value);
    return (await fresh.run({ ...runOptions, force: [] })).cancelled ? undefined : await look(fresh);
  } finally {
    await fresh?.close();
    removeTree(parent);
  }
}

function differenceOf(kept: Result, fresh: Result, effects: readonly string[]): Difference {
  const { id, what, file } = kept;
  if (file !== undefined) return { id, what, message: `The file ${file} differs from a fresh run's.` };
  const hint = effects.length > 0 ? ` The step has these effects: ${effects.join(", ")}.` : "";
  const options = { context: 2, headerOptions: OMIT_HEADERS, maxEditLength: 1000 };
  const text = ({ lines }: Result) => toPlainText(`${lines.join("\n")}\n`);
  const patch = createTwoFilesPatch("", "", text(kept), text(fresh), "", "", options) ?? "";
  return {
    id,
    what,
    message: `Its ${what} (-) differs from a fresh run's (+).${hint}\n${shortened(patch.trimEnd(), 4000)}`,
  };
}

async function compare(opened: Verifiable, runOptions: RunOptions, options: VerifyOptions): Promise<Verified> {
  const { session, document, program } = opened;
  const once = program.steps.findIndex((step) => step.once && !runOptions.force?.includes(step.id));
  if (once >= 0) {
    options.warn(`Step ${program.steps[once]?.id} runs only once, so it and the later steps are not verified.`);
  }
  const steps = once < 0 ? program.steps : program.steps.slice(0, once);
  const ends = once < 0 && opened.options.document?.ends;
  const kept = stepsOf(session, ends).filter((_, index) => once < 0 || index < once);
  const isTagged = (id: string) =>
    document.steps.some((step) => step.id === id && step.tags.some((tag) => UNVERIFIED_TAGS.includes(tag)));
  const ignore = patternsOf(options.ignore);

  // Each file that either run wrote, with the last step that wrote it.
  const written = new Map<string, string>();
  const freshResults = () =>
    inFreshRun(opened, steps, runOptions, (fresh) => {
      const again = stepsOf(fresh, ends);
      for (const { id, files } of [...again, ...stepsOf(session, ends)])
        for (const name of files.writes) written.set(name, id);
      for (const [name, id] of written) if (!kept.some((step) => step.id === id)) written.delete(name);
      return resultsOf(again, written, fresh.info.workspace, ignore);
    });
  const verified: Verified = { differences: [], varying: [] };
  const first = await freshResults();
  if (!first) return verified;
  const unlike = [...(await resultsOf(kept, written, session.info.workspace, ignore))].filter(([key, result]) => {
    const lines = first.get(key)?.lines;
    return lines && lines.join("\n") !== result.lines.join("\n") && (result.what === "status" || !isTagged(result.id));
  });
  if (unlike.length === 0) return verified;

  options.note("verify", "running afresh once more, to see what differs between any two runs");
  await sleep(PAUSE_MS);
  const second = await freshResults();
  const otherStatus = new Set(unlike.flatMap(([, { id, what }]) => (what === "status" ? [id] : [])));
  for (const [key, result] of second ? unlike : []) {
    if (otherStatus.has(result.id) && result.what !== "status" && result.what !== "file") continue;
    const [fresh, again] = [first.get(key) as Result, second?.get(key)];
    const varies = again && differsOnlyWhereRunsDo(result, fresh, again);
    const effects = kept.find(({ id }) => id === result.id)?.effects ?? [];
    verified[varies ? "varying" : "differences"].push(differenceOf(result, fresh, effects));
  }
  return verified;
}

/** Compares what the session holds with fresh runs, and prints the differences. */
export async function verify(opened: Verifiable, runOptions: RunOptions, options: VerifyOptions): Promise<Verified> {
  const named = (text: string) => (options.named ? `${opened.file}: ${text}` : text);
  const note = (word: string, text: string) => options.note(word, named(text));
  note("verify", "running afresh in a copy of the workspace");
  const { differences, varying } = await compare(opened, runOptions, { ...options, note });
  for (const { id, what } of varying) note("varies", `${id}: its ${what} differs between any two runs`);
  for (const { id, message } of differences)
    process.stderr.write(`${row("differs", named(id))}${printable(message)}\n`);
  if (differences.length === 0 && !runOptions.signal?.aborted)
    note(
      "verified",
      varying.length > 0 ? "no other result differs from a fresh run" : "no step differs from a fresh run",
    );
  return { differences, varying };
}

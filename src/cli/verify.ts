import { createHash } from "node:crypto";
import { copyFileSync, createReadStream, existsSync, lstatSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createTwoFilesPatch, OMIT_HEADERS } from "diff";
import type { Difference } from "../report/outcome.js";
import { printable, shortened } from "../report/text.js";
import { Session } from "../session/session.js";
import type { RunOptions, Step } from "../session/types.js";
import type { FileSession } from "./file-session.js";
import { row } from "./output.js";

async function contentHash(file: string): Promise<string> {
  const stats = existsSync(file) ? lstatSync(file) : undefined;
  if (!stats?.isFile()) return stats ? "no plain file" : "absent";
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

/** What a step gave, less what any two processes differ in: the workspace's path and objects' addresses. */
function comparable(step: Step, workspace: string): Record<Exclude<Difference["what"], "file">, string> {
  const neutral = (text: string) => text.replaceAll(workspace, "<workspace>").replace(/\bat 0x[0-9a-f]+/gi, "at 0x…");
  const ran = step.status === "success" || step.status === "failed";
  // HTML often holds an id that is made anew each time, so a display counts by its text or its image.
  const shown = step.displays.map(({ data }) => {
    const image = Object.entries(data).find(([type]) => /^image\/(?!svg)/.test(type));
    if (image) return `${image[0]} ${createHash("sha256").update(image[1]).digest("hex").slice(0, 16)}`;
    return data["text/plain"] ?? JSON.stringify(data);
  });
  return {
    status: ran
      ? neutral(step.error ? `${step.status}, ${step.error.type}: ${step.error.message}` : step.status)
      : "not run",
    stdout: ran ? neutral(step.stdout) : "",
    repr: ran ? neutral(step.repr ?? "") : "",
    displays: ran ? neutral(shown.join("\n")) : "",
  };
}

function compare(kept: Step, fresh: Step, workspaces: readonly [string, string]): Difference[] {
  const [ours, theirs] = [comparable(kept, workspaces[0]), comparable(fresh, workspaces[1])];
  const aspects = (["status", "stdout", "repr", "displays"] as const).filter((what) => ours[what] !== theirs[what]);
  const hint = kept.effects.length > 0 ? ` The step has these effects: ${kept.effects.join(", ")}.` : "";
  return (aspects[0] === "status" ? aspects.slice(0, 1) : aspects).map((what) => {
    const options = { context: 2, headerOptions: OMIT_HEADERS, maxEditLength: 1000 };
    const patch = createTwoFilesPatch("", "", `${ours[what]}\n`, `${theirs[what]}\n`, "", "", options) ?? "";
    const message = `Its ${what} (-) differs from a fresh run's (+).${hint}\n${shortened(patch.trimEnd(), 4000)}`;
    return { id: kept.id, what, message };
  });
}

/** Runs the program afresh, in a copy of the workspace as it was before any step, and compares. */
async function differencesFromFresh(
  { session, options, document, program }: FileSession,
  runOptions: RunOptions,
  warn: (message: string) => void,
): Promise<Difference[]> {
  const once = program.steps.findIndex((step) => step.once && !runOptions.force?.includes(step.id));
  if (once >= 0) warn(`Step ${program.steps[once]?.id} runs only once, so it and the later steps are not verified.`);
  const steps = once < 0 ? program.steps : program.steps.slice(0, once);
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

    const relative = path.relative(home, realpathSync(document.path));
    const file = relative.startsWith("..") ? document.path : path.join(workspace, relative);
    if (!existsSync(file)) copyFileSync(document.path, file);
    const moved = { workspace, stateDir: undefined, document: { path: file, kind: document.kind } };
    fresh = await Session.open({ ...options, ...moved });
    await fresh.setSteps(steps);
    for (const [name, value] of program.inputs) await fresh.set(name, value);
    if ((await fresh.run({ ...runOptions, force: [] })).cancelled) return [];

    const again = fresh.steps();
    const differences = again.flatMap((step) => compare(session.getStep(step.id), step, [home, workspace]));
    const writers = new Map<string, string>();
    for (const { id, files } of [...again, ...session.steps()]) for (const name of files.writes) writers.set(name, id);
    for (const [name, id] of writers) {
      if (!steps.some((step) => step.id === id)) continue;
      if ((await contentHash(path.join(home, name))) === (await contentHash(path.join(workspace, name)))) continue;
      differences.push({ id, what: "file", message: `The file ${name} differs from a fresh run's.` });
    }
    return differences;
  } finally {
    await fresh?.close();
    rmSync(parent, { recursive: true, force: true });
  }
}

/** Finds the differences and prints them. */
export async function verify(
  opened: FileSession,
  runOptions: RunOptions,
  { note, warn }: { note(word: string, text: string): void; warn(message: string): void },
): Promise<Difference[]> {
  note("verify", "running afresh in a copy of the workspace");
  const differences = await differencesFromFresh(opened, runOptions, warn);
  for (const { id, message } of differences) process.stderr.write(`${row("differs", id)}${printable(message)}\n`);
  if (differences.length === 0 && !runOptions.signal?.aborted) note("verified", "no step differs from a fresh run");
  return differences;
}

import fs from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { Session, type StepDefinition } from "../../src/index.js";
import { hasPython, need, tempFolder } from "../support/environment.js";
import { expectFresh, type Files, optionsFor, type Runtime, writeFiles } from "../support/promise.js";
import { type Tier, tierOf } from "../support/tiers.js";

interface Change {
  readonly edit?: Record<string, string>;
  readonly insert?: { id: string; source: string; before?: string };
  readonly move?: { id: string; before?: string };
  readonly remove?: string;
  readonly files?: Files;
  readonly reopen?: boolean;
  readonly reuse?: string[];
  readonly fails?: string[];
}

export interface Case extends Pick<Change, "files" | "fails"> {
  readonly name: string;
  readonly language?: string;
  readonly needs?: string[];
  readonly steps: Record<string, string>;
  readonly change?: Change[];
}

/** The program with each step in turn removed, doubled, and put after the next. JavaScript's oracle refuses a double. */
const shakes = (steps: StepDefinition[], runtime: Runtime) =>
  steps.flatMap((step, at): [string, StepDefinition[]][] => [
    [`${step.id} removed`, steps.toSpliced(at, 1)],
    [`${step.id} doubled`, runtime === "javascript" ? steps : steps.toSpliced(at, 0, { ...step, id: "the double" })],
    [`${step.id} later`, steps.toSpliced(at, 1).toSpliced(at + 1, 0, step)],
  ]);

export async function play(one: Case, runtime: Runtime, interpreter?: string): Promise<void> {
  const options = { ...optionsFor(runtime, interpreter), workspace: tempFolder(), stateDir: tempFolder() };
  let files: Files = {};
  let session = await Session.open(options);
  try {
    await session.setSteps(Object.entries(one.steps).map(([id, source]) => ({ id, source })));
    for (const change of [{ files: one.files, fails: one.fails }, ...(one.change ?? [])] as Change[]) {
      if (change.reopen) await session.close();
      files = { ...files, ...change.files };
      writeFiles(options.workspace, change.files);
      if (change.reopen) session = await Session.open(options);
      for (const [id, source] of Object.entries(change.edit ?? {})) await session.editStep(id, source);
      if (change.insert)
        await session.addStep(change.insert.id, change.insert.source, { before: change.insert.before });
      if (change.move) await session.moveStep(change.move.id, change.move);
      if (change.remove) await session.removeStep(change.remove);

      const { executed, failed, reasons, warnings } = await session.run();
      expect(failed, failed.map((id) => session.getStep(id).error?.traceback).join("\n")).toEqual(change.fails ?? []);
      expectFresh(session, files, interpreter);
      const needless = executed
        .filter((id) => change.reuse?.includes(id))
        .map((id) => `${id}: ${reasons[id]?.message}`);
      expect(needless, warnings.join("\n")).toEqual([]);
    }
    const steps = session.definitions();
    for (const [count, [what, shaken]] of (process.env.STEPGRAPH_SHAKE ? shakes(steps, runtime) : []).entries()) {
      if (count % 2) await session.close();
      if (count % 2) session = await Session.open(options);
      await session.setSteps(shaken);
      await session.run();
      try {
        expectFresh(session, files, interpreter);
      } catch (error) {
        throw Object.assign(error as Error, { message: `With ${what}: ${(error as Error).message}` });
      }
    }
  } finally {
    await session.close();
  }
}

/** By the name of their file. */
export function casesIn(name: "cases" | "libraries"): [string, Case[]][] {
  const folder = path.join(import.meta.dirname, name);
  const read = (file: string) => parse(fs.readFileSync(path.join(folder, file), "utf8")).case as unknown as Case[];
  return fs.readdirSync(folder).map((file) => [path.basename(file, ".toml"), read(file)]);
}

/** The share of a runtime's cases that the quick tier plays. Pyodide starts slowly, and packages import slowly. */
function quickShare(runtime: Runtime, { needs = [] }: Case): number {
  if (runtime === "pyodide") return 0.01;
  return needs.some((name) => name !== "cpython") ? 0.02 : 0.04;
}

/** Declares a test for each case that suits the runtime, and falls in the tier or is picked. Each is in one tier. */
export function conformance(runtime: Runtime, tier: Tier | ((one: Case) => boolean)): void {
  const present = new Map<string, boolean>();
  for (const [file, all] of casesIn("cases")) {
    const suits = ({ language = "python", needs }: Case) =>
      runtime === "javascript" ? language === runtime : language === "python" && (runtime === "cpython" || !needs);
    const picks = typeof tier === "string" ? (one: Case) => tierOf(one.name, quickShare(runtime, one)) === tier : tier;
    const chosen = all.filter((one) => suits(one) && picks(one));
    if (chosen.length === 0) continue;
    describe(file, () => {
      for (const one of chosen) {
        test(one.name, async (context) => {
          const packages = (one.needs ?? []).filter((name) => name !== "cpython");
          const what = ["CPython", ...packages].join(" with ");
          // The oracle is CPython for Pyodide too.
          if (!present.has(what)) present.set(what, runtime === "javascript" || hasPython(...packages));
          need(context, present.get(what) === true, what);
          await play(one, runtime);
        });
      }
    });
  }
}

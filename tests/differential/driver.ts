// Plays generated histories against a session, and compares with a fresh interpreter after each change.
// STEPGRAPH_HISTORIES sets how many, and STEPGRAPH_SEED which.
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import fc from "fast-check";
import { Session } from "../../src/index.js";
import {
  expectFresh,
  expectFreshVariables,
  type Files,
  optionsFor,
  type Runtime,
  writeFiles,
} from "../support/promise.js";

export interface Language {
  /** Steps that every program starts with, and that no change touches. */
  readonly prelude: readonly string[];
  /** A step that prints all that can be printed. Every program ends with it. */
  readonly report: string;
  /** Prints every variable, whether or not a step shows it. */
  readonly variables?: string;
  /** For CPython, if not the usual one. */
  readonly interpreter?: string;
  readonly step: fc.Arbitrary<string>;
  /** A step that ends its own process. */
  readonly crash: string;
  /** Files that the workspace starts with, and that are changed from outside. Each with what it may hold. */
  readonly inputs: Readonly<Record<string, readonly string[]>>;
}

type Change =
  | { readonly kind: "edit" | "insert"; readonly at: number; readonly source: string }
  | { readonly kind: "move"; readonly at: number; readonly to: number }
  | { readonly kind: "remove" | "kill"; readonly at: number }
  | { readonly kind: "file"; readonly name: string; readonly text: string }
  | { readonly kind: "undo" | "reopen" | "fork" | "gc" };

function changes({ step, inputs }: Language): fc.Arbitrary<Change> {
  const at = fc.nat(100);
  const kinds = <Kind extends string>(...all: Kind[]) => fc.constantFrom(...all);
  const files = Object.entries(inputs).flatMap(([name, texts]) =>
    texts.map((text) => ({ kind: "file" as const, name, text })),
  );
  return fc.oneof(
    { weight: 10, arbitrary: fc.record({ kind: kinds("edit", "insert"), at, source: step }) },
    { weight: 2, arbitrary: fc.record({ kind: kinds("move"), at, to: at }) },
    { weight: 3, arbitrary: fc.record({ kind: kinds("remove", "remove", "kill"), at }) },
    { weight: 2, arbitrary: fc.constantFrom(...files) },
    { weight: 5, arbitrary: fc.record({ kind: kinds("undo", "undo", "reopen", "reopen", "reopen", "fork", "gc") }) },
  );
}

async function play(runtime: Runtime, language: Language, sources: string[], rounds: Change[][]): Promise<void> {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "stepgraph-history-")));
  let count = 0;
  const places = () => ({ workspace: path.join(folder, `w${count}`), stateDir: path.join(folder, `s${count++}`) });
  let options = { ...optionsFor(runtime, language.interpreter), ...places() };
  let files: Files = Object.fromEntries(Object.entries(language.inputs).map(([name, [text = ""]]) => [name, text]));
  writeFiles(options.workspace, files);
  let session = await Session.open(options);
  let undoable = 0;

  const apply = async (change: Change) => {
    const ids = session.steps().flatMap(({ id }) => (id.startsWith("s") ? [id] : []));
    const pick = (at: number) => ids[at % ids.length];
    const id = "at" in change ? pick(change.at) : undefined;
    const before = JSON.stringify(session.steps().map((step) => [step.id, step.source]));
    if (change.kind === "insert") await session.addStep(`s${count++}`, change.source, { before: id ?? "report" });
    else if (change.kind === "edit" && id) await session.editStep(id, change.source);
    else if (change.kind === "move" && id) await session.moveStep(id, { before: pick(change.to) });
    else if (change.kind === "remove" && id) await session.removeStep(id);
    else if (change.kind === "undo" && undoable > 0) undoable -= 2 * Number(await session.undo());
    else if (change.kind === "kill") {
      await session.addStep("crash", language.crash, { before: id ?? "report" });
      await session.run();
      await session.undo();
    } else if (change.kind === "file") {
      files = { ...files, [change.name]: change.text };
      writeFiles(options.workspace, { [change.name]: change.text });
    } else if (change.kind === "fork") {
      const original = session;
      options = { ...options, ...places() };
      session = await original.fork(options);
      await original.close();
    } else if (change.kind === "reopen" || change.kind === "gc") {
      await session.close();
      if (change.kind === "gc") await Session.gc(options.stateDir, { maxBytes: 300 });
      session = await Session.open(options);
    }
    if (before !== JSON.stringify(session.steps().map((step) => [step.id, step.source]))) undoable++;
  };

  try {
    await session.setSteps([
      ...language.prelude.map((source, at) => ({ id: `prelude${at}`, source })),
      ...sources.map((source) => ({ id: `s${count++}`, source })),
      { id: "report", source: language.report },
    ]);
    for (const round of [[], ...rounds]) {
      for (const change of round) await apply(change);
      await session.run();
      expectFresh(session, files, language.interpreter);
    }
    // Only now, since looking makes every value live, and the histories are to find what is not.
    if (language.variables) await expectFreshVariables(session, files, language.variables, language.interpreter);
  } finally {
    await session.close();
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/** How many histories a test plays, and which. The tiers use different seeds, so that neither repeats the other. */
export interface Sample {
  readonly histories: number;
  readonly seed: number;
}

export async function differential(runtime: Runtime, language: Language, { histories, seed }: Sample): Promise<void> {
  const { STEPGRAPH_HISTORIES, STEPGRAPH_SEED, STEPGRAPH_SHRINK } = process.env;
  const sources = fc.array(language.step, { minLength: 3, maxLength: 12, size: "max" });
  const rounds = fc.array(fc.array(changes(language), { minLength: 1, maxLength: 2 }), {
    minLength: 1,
    maxLength: 5,
    size: "max",
  });
  await fc.assert(
    fc.asyncProperty(sources, rounds, (program, history) => play(runtime, language, program, history)),
    {
      numRuns: Number(STEPGRAPH_HISTORIES ?? histories),
      seed: Number(STEPGRAPH_SEED ?? seed),
      endOnFailure: !STEPGRAPH_SHRINK,
    },
  );
}

/** The long mode takes as long as it takes. */
export const NO_LIMIT = { timeout: process.env.STEPGRAPH_HISTORIES ? 0 : 600_000 };

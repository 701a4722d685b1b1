// A step's source, made ready to run.
import type { Program } from "acorn";
import { StepSyntaxError } from "../../analyzers/analysis.js";
import { analyzeJavaScript } from "../../analyzers/javascript.js";
import type { Analysis, Location } from "../protocol.js";
import { changesNoObject } from "./source/purity.js";
import type { OwnCode } from "./state/commit.js";

export interface Step extends OwnCode {
  readonly analysis: Analysis;
  /** What it is likely to read by itself. */
  readonly wanted: readonly Location[];
  /** Absent if the source does not parse. */
  readonly ast?: Program;
  readonly fault?: { readonly error: unknown; readonly line: number };
}

const named = (...names: Iterable<string>[]): Location[] => [
  ...new Set(names.flatMap((some) => [...some].map((name) => `name:${name}`))),
];

export function analyzeStep(source: string): Step {
  try {
    const { ast, reads, writes, mutates, assignsInto, callReads, deferredReads, deferredWrites } =
      analyzeJavaScript(source);
    return {
      ast,
      analysis: { reads: named(reads), writes: named(writes), mutates: named(mutates), assigns: named(assignsInto) },
      wanted: named(reads, callReads),
      deferred: [...deferredReads, ...deferredWrites],
      changesNoObject: changesNoObject(ast),
    };
  } catch (error) {
    const fault =
      error instanceof StepSyntaxError
        ? { error: new SyntaxError(error.message.replace(/^Syntax error on line \d+: /, "")), line: error.line }
        : { error: new RangeError((error as Error).message), line: 1 };
    return { analysis: { reads: [], writes: [], mutates: [] }, wanted: [], deferred: [], changesNoObject: true, fault };
  }
}

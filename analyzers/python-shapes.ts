import { type Flow, type Outcome, StepSyntaxError, tooDeep, type Uses } from "./analysis.js";

/** A source with its numbered names and its integers made uniform. Sources of one shape need one analysis. */
export interface Shape {
  readonly text: string;
  /** The source's own name for each one that was replaced. */
  readonly names?: ReadonlyMap<string, string>;
}

/** Short ASCII code with no string, comment or private name, in which every word is a token or part of a number. */
const SIMPLE = /^(?![\s\S]*__)[\w \n()[\]{}.,:;=+\-*/%<>!&|^~@]{1,300}$/;

/** No keyword, and no name that the analyzer knows, ends in a digit. Of an integer, it asks only whether it is 0. */
export function shapeOf(source: string): Shape {
  if (!SIMPLE.test(source)) return { text: source };
  const standIns = new Map<string, string>();
  const names = new Map<string, string>();
  const text = source.replace(/\b(?:([1-9]\d*)|[A-Za-z_]\w*\d)\b/g, (word, integer) => {
    if (integer) return "1";
    const standIn = standIns.get(word) ?? `v${standIns.size}`;
    standIns.set(word, standIn);
    names.set(standIn, word);
    return standIn;
  });
  return { text, names };
}

// The form that stepgraph_export.py writes. A string is names with spaces between them.
type DescribedUses = [string, string, string, string, string, boolean];
type DescribedFlow = [DescribedUses, string, string, string, number, boolean, DescribedUses | null];
type Failure = { syntax: string; line: number } | { limit: string };
export type Described =
  [string, string, string, string, string, string, string, boolean, boolean, DescribedFlow[]] | Failure;

export const isFailure = (described: Described): described is Failure => !Array.isArray(described);

const NONE: readonly string[] = [];

export function decode(described: Described, names?: Shape["names"]): Outcome {
  if (isFailure(described)) {
    if ("limit" in described) return tooDeep(new Error(described.limit));
    return new StepSyntaxError(described.syntax, described.line);
  }
  const list = (text: string) => (text ? text.split(" ").map((name) => names?.get(name) ?? name) : NONE);
  const uses = ([reads, writes, mutates, assigns, touches, dynamic]: DescribedUses): Uses => ({
    reads: list(reads),
    writes: list(writes),
    mutates: list(mutates),
    assigns: list(assigns),
    touches: list(touches),
    dynamic,
  });
  const flow = ([direct, sources, settled, modules, kind, plain, code]: DescribedFlow): Flow =>
    Object.assign(uses(direct), {
      sources: list(sources),
      settled: list(settled),
      modules: list(modules),
      kind,
      plain,
      code: code ? uses(code) : undefined,
    });
  const [reads, writes, sure, deferredReads, deferredWrites, callReads, trusted, starImport, hasLoop, flows] =
    described;
  return {
    reads: list(reads),
    writes: list(writes),
    sureWrites: list(sure),
    deferredReads: list(deferredReads),
    deferredWrites: list(deferredWrites),
    callReads: list(callReads),
    trusted: list(trusted),
    starImport,
    hasLoop,
    flows: flows.map(flow),
  };
}

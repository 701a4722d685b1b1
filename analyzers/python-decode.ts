import { type Flow, type Outcome, StepSyntaxError, tooDeep, type Uses } from "./analysis.js";

// The form that stepgraph_export.py writes. A string is names with spaces between them.
type DescribedUses = [string, string, string, string, string, boolean];
type DescribedFlow = [DescribedUses, string, string, string, number, boolean, DescribedUses | null];
type Failure = { syntax: string; line: number } | { limit: string };
export type Described =
  [string, string, string, string, string, string, string, boolean, boolean, DescribedFlow[]] | Failure;

const isFailure = (described: Described): described is Failure => !Array.isArray(described);

const NONE: readonly string[] = [];

export function decode(described: Described): Outcome {
  if (isFailure(described)) {
    if ("limit" in described) return tooDeep(new Error(described.limit));
    return new StepSyntaxError(described.syntax, described.line);
  }
  const list = (text: string) => (text ? text.split(" ") : NONE);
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

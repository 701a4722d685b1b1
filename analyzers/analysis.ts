import { StepgraphError } from "../src/base/errors.js";

export type Language = "python" | "javascript";

/**
 * What a value may be, in rising order of doubt. `DATA` is builtin containers and plain functions, which only an
 * explicit mutation changes. `OPAQUE` may be an iterator or any other object. `RESTLESS` may change when looked at.
 */
export const Kind = { IMMUTABLE: 0, DATA: 1, OPAQUE: 2, RESTLESS: 3 } as const;

/** Without repeats, and in the same order for the same source. */
export type Names = Iterable<string>;

/** The globals that some code uses. */
export interface Uses {
  readonly reads: Names;
  readonly writes: Names;
  readonly mutates: Names;
  /** The roots of `x.a = ` and `x[i] = `. */
  readonly assigns: Names;
  /** Iterated or called: a change to an iterator or a callable object, but not to a list or a plain function. */
  readonly touches: Names;
  /** It can reach globals without naming them. */
  readonly dynamic: boolean;
}

/**
 * One simple statement, definition, or head of a compound statement, at the top level of a step. What it writes or
 * mutates may afterwards hold parts of `sources`, of `modules`, and the functions in `code`.
 */
export interface Flow extends Uses {
  readonly sources: Names;
  /** Surely bound from the start of this flow on, and not from that of an earlier one. */
  readonly settled: readonly string[];
  readonly modules: readonly string[];
  /** Of what the statement makes itself. */
  readonly kind: number;
  readonly code?: Uses | undefined;
  /** It only binds `code` to a name: nothing can run that code before the name is loaded. */
  readonly plain: boolean;
}

/** What one step does to the globals. Every set errs on the large side, except `sureWrites`. */
export interface Analysis {
  /** Whose earlier value directly executed code may load. Builtins count. */
  readonly reads: Names;
  /** Bound or deleted by directly executed code. */
  readonly writes: Names;
  /** Surely bound or deleted when the step ends normally. */
  readonly sureWrites: Names;
  /** Loaded and bound by the step's functions, whenever those run. */
  readonly deferredReads: Names;
  readonly deferredWrites: Names;
  /** The deferred names whose earlier value may matter while this step runs. */
  readonly callReads: Names;
  /** Builtins taken to be the real ones. */
  readonly trusted: Names;
  /** It binds names that its source does not give. */
  readonly starImport: boolean;
  readonly flows: readonly Flow[];
  /** A flow may feed itself or an earlier one. */
  readonly hasLoop: boolean;
}

/** Source that does not parse. Its `code` is `SYNTAX_ERROR`. */
export class StepSyntaxError extends StepgraphError {
  /** Counts from 1. */
  readonly line: number;

  constructor(detail: string, line: number, options?: ErrorOptions) {
    super("SYNTAX_ERROR", `Syntax error on line ${line}: ${detail}`, options);
    this.line = line;
  }
}

export const tooDeep = (cause?: unknown): StepgraphError =>
  new StepgraphError("LIMIT", "The source is nested too deeply to analyze. Split it into simpler statements.", {
    cause,
  });

/** The error is `SYNTAX_ERROR` or `LIMIT`. */
export type Outcome = Analysis | StepgraphError;

/** All that the graph knows of a language. */
export interface Analyzer {
  /** One outcome for each source. `trustBuiltins` takes `len`, `console` and the like to be the language's own. */
  analyze(sources: readonly string[], trustBuiltins: boolean): Outcome[];
  isBuiltin(name: string): boolean;
  /** Whether calling the module's functions leaves the module as it was. */
  isStateless(module: string): boolean;
}

/** The globals whose earlier value the step, or a function that it defines, may load. */
export function readsOf(analysis: Analysis): Set<string> {
  const sure = new Set(analysis.sureWrites);
  const early = new Set(analysis.callReads);
  return new Set([
    ...analysis.reads,
    ...[...analysis.deferredReads].filter((name) => early.has(name) || !sure.has(name)),
  ]);
}

/** The globals that the step, or a function that it defines, may bind or delete. */
export const writesOf = (analysis: Analysis): Set<string> => new Set([...analysis.writes, ...analysis.deferredWrites]);

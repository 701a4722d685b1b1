import { StepgraphError } from "./errors.js";

export type Language = "python" | "javascript";

/**
 * What a value may be, in rising order of doubt. `DATA` is builtin containers and plain functions, which only an
 * explicit mutation changes. `OPAQUE` may be an iterator or any other object. `RESTLESS` may change when looked at.
 */
export const Kind = { IMMUTABLE: 0, DATA: 1, OPAQUE: 2, RESTLESS: 3 } as const;

/** The globals that some code uses. */
export interface Uses {
  readonly reads: Iterable<string>;
  readonly writes: Iterable<string>;
  readonly mutates: Iterable<string>;
  /** Iterated or called: a change to an iterator or a callable object, but not to a list or a plain function. */
  readonly touches: Iterable<string>;
  /** It can reach globals without naming them. */
  readonly dynamic: boolean;
}

/**
 * One simple statement, definition, or head of a compound statement, at the top level of a step. What it writes or
 * mutates may afterwards hold parts of `sources`, of `modules`, and the functions in `code`.
 */
export interface Flow extends Uses {
  readonly sources: Iterable<string>;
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
  readonly reads: ReadonlySet<string>;
  /** Bound or deleted by directly executed code. */
  readonly writes: ReadonlySet<string>;
  /** Surely bound or deleted when the step ends normally. */
  readonly sureWrites: ReadonlySet<string>;
  /** Loaded and bound by the step's functions, whenever those run. */
  readonly deferredReads: ReadonlySet<string>;
  readonly deferredWrites: ReadonlySet<string>;
  /** The deferred names whose earlier value may matter while this step runs. */
  readonly callReads: ReadonlySet<string>;
  /** Builtins taken to be the real ones. */
  readonly trusted: ReadonlySet<string>;
  /** It binds names that its source does not give. */
  readonly starImport: boolean;
  readonly flows: readonly Flow[];
  /** A flow may run again after a later one. */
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

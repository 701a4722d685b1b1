import type { Runtime, SandboxLevel } from "../../runtime/kernel.js";
import type { Effect } from "../../runtime/protocol.js";
import type { StepStatus } from "../graph/status.js";

export interface SessionOptions {
  /** Default: what an existing state folder was made with, else `cpython` if `python` is given, else `pyodide`. */
  readonly runtime?: Runtime;
  /** For `cpython`: an interpreter, or a virtual environment's folder. */
  readonly python?: string;
  /** The folder that steps work in. Temporary when omitted. */
  readonly workspace?: string;
  /** Where steps, results and saved values are kept. Temporary when omitted; an existing one resumes. */
  readonly stateDir?: string;
  /** For each step. No limit when omitted. */
  readonly timeoutMs?: number;
  readonly memoryMb?: number;
  /** `false` keeps no forked copies of a CPython kernel to go back to. */
  readonly checkpoints?: boolean;
  /** The kernel's whole environment. Nothing is inherited. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly allowNetwork?: boolean;
  /** Lets a step that acted on the outside execute again merely to rebuild state. */
  readonly replayEffects?: boolean;
  readonly sandbox?: "auto" | "required" | "off";
  /** Files and folders outside the workspace that a confined kernel may read. */
  readonly readable?: readonly string[];
  /** Folders in the workspace that are not tracked, and that a confined kernel cannot see. */
  readonly hidden?: readonly string[];
  /** Paths in the workspace that are neither inputs nor ever undone, such as checkpoints. Patterns, as in `.gitignore`. */
  readonly ignore?: readonly string[];
  /** `false` does without tracing system calls, as on other systems than Linux. So does `STEPGRAPH_TRACE_FILES=0`. */
  readonly traceFiles?: boolean;
  /** A command that passes stdio through, such as `["docker", "run", "-i", …]`, to start CPython behind. */
  readonly launcher?: readonly string[];
  /** Where Pyodide's packages are downloaded from. */
  readonly packageBaseUrl?: string;
  /** Python files, each of which tells the kernel about a package that it has no adapter for. */
  readonly adapters?: readonly string[];
  /** Packages that keep no state that matters. They are not observed, and force no replay. */
  readonly statelessPackages?: readonly string[];
  /** Functions of the host that steps call by name. Each execution calls them anew. */
  readonly functions?: Readonly<Record<string, HostFunction>>;
  /** @internal The functions get their arguments as `PythonValue`s, for a client in Python. */
  readonly pythonArguments?: boolean;
  /**
   * The file that the steps come from. Steps then run as that file would: they have `__file__`, share
   * `from __future__` imports and may end the program with `sys.exit(0)`. A notebook closes its figures after each
   * step, and a plain script shows no trailing expressions.
   */
  readonly document?: {
    readonly path: string;
    readonly kind: "script" | "cells" | "notebook";
    /** The folder that steps start in, relative to the workspace. Default: the workspace itself. */
    readonly cwd?: string;
    /** A script has magics, and so runs on IPython as a notebook does, if the interpreter has that. */
    readonly magics?: boolean;
    /** On IPython, keep `In`, `Out`, `_3` and `__`. Every step then depends on all those before it. */
    readonly history?: boolean;
    /** After the last step of a Python script, wait for its threads and run its `atexit` handlers. */
    readonly ends?: boolean;
    /** @internal `stdout` keeps the bytes that are not UTF-8, in the form of base/raw-text.ts. */
    readonly rawStdout?: boolean;
    /** The line of the file that holds a step's line, for log records. */
    readonly lineOf?: (step: string, line: number) => number | undefined;
  };
  readonly limits?: Partial<Limits>;
  /**
   * Look at a state folder, even while another process writes to it. Changes to the steps stay in memory, where
   * `plan` sees them. `run`, `get`, `describe` and `undo` are errors.
   */
  readonly readOnly?: boolean;
}

export interface Limits {
  /** Of one step's source. */
  readonly sourceBytes: number;
  /** Of a value that `get` or `set` converts. */
  readonly nesting: number;
  /** Of each output stream of a step, in characters. The head and the tail are kept. */
  readonly outputChars: number;
  /** Of one saved value. A larger one is rebuilt by replay. */
  readonly savedValueBytes: number;
  /** Of a file that is copied before a step changes it. A larger one cannot be undone. */
  readonly savedFileBytes: number;
  /** @deprecated It has no effect: only the files that a step changes are copied. */
  readonly baselineBytes: number;
  /** Of the saved values in the store. Past it, the least useful are dropped. */
  readonly storeBytes: number;
}

/** What it throws is raised in the step. The step's time limit pauses meanwhile. */
export type HostFunction = (call: {
  readonly args: readonly unknown[];
  /** Python's keyword arguments. */
  readonly named: Readonly<Record<string, unknown>>;
  readonly stepId: string;
  /** How often this execution of the step has already called this function with these arguments. */
  readonly occurrence: number;
  readonly signal: AbortSignal;
}) => unknown;

export interface StepFlags {
  /** Executes on every run. */
  readonly volatile?: boolean;
  /** Is never executed again without `force`. */
  readonly once?: boolean;
  /** An exception is expected: the step succeeds with its `error`, and keeps what it did up to there. */
  readonly mayRaise?: boolean;
}

export interface StepDefinition extends StepFlags {
  readonly id: string;
  readonly source: string;
}

export interface Display {
  /** By MIME type. Binary types such as `image/png` are base64. */
  readonly data: Readonly<Record<string, string>>;
  /** As in nbformat, such as `{ "image/png": { width: 40 } }`. */
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** Jupyter's `display_id`, by which this or a later step can replace the display. */
  readonly id?: string;
}

/** One of the things that a step showed. A `result` is its trailing expression. */
export type Output =
  | { readonly type: "stream"; readonly stream: "stdout" | "stderr"; readonly text: string }
  | ({ readonly type: "display" | "result" } & Display)
  | { readonly type: "error"; readonly error: StepError };

/** Attributes of a Jupyter widget. Binary ones are in `buffers`, as base64. */
export interface WidgetState {
  readonly state: Readonly<Record<string, unknown>>;
  readonly buffers: readonly { readonly path: readonly (string | number)[]; readonly data: string }[];
}

export interface StepError {
  /** The exception's class, or `TimeoutError`, `Cancelled`, `CutShort` or `KernelDied`. */
  readonly type: string;
  readonly message: string;
  readonly traceback: string;
  /** The frames that lie in steps, outermost first. Lines count from 1. */
  readonly frames: readonly { readonly step: string; readonly line: number; readonly function?: string }[];
}

export interface Step extends StepDefinition {
  readonly status: StepStatus;
  /**
   * All that the last execution showed, in order; a stale step still shows it. `stdout`, `stderr`, `repr`, `displays`
   * and `error` give the same by kind.
   */
  readonly outputs: readonly Output[];
  readonly stdout: string;
  readonly stderr: string;
  /** The trailing expression, as the language shows it. */
  readonly repr?: string;
  /** The trailing expression itself, when it is small plain JSON. */
  readonly value?: unknown;
  readonly displays: readonly Display[];
  readonly error?: StepError;
  /** By model id, the attributes of Jupyter widgets that the step set. */
  readonly widgets?: Readonly<Record<string, WidgetState>>;
  /** Variables, as seen in the last execution. */
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly mutates: readonly string[];
  /** Workspace paths, as seen in the last execution. */
  readonly files: { readonly reads: readonly string[]; readonly writes: readonly string[] };
  readonly effects: readonly Effect[];
  /** The steps that failed, or may not execute again, and so keep this one from running. */
  readonly blockedBy?: readonly string[];
  /** Why it was last executed. */
  readonly reason?: Reason;
  readonly durationMs: number;
}

export type Reason = { readonly message: string } & (
  | { readonly kind: "new" | "edited" | "forced" | "volatile" | "retry" }
  /** `name` is a variable, a path or a piece of interpreter state; `step` changed it, or else the outside did. */
  | { readonly kind: "input-changed"; readonly name: string; readonly step?: string }
  /** Only in a plan: `step` will or might run, and this one reads what it writes. */
  | { readonly kind: "input-may-change"; readonly name: string; readonly step: string }
  | { readonly kind: "replay"; readonly name: string }
  /** The engine could not tell whether the result still holds. */
  | { readonly kind: "unsure" }
  | { readonly kind: "blocked"; readonly by: readonly string[] }
);

export interface Plan {
  readonly willRun: readonly string[];
  /** These run only if an earlier step's result turns out different. */
  readonly mightRun: readonly string[];
  readonly reused: readonly string[];
  /** `once` steps that would have to execute again. */
  readonly blocked: readonly string[];
  readonly reasons: Readonly<Record<string, Reason>>;
}

export interface RunOptions {
  /** Cancels the running step, which rolls back. `run` then resolves, with `cancelled` set. */
  readonly signal?: AbortSignal;
  readonly stopOnFailure?: boolean;
  /** Steps to execute whatever their state. */
  readonly force?: readonly string[];
  /** `false` keeps a failure whose source and inputs are unchanged, in place of trying the step again. */
  readonly retryFailed?: boolean;
  /** @internal The message of the reason for the steps of `force`. */
  readonly whyForced?: string;
  /** @internal Steps that are not held, as forced ones are not. They execute only if they are stale. */
  readonly asked?: readonly string[];
  /**
   * Names the parameters of this run. If the last run that gave one gave another, the steps that get another result
   * leave the earlier run's files in place.
   */
  readonly variant?: string;
}

export interface PeekOptions {
  /** Cancels the code. `peek` then resolves, with an error of the type `Cancelled`. */
  readonly signal?: AbortSignal;
  /** Default: the session's. */
  readonly timeoutMs?: number;
}

export type PeekResult = Pick<Step, "stdout" | "stderr" | "repr" | "displays" | "error">;

export interface DisplacedFile {
  /** Relative to the workspace. */
  readonly path: string;
  /** Where its content is now. Absent if nothing could be kept or undone; `message` says why. */
  readonly trash?: string;
  readonly message: string;
}

export interface RunReport {
  /** No step failed or was blocked, and the run was not cancelled. */
  readonly ok: boolean;
  readonly cancelled: boolean;
  /** Every step whose code ran, in program order. */
  readonly executed: readonly string[];
  /** Those of `executed` that ran only to rebuild state. */
  readonly replayed: readonly string[];
  readonly reused: readonly string[];
  readonly failed: readonly string[];
  readonly blocked: readonly string[];
  /** For each executed or blocked step. */
  readonly reasons: Readonly<Record<string, Reason>>;
  readonly displacedFiles: readonly DisplacedFile[];
  /** Outputs that no step writes any more, and that their steps would make again. Absent if there are none. */
  readonly removedFiles?: readonly string[];
  readonly warnings: readonly string[];
  readonly durationMs: number;
  /** What the reused steps took when they ran. */
  readonly savedMs: number;
}

export type SessionEvent =
  | { readonly type: "step-start"; readonly id: string; readonly reason: Reason }
  | { readonly type: "output"; readonly id: string; readonly stream: "stdout" | "stderr"; readonly text: string }
  /** With `result`, it is the trailing expression. */
  | { readonly type: "display"; readonly id: string; readonly display: Display; readonly result?: true }
  | { readonly type: "step-end"; readonly id: string; readonly status: StepStatus; readonly durationMs: number }
  /** For the steps that a run looks at; it skips those before the first change. */
  | { readonly type: "step-reused"; readonly id: string }
  | { readonly type: "step-blocked"; readonly id: string; readonly reason: Reason }
  | { readonly type: "warning"; readonly message: string };

export interface StepVersion {
  readonly source: string;
  /** ISO time at which the step got this source. */
  readonly at: string;
}

/** `to` read these, as `from` left them. */
export interface Edge {
  readonly from: string;
  readonly to: string;
  /** Variables, paths and pieces of interpreter state. */
  readonly names: readonly string[];
}

export interface ValueSummary {
  readonly type: string;
  /** A few hundred characters at most: the first rows or items. */
  readonly preview: string;
  readonly length?: number;
  readonly shape?: readonly number[];
  /** Each with its type, as `price: float64`. */
  readonly columns?: readonly string[];
  readonly keys?: readonly string[];
}

export interface SessionInfo {
  readonly runtime: Runtime;
  readonly language: "python" | "javascript";
  readonly sandbox: SandboxLevel;
  /** With `system-calls`, the files of native code and child processes are seen too. */
  readonly fileTracking: "system-calls" | "language";
  readonly workspace: string;
  readonly stateDir: string;
}

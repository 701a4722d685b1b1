// What a state folder holds. These shapes are stored as JSON, rows in the form that rows.ts gives them.
// Changing one needs a migration in store.ts.
import type { Analysis, Effect, Location } from "../../runtime/protocol.js";

export { sha256 } from "./io.js";

/** One entry of the program. Positions give the order, and leave room for insertions. */
export type Row = StepRow | InputRow;

export interface StepRow {
  readonly kind: "step";
  readonly id: string;
  readonly position: number;
  readonly source: string;
  readonly volatile?: boolean;
  readonly once?: boolean;
  readonly mayRaise?: boolean;
}

/** A variable that is set before the first step. It is executed and has traces like a step, but is never reported. */
export interface InputRow {
  readonly kind: "input";
  /** The key of its traces, from `idOfInput`. */
  readonly id: string;
  /** Below 0. */
  readonly position: number;
  readonly name: string;
  /** The value, as JSON. */
  readonly source: string;
  readonly volatile?: never;
  readonly once?: never;
  readonly mayRaise?: never;
}

/** A change to the text of a source file. `path` is relative to the workspace. */
export interface FileEdit {
  readonly path: string;
  readonly before: string;
  readonly after: string;
}

/** A change to the program. Its inverse is one too. */
export interface Change {
  readonly put: readonly Row[];
  readonly remove: readonly string[];
  /** The edits of workspace modules that were made with the change that this one undoes. */
  readonly files?: readonly FileEdit[];
}

/** Where the last run left a step. */
export interface StepState {
  /** The trace whose outputs the step shows. */
  readonly trace?: number;
  /** While that is a failure: the successful trace that it showed last. */
  readonly good?: number;
  /** Set when the run passed over the step: the steps that kept it from running, if any. */
  readonly heldBy?: readonly string[];
}

/** What a location holds after a step. */
export interface Version {
  readonly fingerprint: string;
  /** For a kernel's location: the copy, what it links to and its saved form. */
  readonly token?: string;
  readonly links?: readonly Location[];
  readonly blobs?: readonly string[];
  /** Why it has no saved form. */
  readonly unsaved?: string;
  readonly incidental?: boolean;
  readonly finalizes?: boolean;
  /** For a file or a folder: its permissions. */
  readonly mode?: number;
  /** For a file: someone else may have written to it while the step ran. */
  readonly unattributed?: boolean;
  /** For a file: the step changed it in place, as a log or a database is, so another program may have it open. */
  readonly inPlace?: boolean;
  /** For a file: executing the steps again may not give the same content. */
  readonly unique?: boolean;
}

/** One execution. It is good again whenever its source and the fingerprints of its reads match. */
export interface Trace {
  /** Grows with each execution. */
  readonly id: number;
  readonly step: string;
  /** A hash of all in the step's definition that affects the result. */
  readonly source: string;
  /** `null` stands for an absent location. */
  readonly reads: Readonly<Record<Location, string | null>>;
  readonly writes: Readonly<Record<Location, Version | null>>;
  readonly analysis: Analysis;
  readonly effects: readonly Effect[];
  /** Set when the step failed. It then has no writes. */
  readonly failure?: {
    /** What it changed before that. */
    readonly changed: readonly Location[];
    /** The kernel or the host died, so nothing is known of its effects. */
    readonly unseen?: boolean;
    /** It failed for want of these, which the next execution is given from the start. */
    readonly lacked?: readonly Location[];
  };
  readonly unrepeatable?: string;
  readonly exited?: boolean;
  readonly durationMs: number;
}

/** Whether it did, or may have done, what cannot be taken back. */
export const actsOutside = ({ effects, failure }: Pick<Trace, "effects" | "failure">): boolean =>
  failure?.unseen === true || effects.some((effect) => effect !== "clock" && effect !== "entropy");

/** Whether it counts as the one execution of a `once` step. A failure that was wholly rolled back does not. */
export const countsAsExecuted = (trace: Trace): boolean => !trace.failure || actsOutside(trace);

/** A workspace path that a step has changed. */
export interface ManagedFile {
  /** What is there before the first step. */
  readonly base: Version;
  /** What the engine last saw or put there. Anything else is someone else's change. */
  readonly disk: Version;
  /** Set while the engine replaces `was` by `disk`, so that a crash in between is not taken for a user's change. */
  readonly was?: Version;
  /** `base` is someone's change to a step's output, and has not been set aside yet. */
  readonly foreign?: boolean;
  /** `disk` is someone else's doing. */
  readonly edited?: boolean;
  /** `base` is a step's output that has been left to the user. */
  readonly kept?: boolean;
}

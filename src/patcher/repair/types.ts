import type { ModelError } from "../../models/errors.js";
import type { Usage } from "../../models/types.js";
import type { Feedback } from "../diagnose/feedback.js";
import type { Diagnosis } from "../diagnose/types.js";
import type { Attempt } from "./proposals.js";

export interface RepairOptions {
  /** Beside the steps that fail, which need no mention. */
  readonly feedback?: Feedback;
  /** How often the model may answer in vain. Rules and patches that help do not count. Default 5. */
  readonly maxAttempts?: number;
  /** How many patches to ask for each time, and try side by side on forks. Default 1. */
  readonly candidates?: number;
  /** For each diagnosis; see `DiagnoseOptions`. */
  readonly probeMs?: number;
  readonly signal?: AbortSignal;
  readonly onAttempt?: (attempt: Attempt) => void;
}

export interface RepairResult {
  /** Every step and check passes, and any request was answered with a patch. Otherwise the session is as it was. */
  readonly ok: boolean;
  readonly status: "mended" | "nothing-to-mend" | "gave-up" | "needs-model" | "blocked" | "model-failed" | "cancelled";
  readonly message: string;
  /** With `mended`: a check depends on every change, and passes. If false, all that is known is that the steps run. */
  readonly confirmed: boolean;
  /** From the program as it was to the program as it is. */
  readonly diff: string;
  /** Unless `ok`: from the program as it was to the best that was reached, by patches that helped but were undone. */
  readonly partialDiff: string;
  /** The workspace modules that the repair changed, each with its file's text before and after. */
  readonly files: readonly { readonly path: string; readonly before: string; readonly after: string }[];
  readonly attempts: readonly Attempt[];
  /** The last one made: of what was mended last, or of what is still wrong. */
  readonly diagnosis?: Diagnosis;
  /** The steps that any attempt executed, and those that none had to. */
  readonly executed: readonly string[];
  readonly reused: readonly string[];
  readonly usage: Usage;
  /** With `model-failed`. */
  readonly error?: ModelError;
}

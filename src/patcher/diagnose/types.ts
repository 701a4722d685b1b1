import type { ValueSummary } from "../../session/types.js";
import type { Failure } from "./failure.js";

export interface Suspect {
  /** With `file`, the step that imports it. */
  readonly step: string;
  /** Set if the suspect is a module of the workspace: its path there. */
  readonly file?: string;
  /** Its share of the suspicion, from 0 to 1. Each suspect has half as much as the one before it. */
  readonly score: number;
  readonly reasons: readonly string[];
}

export interface Diagnosis {
  readonly failure: Failure;
  /** The likeliest first. Never a step that holds nothing but checks. */
  readonly suspects: readonly Suspect[];
  /** The steps that the failure depends on, and the other suspects, in program order. `check`: it holds a check. */
  readonly slice: readonly { readonly id: string; readonly source: string; readonly check: boolean }[];
  /** The workspace's modules that the program imports. `id` is the path, by which an edit names the module. */
  readonly modules: readonly { readonly id: string; readonly source: string }[];
  /** Each as `step` left it, the nearest to the failure first. */
  readonly values: readonly { readonly name: string; readonly step: string; readonly summary: ValueSummary }[];
  /** The sentences of `text` that say more than the traceback does. Often none. */
  readonly findings: readonly string[];
  /** The failure, the findings, the first three suspects and a few values, in a dozen lines or so. */
  readonly text: string;
}

// What the finders of clues are given, and what they give back.
import type { Failure } from "./failure.js";
import type { Focus } from "./focus.js";
import type { Outline } from "./outline.js";
import type { Program } from "./program.js";
import { KEPT, type Slice } from "./slice.js";

export interface Evidence {
  readonly program: Program;
  readonly outline: Outline;
  readonly failure: Failure;
  readonly focus: Focus | undefined;
  /** The key, attribute or file that was not found. */
  readonly sought: string | undefined;
  readonly slice: Slice;
}

/** Something that speaks for or against a step. weights.ts says how much each kind counts. */
export interface Clue {
  readonly step: string;
  readonly kind: string;
  /** Mostly up to 1. Of several clues of one kind for one step, the strongest counts. */
  readonly strength: number;
  /** For a reader, if it would tell them anything. */
  readonly why?: string;
}

export type Finder = (evidence: Evidence) => Iterable<Clue>;

export const clue = (step: string, kind: string, strength = 1, why?: string): Clue => ({ step, kind, strength, why });

/** The clue, and the same for the functions that its step calls, which are as good as part of it. */
export function* withCalled({ slice }: Evidence, found: Clue): Iterable<Clue> {
  yield found;
  for (const { step, depth } of slice.roles.get(found.step)?.reached ?? []) {
    const why =
      found.why &&
      `step ${found.step} calls it, and ${found.why.replace(/\bit\b/, "that step").replace(/\bits\b/, "that step's")}`;
    if (step !== found.step && depth) yield clue(step, found.kind, found.strength * KEPT.call ** (depth - 1), why);
  }
}

/** Clues count for less in steps that are further from the failure. */
export const bearingOf = ({ slice }: Evidence, id: string): number => Math.sqrt(slice.nearness.get(id) ?? 0);

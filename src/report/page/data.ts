// What the command writes into the page for its script. Steps refer to each other by their positions.
import type { Overhead } from "../units.js";

/** What a step's box shows: a failure or a block if there is one, and otherwise the plan's word. */
export type State = "failed" | "blocked" | "will run" | "might run" | "reuse";

/** Colour alone would not do for every reader. */
export const SIGNS: Readonly<Record<State, string>> = {
  failed: "✕",
  blocked: "⊘",
  "will run": "▶",
  "might run": "?",
  reuse: "✓",
};

export const classOf = (state: State): string => state.replace(" ", "-");

export const BOX = { width: 216, height: 48 } as const;

/** Text, or an element that is safe to build. */
export type Content =
  | string
  | {
      readonly tag: string;
      readonly attributes?: Readonly<Record<string, string>>;
      readonly children?: readonly Content[];
    };

export interface PageStep {
  readonly id: string;
  readonly source: string;
  readonly place?: string;
  readonly cell?: number;
  readonly once?: boolean;
  readonly effects: readonly string[];
  readonly history: readonly { readonly source: string; readonly at: string }[];
  readonly state: State;
  readonly next: Exclude<State, "failed">;
  /** Why the next run executes it, and why its last execution took place. */
  readonly planned?: string;
  readonly reason?: string;
  readonly blocked?: { readonly by: readonly number[]; readonly message: string };
  /** Its outputs may no longer hold. */
  readonly isStale: boolean;
  readonly error?: { readonly message: string; readonly traceback: string };
  readonly outputs: readonly Content[];
  /** Absent if it has never run. */
  readonly codeMs?: number;
  readonly overhead?: Overhead;
  readonly totalMs: number;
  /** The steps that might run once this one has, and those that are replayed before it. Neither is transitive. */
  readonly readers: readonly number[];
  readonly replays: readonly number[];
}

export interface PageEdge {
  readonly from: number;
  readonly to: number;
  readonly names: readonly string[];
}

export interface PageData {
  readonly steps: readonly PageStep[];
  readonly edges: readonly PageEdge[];
  /** Whether the plan has looked at files and packages. */
  readonly checked: boolean;
  readonly lastRun?: {
    readonly counts: Readonly<Record<string, number>>;
    readonly durationMs: number;
    readonly savedMs: number;
    readonly spent: Overhead & { readonly codeMs: number };
  };
}

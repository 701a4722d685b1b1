import type { StepDefinition } from "../session/types.js";

/** A script or a notebook, as steps. */
export interface Document {
  /** Absolute. */
  readonly path: string;
  /** A plain script has a step for each top-level statement; the others, for each cell that holds code. */
  readonly kind: "script" | "cells" | "notebook";
  readonly language: "python" | "javascript";
  /** In the order in which they run. */
  readonly steps: readonly DocumentStep[];
  readonly warnings: readonly string[];
  /** The sources keep their magics, for a kernel that has IPython. Otherwise those are translated to plain Python. */
  readonly ipython?: true;
  /** The file as it was read. */
  readonly content: Uint8Array;
}

export interface DocumentStep extends StepDefinition {
  /** From the cell's marker. */
  readonly title?: string;
  readonly tags: readonly string[];
  /** Which cell it is, counting cells of every type from 1. Absent in a plain script. */
  readonly cell?: number;
  /** For each line of `source`, its line in the file or, in a notebook, in the cell. Lines count from 1. */
  readonly lines: readonly number[];
}

/** Offsets into a file's text. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A top-level statement, and for a plain assignment its name and its value. */
export interface Statement extends Span {
  readonly defines?: boolean;
  readonly assigns?: readonly (Span & { readonly name: string })[];
}

/** The code of one step, as the file has it. */
export interface Piece {
  /** With `\n` line ends, and its magics untranslated. */
  readonly text: string;
  readonly line: number;
  readonly cell?: number;
  readonly title?: string;
  /** The id that the file itself suggests: a title, or a notebook cell's id. */
  readonly name?: string;
  readonly tags: readonly string[];
}

/** A step to write to a file: `text` is its new content, and `piece` its place in `Layout.pieces` if it had one. */
export interface Placed {
  readonly step: StepDefinition;
  readonly text: string;
  readonly piece?: number;
  /** It stays where it is; otherwise it is new, or has moved. */
  readonly stays: boolean;
}

/** What a reader makes of a file's text. */
export interface Layout {
  readonly kind: Document["kind"];
  readonly pieces: readonly Piece[];
  readonly warnings: readonly string[];
  /** The cells that are no steps, in a notebook's form, by their number; for a notebook, all of its cells. */
  readonly cells: ReadonlyMap<number, Readonly<Record<string, unknown>>>;
  /** A notebook's own. */
  readonly metadata?: unknown;
  /** The text with exactly these steps in it, and all else as it was. */
  rewrite(steps: readonly Placed[]): Promise<string>;
}

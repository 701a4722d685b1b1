import { actsOutside, type Trace } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { Action } from "./planner.js";
import type { Program } from "./program.js";

/** Why a run kept a step's last result, although a fresh run would give another. */
export interface Hold {
  /** Files that the step wrote and someone else has changed since. They stay as that person left them. */
  readonly editedFiles: readonly string[];
  /** Set if the step's source or inputs have changed too: what has. */
  readonly stale?: string;
}

const SETTING = "edited-files";

/**
 * While holding is on, a run does not repeat a step's action on the outside, and does not put a step's file back over
 * someone's edit, unless it was asked to run that step. The step keeps its last result, without the edited files.
 */
export class Holds {
  /** The steps that the last run held. */
  readonly held = new Map<string, Hold>();
  readonly #store: Store;
  readonly #program: Program;
  /**
   * The edited files by step, kept until that step is asked for. The workspace itself forgets an edit once any step
   * overwrites it.
   */
  readonly #editedFiles: Map<string, readonly string[]>;
  #depth = 0;

  constructor(store: Store, program: Program) {
    this.#store = store;
    this.#program = program;
    this.#editedFiles = new Map(JSON.parse(store.settings.get(SETTING) ?? "[]"));
  }

  get isOn(): boolean {
    return this.#depth > 0;
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#depth++;
    try {
      return await work();
    } finally {
      this.#depth--;
    }
  }

  /** Takes note of the steps' files that someone else has changed. Gives the index of the first step newly concerned. */
  beginRun(editedByOthers: () => readonly string[]): number {
    this.held.clear();
    const editedFiles = this.isOn ? editedByOthers() : [];
    let first = Infinity;
    for (const [at, { id }] of editedFiles.length ? this.#program.steps.entries() : []) {
      const known = this.#editedFiles.get(id) ?? [];
      const wrote = (file: string) => this.#store.traces(id).some((trace) => writes(trace, file));
      const added = editedFiles.filter((file) => !known.includes(file) && wrote(file));
      if (!added.length) continue;
      this.#editedFiles.set(id, [...known, ...added]);
      first = Math.min(first, at);
    }
    if (first < Infinity) this.#save();
    return first;
  }

  /** If the step must be held in place of this action, holds it and gives the trace that it keeps. */
  review(id: string, action: Action, isAsked: boolean): Trace | undefined {
    this.held.delete(id);
    if (!this.isOn || isAsked || action.kind === "block" || action.kind === "keep-failure") return undefined;
    const trace = action.kind === "reuse" ? action.trace : (this.#program.shownTrace(id) ?? this.#store.traces(id)[0]);
    if (!trace) return undefined;
    const good = trace.failure ? (this.#program.goodTrace(id) ?? trace) : trace;
    const editedFiles = (this.#editedFiles.get(id) ?? []).filter((file) => writes(good, file));
    const stale = action.kind === "execute" ? action.reason.message : undefined;
    if (!editedFiles.length && !(stale && (actsOutside(trace) || actsOutside(good)))) return undefined;
    this.held.set(id, { editedFiles, stale });
    return trace;
  }

  /** What a step's result adds to the state. A step that is not held takes its files back. */
  apply(trace: Trace): Trace {
    const hold = this.held.get(trace.step);
    if (!hold) {
      if (this.#editedFiles.delete(trace.step)) this.#save();
      return trace;
    }
    const edited = new Set(hold.editedFiles.map((file) => `file:${file}`));
    return { ...trace, writes: Object.fromEntries(Object.entries(trace.writes).filter(([at]) => !edited.has(at))) };
  }

  /** Why a step may not be executed merely to rebuild state, if it is held. */
  replayRefusal(id: string): string | undefined {
    const hold = this.held.get(id);
    if (!hold) return undefined;
    const [file] = hold.editedFiles;
    return file === undefined ? `step ${id} is held` : `step ${id} would overwrite an edit of \`${file}\``;
  }

  #save(): void {
    this.#store.settings.set(SETTING, JSON.stringify([...this.#editedFiles]));
  }
}

const writes = (trace: Trace, file: string): boolean => `file:${file}` in trace.writes;

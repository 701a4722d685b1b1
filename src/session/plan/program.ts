import { StepgraphError } from "../../base/errors.js";
import {
  type Change,
  type FileEdit,
  type InputRow,
  type Row,
  type StepRow,
  type StepState,
  sha256,
  type Trace,
} from "../../store/records.js";
import { encodeRow, idOfInput } from "../../store/rows.js";
import type { Store } from "../../store/store.js";
import type { StepDefinition, StepFlags } from "../types.js";

/** What a run visits: an input or a step. */
export type ProgramStep = Row & {
  /** What a trace's `source` must equal. */
  readonly hash: string;
};

export interface Records {
  /** The step's executions, the latest first. */
  readonly traces: readonly Trace[];
  /** The one whose outputs it shows. */
  readonly shown: Trace | undefined;
}

export const flagsOf = ({ volatile, once, mayRaise }: StepFlags): StepFlags => ({
  ...(volatile && { volatile: true }),
  ...(once && { once: true }),
  ...(mayRaise && { mayRaise: true }),
});
const rowOf = (step: StepDefinition, position: number): StepRow => ({
  kind: "step",
  id: step.id,
  position,
  source: step.source,
  ...flagsOf(step),
});
const sameRow = (a: Row | undefined, b: Row) =>
  a !== undefined && JSON.stringify(encodeRow(a)) === JSON.stringify(encodeRow(b));

/** The ordered steps, where the last run left each, and the changes that can be undone. */
export class Program {
  readonly #store: Store;
  readonly #dialect: string;
  readonly #onChange: (firstIndex: number) => void;
  readonly #stepStates: Map<string, StepState>;
  #steps: ProgramStep[] = [];
  #indexes = new Map<string, number>();

  /**
   * `dialect` names whatever, beside a step's own definition, changes how every step runs. `end` is a step that
   * follows all others and is not stored.
   */
  constructor(store: Store, dialect: string, onChange: (firstIndex: number) => void, end?: StepDefinition) {
    this.#store = store;
    this.#dialect = dialect;
    this.#onChange = onChange;
    this.#stepStates = store.stepStates.all();
    const rows = [...store.rows(), ...(end ? [rowOf(end, Infinity)] : [])];
    this.#arrange(rows.map((row) => this.#stepOf(row)));
  }

  /** Inputs first. */
  get steps(): readonly ProgramStep[] {
    return this.#steps;
  }

  /** The steps without the inputs and the end. */
  get code(): ProgramStep[] {
    return this.#steps.filter(({ kind, position }) => kind === "step" && position !== Infinity);
  }

  get inputs(): InputRow[] {
    return this.#steps.filter((step) => step.kind === "input");
  }

  isInput(id: string): boolean {
    return this.#find(id)?.kind === "input";
  }

  input(name: string): ProgramStep | undefined {
    return this.#find(idOfInput(name));
  }

  has(id: string): boolean {
    return this.#indexes.has(id);
  }

  indexOf(id: string): number {
    const index = this.#indexes.get(id);
    if (index === undefined) throw new StepgraphError("UNKNOWN_STEP", `There is no step ${JSON.stringify(id)}.`);
    return index;
  }

  get(id: string): ProgramStep {
    return this.#steps[this.indexOf(id)] as ProgramStep;
  }

  stateOf(id: string): StepState {
    return this.#stepStates.get(id) ?? {};
  }

  records(id: string): Records {
    return { traces: this.#store.traces(id), shown: this.shownTrace(id) };
  }

  /** The execution whose outputs the step shows. */
  shownTrace(id: string): Trace | undefined {
    return this.#traceOf(id, this.stateOf(id).trace);
  }

  /** The last successful one that it showed. */
  goodTrace(id: string): Trace | undefined {
    const shown = this.shownTrace(id);
    return shown?.failure ? this.#traceOf(id, this.stateOf(id).good) : shown;
  }

  show(trace: Trace): void {
    this.#setState(trace.step, { trace: trace.id, good: trace.failure && this.goodTrace(trace.step)?.id });
  }

  /** The run has passed over a step, because of these steps if any. */
  hold(id: string, by: readonly string[]): void {
    this.#setState(id, { ...this.stateOf(id), heldBy: by });
  }

  add(step: StepDefinition, before: string | undefined): void {
    if (this.has(step.id)) {
      throw new StepgraphError("DUPLICATE_STEP", `There is already a step ${JSON.stringify(step.id)}.`);
    }
    this.#commit({ put: this.#place(step, before), remove: [] });
  }

  edit(id: string, source: string, flags: StepFlags): void {
    const old = this.get(id);
    const given = Object.fromEntries(Object.entries(flags).filter(([, value]) => value !== undefined));
    this.#commit({ put: [rowOf({ ...old, ...given, id, source }, old.position)], remove: [] });
  }

  move(id: string, before: string | undefined): void {
    const step = this.get(id);
    if (before === id || this.#steps[this.indexOf(id) + 1]?.id === before) return;
    this.#commit({ put: this.#place(step, before), remove: [] });
  }

  remove(id: string): void {
    this.#commit({ put: [], remove: [this.get(id).id] });
  }

  replaceAll(steps: readonly StepDefinition[], files?: readonly FileEdit[]): void {
    const ids = new Set<string>();
    for (const { id } of steps) {
      if (ids.has(id)) throw new StepgraphError("DUPLICATE_STEP", `The step ${JSON.stringify(id)} is given twice.`);
      ids.add(id);
    }
    const old = this.code;
    const sameOrder = old.length === steps.length && old.every(({ id }, at) => steps[at]?.id === id);
    this.#commit({
      put: steps.map((step, at) => rowOf(step, sameOrder ? this.get(step.id).position : at + 1)),
      remove: old.map(({ id }) => id).filter((id) => !ids.has(id)),
      files,
    });
  }

  setInput(name: string, source: string): void {
    const id = idOfInput(name);
    const position = this.has(id) ? this.get(id).position : Math.min(this.#steps[0]?.position ?? 0, 0) - 1;
    this.#commit({ put: [{ kind: "input", id, position, name, source }], remove: [] });
  }

  /** Returns what it did, if there was a change to undo. Putting its `files` back is left to the caller. */
  undo(): Change | undefined {
    const change = this.#store.transaction(() => {
      const last = this.#store.popUndo();
      if (last) this.#write(last);
      return last;
    });
    if (change) this.#apply(change);
    return change;
  }

  /** The rows that put `step` before another, or last. Inputs have the positions below 0. */
  #place(step: StepDefinition, before: string | undefined): StepRow[] {
    const last = this.#steps.findLast(({ position }) => position !== Infinity);
    if (before === undefined) return [rowOf(step, Math.max(last?.position ?? 0, 0) + 1)];
    const next = this.get(before).position;
    const previous = Math.max(this.#steps[this.indexOf(before) - 1]?.position ?? 0, 0);
    const position = (previous + next) / 2;
    if (position > previous && position < next) return [rowOf(step, position)];
    return this.code
      .filter(({ id }) => id !== step.id)
      .flatMap((other) => (other.id === before ? [step, other] : [other]))
      .map((one, at) => rowOf(one, at + 1));
  }

  #traceOf(id: string, trace: number | undefined): Trace | undefined {
    return this.#store.traces(id).find((one) => one.id === trace);
  }

  #setState(id: string, state: StepState): void {
    if (JSON.stringify(this.stateOf(id)) === JSON.stringify(state)) return;
    this.#store.stepStates.set(id, state);
    this.#stepStates.set(id, state);
  }

  #find(id: string): ProgramStep | undefined {
    return this.has(id) ? this.get(id) : undefined;
  }

  #commit({ put, remove, files }: Change): void {
    const change = { put: put.filter((row) => !sameRow(this.#find(row.id), row)), remove };
    const touched = [...change.put.map(({ id }) => id), ...remove];
    if (touched.length === 0 && !files?.length) return;
    if (this.#store.readOnly) {
      this.#apply(change);
      return;
    }
    this.#store.transaction(() => {
      this.#store.pushUndo({
        put: touched.flatMap((id) => this.#find(id) ?? []),
        remove: touched.filter((id) => !this.has(id)),
        ...(files?.length && { files }),
      });
      this.#write(change);
    });
    this.#apply(change);
  }

  #write({ put, remove }: Change): void {
    for (const row of put) {
      this.#store.putRow(row);
      if (this.#find(row.id)?.source !== row.source) this.#store.addVersion(row.id, row.source);
    }
    for (const id of remove) {
      this.#store.deleteRow(id);
      this.#store.stepStates.delete(id);
    }
  }

  #apply({ put, remove }: Change): void {
    const added = put.map((row) => this.#stepOf(row));
    const [only] = added;
    const appends = only && !this.has(only.id) && only.position > (this.#steps.at(-1)?.position ?? -Infinity);
    if (appends && added.length === 1 && remove.length === 0) {
      this.#onChange(this.#steps.length);
      this.#indexes.set(only.id, this.#steps.push(only) - 1);
      return;
    }
    const old = this.#steps;
    const gone = new Set([...remove, ...put.map(({ id }) => id)]);
    for (const id of remove) this.#stepStates.delete(id);
    this.#arrange([...old.filter(({ id }) => !gone.has(id)), ...added]);
    const differs = old.findIndex((step, at) => {
      const now = this.#steps[at];
      return !now || !sameRow(step, { ...now, position: step.position });
    });
    this.#onChange(differs < 0 ? old.length : differs);
  }

  #arrange(steps: ProgramStep[]): void {
    this.#steps = steps.sort((a, b) => a.position - b.position);
    this.#indexes = new Map(steps.map(({ id }, at) => [id, at]));
  }

  #stepOf(row: Row): ProgramStep {
    const hash = sha256(JSON.stringify([this.#dialect, row.source, row.mayRaise ?? false])).slice(0, 32);
    return { ...row, hash };
  }
}

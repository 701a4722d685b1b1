// What a step is given, and by whom. The edges say more than that: they also serve to restore shared objects.
import type { Edge } from "../session/types.js";
import { groupBy } from "./group-by.js";
import type { Outline } from "./outline.js";
import type { Program, StepView } from "./program.js";
import { assignment, type Line, variablesIn } from "./source.js";
import type { Value } from "./values.js";

export interface Input {
  /** A variable, a file, or "" for an edge that the caller added. */
  readonly name: string;
  readonly from: string;
  readonly isVariable: boolean;
  readonly value?: Value;
}

/** Each may make a kernel load a value. */
const MOST_VALUES = 48;
const NOT_DATA = /^(?:module|type|class|function|builtin_function_or_method)$/i;

const sets = (step: StepView | undefined, name: string): boolean =>
  step !== undefined && (step.writes.includes(name) || step.mutates.includes(name));

/** A name that a step may leave as it was, such as a loop's, is on record as read. */
function isBoundFirst(lines: readonly Line[], name: string): boolean {
  const first = lines.find(({ code }) => code.includes(name) && variablesIn(code).includes(name));
  if (!first) return false;
  const loops = [...first.code.matchAll(/\bfor\b([\w\s,()[\]{}]{1,200}?)\b(?:in|of)\b ?([\w$]*)/g)];
  if (loops.some(([, targets = "", over]) => over !== name && variablesIn(targets).includes(name))) return true;
  const { target = "", value = "" } = assignment(first) ?? {};
  return !/[-+*/|&.[]/.test(target) && variablesIn(target).includes(name) && !variablesIn(value).includes(name);
}

export class Inputs {
  readonly #program: Program;
  readonly #outline: Outline;
  readonly #into: ReadonlyMap<string, Edge[]>;
  readonly #values = new Map<string, Value | undefined>();

  constructor(program: Program, outline: Outline) {
    this.#program = program;
    this.#outline = outline;
    this.#into = groupBy(program.edges, ({ to }) => to);
  }

  /** The steps that these depend on in any way, and they themselves, in program order. */
  above(ids: Iterable<string>): StepView[] {
    const found = new Set(ids);
    for (const id of found) for (const { from } of this.#into.get(id) ?? []) found.add(from);
    return this.#program.steps.filter(({ id }) => found.has(id));
  }

  async of(step: StepView, { look, signal }: { look: boolean; signal?: AbortSignal }): Promise<Input[]> {
    const inputs: Input[] = [];
    for (const edge of this.#into.get(step.id) ?? []) {
      for (const name of edge.names.length ? edge.names : [""]) {
        const from = this.#writerOf(name, edge.from);
        if (from === undefined) {
          const written = this.#outline.step(edge.from)?.files?.writes ?? [];
          if (!name || written.some((file) => step.files?.reads.includes(file)))
            inputs.push({ name, from: edge.from, isVariable: false });
        } else if (!isBoundFirst(this.#outline.lines(step.id), name)) {
          signal?.throwIfAborted();
          inputs.push({ name, from, isVariable: true, value: await this.#value(name, from, step.id, look) });
        }
      }
    }
    return inputs;
  }

  /** A step that only came to share objects with a variable is on record as its last writer. */
  #writerOf(name: string, last: string): string | undefined {
    let id: string | undefined = last;
    while (id !== undefined && !sets(this.#outline.step(id), name))
      id = this.#into.get(id)?.find(({ names }) => names.includes(name))?.from;
    return id;
  }

  async #value(name: string, from: string, to: string, look: boolean): Promise<Value | undefined> {
    const key = `${name} ${from}`;
    const isCode = this.#outline.onlyImports(from) || this.#outline.definerOf(name, to) === from;
    if (look && !isCode && !this.#values.has(key) && this.#values.size < MOST_VALUES) {
      const value = await this.#program.look(name, { from, to });
      this.#values.set(key, value && !NOT_DATA.test(value.summary.type) ? value : undefined);
    }
    return this.#values.get(key);
  }
}

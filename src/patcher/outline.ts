// The program's text as a diagnosis reads it: lines, words and definitions, each worked out once.
import type { Program, StepView } from "./program.js";
import { boundBy, isDefinition, isImport, type Line, logicalLines, statements, variablesIn } from "./source.js";

/** Lines that run when some others do. `depth` counts the calls between them. */
export interface Reached {
  readonly step: string;
  readonly lines: readonly Line[];
  readonly depth: number;
}

type Definition = Omit<Reached, "depth">;

/** Also those in strings and comments, since keys and columns are named there. */
export const termsIn = (text: string): Set<string> => new Set(text.match(/[\p{L}\p{N}_$]+/gu));

const MAKES_FUNCTION = /^[^=]*=\s*(?:lambda\b|function\b|(?:async\s*)?(?:\([^()]*\)|\w+)\s*=>|[\w.]*namedtuple\()/;
const METHOD = /^\s+(?:(?:def|get|static|async) )*(?!(?:if|for|while|super|print)\b)(\w+)\s*\(/;

export class Outline {
  readonly #program: Program;
  readonly #positions: ReadonlyMap<string, number>;
  readonly #lines = new Map<string, Line[]>();
  readonly #terms = new Map<string, Set<string>>();
  readonly #users = new Map<string, number>();
  readonly #functions = new Map<string, Definition[]>();
  readonly #methods = new Map<string, Definition[]>();
  readonly #definers = new Set<string>();

  constructor(program: Program) {
    this.#program = program;
    this.#positions = new Map(program.steps.map(({ id }, at) => [id, at]));
    for (const { id, source } of program.steps) {
      this.#terms.set(id, termsIn(source));
      for (const term of this.terms(id)) this.#users.set(term, this.usersOf(term) + 1);
      if (/\b(?:def|class|function|lambda|namedtuple)\b|=>/.test(source))
        for (const lines of statements(source, program.language)) this.#define({ step: id, lines });
    }
  }

  position(id: string): number {
    return this.#positions.get(id) ?? -1;
  }

  step(id: string): StepView | undefined {
    return this.#program.steps[this.position(id)];
  }

  lines(id: string): Line[] {
    const lines = this.#lines.get(id) ?? logicalLines(this.step(id)?.source ?? "", this.#program.language);
    this.#lines.set(id, lines);
    return lines;
  }

  terms(id: string): ReadonlySet<string> {
    return this.#terms.get(id) ?? new Set();
  }

  /** How many steps have the term. */
  usersOf(term: string): number {
    return this.#users.get(term) ?? 0;
  }

  onlyImports(id: string): boolean {
    return this.lines(id).every(isImport);
  }

  /** Whether it defines a function or a class. */
  defines(id: string): boolean {
    return this.#definers.has(id);
  }

  /** The step whose function or class of this name is in force in step `id`. */
  definerOf(name: string, id: string): string | undefined {
    return this.#inForce(this.#functions.get(name), id)?.step;
  }

  /** These lines of a step, then the functions, classes and methods that they use, the nearest first. */
  reachedFrom(id: string, lines: readonly Line[]): Reached[] {
    const reached: Reached[] = [{ step: id, lines, depth: 0 }];
    const seen = new Set<Definition>();
    for (const { lines, depth } of reached) {
      const code = lines.map((line) => line.code).join("\n");
      const named = [
        ...variablesIn(code).map((name) => this.#functions.get(name)),
        ...(code.match(/(?<=\.)\w+/g) ?? []).map((name) => this.#methods.get(name)),
      ];
      for (const definition of named.map((all) => this.#inForce(all, id))) {
        if (definition && !seen.has(definition)) reached.push({ ...definition, depth: depth + 1 });
        if (definition) seen.add(definition);
      }
    }
    return reached;
  }

  #inForce(definitions: readonly Definition[] | undefined, id: string): Definition | undefined {
    return definitions?.findLast(({ step }) => this.position(step) <= this.position(id));
  }

  #define(definition: Definition): void {
    const head = definition.lines.find(({ code }) => !code.startsWith("@"));
    if (!head || !(isDefinition(head) || MAKES_FUNCTION.test(head.code))) return;
    const enter = (table: Map<string, Definition[]>, name: string) =>
      table.get(name)?.push(definition) ?? table.set(name, [definition]);
    this.#definers.add(definition.step);
    for (const name of boundBy(head)) enter(this.#functions, name);
    for (const { code } of /^\s*class\b/.test(head.code) ? definition.lines : []) {
      const method = METHOD.exec(code)?.[1];
      if (method) enter(this.#methods, method);
    }
  }
}

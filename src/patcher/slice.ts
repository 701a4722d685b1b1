// Follows a failure backwards through the data flow: by line, and by the fields of the values.
import type { Failure } from "./failure.js";
import type { Focus } from "./focus.js";
import { type Input, Inputs } from "./inputs.js";
import { type Outline, type Reached, termsIn } from "./outline.js";
import type { Program, StepView } from "./program.js";
import { assignment, boundBy, type Line, linesBehind, variablesIn } from "./source.js";
import { fieldsChanged, sizeOf } from "./values.js";

/** A variable or a file on its way from one step to another. */
export interface Link extends Input {
  readonly to: string;
  /** How much it bears on the failure, up to 1. */
  readonly nearness: number;
  /** How much it bears on what is wanted of its reader, up to 1. */
  readonly share: number;
  /** The keys and columns of it that matter. None if all of it does. */
  readonly fields: ReadonlySet<string>;
}

/** What a step does on the way to the failure. */
export interface Role {
  readonly id: string;
  readonly nearness: number;
  /** It makes the `whole` of a value that matters, or the `fields` of it that do, or it only `carries` those. */
  readonly work: "whole" | "fields" | "carries";
  /** Its result has a length that no input has. */
  readonly resizes: boolean;
  /** The lines that matter, first its own and then those of the functions that they call. */
  readonly reached: readonly Reached[];
  readonly inputs: readonly Link[];
  readonly outputs: readonly Link[];
}

export interface Slice {
  /** All that the failure depends on, in program order. */
  readonly steps: readonly StepView[];
  /** Of the steps that handle the data that matters, the last first. */
  readonly roles: ReadonlyMap<string, Role>;
  /** Also of the steps whose functions those call. */
  readonly nearness: ReadonlyMap<string, number>;
  /** Those into the last step first. */
  readonly links: readonly Link[];
}

/** The part of the nearness that is left after a step, by how much room it has for a fault, and after a call. */
export const KEPT = { carrying: 0.95, plain: 0.9, working: 0.75, call: 0.85 };
/** The share of a name that a step read, but not on the way to the failure. */
export const ASIDE = 0.25;
/** The values of steps that are further off are not looked at. */
const IN_SIGHT = 0.05;
/** Tracing a line takes a pass over its step, and leads back to the earlier lines that set the same name anyway. */
const SETTERS_TRACED = 8;
/** A longer line is data. */
const LONGEST_LINE = 2000;
const CHOICE =
  /\(~|(?<![\w.])\d[\d.]*|[-+*/%^&|]+|[<!]=?|(?<!=)>|==|\.\w+\(|\[|\b(?:if|not|and|or|min|max|sorted|reversed|round|int|float|set|zip|sum|len|abs|list)\b/g;

/** How many things in these lines could have been chosen wrongly. */
export const choicesIn = (lines: readonly Line[]): number =>
  lines.reduce((sum, { code }) => sum + (code.match(CHOICE)?.length ?? 0), 0);

const linesOf = (reached: readonly Reached[]): Line[] => reached.flatMap(({ lines }) => lines);
const termsOf = (lines: readonly Line[]): Set<string> => termsIn(lines.map(({ text }) => text).join("\n"));
const nearestOf = (links: readonly Link[]): number => links.reduce((most, { nearness }) => Math.max(most, nearness), 0);

/** The lines of a step that make these variables, or these fields of them. */
function linesMaking(all: readonly Line[], names: ReadonlySet<string>, fields: readonly string[]): Line[] {
  const receiver = ({ code }: Line) => /^\s*\(?([\w$]+)\S*\.\w+\(/.exec(code)?.[1] ?? "";
  const setters = all.filter((line) => [...boundBy(line), receiver(line)].some((name) => names.has(name)));
  const naming = all.filter((line) => fields.some((field) => termsOf([line]).has(field)));
  const setsAPart = (line: Line) => /[.[]/.test(assignment(line)?.target ?? "");
  const makers = naming.length ? [...naming, ...setters.filter((line) => !setsAPart(line))] : setters;
  if (!makers.length) return all.filter(({ code }) => !/^\s*(?:print|console)\b/.test(code));
  return [...new Set(makers.slice(-SETTERS_TRACED).flatMap(({ first }) => linesBehind(all, first)))];
}

/** Blanks the entries for these keys in a record's literal or a call: of `{"a": x, "b": y}`, field `a` needs only `x`. */
function withoutEntries(line: Line, isUnwanted: (key: string) => boolean): Line {
  let { text, code } = line;
  for (const { 1: key = "", index } of text.matchAll(/(?<=[{(,]\s{0,40})["']?(\w+)["']?\s?(?::|=(?!=))/g)) {
    if (!isUnwanted(key) || !/[\w(]/.test(code.charAt(index))) continue;
    let end = index;
    for (let depth = 0; end < code.length; end++) {
      depth += "([{".includes(code.charAt(end)) ? 1 : ")]}".includes(code.charAt(end)) ? -1 : 0;
      if (depth < 0 || (depth === 0 && code[end] === ",")) break;
    }
    const blanked = (whole: string) => whole.slice(0, index) + " ".repeat(end - index) + whole.slice(end);
    [text, code] = [blanked(text), blanked(code)];
  }
  return { ...line, text, code };
}

interface Work extends Pick<Role, "work" | "resizes"> {
  readonly lines: readonly Line[];
  readonly fields: ReadonlySet<string>;
  readonly kept: number;
}

/** What a step does for the readers that matter most. */
function workOf(all: readonly Line[], outputs: readonly Link[], inputs: readonly Input[]): Work {
  const results = outputs.flatMap(({ value }) => value ?? []);
  const given = inputs.flatMap(({ value }) => value ?? []);
  const fields = new Set(outputs.every((link) => link.fields.size) ? outputs.flatMap((link) => [...link.fields]) : []);
  const changed = [...new Set(results.flatMap((result) => fieldsChanged(result, fields, given)))];
  const resizes = results.some((result) => !given.some((input) => sizeOf(input) === sizeOf(result)));
  const work = !fields.size ? "whole" : changed.length ? "fields" : "carries";
  const isUnwanted = (key: string) => !fields.has(key) && results.some(({ keys }) => keys.has(key));
  const lines = linesMaking(all, new Set(outputs.map(({ name }) => name)), changed).map((line) =>
    work === "fields" && line.text.length < LONGEST_LINE ? withoutEntries(line, isUnwanted) : line,
  );
  const kept = work === "carries" && !resizes ? KEPT.carrying : choicesIn(lines) <= 1 ? KEPT.plain : KEPT.working;
  return { work, resizes, lines, fields, kept };
}

/** The fields of an input that matter: those wanted of its reader, and those that the reader's lines name. */
function fieldsWanted({ value }: Input, { work, fields }: Work, terms: ReadonlySet<string>, outputs: readonly Link[]) {
  const keys = [...(value?.keys ?? [])];
  const isHandedOn = ({ value: result }: Link) =>
    result?.summary.type === value?.summary.type &&
    keys.filter((key) => result?.keys.has(key)).length > keys.length / 2;
  if (work === "whole" && outputs.some(isHandedOn)) return new Set<string>();
  return new Set(keys.filter((key) => fields.has(key) || (work !== "carries" && terms.has(key))));
}

/** Those that the failing expression names, if it names any of this input. */
function fieldsAtFailure({ value }: Input, { fields, terms }: Focus, named: ReadonlySet<string>, { kind }: Failure) {
  const keys = [...(value?.keys ?? [])];
  const isNarrow = kind !== "check" && keys.some((key) => fields.has(key));
  return new Set(keys.filter((key) => fields.has(key) || (isNarrow ? terms : named).has(key)));
}

/** `starts` gives the nearness of the steps where the failure showed, and `focus` what the failed step was doing. */
export async function sliceFrom(
  program: Program,
  starts: ReadonlyMap<string, number>,
  context: { outline: Outline; failure: Failure; focus: Focus | undefined; signal?: AbortSignal },
): Promise<Slice> {
  const { outline, failure, signal } = context;
  const flow = new Inputs(program, outline);
  const steps = flow.above(starts.keys());
  const wanted = new Map<string, Link[]>();
  const roles = new Map<string, Role>();
  const nearness = new Map<string, number>();
  const raise = (id: string, to: number) => nearness.set(id, Math.max(to, nearness.get(id) ?? 0));

  // Edges point forwards, so one pass from the end meets every step after all of its readers.
  for (const step of steps.toReversed()) {
    const { id } = step;
    const outputs = wanted.get(id) ?? [];
    const own = Math.max(nearestOf(outputs), starts.get(id) ?? 0);
    if (!outputs.length && !starts.has(id)) continue;
    raise(id, own);
    const chief = outputs.filter((link) => link.nearness >= own * 0.7);
    const isCode = chief.length > 0 && chief.every(({ name, to }) => outline.definerOf(name, to) === id);
    if (isCode || outline.onlyImports(id)) continue;

    const given = await flow.of(step, { look: own >= IN_SIGHT, signal });
    const focus = id === failure.step ? context.focus : undefined;
    const work = workOf(outline.lines(id), chief, given);
    const reached = outline.reachedFrom(id, focus?.lines ?? work.lines);
    const carrying = work.work === "carries" ? ASIDE : 1;
    for (const { step: called, depth } of reached) if (depth) raise(called, own * carrying * KEPT.call ** (depth - 1));

    const terms = termsOf(linesOf(reached));
    const named = termsOf(linesOf(outline.reachedFrom(id, outline.lines(id))));
    const used = reached.map(({ lines, depth }) => ({
      depth,
      names: new Set(lines.flatMap(({ code }) => variablesIn(code))),
    }));
    const inputs = given.flatMap((input): Link[] => {
      const { name, isVariable } = input;
      const depth = used.find(({ names }) => names.has(name))?.depth;
      const isChanged = step.mutates.includes(name) && outputs.some((link) => link.name === name);
      const byLines = depth === undefined ? ASIDE : KEPT.call ** depth * (focus?.names.get(name) ?? 1);
      if (isVariable && !isChanged && depth === undefined && !named.has(name)) return [];
      const fields = focus ? fieldsAtFailure(input, focus, terms, failure) : fieldsWanted(input, work, terms, outputs);
      const share = (!isVariable || isChanged ? 1 : byLines) * (fields.size ? 1 : carrying);
      return [{ ...input, to: id, fields, share, nearness: own * share * (id === failure.step ? 1 : work.kept) }];
    });
    for (const link of inputs) wanted.get(link.from)?.push(link) ?? wanted.set(link.from, [link]);
    roles.set(id, { id, nearness: own, work: work.work, resizes: work.resizes, reached, inputs, outputs });
  }
  return { steps, roles, nearness, links: [...roles.values()].flatMap(({ inputs }) => inputs) };
}

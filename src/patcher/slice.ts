// Follows a failure backwards through the data flow.
import type { Edge, ValueSummary } from "../session/types.js";
import type { Failure } from "./failure.js";
import { type Focus, focusOfStep, mentions } from "./focus.js";
import type { Program, StepView } from "./program.js";
import { isImport, logicalLines, mask, variablesIn } from "./source.js";

/** A variable on its way from one step to another. */
export interface FlowingValue {
  readonly name: string;
  readonly from: string;
  readonly to: string;
  readonly nearness: number;
  readonly summary: ValueSummary;
}

export interface Slice {
  /** In program order. */
  readonly steps: readonly StepView[];
  /** How much each step's own code bears on the failure, from 0 to nearly 1, going by the data flow alone. */
  readonly bearing: ReadonlyMap<string, number>;
  /** The nearest first. */
  readonly links: readonly Link[];
}

export interface Link {
  readonly edge: Edge;
  readonly name: string;
  readonly nearness: number;
  /** The part of its reader's nearness that it carries. */
  readonly share: number;
  readonly fields: ReadonlySet<string>;
}

const PER_HOP = 0.8;
/** For a name that a step read, but not on the way to the failure. */
const ASIDE = 0.3;
/** A step that hands on a field without naming it costs little distance, and takes less of the blame. */
const HANDING_ON = { hop: 0.95, blame: 0.6 };
/** The same for a step that is given the value that the error quotes, and hands it on. */
const CARRYING = { hop: 0.92, blame: 0.85 };
/** For an input that lacks the quoted value, when another input has it. */
const OFF_THE_TRAIL = 0.75;
/** By the number of choices in a step's code. One with few has little room for a fault, and hides little of what is above it. */
const ROOM = [
  { hop: 0.95, blame: 0.65 },
  { hop: 0.88, blame: 0.85 },
  { hop: 0.84, blame: 0.95 },
];
const CHOICE =
  /\(~|(?<![\w.])\d[\d.]*|[-+*/%^&|]+|[<!]=?|(?<!=)>|==|\.\w+\(|\b(?:if|not|and|or|min|max|sorted|reversed|round|int|set|zip)\b/g;
/** Each summary may make a kernel load a value. */
const MAX_SUMMARIES = 24;

export const fieldsOf = ({ keys = [], columns = [] }: ValueSummary): string[] => [
  ...keys.map((key) => key.replace(/^(['"])(.*)\1$/, "$2")),
  ...columns.map((column) => column.replace(/: [^:]*$/, "")),
];

export const onlyImports = ({ source }: StepView, { language }: Program): boolean =>
  logicalLines(source, language).every(isImport);

const nearestOf = (links: readonly Link[]): number => links.reduce((most, { nearness }) => Math.max(most, nearness), 0);

export function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

/** How a step deals with what its readers want of it. */
function partOf(
  step: StepView,
  wanted: readonly Link[],
  program: Program,
): { focus?: Focus; hop: number; blame: number } {
  const reached = nearestOf(wanted);
  const nearest = wanted.filter(({ nearness }) => nearness >= reached * 0.75);
  const names = new Set(nearest.map(({ name }) => name));
  const fields = new Set(nearest.flatMap((link) => [...link.fields]));
  if (!wanted.length) return { hop: PER_HOP, blame: 1 };
  if (onlyImports(step, program)) return { hop: PER_HOP, blame: 0.1 };
  const changes = [...step.writes, ...step.mutates, ...(step.files?.writes ?? [])];
  // It only came to share objects with the variable, and so is on record as its last writer.
  if (!names.has("") && changes.length && !changes.some((name) => names.has(name)) && !step.files?.writes.length) {
    return { focus: { names: new Map([...names].map((name) => [name, 1])), fields }, hop: 1, blame: ASIDE };
  }
  const focus = focusOfStep(step.source, names, fields, program.language);
  const handsOn = fields.size > 0 && (!mentions(step.source, fields) || focus.fields !== fields);
  const code = mask(step.source, program.language);
  const defines = /\b(?:def|function)\b/.test(code);
  const room = (!defines && ROOM[code.match(CHOICE)?.length ?? 0]) || { hop: PER_HOP, blame: 1 };
  return { focus, ...(handsOn ? HANDING_ON : room) };
}

/**
 * `starts` gives the nearness of the steps where the failure showed, `focus` what the failed step was doing, and
 * `trail` the values that show what the error quotes.
 */
export function sliceFrom(
  program: Program,
  failure: Failure,
  starts: ReadonlyMap<string, number>,
  focus: Focus | undefined,
  trail: readonly FlowingValue[] = [],
): Slice {
  const marked = groupBy(trail, ({ to }) => to);
  const into = groupBy(program.edges, ({ to }) => to);
  const outOf = new Map<string, Link[]>();
  const bearing = new Map<string, number>();
  const steps: StepView[] = [];
  // Edges point forwards, so one pass from the end meets every step after all of its readers.
  for (const step of program.steps.toReversed()) {
    const wanted = outOf.get(step.id) ?? [];
    if (!wanted.length && !starts.has(step.id)) continue;
    steps.push(step);
    const reached = nearestOf(wanted);
    const part = step.id === failure.step ? { focus, hop: PER_HOP, blame: 0 } : partOf(step, wanted, program);
    const carried = new Set(marked.get(step.id)?.map(({ name }) => name));
    const carries = carried.size > 0 && trail.some(({ from }) => from === step.id);
    const hop = carries ? Math.max(part.hop, CARRYING.hop) : part.hop;
    // A key that is not found is as much the fault of the container, which cannot show it.
    const offTrail = carried.size && failure.kind !== "missing-key" ? OFF_THE_TRAIL : 1;
    bearing.set(step.id, reached * (carries ? Math.min(part.blame, CARRYING.blame) : part.blame));
    const own = Math.max(reached, starts.get(step.id) ?? 0);
    const named = new Set(variablesIn(mask(step.source, program.language)));
    for (const edge of into.get(step.id) ?? []) {
      for (const name of edge.names.length ? edge.names : [""]) {
        // What the source does not name is a file, or is read by a function that the step calls.
        const share = part.focus?.names.get(name) ?? (!part.focus ? 1 : named.has(name) ? ASIDE : 0.75);
        const link = {
          edge,
          name,
          share,
          nearness: own * hop * share * (carried.has(name) ? 1 : offTrail),
          fields: part.focus?.fields ?? new Set<string>(),
        };
        outOf.get(edge.from)?.push(link) ?? outOf.set(edge.from, [link]);
      }
    }
  }
  const links = [...outOf.values()].flat().sort((a, b) => b.nearness - a.nearness);
  return { steps: steps.reverse(), bearing, links };
}

/** Summaries of the data that flows nearest to the failure. */
export async function valuesIn(program: Program, slice: Slice, signal?: AbortSignal): Promise<FlowingValue[]> {
  const steps = new Map(slice.steps.map((step) => [step.id, step]));
  const summaries = new Map<string, ValueSummary | undefined>();
  const values: FlowingValue[] = [];
  for (const { edge, name, nearness } of slice.links) {
    const writer = steps.get(edge.from);
    if (!writer || ![...writer.writes, ...writer.mutates].includes(name)) continue;
    const key = `${name} ${edge.from}`;
    if (!summaries.has(key) && summaries.size < MAX_SUMMARIES && !onlyImports(writer, program)) {
      signal?.throwIfAborted();
      summaries.set(key, await program.describe(name, edge));
    }
    const summary = summaries.get(key);
    if (summary && !/^(?:module|type|class|function)$/i.test(summary.type)) {
      values.push({ name, from: edge.from, to: edge.to, nearness, summary });
    }
  }
  return values;
}

// Follows a failure backwards through the data flow.
import type { Edge, ValueSummary } from "../session/types.js";
import type { Failure } from "./failure.js";
import type { Program, StepView } from "./program.js";
import { isImport, linesBehind, logicalLines, variablesIn } from "./source.js";

/** A variable on its way from one step to another. */
export interface FlowingValue {
  readonly name: string;
  readonly from: string;
  readonly to: string;
  readonly summary: ValueSummary;
}

export interface Slice {
  /** In program order. */
  readonly steps: readonly StepView[];
  /** From 1, where the failure showed, towards 0 for steps that bear on it only remotely. */
  readonly nearness: ReadonlyMap<string, number>;
  /** The nearest first. */
  readonly links: readonly Link[];
}

interface Link {
  readonly edge: Edge;
  readonly name: string;
  readonly nearness: number;
}

const PER_HOP = 0.8;
/** For a name that the failing step read, but not on the way to the line that raised. */
const OFF_THE_LINE = 0.3;
/** Each summary may make a kernel load a value. */
const MAX_SUMMARIES = 24;

export const onlyImports = ({ source }: StepView, { language }: Program): boolean =>
  logicalLines(source, language).every(isImport);

/** The names on the lines that led to the error, or `undefined` if the error has no lines. */
function namesInvolved(program: Program, failure: Failure): Set<string> | undefined {
  const frames = new Map(failure.error?.frames.map((frame) => [`${frame.line} ${frame.step}`, frame]));
  if (!frames.size) return undefined;
  const lines = [...frames.values()].flatMap(({ step, line }) =>
    linesBehind(program.steps.find(({ id }) => id === step)?.source ?? "", line, program.language),
  );
  return new Set(lines.flatMap(({ code }) => variablesIn(code)));
}

/** `starts` gives the nearness of the steps where the failure showed. */
export function sliceFrom(program: Program, failure: Failure, starts: ReadonlyMap<string, number>): Slice {
  const into = new Map<string, Edge[]>();
  for (const edge of program.edges) into.get(edge.to)?.push(edge) ?? into.set(edge.to, [edge]);
  const involved = namesInvolved(program, failure);
  const nearness = new Map(starts);
  const links: Link[] = [];
  const steps: StepView[] = [];
  // Edges point forwards, so one pass from the end meets every step after all of its readers.
  for (const step of program.steps.toReversed()) {
    const own = nearness.get(step.id);
    if (own === undefined) continue;
    steps.push(step);
    const named = new Set(step.id === failure.step ? variablesIn(step.source) : []);
    for (const edge of into.get(step.id) ?? []) {
      for (const name of edge.names.length ? edge.names : [""]) {
        const aside = named.has(name) && involved?.has(name) === false;
        const link = { edge, name, nearness: own * PER_HOP * (aside ? OFF_THE_LINE : 1) };
        links.push(link);
        nearness.set(edge.from, Math.max(nearness.get(edge.from) ?? 0, link.nearness));
      }
    }
  }
  return { steps: steps.reverse(), nearness, links: links.sort((a, b) => b.nearness - a.nearness) };
}

/** Summaries of the data that flows nearest to the failure. */
export async function valuesIn(program: Program, slice: Slice, signal?: AbortSignal): Promise<FlowingValue[]> {
  const steps = new Map(slice.steps.map((step) => [step.id, step]));
  const summaries = new Map<string, ValueSummary | undefined>();
  const values: FlowingValue[] = [];
  for (const { edge, name } of slice.links) {
    const writer = steps.get(edge.from);
    if (!writer || ![...writer.writes, ...writer.mutates].includes(name)) continue;
    const key = `${name} ${edge.from}`;
    if (!summaries.has(key) && summaries.size < MAX_SUMMARIES && !onlyImports(writer, program)) {
      signal?.throwIfAborted();
      summaries.set(key, await program.describe(name, edge));
    }
    const summary = summaries.get(key);
    if (summary && !/^(?:module|type|class|function)$/i.test(summary.type)) {
      values.push({ name, from: edge.from, to: edge.to, summary });
    }
  }
  return values;
}

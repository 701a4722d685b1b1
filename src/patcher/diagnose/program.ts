// What a diagnosis looks at, from a session or from a bare graph.
import { inspect } from "node:util";
import type { Language } from "../../../analyzers/analysis.js";
import { loadParser } from "../../../analyzers/syntax/tree.js";
import { StepgraphError } from "../../base/errors.js";
import { ExecutionStateGraph } from "../../graph/graph.js";
import { isRecord } from "../../models/content.js";
import { Session } from "../../session/session.js";
import type { Edge, Step, StepDefinition, ValueSummary } from "../../session/types.js";
import { Code } from "./code.js";
import { type Module, modulesOf } from "./modules.js";
import { recordedError, reprError } from "./recorded-errors.js";

export type Target = Session | ExecutionStateGraph;

export interface StepView
  extends StepDefinition,
    Pick<Step, "status" | "error" | "writes" | "mutates" | "files" | "reason"> {
  readonly code: Code;
}

export interface ProgramView {
  readonly language: Language;
  /** In program order. */
  readonly steps: readonly StepView[];
  readonly modules: readonly Module[];
  readonly edges: readonly Edge[];
  /** Absent for a bare graph. */
  readonly session?: Session;
  /** The variable as step `from` hands it to step `to`, if that can be told. */
  describe(name: string, from: string, to: string): Promise<ValueSummary | undefined>;
}

export const codesOf = ({ steps, modules }: ProgramView): Code[] => [...modules, ...steps.map(({ code }) => code)];

/** A value that is gone or cannot be rebuilt costs the diagnosis only a detail. */
export function ignoreUnavailable(error: unknown): undefined {
  if (error instanceof StepgraphError && error.code !== "SESSION_CLOSED") return undefined;
  throw error;
}

function ofSession(session: Session): ProgramView {
  const { language, workspace } = session.info;
  const given = session.steps().map((step) => ({ ...step, code: new Code(step.id, step.source, language) }));
  const steps = given.map((step): StepView => {
    const error = reprError(step, given);
    return error ? { ...step, status: "failed", error } : step;
  });
  return {
    language,
    steps,
    modules: modulesOf(workspace, steps),
    edges: session.edges(),
    session,
    describe: (name, _from, to) => session.describe(name, { before: to }).catch(ignoreUnavailable),
  };
}

function summaryOf(value: unknown): ValueSummary {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const keys = isRecord(value) ? Object.keys(value) : undefined;
  const length = typeof value === "string" || Array.isArray(value) ? value.length : keys?.length;
  const limits = { depth: 2, maxArrayLength: 5, maxStringLength: 100, breakLength: Infinity };
  return { type, preview: inspect(value, limits).slice(0, 300), length, keys: keys?.slice(0, 30) };
}

function ofGraph(graph: ExecutionStateGraph): ProgramView {
  const { language, steps } = graph.toJSON();
  const ids = new Set(steps.map(({ id }) => id));
  return {
    language,
    steps: [...ids].map((id) => {
      const { source, status, output, writes, mutates } = graph.getNode(id);
      const error = status === "failed" ? recordedError(id, output, ids) : undefined;
      const [code, files] = [new Code(id, source, language), { reads: [], writes: [] }];
      return { id, source, code, status, error, files, writes: [...writes], mutates: [...mutates] };
    }),
    modules: [],
    edges: graph.graph().mapEdges((_edge, { variables }, from, to) => ({ from, to, names: [...variables] })),
    async describe(name, from) {
      const { output } = graph.getNode(from);
      return isRecord(output) && Object.hasOwn(output, name) ? summaryOf(output[name]) : undefined;
    },
  };
}

export async function programOf(target: Target): Promise<ProgramView> {
  if (!(target instanceof Session || target instanceof ExecutionStateGraph))
    throw new StepgraphError("BAD_ARGUMENT", "Expected a Session or an ExecutionStateGraph.");
  await loadParser(target instanceof Session ? target.info.language : target.toJSON().language);
  return target instanceof Session ? ofSession(target) : ofGraph(target);
}

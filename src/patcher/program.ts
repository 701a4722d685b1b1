// What a diagnosis looks at, from a session or from a bare graph.
import { inspect } from "node:util";
import type { Language } from "../../analyzers/analysis.js";
import { partsOf } from "../../runtime/javascript/parts.js";
import { StepgraphError } from "../base/errors.js";
import { ExecutionStateGraph } from "../graph/graph.js";
import { isRecord } from "../models/content.js";
import { Session } from "../session/session.js";
import type { Edge, Step, StepDefinition, StepError, ValueSummary } from "../session/types.js";
import { type Value, valueFrom } from "./values.js";

export type Target = Session | ExecutionStateGraph;

export interface StepView extends StepDefinition, Pick<Step, "status" | "error" | "writes" | "mutates"> {
  readonly files?: Step["files"];
  readonly stdout?: string;
  /** It last executed because its source had changed. */
  readonly edited?: boolean;
  /** It had succeeded, and last executed because this step changed one of its inputs. */
  readonly changedBy?: string;
}

export interface Program {
  readonly language: Language;
  /** In program order. */
  readonly steps: readonly StepView[];
  readonly edges: readonly Edge[];
  /** The variable as the edge carries it, if that can be told. */
  look(name: string, edge: Pick<Edge, "from" | "to">): Promise<Value | undefined>;
}

function ofSession(session: Session): Program {
  return {
    language: session.info.language,
    steps: session.steps().map((step) => ({
      ...step,
      edited: step.reason?.kind === "edited",
      changedBy: step.reason?.kind === "input-changed" ? step.reason.step : undefined,
    })),
    edges: session.edges(),
    async look(name, { to }) {
      try {
        return valueFrom(await session.describe(name, { before: to }), []);
      } catch (error) {
        // A value that is gone or cannot be rebuilt costs the diagnosis only a detail.
        if (error instanceof StepgraphError && error.code !== "SESSION_CLOSED") return undefined;
        throw error;
      }
    },
  };
}

/** Reads an error as callers record one: an `Error`, a traceback, or an object that holds either or their parts. */
export function recordedError(step: string, recorded: unknown, steps: ReadonlySet<string>): StepError {
  const fields = isRecord(recorded) ? recorded : { message: recorded };
  if (isRecord(fields.error)) return recordedError(step, fields.error, steps);
  const text = (...keys: string[]) => keys.map((key) => fields[key]).find((value) => typeof value === "string") ?? "";
  const given = text("message", "evalue", "error", "stderr", "traceback").trim();
  const traceback = (Array.isArray(fields.traceback) ? fields.traceback.join("\n") : text("traceback")) || given;
  const heads = [...given.matchAll(/^([\w.]*(?:Error|Exception|Exit|Iteration))(?:: ?(.*)|$)/gm)];
  const [, named, rest = ""] = heads.at(-1) ?? [];
  const frames = [...traceback.matchAll(/File "<?(?:step )?(.+?)>?", line (\d+)/g)]
    .map(([, file = "", line]) => ({ step: file, line: Number(line) }))
    .filter((frame) => steps.has(frame.step));
  return {
    type: named ?? (text("type", "ename", "name") || "Error"),
    message: named ? rest : given || `step ${step} failed`,
    traceback,
    frames: Array.isArray(fields.frames) ? fields.frames.filter((frame) => steps.has(frame?.step)) : frames,
  };
}

function summaryOf(value: unknown): ValueSummary {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const keys = isRecord(value) ? Object.keys(value) : undefined;
  const length = typeof value === "string" || Array.isArray(value) ? value.length : keys?.length;
  const limits = { depth: 2, maxArrayLength: 5, maxStringLength: 100, breakLength: Infinity };
  return { type, preview: inspect(value, limits).slice(0, 300), length, keys: keys?.slice(0, 30) };
}

function ofGraph(graph: ExecutionStateGraph): Program {
  const flow = graph.graph();
  const { language, steps } = graph.toJSON();
  const ids = new Set(steps.map(({ id }) => id));
  return {
    language,
    steps: [...ids].map((id) => {
      const { source, status, output, writes, mutates } = graph.getNode(id);
      const error = status === "failed" ? recordedError(id, output, ids) : undefined;
      return { id, source, status, error, writes: [...writes], mutates: [...mutates] };
    }),
    edges: flow.mapEdges((_edge, { variables }, from, to) => ({ from, to, names: [...variables] })),
    async look(name, { from }) {
      const { output } = graph.getNode(from);
      if (!isRecord(output) || !Object.hasOwn(output, name)) return undefined;
      return valueFrom(summaryOf(output[name]), partsOf(output[name]));
    },
  };
}

export function programOf(target: Target): Program {
  if (target instanceof Session) return ofSession(target);
  if (target instanceof ExecutionStateGraph) return ofGraph(target);
  throw new StepgraphError("BAD_ARGUMENT", "Expected a Session or an ExecutionStateGraph.");
}

import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { AgentOptions, AgentRunOptions } from "./options.js";

const callback = z.custom((value) => typeof value === "function", "expected a function");
const having = (method: string, what: string) =>
  z.custom((value) => typeof (value as Record<string, unknown> | null)?.[method] === "function", `expected ${what}`);
const agent = having("resume", "an Agent");
const limit = z.union([z.number().positive(), z.literal(Infinity)], "expected a number above 0");
const count = z.int().positive();
const share = z.number().gt(0).max(1);
const text = z.string().min(1);
const names = z.array(z.string());
const group = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

// Strict, because a misspelt guard or filter would otherwise leave a run unguarded without a word.
const agentOptions = group({
  preset: z.enum(["code", "chat", "minimal", "evaluator"]),
  name: text,
  description: z.string(),
  instructions: z.string(),
  tools: z.array(having("run", "a tool")),
  mcpServers: z.unknown(),
  skills: z.union([names, z.strictObject({ folders: names, always: names.optional() })]),
  delegates: z.array(agent),
  toolExecution: z.enum(["sequential", "parallel"]),
  toolCalling: z.boolean(),
  installPackages: z.boolean(),
  actions: z.boolean(),
  needsApproval: names,
  output: having("safeParseAsync", "a zod schema"),
  criteria: z.array(z.union([text, callback])),
  evaluator: agent,
  maxRevisions: z.int().nonnegative(),
  planner: z.union([z.boolean(), group({ executor: agent, maxPhases: count })]),
  guards: group({
    maxTurns: limit,
    maxTokens: limit,
    maxCost: limit,
    maxCallsPerMinute: limit,
    maxDurationMs: limit,
    check: callback,
  }),
  context: group({
    window: count,
    trimAt: share,
    summarizeAt: share,
    resultChars: count,
    summarize: callback,
    countTokens: callback,
  }),
  memory: z.union([
    z.boolean(),
    group({ embeddings: having("embed", "an embedding model"), limit: count, rememberAnswers: z.boolean() }),
  ]),
  stages: z.array(having("run", "a stage")),
  stateDir: text,
  workspace: text,
  python: text,
  session: z.looseObject({}),
  pool: group({ maxKernels: count, idleMs: z.union([limit, z.literal(0)]) }),
}).extend({ model: having("generate", "a model, such as createModel({ model }) gives") });

const id = z.string().regex(/^[^\0]{1,256}$/, "expected 1 to 256 characters");
const runOptions = group({
  signal: z.instanceof(AbortSignal),
  onEvent: callback,
  id,
  conversation: id,
  workspace: text,
  memoryScope: id,
  allowTools: names,
  denyTools: names,
});

function check(schema: z.ZodType, value: unknown, what: string): void {
  const { error } = schema.safeParse(value);
  if (error) throw new StepgraphError("BAD_ARGUMENT", `Bad options for ${what}:\n${z.prettifyError(error)}`);
}

export const checkAgentOptions = (options: AgentOptions): void => check(agentOptions, options, "the agent");
export const checkRunOptions = (options: AgentRunOptions): void => check(runOptions, options, "the run");

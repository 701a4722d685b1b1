import { z } from "zod";
import { StepgraphError } from "../base/errors.js";
import { StepStatus } from "./status.js";

const schema = z.object({
  format: z.literal("stepgraph-graph"),
  version: z.literal(1),
  language: z.enum(["python", "javascript"]),
  steps: z.array(
    z.object({
      id: z.string(),
      source: z.string(),
      status: z.enum(StepStatus),
      output: z.unknown().optional(),
      valid: z.boolean(),
      due: z.boolean(),
      applied: z.boolean(),
      ranAt: z.int().nonnegative(),
    }),
  ),
  /** Those from `addEdge`. The others are inferred again. */
  edges: z.array(z.tuple([z.string(), z.string()])),
  /** Each variable in the caller's namespace, with the step that left it there if that is known. */
  writers: z.array(z.tuple([z.string(), z.string().nullable()])),
});

export type SavedGraph = z.infer<typeof schema>;

export function parseSavedGraph(saved: unknown): SavedGraph {
  let data = saved;
  try {
    if (typeof saved === "string") data = JSON.parse(saved);
  } catch (cause) {
    throw new StepgraphError("BAD_ARGUMENT", "The saved graph is not JSON.", { cause });
  }
  const { version } = (data ?? {}) as { version?: unknown };
  if (typeof version === "number" && version > 1) {
    throw new StepgraphError("STATE_NEWER", `The graph was saved in format ${version}. Upgrade stepgraph to load it.`);
  }
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new StepgraphError("BAD_ARGUMENT", `This is no saved graph: ${issue?.path.join(".")}: ${issue?.message}`);
}

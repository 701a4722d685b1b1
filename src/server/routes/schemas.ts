// The library's types, as the OpenAPI document shows them.
import * as z from "zod";
import { EFFECTS } from "../../../runtime/protocol.js";
import { StepStatus } from "../../graph/status.js";
import { sessionSettings } from "../sessions/registry.js";

export const strings = z.array(z.string());
export const status = z.enum(StepStatus);
export const language = z.enum(["python", "javascript"]);

/** Text that the store can hold: JSON allows half of a surrogate pair, and UTF-8 does not. */
export const text = z.string().refine((value) => !/\p{Cs}/u.test(value), "Expected no unpaired surrogate");

export const value = z.unknown().meta({
  id: "Value",
  description:
    'JSON. What JSON lacks is an object with a tag, such as {"$": "bytes", "v": "aGk="}: see docs/server.md.',
});

export const sessionRecord = z
  .object({ id: z.string(), createdAt: z.string(), settings: sessionSettings })
  .meta({ id: "Session" });

export const sessionInfo = z
  .object({
    runtime: z.enum(["pyodide", "cpython", "javascript"]),
    language,
    sandbox: z.enum(["bubblewrap", "permissions", "launcher", "none"]),
    fileTracking: z.enum(["system-calls", "language"]),
    workspace: z.string(),
    stateDir: z.string(),
  })
  .meta({ id: "SessionInfo" });

export const flags = z.object({ volatile: z.boolean(), once: z.boolean(), mayRaise: z.boolean() }).partial().shape;
export const definition = z.strictObject({ id: text, source: text, ...flags }).meta({ id: "StepDefinition" });

const reason = z
  .object({ kind: z.string(), message: z.string() })
  .extend(z.object({ name: z.string(), step: z.string(), by: strings }).partial().shape)
  .meta({ id: "Reason" });
const reasons = z.record(z.string(), reason);

const display = z
  .object({
    data: z.record(z.string(), z.string()).describe("By MIME type. Binary types are base64"),
    metadata: z.record(z.string(), z.unknown()).optional(),
    id: z.string().optional(),
  })
  .meta({ id: "Display" });

const stepError = z
  .object({
    type: z.string(),
    message: z.string(),
    traceback: z.string(),
    frames: z.array(z.object({ step: z.string(), line: z.int(), function: z.string().optional() })),
  })
  .meta({ id: "StepError" });

const printed = { stream: z.enum(["stdout", "stderr"]), text: z.string() };
const output = z
  .union([
    z.object({ type: z.literal("stream"), ...printed }),
    display.extend({ type: z.enum(["display", "result"]) }),
    z.object({ type: z.literal("error"), error: stepError }),
  ])
  .meta({ id: "Output" });

export const step = z
  .object({
    ...definition.shape,
    status,
    outputs: z.array(output),
    stdout: z.string(),
    stderr: z.string(),
    repr: z.string().optional(),
    value: z.unknown().optional().describe("The trailing expression, when it is small plain JSON"),
    displays: z.array(display),
    error: stepError.optional(),
    reads: strings,
    writes: strings,
    mutates: strings,
    files: z.object({ reads: strings, writes: strings }),
    effects: z.array(z.enum(EFFECTS)),
    blockedBy: strings.optional(),
    reason: reason.optional(),
    durationMs: z.number(),
  })
  .meta({ id: "Step" });

export const plan = z
  .object({ willRun: strings, mightRun: strings, reused: strings, blocked: strings, reasons })
  .meta({ id: "Plan" });

export const runReport = z
  .object({
    ok: z.boolean(),
    cancelled: z.boolean(),
    executed: strings,
    replayed: strings,
    reused: strings,
    failed: strings,
    blocked: strings,
    reasons,
    displacedFiles: z.array(z.object({ path: z.string(), trash: z.string().optional(), message: z.string() })),
    removedFiles: strings.optional(),
    warnings: strings,
    durationMs: z.number(),
    savedMs: z.number(),
  })
  .meta({ id: "RunReport" });

export const peekResult = z
  .object(step.pick({ stdout: true, stderr: true, repr: true, displays: true, error: true }).shape)
  .meta({ id: "PeekResult" });

export const edge = z.object({ from: z.string(), to: z.string(), names: strings }).meta({ id: "Edge" });

export const valueSummary = z
  .object({ type: z.string(), preview: z.string() })
  .extend(z.object({ length: z.number(), shape: z.array(z.number()), columns: strings, keys: strings }).partial().shape)
  .meta({ id: "ValueSummary" });

export const sessionEvent = z
  .object({ type: z.string().describe("Such as step-start, output, display, step-end or warning") })
  .extend(
    z
      .object({ id: z.string(), reason, ...printed, display, status, durationMs: z.number(), message: z.string() })
      .partial().shape,
  )
  .meta({ id: "Event" });

export const diagnosis = z
  .object({
    failure: z.object({
      kind: z.string(),
      message: z.string(),
      subject: z.string().optional(),
      step: z.string().optional(),
      error: stepError.optional(),
    }),
    suspects: z.array(z.object({ step: z.string(), score: z.number(), reasons: strings })),
    slice: z.array(z.object({ id: z.string(), source: z.string(), check: z.boolean() })),
    values: z.array(z.object({ name: z.string(), step: z.string(), summary: valueSummary })),
    text: z.string(),
  })
  .meta({ id: "Diagnosis" });

import * as z from "zod";
import { fromWire, toWire } from "../../runtime/values.js";
import { messageOf, StepgraphError } from "../base/errors.js";
import { textOf } from "../models/content.js";
import type { InputPart, JsonSchema, ToolDefinition } from "../models/types.js";
import { jsonText } from "./text.js";

export interface ToolContext {
  readonly signal?: AbortSignal;
  /** The same each time one call is tried, and different for every other call: an idempotency key. */
  readonly callId?: string;
  readonly conversation?: string;
  /** The step that makes the call, if it comes from inside one. */
  readonly step?: string;
  /** @internal Notes that outlive a crash, for a tool that takes up its own unfinished call. */
  readonly notes?: CallNotes;
  /** @internal Hears what a long call is doing: a sentence, or a piece of output. */
  onProgress?(text: string): void;
}

export interface CallNotes {
  get<T>(key: string): T | undefined;
  set(key: string, value: unknown): void;
}

export interface Tool<Args = unknown, Result = unknown> {
  /** At most 64 letters, digits, `_` and `-`. Steps call it with `_` for `-`. */
  readonly name: string;
  readonly description: string;
  /** A zod object, which checks the arguments, or JSON Schema, which only describes them. */
  readonly parameters: z.ZodType<Args> | JsonSchema;
  /** Stops the run with a ticket before the call is made. */
  readonly needsApproval?: boolean | { check(args: Args): boolean | Promise<boolean> }["check"];
  /** A step that executes again calls it again, in place of taking the recorded result. */
  readonly volatile?: boolean;
  /** A call that a crash or a cancellation cut short may safely be made again. */
  readonly idempotent?: boolean;
  /** Never runs beside another call. */
  readonly exclusive?: boolean;
  /** Gives plain data or a `ToolResult`. What it throws goes back to the model, or is raised in the calling step. */
  run(args: Args, context?: ToolContext): Result | Promise<Result>;
}

export interface ZodTool<Args, Result> extends Tool<Args, Result> {
  readonly parameters: z.ZodType<Args>;
}

/** Checks a tool's definition, and infers the type of its arguments. */
export function tool<Args, Result>(
  definition: Omit<ZodTool<Args, Result>, "run"> & { run(args: Args, context: ToolContext): Result | Promise<Result> },
): ZodTool<Args, Result> {
  const made = { ...definition, run: (args: Args, context: ToolContext = {}) => definition.run(args, context) };
  definitionOf(definition);
  return made;
}

/** For a tool that gives images, or reports a failure without throwing. */
export class ToolResult {
  readonly content: readonly InputPart[];
  readonly isError: boolean;
  /** What a calling step gets. The text, unless given. */
  readonly value: unknown;

  constructor(content: string | readonly InputPart[], options: { isError?: boolean; value?: unknown } = {}) {
    this.content = typeof content === "string" ? [{ type: "text", text: content }] : content;
    this.isError = options.isError ?? false;
    this.value = options.value === undefined ? this.text : options.value;
  }

  get text(): string {
    return textOf(this.content);
  }
}

/** How a call ended, as plain data. */
export interface Outcome {
  readonly status: "ok" | "error" | "denied" | "interrupted";
  readonly content: readonly InputPart[];
  readonly value?: unknown;
}

export const failure = (text: string, status: Outcome["status"] = "error"): Outcome => ({
  status,
  content: [{ type: "text", text }],
});

const isZod = (schema: Tool["parameters"]): schema is z.ZodType => typeof schema.safeParseAsync === "function";

export function jsonSchemaOf(schema: Tool["parameters"]): JsonSchema {
  const json = isZod(schema) ? z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) : schema;
  const { $schema: _, ...rest } = json;
  return rest;
}

export function definitionOf({ name, description, parameters, run }: Tool): ToolDefinition {
  const bad = (why: string) => new StepgraphError("BAD_TOOL", `The tool ${JSON.stringify(name)} ${why}.`);
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name))
    throw bad("needs a name of 1 to 64 letters, digits, _ or -");
  if (typeof run !== "function") throw bad("has no `run` function");
  const schema = parameters && jsonSchemaOf(parameters);
  if (schema?.type !== "object") throw bad("needs `parameters` that describe an object, such as z.object({})");
  return { name, description, parameters: schema };
}

export const parameterNames = (of: Tool): string[] => Object.keys(jsonSchemaOf(of.parameters).properties ?? {});

/** The name under which steps call a tool. */
export const functionName = ({ name }: Pick<Tool, "name">): string => name.replaceAll("-", "_").replace(/^\d/, "_$&");

/** Throws a message fit for the model if the arguments do not fit. */
export async function checkArguments(of: Tool, args: unknown): Promise<unknown> {
  if (!isZod(of.parameters)) return args;
  const parsed = await of.parameters.safeParseAsync(args);
  if (parsed.success) return parsed.data;
  // Models send null, and Python code None, for an argument that they mean to leave out.
  const given = Object.entries(args ?? {}).filter(([, value]) => value !== null);
  const lenient = await of.parameters.safeParseAsync(Object.fromEntries(given));
  if (lenient.success) return lenient.data;
  throw new StepgraphError("BAD_ARGUMENT", `Bad arguments for ${of.name}:\n${z.prettifyError(parsed.error)}`);
}

/** Never rejects: a failure is an outcome. */
export async function invoke(of: Tool, checkedArgs: unknown, context: ToolContext): Promise<Outcome> {
  try {
    const result = await of.run(checkedArgs, context);
    if (result instanceof ToolResult) {
      return { status: result.isError ? "error" : "ok", content: result.content, value: plain(result.value) };
    }
    const value = plain(result);
    const text = value === undefined ? "Done." : typeof value === "string" ? value : jsonText(value);
    return { status: "ok", content: [{ type: "text", text }], value };
  } catch (error) {
    return failure(messageOf(error));
  }
}

/** A copy that the journal and a kernel can hold. Instances of classes become what JSON makes of them. */
export function plain(value: unknown): unknown {
  try {
    return fromWire(toWire(value));
  } catch {
    return JSON.parse(jsonText(value) ?? "null");
  }
}

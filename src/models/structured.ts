import * as z from "zod";
import { isRecord, parseJson } from "./content.js";
import { ModelError } from "./errors.js";
import { fencedBlocks } from "./fences.js";
import type { JsonSchema, Message, Model, ModelReply, ModelRequest, Usage } from "./types.js";
import { addUsage, NO_USAGE } from "./usage.js";

/** The JSON in a reply: all of it, a fenced block, or what lies between the outermost brackets. */
export function findJson(text: string): unknown {
  const bracketed = text.slice(
    Math.max(0, text.search(/[{[]/)),
    Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1,
  );
  return [text, ...fencedBlocks(text).map(({ code }) => code), bracketed].map(parseJson).find((v) => v !== undefined);
}

/** What a model must send for the schema to accept it. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    // Constrained decoding wants objects closed.
    override: ({ jsonSchema }) => {
      if (jsonSchema.type === "object") jsonSchema.additionalProperties ??= false;
    },
  });
  return rest;
}

export interface ObjectRequest extends Omit<ModelRequest, "outputSchema"> {
  /** How many replies may be asked for. Default 3. */
  readonly maxAttempts?: number;
}

export interface ObjectReply<Value> {
  readonly value: Value;
  /** The reply that fitted. */
  readonly reply: ModelReply;
  /** Of all the attempts. */
  readonly usage: Usage;
}

/** Asks for JSON that fits the schema. A reply that does not fit goes back to the model with the reason. */
export async function generateObject<Schema extends z.ZodType>(
  model: Model,
  schema: Schema,
  { maxAttempts = 3, ...request }: ObjectRequest,
): Promise<ObjectReply<z.output<Schema>>> {
  const shape = jsonSchemaOf(schema);
  // The schema is in the prompt too, because local servers constrain the output without showing the model why.
  const instruction = `Reply with JSON only, fitting this schema:\n${JSON.stringify(shape)}`;
  const system = request.system ? `${request.system}\n\n${instruction}` : instruction;
  let outputSchema = isRecord(shape.properties) ? shape : undefined;
  const messages: Message[] = [...request.messages];
  let usage = NO_USAGE;
  for (let attempt = 1; ; attempt++) {
    const reply = await model.generate({ ...request, system, messages, outputSchema }).catch((error: unknown) => {
      // Each server enforces its own subset of JSON Schema, or none.
      if (!(outputSchema && error instanceof ModelError && error.category === "bad-request")) throw error;
      outputSchema = undefined;
      return model.generate({ ...request, system, messages });
    });
    usage = addUsage(usage, reply.usage);
    const found = reply.stopReason === "length" ? undefined : findJson(reply.text);
    const checked = found === undefined ? undefined : await schema.safeParseAsync(found);
    if (checked?.success) return { value: checked.data, reply, usage };

    const unread = reply.stopReason === "length" ? "It was cut off at the output limit." : "It holds no JSON.";
    const why = checked ? z.prettifyError(checked.error) : unread;
    if (!(attempt < maxAttempts)) {
      const message = `The reply of model "${model.name}" does not fit the schema. ${why}`;
      throw new ModelError("bad-reply", message, { usage, requestId: reply.requestId });
    }
    messages.push(
      { role: "assistant", content: reply.text || "(nothing)" },
      { role: "user", content: `That reply does not fit the schema.\n${why}\nReply again, with JSON only.` },
    );
  }
}

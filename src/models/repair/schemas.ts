// Looser forms of a tool's schema, for servers that take only part of JSON Schema. The tool still checks its arguments.
import { isRecord } from "../content.js";
import type { JsonSchema, ToolDefinition } from "../types.js";

const MAX_DEPTH = 8;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const recordOf = (value: unknown): JsonSchema => (isRecord(value) ? value : {});

/** With a reference to another place in `root` filled in. */
function resolved(schema: unknown, root: JsonSchema): JsonSchema {
  const { $ref, ...rest } = recordOf(schema);
  if (typeof $ref !== "string" || !$ref.startsWith("#")) return rest;
  const target = $ref
    .split("/")
    .slice(1)
    .reduce<unknown>((at, name) => recordOf(at)[name], root);
  return { ...recordOf(target), ...rest };
}

/** One object with the properties of all the alternatives. It requires what each of them does. */
function merged(schema: JsonSchema, root: JsonSchema, depth = 0): JsonSchema {
  const { anyOf, oneOf, allOf, not: _not, enum: _enum, ...own } = schema;
  const branches = (...lists: unknown[]) =>
    depth < MAX_DEPTH ? lists.flatMap(listOf).map((branch) => merged(resolved(branch, root), root, depth + 1)) : [];
  const [parts, alternatives] = [[own, ...branches(allOf)], branches(anyOf, oneOf)];
  const choices = new Map<string, Map<string, unknown>>();
  for (const { properties } of [...parts, ...alternatives]) {
    for (const [name, property] of Object.entries(recordOf(properties))) {
      choices.set(name, (choices.get(name) ?? new Map()).set(JSON.stringify(property), property));
    }
  }
  const properties = [...choices].map(([name, forms]) => {
    const all = [...forms.values()];
    return [name, all.length === 1 ? all[0] : { anyOf: all }];
  });
  const always = listOf(alternatives[0]?.required).filter((name) =>
    alternatives.every(({ required }) => listOf(required).includes(name)),
  );
  const required = [...new Set([...parts.flatMap((part) => listOf(part.required)), ...always])];
  return { ...own, type: "object", properties: Object.fromEntries(properties), ...(required.length && { required }) };
}

/** The model can still read what the server would not take. */
const loosened = (tool: ToolDefinition, parameters: JsonSchema): ToolDefinition => ({
  ...tool,
  description: `${tool.description}\nThe arguments must fit this JSON Schema: ${JSON.stringify(tool.parameters)}`,
  parameters,
});

/** Neither Anthropic nor OpenAI takes a schema that is a combination of others at its top. */
export function withObjectAtTop(tool: ToolDefinition): ToolDefinition {
  const { parameters } = tool;
  const combines = ["anyOf", "oneOf", "allOf"].some((keyword) => keyword in parameters);
  return combines ? loosened(tool, merged(parameters, parameters)) : tool;
}

function plain(schema: unknown, root: JsonSchema, depth: number): JsonSchema {
  const given = resolved(schema, root);
  const branch = [given.anyOf, given.oneOf, given.allOf].flatMap(listOf).find((one) => recordOf(one).type !== "null");
  const { description, properties, required, items, ...rest } = { ...resolved(branch, root), ...given };
  const type = [rest.type].flat().find((name) => name && name !== "null") ?? (properties ? "object" : "string");
  const base = { type, ...(typeof description === "string" && { description }) };
  if (type === "array") return { ...base, items: plain(depth < MAX_DEPTH ? items : {}, root, depth + 1) };
  if (type !== "object") return base;
  const entries = depth < MAX_DEPTH ? Object.entries(recordOf(properties)) : [];
  return {
    ...base,
    properties: Object.fromEntries(entries.map(([name, property]) => [name, plain(property, root, depth + 1)])),
    required: listOf(required).filter((name) => entries.some(([known]) => known === name)),
  };
}

/** Only types, descriptions, properties and items, which every server takes. */
export function withPlainSchema(tool: ToolDefinition): ToolDefinition {
  const { parameters } = tool;
  return loosened(tool, plain(merged(resolved(parameters, parameters), parameters), parameters, 0));
}

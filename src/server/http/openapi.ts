import * as z from "zod";
import { errorBody } from "./errors.js";
import { EVENT_STREAM } from "./exchange.js";
import { type Route, statusOfRoute } from "./route.js";

const COMPONENTS = "#/components/schemas/";
const STREAM =
  "With `Accept: text/event-stream` the answer may be a stream of `event` (an Event) and `call` (a Call) messages " +
  "that ends in a `result` or an `error`.";

/** `others` are schemas that no route names, such as those of the messages in a stream. */
export function openApiDocument(routes: readonly Route[], others: readonly z.ZodType[], version: string): object {
  const schemas: Record<string, unknown> = {};
  /** Moves the schemas that have an id to the components. */
  const convert = (schema: z.ZodType): z.core.JSONSchema.JSONSchema => {
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: "input", unrepresentable: "any" }));
    const { items, $defs } = JSON.parse(text.replaceAll('"#/$defs/', `"${COMPONENTS}`));
    Object.assign(schemas, $defs);
    return items;
  };
  const json = (schema: z.ZodType | undefined) => schema && { "application/json": { schema: convert(schema) } };
  const raw = (type: string | undefined) => type && { [type]: { schema: { type: "string", contentMediaType: type } } };

  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const inPath = [...route.path.matchAll(/\{(\w+)\}/g)].map(([, name]) => {
      return { name, in: "path", required: true, schema: { type: "string", minLength: 1 } };
    });
    const inQuery = Object.entries(route.query?.shape ?? {}).map(([name, schema]) => {
      return { name, in: "query", required: !schema.safeParse(undefined).success, schema: convert(schema) };
    });
    const content = json(route.body) ?? raw(route.consumes);
    const answer = { ...json(route.result), ...raw(route.executes ? EVENT_STREAM : route.produces) };
    paths[route.path] = {
      ...paths[route.path],
      [route.method.toLowerCase()]: {
        operationId: route.name,
        summary: route.summary,
        description: route.executes ? STREAM : undefined,
        parameters: [...inPath, ...inQuery],
        requestBody: content && { required: !route.body?.safeParse({}).success, content },
        responses: {
          [statusOfRoute(route)]: { description: "Done.", ...(Object.keys(answer).length > 0 && { content: answer }) },
          default: { description: "Refused, or failed.", content: json(errorBody) },
        },
      },
    };
  }
  for (const schema of others) convert(schema);
  return {
    openapi: "3.1.0",
    info: { title: "stepgraph", version },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}

import * as z from "zod";
import { fromWire, toWire } from "../../../runtime/values.js";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { type Route, route } from "../http/route.js";
import type { Sessions } from "../sessions/sessions.js";
import { strings, value, valueSummary } from "./schemas.js";

/** A malformed tag is the client's fault here, and not a kernel's. */
function parseValue(wire: unknown): unknown {
  try {
    return fromWire(wire);
  } catch (cause) {
    throw new StepgraphError("BAD_ARGUMENT", messageOf(cause), { cause });
  }
}

export const valueRoutes = (sessions: Sessions): Route[] => [
  route({
    name: "listInputs",
    summary: "Get the values that were set, by name",
    method: "GET",
    path: "/sessions/{session}/inputs",
    result: z.record(z.string(), value),
    handle: ({ params, exchange }) =>
      sessions
        .get(params.session)
        .look(exchange, (session) =>
          Object.fromEntries(Object.entries(session.inputs()).map(([name, input]) => [name, toWire(input)])),
        ),
  }),
  route({
    name: "set",
    summary: "Give a variable a value before the first step",
    method: "PUT",
    path: "/sessions/{session}/inputs/{name}",
    body: z.strictObject({ value }),
    handle: ({ params, body, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.set(params.name, parseValue(body.value))),
  }),
  route({
    name: "unset",
    summary: "Remove an input",
    method: "DELETE",
    path: "/sessions/{session}/inputs/{name}",
    handle: ({ params, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.unset(params.name)),
  }),
  route({
    name: "listVariables",
    summary: "List the names that the last run left bound",
    method: "GET",
    path: "/sessions/{session}/variables",
    result: strings,
    handle: ({ params, exchange }) => sessions.get(params.session).look(exchange, (session) => session.variables()),
  }),
  route({
    name: "get",
    summary: "Get a variable as the last run left it. It is restored or replayed if need be",
    method: "GET",
    path: "/sessions/{session}/variables/{name}",
    query: z.object({ form: z.enum(["json", "python"]).optional().describe("`python` keeps Python's types") }),
    result: z.object({ value }),
    executes: true,
    handle: ({ params, query, exchange }) =>
      sessions.get(params.session).use(exchange, async (session) => {
        const typed = query.form === "python" && session.info.language === "python";
        return { value: toWire(await (typed ? session.getPythonValue(params.name) : session.get(params.name))) };
      }),
  }),
  route({
    name: "describe",
    summary: "Get a short account of a variable of any type",
    method: "GET",
    path: "/sessions/{session}/variables/{name}/summary",
    query: z.object({ before: z.string().optional().describe("As this step saw it") }),
    result: valueSummary,
    executes: true,
    handle: ({ params, query, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.describe(params.name, query)),
  }),
  route({
    name: "listPackages",
    summary: "List what steps can import, beside the standard library",
    method: "GET",
    path: "/sessions/{session}/packages",
    result: z.array(z.object({ name: z.string(), version: z.string() })),
    handle: ({ params, exchange }) => sessions.get(params.session).use(exchange, (session) => session.packages()),
  }),
];

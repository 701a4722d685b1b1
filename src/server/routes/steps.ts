import * as z from "zod";
import { type Route, route } from "../http/route.js";
import type { Sessions } from "../sessions/sessions.js";
import { definition, edge, flags, peekResult, plan, runReport, step, strings, text } from "./schemas.js";

const before = text.optional().describe("The step to come before. Without it, the end");

export const stepRoutes = (sessions: Sessions): Route[] => [
  route({
    name: "addStep",
    summary: "Add a step. Like every change, this executes nothing, and is stored before it is answered",
    method: "POST",
    path: "/sessions/{session}/steps",
    body: z.strictObject({ ...definition.shape, before }),
    result: z.object({ id: z.string() }),
    status: 201,
    handle: ({ params, body: { id, source, ...options }, exchange }) =>
      sessions
        .get(params.session)
        .use(exchange, async (session) => ({ id: await session.addStep(id, source, options) })),
  }),
  route({
    name: "setSteps",
    summary: "Replace the whole program. A step keeps its results by keeping its id",
    method: "PUT",
    path: "/sessions/{session}/steps",
    body: z.array(definition),
    handle: ({ params, body, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.setSteps(body)),
  }),
  route({
    name: "listSteps",
    summary: "Get every step with its last results",
    method: "GET",
    path: "/sessions/{session}/steps",
    result: z.array(step),
    handle: ({ params, exchange }) => sessions.get(params.session).look(exchange, (session) => session.steps()),
  }),
  route({
    name: "listDefinitions",
    summary: "Get the steps without their results",
    method: "GET",
    path: "/sessions/{session}/definitions",
    result: z.array(definition),
    handle: ({ params, exchange }) => sessions.get(params.session).look(exchange, (session) => session.definitions()),
  }),
  route({
    name: "getStep",
    summary: "Get a step with its last results",
    method: "GET",
    path: "/sessions/{session}/steps/{step}",
    result: step,
    handle: ({ params, exchange }) =>
      sessions.get(params.session).look(exchange, (session) => session.getStep(params.step)),
  }),
  route({
    name: "editStep",
    summary: "Replace a step's source. Flags that are not given stay",
    method: "PATCH",
    path: "/sessions/{session}/steps/{step}",
    body: z.strictObject({ source: text, ...flags }),
    handle: ({ params, body: { source, ...given }, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.editStep(params.step, source, given)),
  }),
  route({
    name: "removeStep",
    summary: "Remove a step. The next run undoes what it did",
    method: "DELETE",
    path: "/sessions/{session}/steps/{step}",
    handle: ({ params, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.removeStep(params.step)),
  }),
  route({
    name: "moveStep",
    summary: "Move a step",
    method: "POST",
    path: "/sessions/{session}/steps/{step}/move",
    body: z.strictObject({ before }),
    handle: ({ params, body, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.moveStep(params.step, body)),
  }),
  route({
    name: "getHistory",
    summary: "Get every source that a step has had, oldest first",
    method: "GET",
    path: "/sessions/{session}/steps/{step}/history",
    result: z.array(z.object({ source: z.string(), at: z.string() })),
    handle: ({ params, exchange }) =>
      sessions.get(params.session).look(exchange, (session) => session.history(params.step)),
  }),
  route({
    name: "getSlice",
    summary: "Get a step and the steps that its last execution depended on",
    method: "GET",
    path: "/sessions/{session}/steps/{step}/slice",
    result: z.array(definition),
    handle: ({ params, exchange }) =>
      sessions.get(params.session).look(exchange, (session) => session.slice(params.step)),
  }),
  route({
    name: "listEdges",
    summary: "Get the data flow seen in the last executions",
    method: "GET",
    path: "/sessions/{session}/edges",
    result: z.array(edge),
    handle: ({ params, exchange }) => sessions.get(params.session).look(exchange, (session) => session.edges()),
  }),
  route({
    name: "undo",
    summary: "Take back the last change to the steps or inputs",
    method: "POST",
    path: "/sessions/{session}/undo",
    result: z.object({ undone: z.boolean() }),
    handle: ({ params, exchange }) =>
      sessions.get(params.session).use(exchange, async (session) => ({ undone: await session.undo() })),
  }),
  route({
    name: "plan",
    summary: "Say what a run would execute, and why",
    method: "GET",
    path: "/sessions/{session}/plan",
    result: plan,
    handle: ({ params, exchange }) => sessions.get(params.session).use(exchange, (session) => session.plan()),
  }),
  route({
    name: "run",
    summary: "Execute the stale steps. A step that fails is part of the report. Closing the connection cancels the run",
    method: "POST",
    path: "/sessions/{session}/run",
    body: z
      .strictObject({ stopOnFailure: z.boolean(), force: strings, retryFailed: z.boolean(), variant: text })
      .partial(),
    result: runReport,
    executes: true,
    handle: ({ params, body, exchange }) =>
      sessions.get(params.session).use(exchange, (session) => session.run({ ...body, signal: exchange.signal })),
  }),
  route({
    name: "peek",
    summary: "Run code on the present state, and leave no trace of it",
    method: "POST",
    path: "/sessions/{session}/peek",
    body: z.strictObject({ source: text, timeoutMs: z.number().positive().optional() }),
    result: peekResult,
    executes: true,
    handle({ params, body, exchange }) {
      const served = sessions.get(params.session);
      const timeoutMs = Math.min(body.timeoutMs ?? Infinity, served.timeoutMs);
      return served.use(exchange, (session) => session.peek(body.source, { timeoutMs, signal: exchange.signal }));
    },
  }),
];

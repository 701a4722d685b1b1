import { once } from "node:events";
import * as z from "zod";
import { type Route, route } from "../http/route.js";
import { callAnswer } from "../sessions/callbacks.js";
import { sessionSettings } from "../sessions/registry.js";
import type { Sessions } from "../sessions/sessions.js";
import { sessionInfo, sessionRecord } from "./schemas.js";

export const sessionRoutes = (sessions: Sessions): Route[] => [
  route({
    name: "listSessions",
    summary: "List the sessions, oldest first",
    method: "GET",
    path: "/sessions",
    result: z.array(sessionRecord),
    handle: () => sessions.list().map(({ record }) => record),
  }),
  route({
    name: "createSession",
    summary: "Make a session with a new id",
    method: "POST",
    path: "/sessions",
    body: sessionSettings,
    result: sessionRecord,
    status: 201,
    handle: ({ body }) => sessions.create(body).record,
  }),
  route({
    name: "openSession",
    summary: "Make a session with this id, or change the given settings of the one that has it",
    method: "PUT",
    path: "/sessions/{session}",
    body: sessionSettings,
    result: sessionRecord,
    handle: async ({ params, body, exchange }) => (await sessions.open(exchange, params.session, body)).record,
  }),
  route({
    name: "getSession",
    summary: "Get a session's settings",
    method: "GET",
    path: "/sessions/{session}",
    result: sessionRecord,
    handle: ({ params }) => sessions.get(params.session).record,
  }),
  route({
    name: "deleteSession",
    summary: "Cancel a session's requests, and delete its steps and its workspace",
    method: "DELETE",
    path: "/sessions/{session}",
    handle: ({ params }) => sessions.delete(params.session),
  }),
  route({
    name: "getInfo",
    summary: "Start the session's kernel, and say what it is",
    method: "GET",
    path: "/sessions/{session}/info",
    result: sessionInfo,
    handle: ({ params, exchange }) => sessions.get(params.session).look(exchange, ({ info }) => info),
  }),
  route({
    name: "forkSession",
    summary: "Make an independent session with the same steps and results, and a copy of the workspace",
    method: "POST",
    path: "/sessions/{session}/fork",
    result: sessionRecord,
    status: 201,
    handle: async ({ params, exchange }) => (await sessions.fork(exchange, params.session)).record,
  }),
  route({
    name: "releaseKernel",
    summary: "End the session's kernel, if it is idle. Its steps, results and files stay",
    method: "POST",
    path: "/sessions/{session}/release",
    handle: ({ params, exchange }) => sessions.get(params.session).release(exchange),
  }),
  route({
    name: "cancel",
    summary: "Cancel the requests that are under way or waiting. A running step rolls back",
    method: "POST",
    path: "/sessions/{session}/cancel",
    result: z.object({ cancelled: z.int() }),
    handle: ({ params }) => ({ cancelled: sessions.get(params.session).cancel() }),
  }),
  route({
    name: "watchEvents",
    summary: "Stream every event of the session from now on, each as an `event` message that holds an Event",
    method: "GET",
    path: "/sessions/{session}/events",
    produces: "text/event-stream",
    async handle({ params, exchange }) {
      sessions.get(params.session).watch(exchange);
      exchange.write(":\n\n");
      exchange.keepAlive();
      if (!exchange.signal.aborted) await once(exchange.signal, "abort");
      throw exchange.signal.reason;
    },
  }),
  route({
    name: "answerCall",
    summary: "Answer a step's call to one of the client's functions",
    method: "POST",
    path: "/sessions/{session}/calls/{call}",
    body: callAnswer,
    handle: ({ params, body }) => sessions.get(params.session).callbacks.answer(params.call, body),
  }),
];

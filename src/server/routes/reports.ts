import * as z from "zod";
import { diagnose } from "../../patcher/diagnose/diagnose.js";
import { type Route, route } from "../http/route.js";
import type { Sessions } from "../sessions/sessions.js";
import { diagnosis, strings } from "./schemas.js";

export const reportRoutes = (sessions: Sessions): Route[] => [
  route({
    name: "diagnose",
    summary: "Say what went wrong in the last run and which steps are likely at fault. Null if nothing did",
    method: "POST",
    path: "/sessions/{session}/diagnosis",
    // The library also takes a command as feedback, which would run outside the sandbox.
    body: z
      .strictObject({
        step: z.string().describe("The failed step to look at. Default: the first"),
        feedback: z.string().max(10_000).describe("A person's words, which count when no step has failed"),
        checks: strings.describe("Steps that are checks, and so no suspects"),
      })
      .partial(),
    result: diagnosis.nullable(),
    executes: true,
    async handle({ params, body: { step, feedback = [], checks = [] }, exchange }) {
      const options = {
        step,
        feedback: [feedback, checks.map((id) => ({ step: id }))].flat(),
        signal: exchange.signal,
      };
      return (await sessions.get(params.session).use(exchange, (session) => diagnose(session, options))) ?? null;
    },
  }),
  route({
    name: "getGraphPage",
    summary: "Get the steps and their data flow as one HTML page that needs no network",
    method: "GET",
    path: "/sessions/{session}/graph",
    produces: "text/html",
    async handle({ params, exchange }) {
      const [{ viewOf }, { htmlPage }] = await Promise.all([
        import("../../report/view-of.js"),
        import("../../report/html/page.js"),
      ]);
      const view = await sessions
        .get(params.session)
        .use(exchange, async (session) => viewOf(session, { title: params.session, plan: await session.plan() }));
      const page = await htmlPage(view);
      const headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": "sandbox allow-scripts",
      };
      exchange.response.writeHead(200, headers).end(page);
    },
  }),
];

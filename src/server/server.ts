// Sessions behind HTTP. docs/server.md describes the interface.
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";
import type { SessionOptions } from "../session/types.js";
import type { ActionOptions } from "../tools/actions/tools.js";
import { packageVersion } from "../tools/version.js";
import { type AccessOptions, accessCheck, rateCheck } from "./http/access.js";
import { Exchange } from "./http/exchange.js";
import { openApiDocument } from "./http/openapi.js";
import { type Route, route, router } from "./http/route.js";
import { MAX_OPEN_REQUESTS, type ServerLimits } from "./limits.js";
import { analysisRoutes } from "./routes/analysis.js";
import { fileRoutes } from "./routes/files.js";
import { reportRoutes } from "./routes/reports.js";
import { sessionEvent } from "./routes/schemas.js";
import { sessionRoutes } from "./routes/sessions.js";
import { stepRoutes } from "./routes/steps.js";
import { toolRoutes } from "./routes/tools.js";
import { valueRoutes } from "./routes/values.js";
import { callMessage } from "./sessions/callbacks.js";
import { Sessions } from "./sessions/sessions.js";

/** Longer than clients and proxies keep an idle connection, so that they never send on one that is being closed. */
const KEEP_ALIVE_MS = 125_000;
const UPLOAD_MS = 3_600_000;
const ANSWER_TO_CALL = /^\/sessions\/[^/]+\/calls\//;

export interface ServerOptions extends AccessOptions {
  readonly port: number;
  readonly stateDir: string;
  readonly session: SessionOptions;
  readonly limits: ServerLimits;
  /** Offers MCP clients the shell and the file tools. */
  readonly actions?: ActionOptions;
}

export interface RunningServer {
  readonly url: string;
  /** Cancels what is running, which rolls back, and ends every kernel. */
  close(): Promise<void>;
}

function routesOf(sessions: Sessions): Route[] {
  const groups = [sessionRoutes, stepRoutes, valueRoutes, fileRoutes, toolRoutes, reportRoutes, analysisRoutes];
  const routes: Route[] = [
    ...groups.flatMap((group) => group(sessions)),
    route({
      name: "getOpenApi",
      summary: "Get this document",
      method: "GET",
      path: "/openapi.json",
      result: z.unknown(),
      handle: () => openApiDocument(routes, [sessionEvent, callMessage], packageVersion()),
    }),
  ];
  return routes;
}

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { host, port, limits } = options;
  const sessions = new Sessions(options.stateDir, options.session, limits);
  const dispatch = router(routesOf(sessions), limits.requestBytes);
  const checkAccess = accessCheck(options);
  const checkRate = rateCheck(limits.requestsPerSecond);
  // The SDK is slow to load, and many servers never see an MCP client.
  let mcp: Promise<(exchange: Exchange, search: URLSearchParams) => Promise<void>> | undefined;
  let open = 0;

  async function answer(exchange: Exchange): Promise<void> {
    const { request } = exchange;
    const [path = "", ...rest] = (request.url ?? "").split("?");
    const search = new URLSearchParams(rest.join("?"));
    checkAccess(request);
    // An answer lets a waiting step go on, so it is never turned away.
    if (!ANSWER_TO_CALL.test(path)) {
      checkRate(request.socket.remoteAddress ?? "");
      if (open > MAX_OPEN_REQUESTS) throw new StepgraphError("TOO_MANY", `${MAX_OPEN_REQUESTS} requests are open.`);
    }
    if (path !== "/mcp") return dispatch(exchange, path, search);
    mcp ??= import("./mcp/http.js").then(({ mcpEndpoint }) => mcpEndpoint(sessions, options.actions));
    return (await mcp)(exchange, search);
  }

  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: UPLOAD_MS }, (request, response) => {
    const exchange = new Exchange(request, response);
    open++;
    answer(exchange)
      .catch((error) => exchange.fail(error))
      .finally(() => open--);
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    await sessions.close();
    throw new StepgraphError("BAD_ARGUMENT", `Cannot listen on ${host}, port ${port}: ${messageOf(cause)}`, { cause });
  }
  const name = ["0.0.0.0", "::"].includes(host) ? "127.0.0.1" : isIPv6(host) ? `[${host}]` : host;
  return {
    url: `http://${name}:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close();
      await sessions.close();
      server.closeAllConnections();
    },
  };
}

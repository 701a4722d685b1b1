// MCP over streamable HTTP. The SDK serves each request afresh, and an MCP session's id is that of a stepgraph
// session, so a client's steps outlive a restart of the server.
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isInitializeRequest,
  isJSONRPCNotification,
  isJSONRPCRequest,
} from "@modelcontextprotocol/server";
import { StepgraphError } from "../../base/errors.js";
import type { ActionOptions } from "../../tools/actions/tools.js";
import type { Exchange } from "../http/exchange.js";
import type { Caller } from "../sessions/callbacks.js";
import type { ServedSession } from "../sessions/served-session.js";
import { newId, type Sessions } from "../sessions/sessions.js";
import { bindTools, type ToolSet } from "../sessions/tools.js";
import { createStepServer } from "./register.js";
import { mcpToolsOn } from "./tools.js";

const SESSION_HEADER = "mcp-session-id";
const INVALID_REQUEST = -32600;
/** A client that also knows the earlier revisions takes this as the sign to send `initialize`. */
const NO_SESSION =
  "Each client needs a session. Start with `initialize` and send the Mcp-Session-Id that it gives or, since revision " +
  "2026-07-28 has no sessions, connect to /mcp?session=NAME with a name of your own.";

const ID_PREFIX = "mcp-";
const ABANDONED_MS = 3_600_000;

/** Editors connect at every start, and often leave without a call and without `DELETE`. Those sessions give way. */
async function newSession(sessions: Sessions): Promise<ServedSession> {
  const isAbandoned = ({ record, wasUsed }: ServedSession) =>
    record.id.startsWith(ID_PREFIX) && !wasUsed && Date.now() - Date.parse(record.createdAt) > ABANDONED_MS;
  const abandoned = sessions.isFull && sessions.list().find(isAbandoned);
  if (abandoned) await sessions.delete(abandoned.record.id);
  return sessions.create({}, ID_PREFIX + newId());
}

export function mcpEndpoint(sessions: Sessions, actions?: ActionOptions) {
  const { limits, options } = sessions.hosting;
  const language = options.runtime === "javascript" ? "javascript" : "python";
  const toolSet: ToolSet = (withSession) => mcpToolsOn(withSession, actions);
  /** By session and request id, since a client cancels a call with a request of its own. */
  const running = new Map<string, Exchange>();

  async function serve(exchange: Exchange, id: string, body: unknown): Promise<void> {
    // The SDK owns the response, so nothing else may be sent on it.
    const caller: Caller = { signal: exchange.signal, abort: (why) => exchange.abort(why), streams: false, send() {} };
    const tools = bindTools(toolSet, () => sessions.get(id), caller);
    const handler = createMcpHandler(() => createStepServer(language, tools));
    const key = isJSONRPCRequest(body) ? JSON.stringify([id, body.id]) : undefined;
    if (key) running.set(key, exchange);
    try {
      await toNodeHandler(handler)(exchange.request, exchange.response, body);
    } finally {
      if (key && running.get(key) === exchange) running.delete(key);
      await handler.close();
    }
  }

  return async (exchange: Exchange, search: URLSearchParams): Promise<void> => {
    const { request, response } = exchange;
    const [named, issued] = [search.get("session"), request.headers[SESSION_HEADER]?.toString()];
    if (request.method === "DELETE" && named === null && issued) {
      await sessions.delete(issued);
      return exchange.succeed(204, undefined);
    }
    if (request.method !== "POST") {
      response.setHeader("Allow", "POST, DELETE");
      throw new StepgraphError("METHOD_NOT_ALLOWED", "/mcp takes POST, and DELETE with an Mcp-Session-Id.");
    }
    const body = (await exchange.json(limits.requestBytes)) ?? null;
    if (named === null && isInitializeRequest(body)) {
      const { id } = (await newSession(sessions)).record;
      response.setHeader(SESSION_HEADER, id);
      await serve(exchange, id, body);
      // No client comes back for a session whose handshake was refused.
      if (response.statusCode !== 200) await sessions.delete(id);
      return;
    }
    const id = named ?? issued;
    if (id === undefined) {
      const error = { code: INVALID_REQUEST, message: NO_SESSION };
      return exchange.succeed(400, { jsonrpc: "2.0", id: isJSONRPCRequest(body) ? body.id : null, error });
    }
    if (named === null) sessions.get(id);
    else await sessions.open(exchange, named, {});
    if (isJSONRPCNotification(body) && body.method === "notifications/cancelled") {
      const reason = new StepgraphError("CANCELLED", "The call was cancelled.");
      running.get(JSON.stringify([id, body.params?.requestId]))?.abort(reason);
    }
    await serve(exchange, id, body);
  };
}

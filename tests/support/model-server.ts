import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { createModel, type Model, type ModelOptions } from "../../src/models/index.js";
import { type Content, RENDERERS, type Rendered } from "./model-wire.js";

export type Provider = keyof typeof RENDERERS;
export const PROVIDERS = Object.keys(RENDERERS) as Provider[];

export interface ServerRequest {
  readonly provider: Provider;
  readonly headers: IncomingHttpHeaders;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into the JSON of three wire formats.
  readonly body: any;
  /** Every string in the prompt, in order, a line each. */
  readonly text: string;
  /** When it came, by `Date.now()`. */
  readonly at: number;
}

/** A string is the reply's text. */
export type ServerReply =
  | string
  | (Content & {
      /** Halfway through: `cut` drops the connection, `end` closes it cleanly, `bad-json` garbles, `hang` goes silent. */
      readonly fault?: "cut" | "end" | "bad-json" | "hang";
    })
  | {
      readonly status: number;
      readonly message?: string;
      readonly code?: string;
      readonly headers?: Readonly<Record<string, string>>;
    }
  /** Sent as it is: one JSON body, or a stream of these events. */
  | { readonly raw: object }
  | { readonly events: Rendered["events"] };

/** `call` counts from 0. */
export type Script =
  readonly ServerReply[] | ((request: ServerRequest, call: number) => ServerReply | Promise<ServerReply>);

export interface ModelServer {
  /** The base URL, for every provider. */
  readonly url: string;
  readonly requests: readonly ServerRequest[];
  /** A real client for this server. */
  model(provider?: Provider, options?: Partial<ModelOptions>): Model;
}

const ROUTES: Record<string, Provider> = {
  "/v1/chat/completions": "openai-chat",
  "/v1/responses": "openai-responses",
  "/v1/messages": "anthropic",
};

const stringsIn = (value: unknown): string[] =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(stringsIn);

export const frame = (event: object | string) =>
  typeof event === "string"
    ? `data: ${event}\n\n`
    : `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;

function answer(response: ServerResponse, request: ServerRequest, given: ServerReply, serial: number): void {
  const reply = typeof given === "string" ? { text: given } : given;
  const head = (status: number, streamed: boolean, headers = {}) =>
    response.writeHead(status, {
      "content-type": streamed ? "text/event-stream" : "application/json",
      [request.provider === "anthropic" ? "request-id" : "x-request-id"]: `req_${serial}`,
      ...headers,
    });
  if ("status" in reply) {
    const error = { message: reply.message ?? "It failed.", type: reply.code ?? "error", code: reply.code };
    head(reply.status, false, reply.headers).end(JSON.stringify({ type: "error", error }));
    return;
  }
  if ("raw" in reply || "events" in reply) {
    head(200, "events" in reply).end("raw" in reply ? JSON.stringify(reply.raw) : reply.events.map(frame).join(""));
    return;
  }

  const usage = { input: Math.ceil(request.text.length / 4), output: Math.ceil(JSON.stringify(reply).length / 4) };
  const { whole, events } = RENDERERS[request.provider](
    { usage, model: request.body.model, ...reply },
    serial,
    request.body,
  );
  const streamed = request.body.stream === true;
  const parts = streamed ? events.map(frame) : [...JSON.stringify(whole)];
  const half = parts.slice(0, Math.floor(parts.length / 2)).join("");
  const next = parts[Math.floor(parts.length / 2)]!;
  head(200, streamed);
  if (!reply.fault) response.end(parts.join(""));
  else if (reply.fault === "end") response.end(half);
  else if (reply.fault === "bad-json") response.end(`${half}${next.replace("data: {", "data: {oops")}`);
  else response.write(half, () => reply.fault === "cut" && response.destroy());
}

/** A loopback server that speaks all three wire formats, streamed or not. It stops when the current test ends. */
export async function startModelServer(script: Script): Promise<ModelServer> {
  const requests: ServerRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const provider = ROUTES[incoming.url ?? ""];
    // A client that is killed halfway through its request leaves no body.
    const body: ServerRequest["body"] = await json(incoming).catch(() => undefined);
    if (!provider || !body) return void response.writeHead(404).end();
    const text = stringsIn([body.system, body.instructions, body.messages, body.input]).join("\n");
    const request = { provider, headers: incoming.headers, body, text, at: Date.now() };
    const serial = requests.push(request) - 1;
    const reply = typeof script === "function" ? await script(request, serial) : script[serial];
    answer(response, request, reply ?? { status: 400, message: `The script has no reply ${serial + 1}.` }, serial);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    url,
    requests,
    model: (provider = "openai-chat", options = {}) =>
      createModel({ model: "test-model", provider, baseUrl: url, apiKey: "test-key-0", ...options }),
  };
}

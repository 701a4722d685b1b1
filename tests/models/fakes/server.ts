// A loopback server that enforces one provider's rules. docs/models.md says where each rule was read.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { createModel, type Model, type ModelOptions } from "../../../src/models/index.js";
import { frame } from "../../support/model-server.js";
import type { Content, Rendered } from "../../support/model-wire.js";

// biome-ignore lint/suspicious/noExplicitAny: the fakes reach into the JSON of three wire formats.
export type Json = any;

export interface FakeRequest {
  readonly body: Json;
  readonly headers: IncomingHttpHeaders;
}

export interface Fake {
  readonly name: string;
  /** The path and query of its one route. */
  readonly route: string;
  /** What a user would give, with `baseUrl` relative to the server. */
  readonly options: ModelOptions;
  /** Gives the messages of the rules that the request breaks. */
  faults(request: FakeRequest): Iterable<string>;
  errorBody(message: string): object;
  render(reply: Content, serial: number, body: Json): Rendered;
}

export type Answer = (body: Json) => Content | string;

/** It stops when the current test ends. */
export async function startFake(fake: Fake, answer: Answer) {
  const accepted: Json[] = [];
  const refusals: string[] = [];
  const server = createServer(async (incoming, response) => {
    const body: Json = await json(incoming).catch(() => undefined);
    if (!body || incoming.url !== fake.route) return void response.writeHead(404).end();
    const [fault] = fake.faults({ body, headers: incoming.headers });
    if (fault) {
      refusals.push(fault);
      response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify(fake.errorBody(fault)));
      return;
    }
    const given = answer(body);
    const reply = { model: body.model, usage: null, ...(typeof given === "string" ? { text: given } : given) };
    const { whole, events } = fake.render(reply, accepted.push(body), body);
    response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
    response.end(body.stream ? events.map(frame).join("") : JSON.stringify(whole));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}${fake.options.baseUrl}`;
  const model = (options: Partial<ModelOptions> = {}): Model =>
    createModel({ ...fake.options, apiKey: "test-key", baseUrl, ...options });
  return { baseUrl, accepted, refusals, model };
}

export const combinesAtTop = (schema: Json): boolean => ["anyOf", "oneOf", "allOf"].some((word) => word in schema);

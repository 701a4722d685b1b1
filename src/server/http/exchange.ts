// One request and its answer.
import type { IncomingMessage, ServerResponse } from "node:http";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { MAX_JSON_DEPTH, MAX_UNREAD_BYTES } from "../limits.js";
import { describeError, statusOf } from "./errors.js";

export const EVENT_STREAM = "text/event-stream";
/** Proxies drop a connection that stays silent. */
const HEARTBEAT_MS = 15_000;
const UTF8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The answer is one JSON body. If the client accepts a stream of server-sent events and something is sent before the
 * result, it becomes such a stream, which ends in a `result` or an `error`.
 */
export class Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly streams: boolean;
  readonly #controller = new AbortController();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(request: IncomingMessage, response: ServerResponse) {
    this.request = request;
    this.response = response;
    this.streams = request.headers.accept?.includes(EVENT_STREAM) ?? false;
    response.setHeader("Cache-Control", "no-store").setHeader("X-Content-Type-Options", "nosniff");
    response.once("close", () => {
      clearInterval(this.#heartbeat);
      if (!response.writableFinished) this.abort(new StepgraphError("CANCELLED", "The client has gone."));
    });
  }

  /** Aborts when the client goes away or the request is cancelled. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(reason: StepgraphError): void {
    this.#controller.abort(reason);
  }

  /** The body in pieces. `flag` is the option that sets the limit. */
  async *body(maxBytes: number, flag: string): AsyncGenerator<Buffer> {
    const tooLarge = () => new StepgraphError("LIMIT", `The request has more than ${maxBytes} bytes (${flag}).`);
    if (Number(this.request.headers["content-length"]) > maxBytes) throw tooLarge();
    let bytes = 0;
    try {
      // Destroying the request would drop the connection before the client has read the refusal.
      for await (const chunk of this.request.iterator({ destroyOnReturn: false })) {
        bytes += chunk.length;
        if (bytes > maxBytes) break;
        yield chunk;
      }
    } catch (cause) {
      throw new StepgraphError("CANCELLED", `The request was cut short: ${messageOf(cause)}`, { cause });
    }
    if (bytes > maxBytes) throw tooLarge();
  }

  /** Nothing, if the body is empty. */
  async json(maxBytes: number): Promise<unknown> {
    const { headers } = this.request;
    if (!Number(headers["content-length"]) && !headers["transfer-encoding"]) return undefined;
    const chunks = [];
    for await (const chunk of this.body(maxBytes, "--max-request")) chunks.push(chunk);
    if (chunks.length === 0) return undefined;
    let body: unknown;
    try {
      body = JSON.parse(UTF8.decode(Buffer.concat(chunks)));
    } catch (cause) {
      throw new StepgraphError("BAD_ARGUMENT", `The body is not JSON in UTF-8: ${messageOf(cause)}`, { cause });
    }
    if (isDeeperThan(MAX_JSON_DEPTH, body)) {
      throw new StepgraphError("LIMIT", `The body is nested more than ${MAX_JSON_DEPTH} deep.`);
    }
    return body;
  }

  /** For an answer that may take long. */
  keepAlive(): void {
    this.#heartbeat ??= setInterval(() => this.write(":\n\n"), HEARTBEAT_MS);
  }

  send(type: string, data: unknown): void {
    this.write(`event: ${type}\ndata: ${JSON.stringify(data ?? null)}\n\n`);
  }

  /** Adds to the stream, and starts it if need be. */
  write(text: string): void {
    const { response } = this;
    if (response.writableEnded || response.destroyed) return;
    if (!response.headersSent) response.writeHead(200, { "Content-Type": EVENT_STREAM, "X-Accel-Buffering": "no" });
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    else response.write(text);
  }

  succeed(status: number, result: unknown): void {
    this.#end(status, "result", result);
  }

  fail(error: unknown): void {
    const body = describeError(error);
    const status = statusOf(body.error.code);
    this.request.resume();
    if (!this.response.headersSent) {
      if (status === 401) this.response.setHeader("WWW-Authenticate", "Bearer");
      if (status === 429 || status === 503) this.response.setHeader("Retry-After", "1");
    }
    this.#end(status, "error", body);
  }

  #end(status: number, type: "result" | "error", body: unknown): void {
    const { response } = this;
    if (response.writableEnded || response.destroyed) return;
    if (response.headersSent) {
      this.send(type, body);
      response.end();
    } else if (body === undefined) response.writeHead(status).end();
    else {
      const text = JSON.stringify(body);
      response.statusCode = status;
      response.setHeader("Content-Type", "application/json").end(text);
    }
  }
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeperThan(depth - 1, item));
}

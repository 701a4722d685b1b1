import { setTimeout as delay } from "node:timers/promises";
import { contextWindowOf, priceOf } from "./catalog.js";
import { classify } from "./classify.js";
import { replyBody, textOf } from "./content.js";
import { ModelError, type ModelErrorCategory } from "./errors.js";
import { KeyRing } from "./keys.js";
import { type Connection, connectionOf, type ModelOptions, type Provider } from "./options.js";
import type { Model, ModelReply, ModelRequest, OutputPart } from "./types.js";
import { addUsage, estimateCall, NO_USAGE, priced } from "./usage.js";
import { NEGOTIABLE, type Negotiable, type Wire, type WireReply } from "./wire/wire.js";

const WIRES: Record<Provider, () => Promise<{ readonly send: Wire }>> = {
  "openai-chat": () => import("./wire/openai-chat.js"),
  "openai-responses": () => import("./wire/openai-responses.js"),
  anthropic: () => import("./wire/anthropic.js"),
};

const TRANSIENT: ReadonlySet<ModelErrorCategory> = new Set(["rate-limit", "timeout", "unavailable", "bad-reply"]);
const UNSUPPORTED = /unsupported|not support|deprecated|unknown|unrecognized|not permitted|not allowed|does not match/i;
/** A caller is better served by the error, which says how long to wait, than by a longer silence. */
const LONGEST_WAIT_MS = 120_000;
const MAX_PAUSES = 8;

const backoffMs = (retries: number): number => Math.min(16_000, 500 * 2 ** retries) * (0.75 + Math.random() / 4);

async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  if (ms > 0) await delay(ms, undefined, { signal }).catch(() => {});
  signal?.throwIfAborted();
}

class RemoteModel implements Model {
  readonly name: string;
  readonly provider: Provider;
  readonly contextWindow: number;
  readonly acceptsImages: boolean;
  // Private fields stay out of logs and JSON.
  readonly #options: ModelOptions;
  readonly #connection: Connection;
  readonly #keys: KeyRing;
  readonly #rejected = new Set<Negotiable>();

  constructor(options: ModelOptions) {
    this.#connection = connectionOf(options);
    this.#options = options;
    this.#keys = new KeyRing(this.#connection.keys);
    this.name = options.model;
    this.provider = this.#connection.provider;
    this.contextWindow = options.contextWindow ?? contextWindowOf(options.model);
    this.acceptsImages =
      options.acceptsImages ?? (this.#connection.baseUrl === undefined || /^(claude|gpt-[4-9])/.test(options.model));
  }

  async generate(given: ModelRequest): Promise<ModelReply> {
    const request: ModelRequest = {
      ...given,
      temperature: given.temperature ?? this.#options.temperature,
      maxOutputTokens: given.maxOutputTokens ?? this.#options.maxOutputTokens,
      thinking: given.thinking ?? this.#options.thinking,
    };
    const content: OutputPart[] = [];
    let usage = NO_USAGE;
    for (let pauses = 0; ; pauses++) {
      const messages = pauses ? [...request.messages, { role: "assistant", content } as const] : request.messages;
      const reply = await this.#withRetries({ ...request, messages });
      const model = reply.model || this.name;
      const tokens = reply.tokens ?? estimateCall(request, reply.content);
      usage = addUsage(usage, priced(tokens, priceOf(model, this.name, this.#options.prices)));
      content.push(...reply.content);
      const { end, requestId } = reply;
      if (end === "refused") {
        const why = reply.refusal || textOf(content) || "It gave no reason.";
        throw this.#classify(new ModelError("refusal", `The model refused. ${why}`, { requestId, usage }));
      }
      if (end === "paused" && pauses < MAX_PAUSES) continue;
      const body = replyBody(content, end !== "complete");
      return { ...body, usage, provider: this.provider, model, ...(requestId && { requestId }) };
    }
  }

  async #withRetries(request: ModelRequest): Promise<WireReply> {
    const { send } = await WIRES[this.provider]();
    const { signal, onDelta } = request;
    for (let retries = 0, spareKeys = this.#connection.keys.length - 1; ; ) {
      const { key, waitMs } = this.#keys.take();
      if (waitMs > LONGEST_WAIT_MS) {
        const message = `The server asks to wait ${Math.ceil(waitMs / 1000)} s before the next request.`;
        throw new ModelError("rate-limit", `${this.#where}: ${message}`, { status: 429, retryAfterMs: waitMs });
      }
      await sleep(waitMs, signal);

      const rejected = new Set(this.#rejected);
      const { reply, error, streamed } = await this.#attempt(send, request, key, rejected);
      if (reply) return reply;
      if (streamed) onDelta?.({ type: "restart" });
      if (this.#negotiate(error, rejected)) continue;
      const spent = error.category === "auth" || /insufficient_quota|current quota/.test(error.message);
      if (spent && this.#keys.reject(key)) continue;
      if (spent || !TRANSIENT.has(error.category)) throw error;

      const wait = error.retryAfterMs ?? backoffMs(retries);
      const limited = error.category === "rate-limit";
      // A rate limit belongs to one key: the others are tried at once, and each gets a turn before any retry counts.
      if (limited) this.#keys.rest(key, wait);
      if (limited && spareKeys-- > 0) continue;
      if (retries++ >= (this.#options.maxRetries ?? 3)) throw error;
      if (limited) continue;
      if (wait > LONGEST_WAIT_MS) throw error;
      await sleep(wait, signal);
    }
  }

  async #attempt(send: Wire, request: ModelRequest, apiKey: string | undefined, rejected: ReadonlySet<Negotiable>) {
    const { timeoutMs = 300_000, headers = {} } = this.#options;
    const controller = new AbortController();
    const stop = () => controller.abort();
    const timer = setTimeout(stop, timeoutMs);
    request.signal?.addEventListener("abort", stop);
    let streamed = false;
    let listenerFault: { readonly error: unknown } | undefined;
    const onDelta: ModelRequest["onDelta"] = (delta) => {
      streamed = true;
      try {
        request.onDelta?.(delta);
      } catch (error) {
        listenerFault = { error };
        throw error;
      }
    };
    try {
      const reply = await send({
        model: this.name,
        baseUrl: this.#connection.baseUrl,
        apiKey,
        headers,
        rejected,
        request: { ...request, signal: controller.signal, onDelta: request.onDelta && onDelta },
        alive: () => timer.refresh(),
      });
      request.signal?.throwIfAborted();
      return { reply };
    } catch (thrown) {
      request.signal?.throwIfAborted();
      if (listenerFault) throw listenerFault.error;
      const silent = controller.signal.aborted && new ModelError("timeout", `No answer came for ${timeoutMs} ms.`);
      return { error: this.#classify(silent || thrown), streamed };
    } finally {
      clearTimeout(timer);
      request.signal?.removeEventListener("abort", stop);
    }
  }

  /** Whether the server turned down a field that the next attempt can do without. */
  #negotiate(error: ModelError, before: ReadonlySet<Negotiable>): boolean {
    if (error.category !== "bad-request" || !UNSUPPORTED.test(error.message)) return false;
    // Newer Claude models turn down a budget by the name of its type.
    const text = error.message.toLowerCase().replace(/thinking\.type\.enabled/, "budget_tokens");
    const field = NEGOTIABLE.find((name) => !before.has(name) && text.includes(name));
    if (field) this.#rejected.add(field);
    return field !== undefined;
  }

  get #where(): string {
    const { baseUrl } = this.#connection;
    return baseUrl ? `Model "${this.name}" at ${baseUrl.replace(/\?.*/, "")}` : `Model "${this.name}"`;
  }

  #classify(thrown: unknown): ModelError {
    // A very short value, such as the "x" that a local server is given, would blank out ordinary words.
    const secrets = [...this.#connection.keys, ...Object.values(this.#options.headers ?? {})];
    return classify(
      thrown,
      this.#where,
      secrets.filter((secret) => secret.length > 5),
    );
  }
}

/** A model behind OpenAI's or Anthropic's API, or a compatible server. Its SDK loads at the first call. */
export const createModel = (options: ModelOptions): Model => new RemoteModel(options);

import { setTimeout as delay } from "node:timers/promises";
import { untilAborted } from "../base/waiting.js";
import { contextWindowOf, type Seller, usageOf, vendorOf } from "./catalog.js";
import { classify } from "./classify.js";
import { emitDeltas, replyBody, textOf } from "./content.js";
import { ModelError, type ModelErrorCategory } from "./errors.js";
import { KeyRing } from "./keys.js";
import type { CommonOptions } from "./options.js";
import { Draft, type Prepared } from "./repair/draft.js";
import { type Source, stamped } from "./repair/history.js";
import type { RemedyId } from "./repair/remedies.js";
import type { AssistantMessage, Model, ModelReply, ModelRequest, Repair } from "./types.js";
import { addUsage, estimateCall, NO_USAGE } from "./usage.js";
import type { CallContent, Wire, WireReply } from "./wire/wire.js";

/** Where a model is, and how to speak to it. */
export interface Endpoint {
  readonly model: string;
  readonly provider: string;
  readonly baseUrl: string | undefined;
  readonly keys: readonly string[];
  readonly headers: Readonly<Record<string, string>>;
  readonly seller: Seller;
  loadWire(): Promise<Wire>;
}

const TRANSIENT: ReadonlySet<ModelErrorCategory> = new Set(["rate-limit", "timeout", "unavailable", "bad-reply"]);
/** A caller is better served by the error, which says how long to wait, than by a longer silence. */
const LONGEST_WAIT_MS = 120_000;
const MAX_PAUSES = 8;

const backoffMs = (retries: number): number => Math.min(16_000, 500 * 2 ** retries) * (0.75 + Math.random() / 4);

async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  if (ms > 0) await delay(ms, undefined, { signal }).catch(() => {});
  signal?.throwIfAborted();
}

/** Adds to a wire format what all have in common: retries, time limits, keys, repairs and prices. */
export class RemoteModel implements Model {
  readonly name: string;
  readonly provider: string;
  readonly contextWindow: number;
  readonly acceptsImages: boolean;
  readonly service: Model["service"];
  // Private fields stay out of logs and JSON.
  readonly #options: CommonOptions;
  readonly #endpoint: Endpoint;
  readonly #source: Source;
  readonly #keys: KeyRing;
  /** The remedies that earlier requests needed, and with which they were accepted. */
  readonly #learnt = new Set<RemedyId>();

  constructor(endpoint: Endpoint, options: CommonOptions) {
    const { model, provider, seller } = endpoint;
    const url = seller.baseUrl === undefined ? undefined : new URL(seller.baseUrl);
    const port = url && Number(url.port || (url.protocol === "https:" ? 443 : 80));
    this.#endpoint = endpoint;
    this.#options = options;
    this.#source = { provider, host: url?.host ?? "", model };
    this.#keys = new KeyRing(endpoint.keys);
    this.name = model;
    this.provider = provider;
    this.contextWindow = options.contextWindow ?? contextWindowOf(model, seller);
    this.acceptsImages = options.acceptsImages ?? true;
    this.service = { vendor: vendorOf(seller), address: url?.hostname, port };
  }

  async generate(given: ModelRequest): Promise<ModelReply> {
    const request: ModelRequest = {
      ...given,
      temperature: given.temperature ?? this.#options.temperature,
      maxOutputTokens: given.maxOutputTokens ?? this.#options.maxOutputTokens,
      thinking: given.thinking ?? this.#options.thinking,
    };
    const repairs: Repair[] = [];
    let message: AssistantMessage = { role: "assistant", content: [] };
    let usage = NO_USAGE;
    for (let pauses = 0; ; pauses++) {
      const messages = pauses ? [...request.messages, message] : request.messages;
      const draft = new Draft({ ...request, messages }, this.#source, this.#learnt);
      const reply = await this.#withRetries(draft);
      if (!draft.prepared.request.onDelta) emitDeltas(request, reply.content);
      for (const id of draft.lasting) this.#learnt.add(id);
      repairs.push(...draft.repairs);
      const content = [...message.content, ...stamped(reply.content, this.#source)];
      message = { ...message, ...draft.omissions, content };

      const model = reply.model || this.name;
      const tokens = reply.tokens ?? estimateCall(request, reply.content);
      const names = { answered: model, asked: this.name };
      usage = addUsage(usage, usageOf(tokens, names, this.#endpoint.seller, this.#options.prices));
      const { end, requestId } = reply;
      if (end === "refused") {
        const why = reply.refusal || textOf(content) || "It gave no reason.";
        throw this.#classify(new ModelError("refusal", `The model refused. ${why}`, { requestId, usage }));
      }
      if (end === "paused" && pauses < MAX_PAUSES) continue;
      const body = replyBody(content, end !== "complete");
      return {
        ...body,
        message: { ...message, ...body.message },
        usage,
        provider: this.provider,
        model,
        ...(requestId && { requestId }),
        ...(repairs.length > 0 && { repairs }),
      };
    }
  }

  async #withRetries(draft: Draft): Promise<WireReply> {
    const wire = await this.#endpoint.loadWire();
    const { signal, onDelta } = draft.prepared.request;
    const callOf = ({ request, workarounds }: Prepared): CallContent => {
      return { model: this.name, baseUrl: this.#endpoint.baseUrl, request, workarounds };
    };
    for (let retries = 0, spareKeys = this.#endpoint.keys.length - 1; ; ) {
      const { key, waitMs } = this.#keys.take();
      if (waitMs > LONGEST_WAIT_MS) {
        const message = `The server asks to wait ${Math.ceil(waitMs / 1000)} s before the next request.`;
        throw new ModelError("rate-limit", `${this.#where}: ${message}`, { status: 429, retryAfterMs: waitMs });
      }
      await sleep(waitMs, signal);

      const { reply, error, streamed } = await this.#attempt(wire, callOf(draft.prepared), key);
      if (reply) return reply;
      if (streamed) onDelta?.({ type: "restart" });
      if (draft.repair(error, this.#serverWords(error), (prepared) => wire.encode(callOf(prepared)))) continue;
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

  async #attempt(wire: Wire, call: CallContent, apiKey: string | undefined) {
    const { request } = call;
    const { timeoutMs = 300_000 } = this.#options;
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
      const sending = wire.send({
        ...call,
        apiKey,
        headers: this.#endpoint.headers,
        request: { ...request, signal: controller.signal, onDelta: request.onDelta && onDelta },
        alive: () => timer.refresh(),
      });
      const reply = await untilAborted(sending, controller.signal);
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

  /** Without the model's name, in which "thinking" or "vision" would be taken for the subject of the refusal. */
  #serverWords({ message }: ModelError): string {
    const said = message.slice(`${this.#where}: `.length);
    return /thinking|reasoning|vision|image/i.test(this.name) ? said.replaceAll(this.name, "the model") : said;
  }

  get #where(): string {
    const { baseUrl } = this.#endpoint;
    return baseUrl ? `Model "${this.name}" at ${baseUrl.replace(/\?.*/, "")}` : `Model "${this.name}"`;
  }

  #classify(thrown: unknown): ModelError {
    // A very short value, such as the "x" that a local server is given, would blank out ordinary words.
    const secrets = [...this.#endpoint.keys, ...Object.values(this.#endpoint.headers)];
    return classify(
      thrown,
      this.#where,
      secrets.filter((secret) => secret.length > 5),
    );
  }
}

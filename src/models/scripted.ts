import { StepgraphError } from "../base/errors.js";
import { emitDeltas, replyBody, toolCall } from "./content.js";
import type { Model, ModelReply, ModelRequest, OutputPart } from "./types.js";
import { estimateCall, type Price, priced, type Tokens } from "./usage.js";

/** A string is the reply's text. An error is thrown. */
export type ScriptedReply =
  | string
  | Error
  | {
      readonly text?: string;
      readonly reasoning?: string;
      /** A string for `arguments` is read as JSON, and may be malformed. */
      readonly toolCalls?: readonly { readonly name: string; readonly arguments?: unknown; readonly id?: string }[];
      readonly stopReason?: "length";
      /** Estimated from the text when omitted. */
      readonly usage?: Partial<Tokens>;
    };

/** `call` counts from 0. */
export type Responder = (request: ModelRequest, call: number) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModelOptions {
  readonly name?: string;
  readonly contextWindow?: number;
  readonly acceptsImages?: boolean;
  readonly price?: Price;
}

/** A model for tests: it gives the listed replies in order, or asks one function for each. */
export class ScriptedModel implements Model {
  readonly name: string;
  readonly provider = "scripted";
  readonly contextWindow: number;
  readonly acceptsImages: boolean;
  /** Every request so far, with its messages as they were at the time. */
  readonly requests: ModelRequest[] = [];
  readonly #script: readonly (ScriptedReply | Responder)[] | Responder;
  readonly #price: Price | undefined;

  constructor(script: readonly (ScriptedReply | Responder)[] | Responder, options: ScriptedModelOptions = {}) {
    this.#script = script;
    this.#price = options.price;
    this.name = options.name ?? "scripted";
    this.contextWindow = options.contextWindow ?? 128_000;
    this.acceptsImages = options.acceptsImages ?? true;
  }

  async generate(request: ModelRequest): Promise<ModelReply> {
    request.signal?.throwIfAborted();
    const call = this.requests.push({ ...request, messages: [...request.messages] }) - 1;
    const entry = typeof this.#script === "function" ? this.#script : this.#script[call];
    if (entry === undefined) {
      throw new StepgraphError("SCRIPT_EXHAUSTED", `The scripted model has no reply for call ${call + 1}.`);
    }
    const given = typeof entry === "function" ? await entry(request, call) : entry;
    request.signal?.throwIfAborted();
    if (given instanceof Error) throw given;

    const reply = typeof given === "string" ? { text: given } : given;
    const content: OutputPart[] = [];
    if (reply.reasoning) content.push({ type: "reasoning", text: reply.reasoning });
    if (reply.text) content.push({ type: "text", text: reply.text });
    emitDeltas(request, content);
    for (const [index, { id, name, arguments: sent }] of (reply.toolCalls ?? []).entries()) {
      content.push(toolCall(id ?? `call_${call}_${index}`, name, sent));
    }
    const { estimated, ...counts } = estimateCall(request, content);
    return {
      ...replyBody(content, reply.stopReason === "length"),
      usage: priced({ ...counts, ...(reply.usage ?? { estimated }) }, this.#price),
      provider: this.provider,
      model: this.name,
      requestId: `scripted_${call}`,
    };
  }
}

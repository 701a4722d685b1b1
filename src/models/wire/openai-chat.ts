import { randomUUID } from "node:crypto";
import type OpenAI from "openai";
import { emitDeltas, partsOf, textOf, toolCall } from "../content.js";
import type { InputPart, ModelRequest, OutputPart } from "../types.js";
import { openAiClient, reasoningEffort, resultText } from "./openai-client.js";
import { cutShort, dataUrl, isJson, notAReply, type Wire, type WireCall, type WireReply } from "./wire.js";

const PROVIDER = "openai-chat";

/** A whole message or a delta of one, as loosely as compatible servers send it. */
interface Piece {
  readonly content?: string | readonly { readonly text?: string }[] | null;
  readonly refusal?: string | null;
  readonly reasoning_content?: string | null;
  readonly reasoning?: string | null;
  readonly tool_calls?:
    | readonly {
        readonly index?: number;
        readonly id?: string;
        readonly function?: { readonly name?: string; readonly arguments?: unknown };
      }[]
    | null;
}

interface Chunk {
  readonly id?: string;
  readonly model?: string;
  readonly usage?: OpenAI.CompletionUsage | null;
  readonly choices?: readonly {
    readonly message?: Piece;
    readonly delta?: Piece;
    readonly finish_reason?: string | null;
  }[];
}

const inputPart = (part: InputPart): OpenAI.ChatCompletionContentPart =>
  part.type === "text" ? { type: "text", text: part.text } : { type: "image_url", image_url: { url: dataUrl(part) } };

function assistantMessage(content: readonly OutputPart[]): OpenAI.ChatCompletionAssistantMessageParam {
  const calls = content.filter((part) => part.type === "tool-call");
  const reasoning = content.find((part) => part.type === "reasoning")?.original;
  return {
    role: "assistant",
    content: textOf(content) || (calls.length ? null : ""),
    ...(calls.length > 0 && {
      // Servers that reason between tool calls need that reasoning back, under the name they gave it.
      ...(reasoning?.provider === PROVIDER && (reasoning.block as object)),
      // Local servers parse the arguments of earlier calls, so malformed ones do not go back.
      tool_calls: calls.map(({ id, name, arguments: given }) => ({
        id,
        type: "function",
        function: { name, arguments: JSON.stringify(given) },
      })),
    }),
  };
}

function wireMessages({ system, messages }: ModelRequest): OpenAI.ChatCompletionMessageParam[] {
  const sent: OpenAI.ChatCompletionMessageParam[] = system ? [{ role: "system", content: system }] : [];
  // A tool message holds no images, and nothing may come between the results of one turn: images follow the last.
  let images: InputPart[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") {
      sent.push(assistantMessage(partsOf(message.content)));
    } else if (message.role === "user") {
      const { content } = message;
      sent.push({ role: "user", content: typeof content === "string" ? content : content.map(inputPart) });
    } else {
      const { callId, content, isError } = message;
      sent.push({ role: "tool", tool_call_id: callId, content: resultText(textOf(content), isError) });
      const own = partsOf(content).filter((part) => part.type === "image");
      if (own.length) images.push({ type: "text", text: `Images from tool call ${callId}:` }, ...own);
      if (images.length && messages[index + 1]?.role !== "tool") {
        sent.push({ role: "user", content: images.map(inputPart) });
        images = [];
      }
    }
  }
  return sent;
}

function wireRequest({ model, request, rejected }: WireCall): OpenAI.ChatCompletionCreateParamsNonStreaming {
  const { tools, outputSchema } = request;
  return {
    model,
    messages: wireMessages(request),
    temperature: rejected.has("temperature") ? undefined : request.temperature,
    [rejected.has("max_completion_tokens") ? "max_tokens" : "max_completion_tokens"]: request.maxOutputTokens,
    reasoning_effort: reasoningEffort(request),
    ...(tools?.length && {
      tools: tools.map(({ name, description, parameters }) => ({
        type: "function",
        function: { name, description, parameters },
      })),
      tool_choice: request.toolChoice,
    }),
    response_format: outputSchema && { type: "json_schema", json_schema: { name: "output", schema: outputSchema } },
  };
}

/** Builds a reply from the chunks of a stream. A whole reply is one chunk. */
class Assembler {
  finish: string | undefined;
  #text = "";
  #reasoning = "";
  #reasoningField = "reasoning_content";
  #refusal = "";
  #id: string | undefined;
  #model: string | undefined;
  #usage: OpenAI.CompletionUsage | undefined;
  readonly #calls: { index?: number; id?: string; name: string; arguments: string }[] = [];

  add(chunk: Chunk, onDelta?: ModelRequest["onDelta"]): void {
    this.#id ||= chunk.id;
    this.#model ||= chunk.model;
    this.#usage = chunk.usage ?? this.#usage;
    const choice = chunk.choices?.[0];
    this.finish = choice?.finish_reason || this.finish;
    const piece = choice?.delta ?? choice?.message ?? {};

    const reasoning = piece.reasoning_content || piece.reasoning;
    if (reasoning) {
      this.#reasoningField = piece.reasoning_content ? "reasoning_content" : "reasoning";
      this.#reasoning += reasoning;
      onDelta?.({ type: "reasoning", text: reasoning });
    }
    const text = typeof piece.content === "string" ? piece.content : piece.content?.map((p) => p.text ?? "").join("");
    if (text) {
      this.#text += text;
      onDelta?.({ type: "text", text });
    }
    this.#refusal += piece.refusal ?? "";
    for (const part of piece.tool_calls ?? []) this.#addCall(part, !choice?.delta);
  }

  #addCall({ index, id, function: sent }: NonNullable<Piece["tool_calls"]>[number], whole: boolean): void {
    // The index may be missing, or 0 for every call: a new id, or a name with neither, also starts a new call.
    let call = this.#calls.findLast((known) => index === undefined || known.index === index);
    const starts = id ? call?.id !== undefined && id !== call.id : index === undefined && sent?.name;
    if (!call || whole || starts) {
      call = { index, name: "", arguments: "" };
      this.#calls.push(call);
    }
    call.id ||= id || undefined;
    call.name ||= sent?.name ?? "";
    const more = sent?.arguments ?? "";
    call.arguments += typeof more === "string" ? more : JSON.stringify(more);
  }

  reply(requestId: string | null): WireReply {
    const content: OutputPart[] = [];
    if (this.#reasoning) {
      const original = { provider: PROVIDER, block: { [this.#reasoningField]: this.#reasoning } };
      content.push({ type: "reasoning", text: this.#reasoning, original });
    }
    if (this.#text) content.push({ type: "text", text: this.#text });
    for (const call of this.#calls)
      content.push(toolCall(call.id ?? `call_${randomUUID()}`, call.name, call.arguments));
    const usage = this.#usage;
    const refused = this.#refusal || this.finish === "content_filter";
    return {
      content,
      end: refused ? "refused" : this.finish === "length" ? "truncated" : "complete",
      refusal: this.#refusal,
      model: this.#model,
      requestId: requestId ?? this.#id,
      ...(typeof usage?.prompt_tokens === "number" && {
        tokens: {
          inputTokens: usage.prompt_tokens,
          outputTokens: usage.completion_tokens ?? 0,
          cacheReadTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
          cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
          reasoningTokens: usage.completion_tokens_details?.reasoning_tokens ?? 0,
        },
      }),
    };
  }
}

function wholeReply(body: Chunk | null, requestId: string | null): WireReply {
  if (!body?.choices?.[0]?.message) throw notAReply(body);
  const assembler = new Assembler();
  assembler.add(body);
  return assembler.reply(requestId);
}

export const send: Wire = async (call) => {
  const { completions } = openAiClient(call).chat;
  const { signal, onDelta } = call.request;
  if (!onDelta) {
    const { data, request_id } = await completions.create(wireRequest(call), { signal }).withResponse();
    return wholeReply(data as Chunk, request_id);
  }

  const stream_options = call.rejected.has("stream_options") ? undefined : { include_usage: true };
  const { data, response, request_id } = await completions
    .create({ ...wireRequest(call), stream: true, stream_options }, { signal })
    .withResponse();
  if (isJson(response)) {
    const reply = wholeReply((await response.json()) as Chunk, request_id);
    emitDeltas(call.request, reply.content);
    return reply;
  }
  const assembler = new Assembler();
  for await (const chunk of data) {
    call.alive();
    assembler.add(chunk, onDelta);
  }
  if (!assembler.finish) throw cutShort();
  return assembler.reply(request_id);
};

import type OpenAI from "openai";
import { emitDeltas, partsOf, textOf, toolCall } from "../content.js";
import type { InputPart, Message, OutputPart } from "../types.js";
import { openAiClient, reasoningEffort, resultText } from "./openai-client.js";
import { cutShort, dataUrl, isJson, notAReply, type Wire, type WireCall, type WireReply } from "./wire.js";

type Item = OpenAI.Responses.ResponseInputItem;
type Reply = OpenAI.Responses.Response;

const PROVIDER = "openai-responses";

const inputPart = (part: InputPart) =>
  part.type === "text"
    ? ({ type: "input_text", text: part.text } as const)
    : ({ type: "input_image", image_url: dataUrl(part), detail: "auto" } as const);

function outputItems(part: OutputPart): Item[] {
  if (part.type === "text") return [{ role: "assistant", content: part.text }];
  if (part.type === "reasoning") return part.original?.provider === PROVIDER ? [part.original.block as Item] : [];
  return [{ type: "function_call", call_id: part.id, name: part.name, arguments: JSON.stringify(part.arguments) }];
}

function itemsOf(message: Message): Item[] {
  if (message.role === "assistant") {
    // The server rejects reasoning that nothing follows, as in a reply that was cut off while it reasoned.
    const parts = partsOf(message.content);
    return parts.slice(0, parts.findLastIndex((part) => part.type !== "reasoning") + 1).flatMap(outputItems);
  }
  if (message.role === "user") return [{ role: "user", content: partsOf(message.content).map(inputPart) }];
  const text = resultText(textOf(message.content), message.isError);
  const images = partsOf(message.content).filter((part) => part.type === "image");
  const output = images.length ? [{ type: "text", text } as const, ...images].map(inputPart) : text;
  return [{ type: "function_call_output", call_id: message.callId, output }];
}

function wireRequest({ model, request, rejected }: WireCall): OpenAI.Responses.ResponseCreateParamsNonStreaming {
  const { tools, outputSchema } = request;
  const effort = reasoningEffort(request);
  return {
    model,
    instructions: request.system,
    input: request.messages.flatMap(itemsOf),
    // Nothing stays on the server, so reasoning has to travel with the conversation.
    store: false,
    include: rejected.has("encrypted") ? undefined : ["reasoning.encrypted_content"],
    temperature: rejected.has("temperature") ? undefined : request.temperature,
    max_output_tokens: request.maxOutputTokens,
    reasoning: effort && { effort, summary: effort === "none" ? undefined : "auto" },
    ...(tools?.length && {
      tools: tools.map(({ name, description, parameters }) => ({
        type: "function",
        name,
        description,
        parameters,
        strict: false,
      })),
      tool_choice: request.toolChoice,
    }),
    text: outputSchema && { format: { type: "json_schema", name: "output", schema: outputSchema, strict: false } },
  };
}

/** Has the shape of the SDK's own errors, so that it is classified as they are. */
const failure = (error: { readonly code?: string | null; readonly message: string }): Error =>
  Object.assign(new Error(error.message), { error });

function readReply(body: Reply | null, requestId: string | null): WireReply {
  if (body?.error) throw failure(body.error);
  if (!Array.isArray(body?.output) || body.status === "failed" || body.status === "cancelled") throw notAReply(body);
  const content: OutputPart[] = [];
  let refusal = "";
  for (const item of body.output) {
    if (item.type === "function_call") content.push(toolCall(item.call_id, item.name, item.arguments));
    if (item.type === "reasoning") {
      const text = [...(item.summary ?? []), ...(item.content ?? [])].map((part) => part.text).join("\n\n");
      content.push({ type: "reasoning", text, original: { provider: PROVIDER, block: item } });
    }
    for (const part of item.type === "message" ? item.content : []) {
      if (part.type === "refusal") refusal += part.refusal;
      else if (part.text) content.push({ type: "text", text: part.text });
    }
  }
  const { usage } = body;
  const refused = refusal || body.incomplete_details?.reason === "content_filter";
  return {
    content,
    end: refused ? "refused" : body.status === "incomplete" ? "truncated" : "complete",
    refusal,
    model: body.model,
    requestId: requestId ?? body.id,
    ...(typeof usage?.input_tokens === "number" && {
      tokens: {
        inputTokens: usage.input_tokens,
        outputTokens: usage.output_tokens ?? 0,
        cacheReadTokens: usage.input_tokens_details?.cached_tokens ?? 0,
        cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
        reasoningTokens: usage.output_tokens_details?.reasoning_tokens ?? 0,
      },
    }),
  };
}

export const send: Wire = async (call) => {
  const { responses } = openAiClient(call);
  const { signal, onDelta } = call.request;
  if (!onDelta) {
    const response = await responses.create(wireRequest(call), { signal }).asResponse();
    return readReply((await response.json()) as Reply, response.headers.get("x-request-id"));
  }

  const { data, response, request_id } = await responses
    .create({ ...wireRequest(call), stream: true }, { signal })
    .withResponse();
  if (isJson(response)) {
    const reply = readReply((await response.json()) as Reply, request_id);
    emitDeltas(call.request, reply.content);
    return reply;
  }
  for await (const event of data) {
    call.alive();
    switch (event.type) {
      case "response.output_text.delta":
        onDelta({ type: "text", text: event.delta });
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        onDelta({ type: "reasoning", text: event.delta });
        break;
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return readReply(event.response, request_id);
      case "error":
        throw failure(event);
    }
  }
  throw cutShort();
};

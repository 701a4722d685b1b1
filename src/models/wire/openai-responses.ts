import type OpenAI from "openai";
import { emitDeltas, partsOf, textOf, toolCall } from "../content.js";
import type { InputPart, Message, OutputPart } from "../types.js";
import { openAiClient, reasoningEffort, resultText } from "./openai-client.js";
import {
  type CallContent,
  carried,
  cutShort,
  dataUrl,
  failure,
  isJson,
  notAReply,
  unknownFields,
  type WireCall,
  type WireReply,
} from "./wire.js";

type Item = OpenAI.Responses.ResponseInputItem;
type Reply = OpenAI.Responses.Response;

const PROVIDER = "openai-responses";
/** The API refuses a lower limit. */
const LEAST_OUTPUT_TOKENS = 16;

const inputPart = (part: InputPart) =>
  part.type === "text"
    ? ({ type: "input_text", text: part.text } as const)
    : ({ type: "input_image", image_url: dataUrl(part), detail: "auto" } as const);

function outputItems(part: OutputPart): Item[] {
  const own = carried(part);
  if (part.type === "text") return [{ ...own, role: "assistant", content: part.text, phase: part.phase }];
  if (part.type === "reasoning") return own ? [own as Item] : [];
  const call = { call_id: part.id, name: part.name, arguments: JSON.stringify(part.arguments) };
  return [{ ...own, type: "function_call", ...call }];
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

export function encode({
  model,
  request,
  workarounds,
}: CallContent): OpenAI.Responses.ResponseCreateParamsNonStreaming {
  const { tools, outputSchema, maxOutputTokens } = request;
  const effort = reasoningEffort(request);
  const summary = effort === "none" || workarounds.has("no-reasoning-summary") ? undefined : "auto";
  return {
    model,
    instructions: request.system,
    input: request.messages.flatMap(itemsOf),
    // Nothing stays on the server, so reasoning has to travel with the conversation.
    store: false,
    include: workarounds.has("no-encrypted-reasoning") ? undefined : ["reasoning.encrypted_content"],
    temperature: workarounds.has("no-temperature") ? undefined : request.temperature,
    max_output_tokens: maxOutputTokens && Math.max(maxOutputTokens, LEAST_OUTPUT_TOKENS),
    reasoning: effort && { effort, summary },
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

// An item's id does not go back: it would tie the item to the reasoning before it, which may have to be left out.
const KNOWN_FIELDS = ["type", "id", "status", "role", "content", "phase", "call_id", "name", "arguments"];

function partsFrom(item: OpenAI.Responses.ResponseOutputItem): OutputPart[] {
  const own = unknownFields(PROVIDER, item, KNOWN_FIELDS);
  if (item.type === "function_call") return [{ ...toolCall(item.call_id, item.name, item.arguments), ...own }];
  if (item.type === "message") {
    const text = item.content.map((part) => (part.type === "refusal" ? "" : (part.text ?? ""))).join("");
    return text ? [{ type: "text", text, ...(item.phase && { phase: item.phase }), ...own }] : [];
  }
  // Reasoning, and whatever else the server adds, goes back as it came.
  const shown = item.type === "reasoning" ? [...(item.summary ?? []), ...(item.content ?? [])] : [];
  const text = shown.map((part) => part.text).join("\n\n");
  return [{ type: "reasoning", text, original: { provider: PROVIDER, block: item } }];
}

function readReply(body: Reply | null, requestId: string | null): WireReply {
  if (body?.error) throw failure(body.error);
  if (!Array.isArray(body?.output) || body.status === "failed" || body.status === "cancelled") throw notAReply(body);
  const content = body.output.flatMap(partsFrom);
  const refusal = body.output
    .flatMap((item) => (item.type === "message" ? item.content : []))
    .map((part) => (part.type === "refusal" ? part.refusal : ""))
    .join("");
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

export async function send(call: WireCall): Promise<WireReply> {
  const { responses } = openAiClient(call);
  const { signal, onDelta } = call.request;
  if (!onDelta) {
    const response = await responses.create(encode(call), { signal }).asResponse();
    return readReply((await response.json()) as Reply, response.headers.get("x-request-id"));
  }

  const { data, response, request_id } = await responses
    .create({ ...encode(call), stream: true }, { signal })
    .withResponse();
  if (isJson(response)) {
    const reply = readReply((await response.json()) as Reply, request_id);
    emitDeltas(call.request, reply.content);
    return reply;
  }
  let inCommentary = false;
  for await (const event of data) {
    switch (event.type) {
      case "response.output_item.added":
        inCommentary = event.item.type === "message" && event.item.phase === "commentary";
        break;
      case "response.output_text.delta":
        onDelta({ type: inCommentary ? "reasoning" : "text", text: event.delta });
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
}

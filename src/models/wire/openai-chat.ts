import type OpenAI from "openai";
import { emitDeltas, partsOf, textOf } from "../content.js";
import { isOpenAi } from "../options.js";
import type { InputPart, Message, OutputPart } from "../types.js";
import { Assembler, type Chunk, wholeReply } from "./chat-reply.js";
import { openAiClient, reasoningEffort, resultText } from "./openai-client.js";
import {
  type CallContent,
  carried,
  cutShort,
  dataUrl,
  isJson,
  type WireCall,
  type WireReply,
  withImagesAfterResults,
} from "./wire.js";

/** What Google documents for a call that has no signature, such as one that another model made. */
const NO_SIGNATURE = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

const inputPart = (part: InputPart): OpenAI.ChatCompletionContentPart =>
  part.type === "text" ? { type: "text", text: part.text } : { type: "image_url", image_url: { url: dataUrl(part) } };

function assistantMessage(content: readonly OutputPart[], { workarounds }: CallContent) {
  const calls = content.filter((part) => part.type === "tool-call");
  const own: Record<string, unknown> = Object.assign(
    {},
    ...content.filter((part) => part.type === "reasoning").map(carried),
  );
  if (workarounds.has("fill-reasoning-content")) own.reasoning_content ||= " ";
  return {
    ...own,
    role: "assistant",
    // Several servers refuse a message with nothing in it, as when a reply was cut off while it reasoned.
    content: textOf(content) || (calls.length ? null : "(no reply)"),
    ...(calls.length > 0 && {
      // Local servers parse the arguments of earlier calls, so malformed ones do not go back.
      tool_calls: calls.map((call, index) => ({
        ...(index === 0 && workarounds.has("fill-thought-signature") && NO_SIGNATURE),
        ...carried(call),
        id: call.id,
        type: "function" as const,
        function: { name: call.name, arguments: JSON.stringify(call.arguments) },
      })),
    }),
  } satisfies OpenAI.ChatCompletionAssistantMessageParam;
}

function wireMessage(message: Message, call: CallContent): OpenAI.ChatCompletionMessageParam {
  if (message.role === "assistant") return assistantMessage(partsOf(message.content), call);
  const { content } = message;
  if (message.role === "user") {
    return { role: "user", content: typeof content === "string" ? content : content.map(inputPart) };
  }
  return { role: "tool", tool_call_id: message.callId, content: resultText(textOf(content), message.isError) };
}

export function encode(call: CallContent): OpenAI.ChatCompletionCreateParamsNonStreaming {
  const { model, request, workarounds } = call;
  const { system, tools, outputSchema, onDelta } = request;
  // A server that lacks the newer name may ignore it silently, as Ollama does. One that needs it refuses the older.
  const takesNewerName = isOpenAi(call.baseUrl) !== workarounds.has("other-limit-field");
  return {
    model,
    messages: [
      ...(system ? [{ role: "system", content: system } as const] : []),
      ...withImagesAfterResults(request.messages).map((message) => wireMessage(message, call)),
    ],
    temperature: workarounds.has("no-temperature") ? undefined : request.temperature,
    [takesNewerName ? "max_completion_tokens" : "max_tokens"]: request.maxOutputTokens,
    reasoning_effort: tools?.length && workarounds.has("no-reasoning-with-tools") ? "none" : reasoningEffort(request),
    stream_options: onDelta && !workarounds.has("no-stream-options") ? { include_usage: true } : undefined,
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

export async function send(call: WireCall): Promise<WireReply> {
  const { completions } = openAiClient(call).chat;
  const { signal, onDelta } = call.request;
  if (!onDelta) {
    const { data, request_id } = await completions.create(encode(call), { signal }).withResponse();
    return wholeReply(data as Chunk, request_id);
  }

  const { data, response, request_id } = await completions
    .create({ ...encode(call), stream: true }, { signal })
    .withResponse();
  if (isJson(response)) {
    const reply = wholeReply((await response.json()) as Chunk, request_id);
    emitDeltas(call.request, reply.content);
    return reply;
  }
  const assembler = new Assembler();
  for await (const chunk of data) assembler.add(chunk, onDelta);
  if (!assembler.finish) throw cutShort();
  return assembler.reply(request_id);
}

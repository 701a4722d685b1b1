import Anthropic from "@anthropic-ai/sdk";
import { emitDeltas, isRecord, partsOf, toolCall } from "../content.js";
import type { InputPart, Message, ModelRequest, OutputPart } from "../types.js";
import { sdkOptions } from "./http.js";
import {
  type CallContent,
  carried,
  cutShort,
  effortOf,
  isJson,
  labelledImages,
  notAReply,
  THINKING_BUDGETS,
  unknownFields,
  type WireCall,
  type WireReply,
} from "./wire.js";

type Block = Anthropic.ContentBlockParam;

const PROVIDER = "anthropic";
const MAX_BREAKPOINTS = 4;
const MIN_THINKING_BUDGET = 1024;
/** The API demands a limit, and a model that always thinks spends its thinking from it. */
const DEFAULT_OUTPUT_TOKENS = 32_000;
const OLDER_OUTPUT_TOKENS = 8192;
const CACHE = { cache_control: { type: "ephemeral" } } as const;

/** A conversation may have begun with a provider whose ids hold other characters. */
const wireId = (id: string): string => id.replace(/[^\w-]/g, "_");

function inputBlocks(part: InputPart): (Anthropic.TextBlockParam | Anthropic.ImageBlockParam)[] {
  // The API rejects blank text.
  if (part.type === "text") return part.text.trim() ? [{ type: "text", text: part.text }] : [];
  const media_type = part.mediaType as Anthropic.Base64ImageSource["media_type"];
  return [{ type: "image", source: { type: "base64", media_type, data: part.data } }];
}

function outputBlocks(part: OutputPart): Block[] {
  const own = carried(part);
  if (part.type === "text") return inputBlocks(part).map((block) => ({ ...own, ...block }));
  if (part.type === "reasoning") return own ? [own as Block] : [];
  return [{ ...own, type: "tool_use", id: wireId(part.id), name: part.name, input: part.arguments }];
}

const isThinking = (block: Block): boolean => block.type.endsWith("thinking");

function blocksOf(message: Message): Block[] {
  if (message.role === "assistant") {
    // A message may not end in thinking, as one does that was cut off while it thought.
    const blocks = partsOf(message.content).flatMap(outputBlocks);
    return blocks.slice(0, blocks.findLastIndex((block) => !isThinking(block)) + 1);
  }
  const content = partsOf(message.content).flatMap(inputBlocks);
  if (message.role === "user") return content;
  const result = { type: "tool_result", tool_use_id: wireId(message.callId), is_error: message.isError } as const;
  if (!message.isError) return [{ ...result, content }];
  // An error must hold some text and nothing else, so its images follow the results.
  const texts = content.filter((block) => block.type === "text");
  return [
    { ...result, content: texts.length ? texts : [{ type: "text", text: "The call failed." }] },
    ...labelledImages(message).flatMap(inputBlocks),
  ];
}

function wireMessages(messages: readonly Message[], breakpoints: number): Anthropic.MessageParam[] {
  // The latest marks cover the longest prefixes.
  const marked = new Set(messages.flatMap((message, index) => (message.cache ? [index] : [])).slice(-breakpoints));
  const turns: { role: "user" | "assistant"; content: Block[] }[] = [];
  for (const [index, message] of messages.entries()) {
    const blocks = blocksOf(message);
    if (!blocks.length) continue;
    const last = marked.has(index) ? blocks.findLastIndex((block) => !isThinking(block)) : -1;
    if (last >= 0) blocks[last] = { ...blocks[last], ...CACHE } as Block;

    const role = message.role === "assistant" ? "assistant" : "user";
    const turn = turns.at(-1);
    if (turn?.role !== role) turns.push({ role, content: blocks });
    else if (message.role !== "tool") turn.content.push(...blocks);
    // Results must open their turn, even if the user spoke between them.
    else turn.content.splice(turn.content.findLastIndex((block) => block.type === "tool_result") + 1, 0, ...blocks);
  }
  return turns;
}

/** Older models take a budget of tokens and newer ones an effort; each kind rejects the other. */
function thinkingOf({ request: { thinking }, workarounds }: CallContent) {
  if (thinking === undefined) return {};
  if (thinking === "off") return { config: { type: "disabled" } as const };
  const asBudget =
    typeof thinking === "number" ? !workarounds.has("no-thinking-budget") : workarounds.has("no-adaptive-thinking");
  if (!asBudget) return { config: { type: "adaptive" } as const, effort: effortOf(thinking) };
  const budget = Math.max(MIN_THINKING_BUDGET, typeof thinking === "number" ? thinking : THINKING_BUDGETS[thinking]);
  return { config: { type: "enabled", budget_tokens: budget } as const, budget };
}

function defaultLimit({ workarounds }: CallContent, forThinking: number): number {
  if (!workarounds.has("lower-default-limit")) return DEFAULT_OUTPUT_TOKENS + forThinking;
  return Math.min(OLDER_OUTPUT_TOKENS + forThinking, DEFAULT_OUTPUT_TOKENS);
}

export function encode(call: CallContent): Anthropic.MessageCreateParamsNonStreaming {
  const { system, cacheSystem, tools = [], toolChoice, outputSchema, temperature } = call.request;
  const { config, effort, budget = 0 } = thinkingOf(call);
  const thinks = config !== undefined && config.type !== "disabled";
  const format = outputSchema && ({ type: "json_schema", schema: outputSchema } as const);
  return {
    model: call.model,
    max_tokens: call.request.maxOutputTokens ?? defaultLimit(call, effort ? THINKING_BUDGETS[effort] : budget),
    system: system ? [{ type: "text", text: system, ...(cacheSystem && CACHE) }] : undefined,
    messages: wireMessages(call.request.messages, MAX_BREAKPOINTS - (cacheSystem ? 1 : 0)),
    thinking: config,
    ...(!thinks && !call.workarounds.has("no-temperature") && { temperature }),
    ...((effort || format) && { output_config: { effort, format } }),
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, parameters }, index) => ({
        name,
        description,
        input_schema: { ...parameters, type: "object" as const },
        ...(cacheSystem && !system && index === tools.length - 1 && CACHE),
      })),
      tool_choice: toolChoice && { type: toolChoice === "required" ? "any" : toolChoice },
    }),
  };
}

function partsFrom(block: Anthropic.ContentBlock): OutputPart[] {
  const own = unknownFields(PROVIDER, block, ["type", "text", "id", "name", "input"]);
  if (block.type === "text") return block.text ? [{ type: "text", text: block.text, ...own }] : [];
  if (block.type === "tool_use") return [{ ...toolCall(block.id, block.name, block.input), ...own }];
  // Thinking, redacted thinking and whatever else the server adds must go back as it came.
  const text = block.type === "thinking" ? block.thinking : "";
  return [{ type: "reasoning", text, original: { provider: PROVIDER, block } }];
}

const ENDS: Partial<Record<string, WireReply["end"]>> = {
  max_tokens: "truncated",
  model_context_window_exceeded: "truncated",
  refusal: "refused",
  pause_turn: "paused",
};

function readReply(body: Anthropic.Message | null, requestId: string | null | undefined): WireReply {
  if (!Array.isArray(body?.content)) throw notAReply(body);
  const { usage } = body;
  const cacheReadTokens = usage?.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage?.cache_creation_input_tokens ?? 0;
  return {
    content: body.content.flatMap(partsFrom),
    end: ENDS[body.stop_reason ?? ""] ?? "complete",
    model: body.model,
    requestId: requestId ?? body.id,
    ...(typeof usage?.input_tokens === "number" && {
      tokens: {
        // This API's count leaves the cached tokens out.
        inputTokens: usage.input_tokens + cacheReadTokens + cacheWriteTokens,
        outputTokens: usage.output_tokens ?? 0,
        cacheReadTokens,
        cacheWriteTokens,
        reasoningTokens: usage.output_tokens_details?.thinking_tokens ?? 0,
      },
    }),
  };
}

function addDelta(block: Anthropic.ContentBlock, delta: Anthropic.RawContentBlockDelta, { onDelta }: ModelRequest) {
  if (block.type === "text" && delta.type === "text_delta") {
    block.text += delta.text;
    onDelta?.({ type: "text", text: delta.text });
  } else if (block.type === "thinking" && delta.type === "thinking_delta") {
    block.thinking += delta.thinking;
    onDelta?.({ type: "reasoning", text: delta.thinking });
  } else if (block.type === "thinking" && delta.type === "signature_delta") {
    block.signature = (block.signature ?? "") + delta.signature;
  } else if (block.type === "tool_use" && delta.type === "input_json_delta" && delta.partial_json) {
    // Kept as text to the end: a parser of partial JSON would pass off a call that was cut short as a whole one.
    block.input = (isRecord(block.input) ? "" : block.input) + delta.partial_json;
  }
}

async function assemble(events: AsyncIterable<Anthropic.RawMessageStreamEvent>, call: WireCall) {
  let message: Anthropic.Message | undefined;
  for await (const event of events) {
    if (event.type === "message_start") message = { ...event.message, content: [] };
    if (!message) continue;
    if (event.type === "message_stop") return message;
    if (event.type === "content_block_start") message.content[event.index] = event.content_block;
    if (event.type === "content_block_delta") {
      const block = message.content[event.index];
      if (!block) throw notAReply(event);
      addDelta(block, event.delta, call.request);
    }
    if (event.type === "message_delta") {
      message.stop_reason = event.delta.stop_reason;
      const counts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
      message.usage = { ...message.usage, ...Object.fromEntries(counts) };
    }
  }
  throw cutShort();
}

export async function send(call: WireCall): Promise<WireReply> {
  const authHeaders = call.apiKey === undefined ? { Authorization: null } : {};
  // The SDK adds `/v1` itself, and users give the same URL as for the other formats.
  const options = sdkOptions(call, "X-Api-Key", /\/v1(\/messages)?\/?$/);
  const { messages } = new Anthropic({
    ...options,
    defaultHeaders: { ...authHeaders, ...options.defaultHeaders },
    streamIdleTimeout: null,
  });
  const { signal, onDelta } = call.request;
  if (!onDelta) {
    const { data, request_id } = await messages.create(encode(call), { signal }).withResponse();
    return readReply(data, request_id);
  }

  const { data, response, request_id } = await messages
    .create({ ...encode(call), stream: true }, { signal })
    .withResponse();
  if (!isJson(response)) return readReply(await assemble(data, call), request_id);
  const reply = readReply((await response.json()) as Anthropic.Message, request_id);
  emitDeltas(call.request, reply.content);
  return reply;
}

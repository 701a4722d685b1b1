// Speaks to a language model of the AI SDK, by its provider specification. Nothing of the SDK is imported.
import { isRecord, partsOf, textOf } from "../content.js";
import { ModelError } from "../errors.js";
import type { InputPart, Message, OutputPart } from "../types.js";
import { assemble, type Result, readResult, type StreamPart } from "./ai-sdk-reply.js";
import { type CallContent, carried, effortOf, type Wire, withImagesAfterResults } from "./wire.js";

/** What specifications 2, 3 and 4 have in common. */
export interface LanguageModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export type ProviderOptions = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

const MAX_CACHE_MARKS = 3;
const CACHE_MARK = {
  anthropic: { cacheControl: { type: "ephemeral" } },
  bedrock: { cachePoint: { type: "default" } },
};

function inputPart(part: InputPart, version: string) {
  if (part.type === "text") return { type: "text", text: part.text };
  const { mediaType, data } = part;
  return { type: "file", mediaType, data: version === "v4" ? { type: "data", data } : data };
}

function outputParts(part: OutputPart): object[] {
  const own = carried(part);
  if (part.type === "text") return part.text || own ? [{ ...own, type: "text", text: part.text }] : [];
  if (part.type === "tool-call") {
    return [{ ...own, type: "tool-call", toolCallId: part.id, toolName: part.name, input: part.arguments }];
  }
  return [own && "type" in own ? own : { ...own, type: "reasoning", text: part.text }];
}

function promptOf({ model, request }: CallContent, version: string): object[] {
  // Only Claude needs marks, and other models on Bedrock refuse them.
  const mark = (wanted: boolean | undefined) => wanted && /claude/i.test(model) && { providerOptions: CACHE_MARK };
  const messages = withImagesAfterResults(request.messages);
  const marked = messages.filter(({ cache }) => cache).slice(-MAX_CACHE_MARKS);
  const toolNames = new Map<string, string>();

  function contentOf(message: Message): object[] {
    if (message.role === "user") return partsOf(message.content).map((part) => inputPart(part, version));
    if (message.role === "tool") {
      const output = { type: message.isError ? "error-text" : "text", value: textOf(message.content) || "(no text)" };
      return [{ type: "tool-result", toolCallId: message.callId, toolName: toolNames.get(message.callId), output }];
    }
    const parts = partsOf(message.content);
    for (const part of parts) if (part.type === "tool-call") toolNames.set(part.id, part.name);
    // Providers refuse reasoning that nothing follows, as in a reply that was cut off while it reasoned.
    return parts.slice(0, parts.findLastIndex((part) => part.type !== "reasoning") + 1).flatMap(outputParts);
  }

  const turns: { role: string; content: object[] }[] = [];
  for (const message of messages) {
    const turn = { role: message.role, content: contentOf(message), ...mark(marked.includes(message)) };
    // Gemini wants all the results of a turn in one message.
    if (turn.role === "tool" && turns.at(-1)?.role === "tool") turn.content.unshift(...(turns.pop()?.content ?? []));
    if (turn.content.length) turns.push(turn);
  }
  const { system, cacheSystem } = request;
  return system ? [{ role: "system", content: system, ...mark(cacheSystem) }, ...turns] : turns;
}

/** Gives the AI SDK's errors the shape of those of the official SDKs, so that they are classified alike. */
function asSdkError(thrown: unknown): unknown {
  if (thrown instanceof ModelError || !isRecord(thrown)) return thrown;
  const { name, message, statusCode, responseHeaders, responseBody, isRetryable } = thrown;
  const text = typeof message === "string" ? message : JSON.stringify(thrown);
  if (name === "AI_LoadAPIKeyError") return new ModelError("auth", text);
  if (/^AI_(LoadSetting|InvalidArgument|InvalidPrompt|UnsupportedFunctionality)/.test(String(name))) {
    return new ModelError("bad-request", text);
  }
  const status = typeof statusCode === "number" && statusCode >= 400 ? statusCode : undefined;
  const headers = new Headers(responseHeaders as Record<string, string> | undefined);
  // An error inside a stream is a plain object. One of the connection has no body, and says that it can be retried.
  const error = thrown instanceof Error ? (status ? responseBody : isRetryable) : thrown;
  const said = status && typeof responseBody === "string" && !responseBody.includes(text) ? responseBody : "";
  const requestID = headers.get("request-id") ?? headers.get("x-request-id");
  return Object.assign(new Error(said ? `${text}: ${said}` : text), { status, headers, error, requestID });
}

export function aiSdkWire(model: LanguageModel, providerOptions: ProviderOptions | undefined): Wire {
  const version = model.specificationVersion;

  function encode(call: CallContent) {
    const { tools, toolChoice, outputSchema, thinking, temperature, maxOutputTokens } = call.request;
    return {
      prompt: promptOf(call, version),
      maxOutputTokens,
      temperature: call.workarounds.has("no-temperature") ? undefined : temperature,
      // Before specification 4, thinking can be set only through `providerOptions`.
      ...(version === "v4" && thinking && { reasoning: thinking === "off" ? "none" : effortOf(thinking) }),
      ...(tools?.length && {
        tools: tools.map(({ name, description, parameters }) => ({
          type: "function",
          name,
          description,
          inputSchema: parameters,
        })),
        toolChoice: toolChoice && { type: toolChoice },
      }),
      responseFormat: outputSchema && { type: "json", schema: outputSchema },
      providerOptions,
    };
  }

  return {
    encode,
    async send(call) {
      const options = { ...encode(call), abortSignal: call.request.signal } as never;
      try {
        if (!call.request.onDelta) return readResult((await model.doGenerate(options)) as Result, model.provider);
        const { stream } = (await model.doStream(options)) as { stream: AsyncIterable<StreamPart> };
        return readResult(await assemble(stream, call), model.provider);
      } catch (thrown) {
        throw asSdkError(thrown);
      }
    },
  };
}

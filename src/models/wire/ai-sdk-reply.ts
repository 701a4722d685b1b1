// Reads the reply of a language model of the AI SDK.
import { toolCall } from "../content.js";
import type { OutputPart, TextPart } from "../types.js";
import type { Tokens } from "../usage.js";
import { cutShort, failure, notAReply, type WireCall, type WireReply } from "./wire.js";

type Metadata = Readonly<Record<string, Readonly<Record<string, unknown>> | undefined>>;

interface Content {
  type: string;
  text?: string;
  toolCallId?: string;
  toolName?: string;
  input?: string;
  providerExecuted?: boolean;
  providerMetadata?: Metadata;
}

/** Specification 2 has plain numbers, and the later ones objects. */
interface Counts {
  readonly inputTokens?:
    | number
    | { readonly total?: number; readonly cacheRead?: number; readonly cacheWrite?: number };
  readonly outputTokens?: number | { readonly total?: number; readonly reasoning?: number };
  readonly cachedInputTokens?: number;
  readonly reasoningTokens?: number;
  readonly totalTokens?: number;
}

export interface Result {
  readonly content: readonly Content[];
  readonly finishReason?: string | { readonly unified: string; readonly raw?: string };
  readonly usage?: Counts;
  readonly providerMetadata?: Metadata;
  readonly response?: { readonly id?: string; readonly modelId?: string };
}

export interface StreamPart extends Readonly<Content>, Omit<Result, "content"> {
  readonly id?: string;
  readonly modelId?: string;
  readonly delta?: string;
  readonly error?: unknown;
}

const phaseOf = ({ providerMetadata = {} }: Content) =>
  Object.values(providerMetadata).find((fields) => fields?.phase)?.phase as TextPart["phase"];

function partsFrom(content: Content, provider: string): OutputPart[] {
  const { providerMetadata: providerOptions, ...plain } = content;
  const { type, text = "" } = content;
  const original = { provider, block: providerOptions ? { providerOptions } : {} };
  const own = providerOptions && { original };
  if (type === "reasoning") return [{ type, text, original }];
  if (type === "text") {
    const phase = phaseOf(content);
    return text || own ? [{ type, text, ...(phase && { phase }), ...own }] : [];
  }
  if (type === "tool-call" && !content.providerExecuted) {
    return [{ ...toolCall(content.toolCallId ?? "", content.toolName ?? "", content.input), ...own }];
  }
  if (type !== "custom") return [];
  return [{ type: "reasoning", text: "", original: { provider, block: { ...plain, ...original.block } } }];
}

function tokensOf({ usage = {}, providerMetadata }: Result): Tokens | undefined {
  const { inputTokens: input, outputTokens: output } = usage;
  if (typeof input === "object" && typeof output === "object" && input.total !== undefined) {
    return {
      inputTokens: input.total,
      outputTokens: output.total ?? 0,
      cacheReadTokens: input.cacheRead ?? 0,
      cacheWriteTokens: input.cacheWrite ?? 0,
      reasoningTokens: output.reasoning ?? 0,
    };
  }
  if (typeof input !== "number" || typeof output !== "number") return undefined;
  // In specification 2, Anthropic's input leaves the cached tokens out, and Google's output the reasoning.
  const { anthropic } = providerMetadata ?? {};
  const cacheReadTokens = usage.cachedInputTokens ?? 0;
  const cacheWriteTokens = Number(anthropic?.cacheCreationInputTokens ?? 0);
  return {
    inputTokens: anthropic ? input + cacheReadTokens + cacheWriteTokens : Math.max(input, cacheReadTokens),
    outputTokens: Math.max(output, (usage.totalTokens ?? 0) - input),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: usage.reasoningTokens ?? 0,
  };
}

export function readResult(result: Result, provider: string): WireReply {
  if (!Array.isArray(result?.content)) throw notAReply(result);
  const { finishReason, response } = result;
  const { unified, raw } = typeof finishReason === "object" ? finishReason : { unified: finishReason, raw: undefined };
  if (unified === "error" || raw === "error")
    throw failure({ message: `The reply ended in an error (${raw ?? unified}).` });
  const tokens = tokensOf(result);
  // Providers end a stream that was dropped with a finish of their own, which has neither a reason nor counts.
  if (unified === "interrupted" || ((unified === "other" || unified === "unknown") && !raw && !tokens?.outputTokens))
    throw cutShort();
  return {
    content: result.content.flatMap((content) => partsFrom(content, provider)),
    end: unified === "content-filter" ? "refused" : unified === "length" ? "truncated" : "complete",
    tokens,
    model: response?.modelId,
    requestId: response?.id,
  };
}

/** Passes the deltas on, and gives what a call that was not streamed would. */
export async function assemble(stream: AsyncIterable<StreamPart>, { request, alive }: WireCall): Promise<Result> {
  const content: Content[] = [];
  /** By type and id. Providers use an id again once its part has ended. */
  const open = new Map<string, Content>();
  const opened = (type: string, id: string | undefined): Content => {
    const key = `${type} ${id}`;
    const part = open.get(key) ?? { type };
    if (!open.has(key)) content.push(part);
    open.set(key, part);
    return part;
  };
  let response: Result["response"];
  let finish: StreamPart | undefined;
  for await (const event of stream) {
    alive();
    const [, kind, stage] = /^(text|reasoning|tool-input)-(start|delta|end)$/.exec(event.type) ?? [];
    if (kind === "tool-input") {
      // Kept in case the output limit comes before the whole call does.
      const call = opened("tool-call", event.id);
      call.toolCallId = event.id;
      call.toolName ??= event.toolName;
      call.providerExecuted ??= event.providerExecuted;
      call.input = (call.input ?? "") + (event.delta ?? "");
    } else if (kind === "text" || kind === "reasoning") {
      const part = opened(kind, event.id);
      part.text = (part.text ?? "") + (event.delta ?? "");
      part.providerMetadata = event.providerMetadata ?? part.providerMetadata;
      const type = phaseOf(part) === "commentary" ? "reasoning" : kind;
      if (event.delta) request.onDelta?.({ type, text: event.delta });
      if (stage === "end") open.delete(`${kind} ${event.id}`);
    } else if (event.type === "tool-call") {
      Object.assign(opened("tool-call", event.toolCallId), event);
      open.delete(`tool-call ${event.toolCallId}`);
    } else if (event.type === "custom") content.push(event);
    else if (event.type === "response-metadata") response = { ...response, ...event };
    else if (event.type === "finish") finish = event;
    else if (event.type === "error")
      throw typeof event.error === "string" ? failure({ message: event.error }) : event.error;
  }
  if (!finish) throw cutShort();
  return { ...finish, content, response };
}

// Messages and replies are plain JSON, so that a journal can store them and send them again later.

/** What a provider sent beyond the fields that we model. It goes back to that provider unchanged, and to no other. */
export interface Original {
  readonly provider: string;
  readonly block: unknown;
  /** Many servers share a wire format, so the block goes back only to the same host or the same model. */
  readonly host?: string;
  readonly model?: string;
}

export interface TextPart {
  readonly type: "text";
  readonly text: string;
  /** Some models label what they say on the way to an answer, and the answer itself. */
  readonly phase?: "commentary" | "final_answer";
  readonly original?: Original;
}

export interface ImagePart {
  readonly type: "image";
  /** Such as `image/png`. */
  readonly mediaType: string;
  /** Base64. */
  readonly data: string;
}

export interface ReasoningPart {
  readonly type: "reasoning";
  /** Empty when the provider shows none. */
  readonly text: string;
  readonly original?: Original;
}

export interface ToolCallPart {
  readonly type: "tool-call";
  readonly id: string;
  readonly name: string;
  /** Empty if `malformed` is set. */
  readonly arguments: Readonly<Record<string, unknown>>;
  /**
   * What the model sent, when that was not a JSON object or the output limit cut the call off.
   * Answer the call with an error in place of running it.
   */
  readonly malformed?: string;
  readonly original?: Original;
}

export type InputPart = TextPart | ImagePart;
export type OutputPart = TextPart | ReasoningPart | ToolCallPart;

export interface AssistantMessage<Content = readonly OutputPart[]> {
  readonly role: "assistant";
  readonly content: Content;
  /** What the server refused in the messages before this one. Later requests leave it out of those too. */
  readonly omitsEarlier?: readonly ("reasoning" | "images")[];
}

export type Message = {
  /** Asks the provider to cache the prompt up to and including this message. */
  readonly cache?: boolean;
} & (
  | { readonly role: "user"; readonly content: string | readonly InputPart[] }
  | AssistantMessage<string | readonly OutputPart[]>
  | {
      readonly role: "tool";
      readonly callId: string;
      readonly content: string | readonly InputPart[];
      readonly isError?: boolean;
    }
);

export type JsonSchema = Readonly<Record<string, unknown>>;

export interface ToolDefinition {
  /** At most 64 letters, digits, `_` and `-`, which every provider accepts. */
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonSchema;
}

/** Given to a model as its defaults, or to one request. What is left out is not sent. */
export interface ModelSettings {
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  /** An effort, or a number of tokens for models that take a budget. */
  readonly thinking?: "off" | "low" | "medium" | "high" | number;
}

export type ModelDelta =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** The stream broke and the call starts again: discard the deltas so far. */
  | { readonly type: "restart" };

export interface ModelRequest extends ModelSettings {
  readonly system?: string;
  /** Asks the provider to cache the tools and the system prompt. */
  readonly cacheSystem?: boolean;
  readonly messages: readonly Message[];
  readonly tools?: readonly ToolDefinition[];
  readonly toolChoice?: "auto" | "none" | "required";
  /** Asks for a reply that is JSON of this shape. `generateObject` also checks it. */
  readonly outputSchema?: JsonSchema;
  readonly signal?: AbortSignal;
  /** Streams the reply. */
  readonly onDelta?: (delta: ModelDelta) => void;
}

export interface Usage {
  /** All of the prompt, cached or not. */
  readonly inputTokens: number;
  /** Reasoning included. */
  readonly outputTokens: number;
  /** The parts of `inputTokens` that were read from the cache, and written to it. */
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
  /** In US dollars. `null` when the model has no known price. */
  readonly cost: number | null;
  /** The server reported no counts, so these come from the length of the text. */
  readonly estimated?: boolean;
}

/** A change that was made to a request so that the server would take it. */
export interface Repair {
  readonly part: "setting" | "reasoning" | "image" | "schema";
  /** What was done, and why. */
  readonly message: string;
}

export interface ModelReply {
  /** Append this to the conversation. */
  readonly message: AssistantMessage;
  /** The text parts of `message`, joined. Commentary counts only if there is no other text. */
  readonly text: string;
  /** The tool calls of `message`. */
  readonly toolCalls: readonly ToolCallPart[];
  /** `length`: the reply was cut at the output limit. */
  readonly stopReason: "end" | "tool-calls" | "length";
  readonly usage: Usage;
  readonly provider: string;
  /** As the reply names it, or else the one asked for. */
  readonly model: string;
  readonly requestId?: string;
  readonly repairs?: readonly Repair[];
}

export interface Model {
  readonly name: string;
  /** `openai-chat`, `openai-responses` or `anthropic`, for the built-in models. The AI SDK has its own names. */
  readonly provider: string;
  /** In tokens, prompt and reply together. */
  readonly contextWindow: number;
  readonly acceptsImages: boolean;
  /** Who runs the model and where, as far as that is known. `vendor` is a name such as `openai` or `deepseek`. */
  readonly service?: { readonly vendor?: string; readonly address?: string; readonly port?: number };
  /** Rejects with a `ModelError`, or with the signal's reason. */
  generate(request: ModelRequest): Promise<ModelReply>;
}

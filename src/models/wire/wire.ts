import { partsOf, textOf } from "../content.js";
import { ModelError } from "../errors.js";
import type { ImagePart, InputPart, Message, ModelRequest, ModelSettings, Original, OutputPart } from "../types.js";
import type { Tokens } from "../usage.js";

/** The ways in which a wire format can spell a request differently, for a server that refused the usual one. */
export type Workaround =
  | "no-temperature"
  | "no-thinking-budget"
  | "no-adaptive-thinking"
  | "no-encrypted-reasoning"
  | "no-reasoning-summary"
  | "no-reasoning-with-tools"
  | "no-stream-options"
  | "other-limit-field"
  | "lower-default-limit"
  | "fill-reasoning-content"
  | "fill-thought-signature";

/** One attempt at a call. Retries, time limits and keys are the caller's business. */
export interface WireCall {
  readonly model: string;
  readonly baseUrl: string | undefined;
  readonly apiKey: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly request: ModelRequest;
  readonly workarounds: Pick<ReadonlySet<Workaround>, "has">;
  /** Called at each sign of life from the server. */
  readonly alive: () => void;
}

export type CallContent = Pick<WireCall, "model" | "baseUrl" | "request" | "workarounds">;

export interface WireReply {
  readonly content: readonly OutputPart[];
  /** `paused`: the server wants its own reply back in order to go on. */
  readonly end: "complete" | "truncated" | "refused" | "paused";
  readonly refusal?: string;
  readonly tokens?: Tokens;
  readonly model?: string;
  readonly requestId?: string;
}

export interface Wire {
  /** The body that `send` would send. A repair that does not change it is not worth another attempt. */
  encode(call: CallContent): unknown;
  send(call: WireCall): Promise<WireReply>;
}

/** The fields of `sent` that are not among `known` and hold something, ready to be spread into a part. */
export function unknownFields(provider: string, sent: object, known: readonly string[]): { original?: Original } {
  const fields = Object.entries(sent).filter(
    ([name, value]) => !known.includes(name) && value != null && !(Array.isArray(value) && value.length === 0),
  );
  return fields.length ? { original: { provider, block: Object.fromEntries(fields) } } : {};
}

/** What a part carries for the provider. The caller has removed what belongs to any other. */
export const carried = ({ original }: OutputPart): object | undefined => original?.block as object | undefined;

/** Has the shape of the SDKs' own errors, so that it is classified as they are. */
export const failure = (error: { readonly code?: unknown; readonly message?: string }): Error =>
  Object.assign(new Error(error.message ?? JSON.stringify(error)), { error });

export const cutShort = (): ModelError =>
  new ModelError("bad-reply", "The reply's stream ended before it was complete.");

export const notAReply = (body: unknown): ModelError =>
  new ModelError("bad-reply", `The server's answer is not a model's reply: ${JSON.stringify(body)?.slice(0, 300)}`);

/** Some servers ignore `stream` and answer with one JSON object. */
export const isJson = (response: Response): boolean => /\bjson\b/.test(response.headers.get("content-type") ?? "");

export const dataUrl = (image: ImagePart): string => `data:${image.mediaType};base64,${image.data}`;

/**
 * For formats whose tool results hold no images. Nothing may come between the results of one turn, so their images
 * follow the last of them, as a message of the user.
 */
export function withImagesAfterResults(messages: readonly Message[]): Message[] {
  let images: InputPart[] = [];
  return messages.flatMap((message, index): Message[] => {
    if (message.role !== "tool") return [message];
    images.push(...labelledImages(message));
    const result = { ...message, content: textOf(message.content) };
    if (!images.length || messages[index + 1]?.role === "tool") return [result];
    const content = images;
    images = [];
    return [result, { role: "user", content }];
  });
}

/** The images of a tool's result, for where they have to be sent outside of it. */
export function labelledImages({ callId, content }: Extract<Message, { role: "tool" }>): InputPart[] {
  const images = partsOf(content).filter((part) => part.type === "image");
  return images.length ? [{ type: "text", text: `Images from tool call ${callId}:` }, ...images] : [];
}

export const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 24_576 } as const;

export function effortOf(thinking: Exclude<ModelSettings["thinking"], "off" | undefined>): "low" | "medium" | "high" {
  if (typeof thinking === "string") return thinking;
  return thinking <= THINKING_BUDGETS.low ? "low" : thinking <= THINKING_BUDGETS.medium ? "medium" : "high";
}

import { ModelError } from "../errors.js";
import type { ImagePart, ModelRequest, ModelSettings, OutputPart } from "../types.js";
import type { Tokens } from "../usage.js";

/** Optional request fields that some models reject, and that a wire format can do without or spell another way. */
export const NEGOTIABLE = [
  "temperature",
  "budget_tokens",
  "adaptive",
  "encrypted",
  "stream_options",
  "max_completion_tokens",
] as const;
export type Negotiable = (typeof NEGOTIABLE)[number];

/** One attempt at a call. Retries, time limits and keys are the caller's business. */
export interface WireCall {
  readonly model: string;
  readonly baseUrl: string | undefined;
  readonly apiKey: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly request: ModelRequest;
  /** What this server has turned down before. */
  readonly rejected: ReadonlySet<Negotiable>;
  /** Called at each sign of life from the server. */
  readonly alive: () => void;
}

export interface WireReply {
  readonly content: readonly OutputPart[];
  /** `paused`: the server wants its own reply back in order to go on. */
  readonly end: "complete" | "truncated" | "refused" | "paused";
  readonly refusal?: string;
  readonly tokens?: Tokens;
  readonly model?: string;
  readonly requestId?: string;
}

export type Wire = (call: WireCall) => Promise<WireReply>;

/** The longest delay that a timer takes. */
export const NEVER_MS = 2 ** 31 - 1;

/** The SDKs' logs would show prompts, and their own retries would not rotate keys. */
export const sdkOptions = (call: WireCall, authHeader: string) => ({
  // Without any key, the SDKs would refuse to start or go looking for other credentials.
  apiKey: call.apiKey ?? "unused",
  defaultHeaders: { ...(call.apiKey === undefined && { [authHeader]: null }), ...call.headers },
  maxRetries: 0,
  timeout: NEVER_MS,
  logLevel: "off" as const,
});

export const cutShort = (): ModelError =>
  new ModelError("bad-reply", "The reply's stream ended before it was complete.");

export const notAReply = (body: unknown): ModelError =>
  new ModelError("bad-reply", `The server's answer is not a model's reply: ${JSON.stringify(body)?.slice(0, 300)}`);

/** Some servers ignore `stream` and answer with one JSON object. */
export const isJson = (response: Response): boolean => /\bjson\b/.test(response.headers.get("content-type") ?? "");

export const dataUrl = (image: ImagePart): string => `data:${image.mediaType};base64,${image.data}`;

export const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 24_576 } as const;

export function effortOf(thinking: Exclude<ModelSettings["thinking"], "off" | undefined>): "low" | "medium" | "high" {
  if (typeof thinking === "string") return thinking;
  return thinking <= THINKING_BUDGETS.low ? "low" : thinking <= THINKING_BUDGETS.medium ? "medium" : "high";
}

import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { ModelSettings } from "./types.js";
import type { Price } from "./usage.js";

export const PROVIDERS = ["openai-chat", "openai-responses", "anthropic"] as const;
export type Provider = (typeof PROVIDERS)[number];

export interface ModelOptions extends ModelSettings {
  readonly model: string;
  /** The wire format. Default `openai-chat`, or `anthropic` for a name that starts with `claude`. */
  readonly provider?: Provider;
  readonly baseUrl?: string;
  /** Several are used in rotation. Default `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, which may list several with commas. */
  readonly apiKey?: string | readonly string[];
  readonly headers?: Readonly<Record<string, string>>;
  /** Default 3. */
  readonly maxRetries?: number;
  /** How long the server may stay silent in one attempt. Default five minutes. */
  readonly timeoutMs?: number;
  readonly contextWindow?: number;
  /** Default: true for the hosted providers, false for a server at `baseUrl`. */
  readonly acceptsImages?: boolean;
  /** By model name. */
  readonly prices?: Readonly<Record<string, Price>>;
}

const count = z.number().int().positive();
const dollars = z.number().nonnegative();

const schema = z.strictObject({
  model: z.string().min(1),
  provider: z.enum(PROVIDERS).optional(),
  baseUrl: z
    .url({ protocol: /^https?$/, error: "expected an http or https URL", abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, "put credentials in apiKey or headers")
    .optional(),
  apiKey: z.union([z.string(), z.array(z.string())]).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  maxRetries: z.number().int().nonnegative().optional(),
  timeoutMs: count.max(2 ** 31 - 1).optional(),
  contextWindow: count.optional(),
  acceptsImages: z.boolean().optional(),
  prices: z
    .record(
      z.string(),
      z.strictObject({
        input: dollars,
        output: dollars,
        cacheRead: dollars.optional(),
        cacheWrite: dollars.optional(),
      }),
    )
    .optional(),
  temperature: z.number().nonnegative().optional(),
  maxOutputTokens: count.optional(),
  thinking: z.union([z.enum(["off", "low", "medium", "high"]), count]).optional(),
});

export interface Connection {
  readonly provider: Provider;
  readonly baseUrl: string | undefined;
  readonly keys: readonly string[];
}

function defaultProvider({ model, baseUrl }: ModelOptions): Provider {
  // Gateways serve Claude in OpenAI's format too, so with a base URL the name alone does not decide.
  const direct = baseUrl === undefined || Boolean(process.env.ANTHROPIC_API_KEY);
  return model.startsWith("claude") && direct ? "anthropic" : "openai-chat";
}

/** Checks the options, and fills in from the environment where to connect and with which keys. */
export function connectionOf(options: ModelOptions): Connection {
  const checked = schema.safeParse(options);
  if (!checked.success) {
    throw new StepgraphError("BAD_ARGUMENT", `Bad model options:\n${z.prettifyError(checked.error)}`);
  }
  const provider = options.provider ?? defaultProvider(options);
  const prefix = provider === "anthropic" ? "ANTHROPIC" : "OPENAI";
  const baseUrl = options.baseUrl ?? (process.env[`${prefix}_BASE_URL`] || undefined);
  const given = options.apiKey ?? process.env[`${prefix}_API_KEY`]?.split(",") ?? [];
  const keys = [...new Set([given].flat().map((key) => key.trim()))].filter(Boolean);
  if (keys.some((key) => /[^\x20-\x7e]/.test(key))) {
    throw new StepgraphError("BAD_ARGUMENT", "An API key holds a character that cannot be sent in a header.");
  }
  if (!keys.length && baseUrl === undefined) {
    const advice = `Set ${prefix}_API_KEY, or give the base URL of a local server.`;
    throw new StepgraphError("MODEL_AUTH", `There is no key for the model "${options.model}". ${advice}`);
  }
  return { provider, baseUrl, keys };
}

import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { ModelSettings } from "./types.js";
import type { Price } from "./usage.js";

export const PROVIDERS = ["openai-chat", "openai-responses", "anthropic"] as const;
export type Provider = (typeof PROVIDERS)[number];

/** What every model that is called over a network can be told. */
export interface CommonOptions extends ModelSettings {
  /** Default 3. */
  readonly maxRetries?: number;
  /** How long the server may stay silent in one attempt. Default five minutes. */
  readonly timeoutMs?: number;
  readonly contextWindow?: number;
  /** Default: false for a server at `baseUrl`, unless the model is a Claude, a GPT or a Gemini. */
  readonly acceptsImages?: boolean;
  /** By model name. */
  readonly prices?: Readonly<Record<string, Price>>;
}

export interface ModelOptions extends CommonOptions {
  readonly model: string;
  /** The wire format. Default `anthropic` for Claude, `openai-responses` for OpenAI's own service, else `openai-chat`. */
  readonly provider?: Provider;
  readonly baseUrl?: string;
  /** Several are used in rotation. Default `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, which may list several with commas. */
  readonly apiKey?: string | readonly string[];
  readonly headers?: Readonly<Record<string, string>>;
}

const count = z.number().int().positive();
const dollars = z.number().nonnegative();

export const commonSchema = z.strictObject({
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

const schema = commonSchema.extend({
  model: z.string().min(1),
  provider: z.enum(PROVIDERS).optional(),
  baseUrl: z
    .url({ protocol: /^https?$/, error: "expected an http or https URL", abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, "put credentials in apiKey or headers")
    .optional(),
  apiKey: z.union([z.string(), z.array(z.string())]).optional(),
  headers: z.record(z.string(), z.string()).optional(),
});

export function checkOptions(against: z.ZodType, options: unknown): void {
  const { error } = against.safeParse(options);
  if (error) throw new StepgraphError("BAD_ARGUMENT", `Bad model options:\n${z.prettifyError(error)}`);
}

export interface Connection {
  /** The name to send. */
  readonly model: string;
  readonly provider: Provider;
  readonly baseUrl: string | undefined;
  readonly keys: readonly string[];
}

export const isOpenAi = (baseUrl: string | undefined): boolean =>
  baseUrl === undefined || /(^|\.)api\.openai\.com$/.test(new URL(baseUrl).hostname);

const baseUrlIn = (prefix: string): string | undefined => {
  const url = process.env[`${prefix}_BASE_URL`] || undefined;
  if (url === undefined || URL.canParse(url)) return url;
  throw new StepgraphError("BAD_ARGUMENT", `${prefix}_BASE_URL is not a URL.`);
};

function defaultProvider({ model, baseUrl }: ModelOptions): Provider {
  // Gateways serve Claude in OpenAI's format too, so with a base URL the name alone does not decide.
  const direct = baseUrl === undefined || Boolean(process.env.ANTHROPIC_API_KEY);
  if (model.startsWith("claude") && direct) return "anthropic";
  const url = baseUrl ?? baseUrlIn("OPENAI");
  if (model.startsWith("anthropic/") && url === undefined) return "anthropic";
  return isOpenAi(url) ? "openai-responses" : "openai-chat";
}

/** Checks the options, and fills in from the environment where to connect and with which keys. */
export function connectionOf(options: ModelOptions): Connection {
  checkOptions(schema, options);
  const provider = options.provider ?? defaultProvider(options);
  const prefix = provider === "anthropic" ? "ANTHROPIC" : "OPENAI";
  const baseUrl = options.baseUrl ?? baseUrlIn(prefix);
  // A gateway needs the vendor in `vendor/model`. The vendor's own service does not know the name with it.
  const model = baseUrl === undefined ? options.model.replace(new RegExp(`^${prefix}/`, "i"), "") : options.model;
  const given = options.apiKey ?? process.env[`${prefix}_API_KEY`]?.split(",") ?? [];
  const keys = [...new Set([given].flat().map((key) => key.trim()))].filter(Boolean);
  if (keys.some((key) => /[^\x20-\x7e]/.test(key))) {
    throw new StepgraphError("BAD_ARGUMENT", "An API key holds a character that cannot be sent in a header.");
  }
  if (!keys.length && baseUrl === undefined) {
    const advice = `Set ${prefix}_API_KEY, or give the base URL of a local server.`;
    throw new StepgraphError("MODEL_AUTH", `There is no key for the model "${options.model}". ${advice}`);
  }
  return { model, provider, baseUrl, keys };
}

import { type Command, InvalidArgumentError, Option } from "commander";
import { StepgraphError } from "../base/errors.js";
import { PROVIDERS, type Provider } from "../models/options.js";
import { createModel } from "../models/remote.js";
import type { Model } from "../models/types.js";
import type { Price } from "../models/usage.js";
import { positiveNumber } from "./options.js";

export interface ModelFlags {
  readonly model?: string;
  readonly baseUrl?: string;
  readonly provider?: Provider;
  readonly contextWindow?: number;
  readonly maxOutputTokens?: number;
  readonly modelTimeout?: number;
  readonly inputPrice?: number;
  readonly outputPrice?: number;
  readonly cacheReadPrice?: number;
  readonly cacheWritePrice?: number;
}

function dollars(text: string): number {
  if (!/^(\d+\.?\d*|\.\d+)$/.test(text)) throw new InvalidArgumentError("Give a number of dollars, such as 1.25.");
  return Number(text);
}

/** The flags of every command that calls a model. Keys come only from the environment, since others can read flags. */
export function addModelOptions(command: Command): Command {
  return command
    .option("--model <name>", "the model to ask; its key comes from OPENAI_API_KEY or ANTHROPIC_API_KEY")
    .option("--base-url <url>", "a compatible server, such as http://127.0.0.1:8080/v1")
    .addOption(new Option("--provider <format>", "the server's wire format").choices(PROVIDERS))
    .option("--context-window <tokens>", "the size of the model's window", Number)
    .option("--max-output-tokens <tokens>", "the longest reply", Number)
    .option("--model-timeout <seconds>", "how long the server may stay silent (default: 300)", positiveNumber)
    .option("--input-price <dollars>", "the price of a million input tokens, in place of the list price", dollars)
    .option("--output-price <dollars>", "the price of a million output tokens", dollars)
    .option("--cache-read-price <dollars>", "the price of a million cached tokens (default: as input)", dollars)
    .option("--cache-write-price <dollars>", "the price of caching a million tokens (default: as input)", dollars);
}

function priceOf(flags: ModelFlags): Price | undefined {
  const { inputPrice: input, outputPrice: output, cacheReadPrice: cacheRead, cacheWritePrice: cacheWrite } = flags;
  if (input !== undefined && output !== undefined) return { input, output, cacheRead, cacheWrite };
  if ((input ?? output ?? cacheRead ?? cacheWrite) === undefined) return undefined;
  throw new StepgraphError("BAD_ARGUMENT", "A price needs both --input-price and --output-price.");
}

/** `undefined` when the flags name neither a model nor a server. */
export function modelFromOptions(flags: ModelFlags): Model | undefined {
  const { model, baseUrl, provider, contextWindow, maxOutputTokens, modelTimeout } = flags;
  if (model === undefined && baseUrl === undefined) return undefined;
  // A local server that holds one model answers to any name.
  const name = model ?? "default";
  const price = priceOf(flags);
  return createModel({
    model: name,
    baseUrl,
    provider,
    contextWindow,
    maxOutputTokens,
    timeoutMs: modelTimeout && Math.ceil(modelTimeout * 1000),
    prices: price && { [name]: price },
  });
}

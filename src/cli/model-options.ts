import { type Command, Option } from "commander";
import { PROVIDERS, type Provider } from "../models/options.js";
import { createModel } from "../models/remote.js";
import type { Model } from "../models/types.js";

export interface ModelFlags {
  readonly model?: string;
  readonly baseUrl?: string;
  readonly provider?: Provider;
  readonly contextWindow?: number;
  readonly maxOutputTokens?: number;
}

/** The flags of every command that calls a model. Keys come only from the environment, since others can read flags. */
export function addModelOptions(command: Command): Command {
  return command
    .option("--model <name>", "the model to ask; its key comes from OPENAI_API_KEY or ANTHROPIC_API_KEY")
    .option("--base-url <url>", "a compatible server, such as http://127.0.0.1:8080/v1")
    .addOption(new Option("--provider <format>", "the server's wire format").choices(PROVIDERS))
    .option("--context-window <tokens>", "the size of the model's window", Number)
    .option("--max-output-tokens <tokens>", "the longest reply", Number);
}

/** `undefined` when the flags name neither a model nor a server. */
export function modelFromOptions(flags: ModelFlags): Model | undefined {
  const { model, baseUrl, provider, contextWindow, maxOutputTokens } = flags;
  if (model === undefined && baseUrl === undefined) return undefined;
  // A local server that holds one model answers to any name.
  return createModel({ model: model ?? "default", baseUrl, provider, contextWindow, maxOutputTokens });
}

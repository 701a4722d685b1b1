import OpenAI from "openai";
import type { ModelRequest } from "../types.js";
import { sdkOptions } from "./http.js";
import { effortOf, type WireCall } from "./wire.js";

export function openAiClient(call: WireCall): OpenAI {
  const options = sdkOptions(call, "Authorization", /\/(chat\/completions|responses)\/?$/);
  // Azure's versioned API takes a key in a header of its own. A token, which has dots, is sent only as a bearer.
  const isAzureKey = "api-version" in options.defaultQuery && call.apiKey && !call.apiKey.includes(".");
  const defaultHeaders = { ...(isAzureKey && { "api-key": call.apiKey }), ...options.defaultHeaders };
  return new OpenAI({ ...options, defaultHeaders, adminAPIKey: null });
}

export const reasoningEffort = ({ thinking }: ModelRequest) =>
  thinking === undefined ? undefined : thinking === "off" ? ("none" as const) : effortOf(thinking);

/** Neither OpenAI format can mark a tool's result as an error, so the text says it. */
export const resultText = (text: string, isError: boolean | undefined): string =>
  isError && !/^error\b/i.test(text) ? `Error: ${text}` : text;

import OpenAI from "openai";
import type { ModelRequest } from "../types.js";
import { effortOf, sdkOptions, type WireCall } from "./wire.js";

export const openAiClient = (call: WireCall): OpenAI =>
  new OpenAI({ ...sdkOptions(call, "Authorization"), baseURL: call.baseUrl, adminAPIKey: null });

export const reasoningEffort = ({ thinking }: ModelRequest) =>
  thinking === undefined ? undefined : thinking === "off" ? ("none" as const) : effortOf(thinking);

/** Neither OpenAI format can mark a tool's result as an error, so the text says it. */
export const resultText = (text: string, isError: boolean | undefined): string =>
  isError && !/^error\b/i.test(text) ? `Error: ${text}` : text;

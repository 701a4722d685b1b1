// A model and its calls, as the attributes of OpenTelemetry's GenAI conventions.
import type { Attributes } from "@opentelemetry/api";
import type { Model, ModelReply, ModelRequest } from "../../models/types.js";

/** Where the conventions' name for a provider is not the catalog's. */
const PROVIDER_NAMES: Readonly<Record<string, string>> = {
  aws: "aws.bedrock",
  azure: "azure.ai.openai",
  google: "gcp.gemini",
  mistral: "mistral_ai",
  "x-ai": "x_ai",
};
const FINISH_REASONS = { end: "stop", "tool-calls": "tool_call", length: "length" };

function providerName({ provider, service }: Model): string {
  if (/vertex/.test(provider) || service?.address?.endsWith("aiplatform.googleapis.com")) return "gcp.vertex_ai";
  // A server that we do not know is named after the API that it speaks.
  const vendor = service?.vendor ?? provider.replace(/^openai-(chat|responses)$/, "openai");
  return PROVIDER_NAMES[vendor] ?? vendor;
}

export const modelAttributes = (model: Model): Attributes => ({
  "gen_ai.provider.name": providerName(model),
  "gen_ai.request.model": model.name,
});

export const requestAttributes = (model: Model, request: ModelRequest): Attributes => ({
  "gen_ai.operation.name": "chat",
  ...modelAttributes(model),
  "gen_ai.request.max_tokens": request.maxOutputTokens,
  "gen_ai.request.temperature": request.temperature,
  "gen_ai.output.type": request.outputSchema && "json",
  "server.address": model.service?.address,
  "server.port": model.service?.port,
});

export const replyAttributes = ({ model, requestId, stopReason, usage }: ModelReply): Attributes => ({
  "gen_ai.response.model": model,
  "gen_ai.response.id": requestId,
  "gen_ai.response.finish_reasons": [FINISH_REASONS[stopReason]],
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
  "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
});

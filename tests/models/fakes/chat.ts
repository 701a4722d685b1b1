// The providers that speak Chat Completions.
import { isDeepStrictEqual } from "node:util";
import { type Content, RENDERERS, type Rendered } from "../../support/model-wire.js";
import { combinesAtTop, type Fake, type Json } from "./server.js";

export const openAiError = (message: string) => ({ error: { message, type: "invalid_request_error" } });

const functionsOf = (body: Json): Json[] => (body.tools ?? []).map((tool: Json) => tool.function);
const repliesIn = (body: Json): Json[] => body.messages.filter((message: Json) => message.role === "assistant");

/** `extra` are the fields that the provider takes on a message or a call, beyond OpenAI's. */
function* chatFaults({ messages }: Json, ...extra: string[]): Iterable<string> {
  const known = ["role", "content", "tool_calls", "tool_call_id", "id", "type", "function", ...extra];
  for (const [at, message] of messages.entries()) {
    const calls: Json[] = message.tool_calls ?? [];
    const unknown = [message, ...calls].flatMap(Object.keys).find((name) => !known.includes(name));
    if (unknown) yield `messages[${at}]: property '${unknown}' is unsupported`;
    if (calls.some(({ id }, index) => messages[at + 1 + index]?.tool_call_id !== id)) {
      yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.";
    }
    if (message.role === "tool" && typeof message.content !== "string") yield "A tool message holds only text.";
    if (message.role === "assistant" && !message.content && !calls.length) yield "A message must not be empty.";
  }
}

export function* openAiFaults(body: Json, functions: Json[]): Iterable<string> {
  if ("temperature" in body) yield "Unsupported parameter: 'temperature' is not supported with this model.";
  if ("max_tokens" in body) {
    yield "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
  }
  if (/"data:image\/(?!png|jpeg|gif|webp)/.test(JSON.stringify(body))) yield "You uploaded an unsupported image.";
  for (const { name, parameters } of functions) {
    if (!combinesAtTop(parameters)) continue;
    yield `Invalid schema for function '${name}': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`;
  }
}

/** The reply, with more fields on its message. In a stream they come first, as these deltas. */
function withFields(rendered: Rendered, fields: object, deltas: object[]): Rendered {
  Object.assign((rendered.whole as Json).choices[0].message, fields);
  return { ...rendered, events: [...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })), ...rendered.events] };
}

function render(reply: Content, serial: number, body: Json): Rendered {
  const limit = body.max_tokens ?? body.max_completion_tokens ?? Infinity;
  const words = reply.text?.split(" ") ?? [];
  const cut = words.length > limit && ({ text: words.slice(0, limit).join(" "), stopReason: "length" } as const);
  return RENDERERS["openai-chat"]({ ...reply, ...cut }, serial, body);
}

const common = { route: "/v1/chat/completions", errorBody: openAiError, render };

export const openAiChat: Fake = {
  ...common,
  name: "OpenAI Chat Completions",
  options: { model: "gpt-5.6", provider: "openai-chat", baseUrl: "/v1" },
  *faults({ body }) {
    if (body.tools && body.reasoning_effort !== "none") {
      yield `Function tools with reasoning_effort are not supported for ${body.model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`;
    }
    yield* openAiFaults(body, functionsOf(body));
    yield* chatFaults(body);
  },
};

export const azure: Fake = {
  ...common,
  name: "Azure",
  route: "/openai/deployments/mine/chat/completions?api-version=2025-04-01-preview",
  options: { model: "gpt-5", baseUrl: "/openai/deployments/mine?api-version=2025-04-01-preview" },
  *faults({ body, headers }) {
    if (!headers["api-key"]) yield "Access denied due to missing subscription key.";
    yield* openAiFaults(body, functionsOf(body));
    yield* chatFaults(body);
  },
};

const signatureOf = (id: string) => ({ google: { thought_signature: `signed-${id}` } });

export const gemini: Fake = {
  name: "Gemini",
  route: "/v1beta/openai/chat/completions",
  options: { model: "gemini-3-flash-preview", baseUrl: "/v1beta/openai/" },
  errorBody: (message) => [{ error: { code: 400, message, status: "INVALID_ARGUMENT" } }],
  *faults({ body }) {
    yield* chatFaults(body, "extra_content");
    for (const call of repliesIn(body).flatMap((message) => message.tool_calls?.[0] ?? [])) {
      const signature = call.extra_content?.google?.thought_signature;
      if (!signature) yield "Function call is missing a thought_signature in functionCall parts.";
      else if (signature !== `signed-${call.id}` && signature !== "skip_thought_signature_validator") {
        yield "Corrupted thought signature.";
      }
    }
  },
  render(reply, serial, body) {
    const { whole, events } = render(reply, serial, body) as Json;
    const streamed = events.find((event: Json) => event.choices?.[0]?.delta.tool_calls)?.choices[0].delta;
    // Only the first call of a reply is signed.
    for (const first of [whole.choices[0].message, streamed].flatMap((piece) => piece?.tool_calls?.[0] ?? [])) {
      first.extra_content = signatureOf(first.id);
    }
    return { whole, events };
  },
};

const detail = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 };
const ENCRYPTED = { type: "reasoning.encrypted", data: "sealed", index: 1 };
const DETAILS = [{ ...detail, text: "Let me see.", signature: "signed" }, ENCRYPTED];

export const openRouter: Fake = {
  name: "OpenRouter",
  route: "/api/v1/chat/completions",
  options: { model: "anthropic/claude-opus-5.5", baseUrl: "/api/v1" },
  errorBody(message) {
    const raw = JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } });
    return { error: { code: 400, message: "Provider returned error", metadata: { raw, provider_name: "Anthropic" } } };
  },
  *faults({ body }) {
    yield* chatFaults(body, "reasoning", "reasoning_details");
    const at = functionsOf(body).findIndex(({ parameters }) => combinesAtTop(parameters));
    if (at >= 0) yield `tools.${at}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf`;
    if (repliesIn(body).some((message) => !isDeepStrictEqual(message.reasoning_details, DETAILS))) {
      yield "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.";
    }
  },
  render: (reply, serial, body) =>
    withFields(render(reply, serial, body), { reasoning: "Let me see.", reasoning_details: DETAILS }, [
      ...["Let me ", "see."].map((text) => ({ reasoning: text, reasoning_details: [{ ...detail, text }] })),
      { reasoning: null, reasoning_details: [{ ...detail, signature: "signed" }] },
      { reasoning_details: [ENCRYPTED] },
    ]),
};

export const deepSeek: Fake = {
  ...common,
  name: "DeepSeek",
  options: { model: "deepseek-v4-pro", baseUrl: "/v1" },
  *faults({ body }) {
    yield* chatFaults(body, "reasoning_content");
    if (JSON.stringify(body).includes('"image_url"')) {
      yield "Failed to deserialize the JSON body into the target type: unknown variant `image_url`, expected `text`";
    }
    if (repliesIn(body).some((message) => typeof message.reasoning_content !== "string")) {
      yield "The `reasoning_content` in the thinking mode must be passed back to the API.";
    }
  },
  render: (reply, serial, body) => render({ ...reply, reasoning: "Let me see." }, serial, body),
};

export const ollama: Fake = {
  ...common,
  name: "Ollama",
  options: { model: "qwen3:8b", baseUrl: "/v1" },
  faults: ({ body }) => chatFaults(body, "reasoning"),
  render: (reply, serial, { max_completion_tokens: _ignored, ...body }) =>
    withFields(render(reply, serial, body), { reasoning: "So so" }, [{ reasoning: "So " }, { reasoning: "so" }]),
};

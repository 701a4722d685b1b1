import { createHash } from "node:crypto";
import { RENDERERS } from "../../support/model-wire.js";
import { sideOf } from "./images.js";
import { combinesAtTop, type Fake, type Json } from "./server.js";

/** The model always thinks, and takes this many tokens for it. */
const THINKING_TOKENS = 12_000;

const unmarked = (value: unknown) => JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item));

/** For each message, and for the reply to come, a hash of all that stands before it. */
function prefixesOf({ system, tools, messages }: Json): string[] {
  const hash = createHash("sha256").update(unmarked([system, tools]));
  return [hash.copy().digest("hex"), ...messages.map((one: Json) => hash.update(unmarked(one)).copy().digest("hex"))];
}

function* imageFaults(blocks: Json[]): Iterable<string> {
  const images = blocks
    .flatMap((block) => (block.type === "tool_result" && Array.isArray(block.content) ? block.content : [block]))
    .filter((block) => block.type === "image");
  if (images.length > 100) yield `too many images and documents: ${images.length} + 0 > 100`;
  for (const { source } of images) {
    if (!/^image\/(jpeg|png|gif|webp)$/.test(source.media_type)) {
      yield "image.source.base64.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'";
    }
    const side = sideOf(source.data);
    if (side === undefined) yield "Could not process image";
    else if (source.media_type !== "image/png")
      yield `Image does not match the provided media type ${source.media_type}`;
    else if (side > 8000) yield "At least one of the image dimensions exceed max allowed size: 8000 pixels";
    else if (side > 2000 && images.length > 20) {
      yield "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels";
    }
  }
}

function* messageFaults({ role, content }: Json, before: Json, prefix: string): Iterable<string> {
  const calls = (before?.content ?? []).filter((block: Json) => block.type === "tool_use");
  if (calls.some(({ id }: Json, at: number) => content[at]?.tool_use_id !== id)) {
    yield "`tool_use` ids were found without `tool_result` blocks immediately after";
  }
  if (role === before?.role || !content.length) yield "roles must alternate, and content must not be empty";
  if (content.at(-1)?.type === "thinking") yield "The final block in an assistant message cannot be `thinking`.";
  for (const block of content) {
    if (block.type === "text" && !block.text.trim()) yield "text content blocks must contain non-whitespace text";
    if (block.type === "thinking" && block.signature !== prefix) {
      yield 'Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".';
    }
    if (block.is_error && !block.content.length) yield "tool_result: content cannot be empty if `is_error` is true";
    if (block.is_error && Array.isArray(block.content) && block.content.some((part: Json) => part.type !== "text")) {
      yield "tool_result: all content must be type `text` if `is_error` is true";
    }
  }
}

export const anthropic: Fake = {
  name: "Anthropic",
  route: "/v1/messages",
  options: { model: "claude-opus-5-5", provider: "anthropic", baseUrl: "/v1" },
  errorBody: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),

  *faults({ body }) {
    if ("temperature" in body) yield "`temperature` is deprecated for this model.";
    if (body.thinking && body.thinking.type !== "adaptive") {
      yield `"thinking.type.${body.thinking.type}" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`;
    }
    if (body.max_tokens > 128_000) yield `max_tokens: ${body.max_tokens} > 128000, which is the maximum allowed`;
    if (JSON.stringify(body).split('"cache_control"').length > 5) {
      yield "A maximum of 4 blocks with cache_control may be provided.";
    }
    for (const [at, tool] of (body.tools ?? []).entries()) {
      if (combinesAtTop(tool.input_schema)) {
        yield `tools.${at}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
      }
      if (Object.keys(tool.input_schema.properties ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key))) {
        yield `tools.${at}.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`;
      }
    }
    yield* imageFaults(body.messages.flatMap((message: Json) => message.content));
    const prefixes = prefixesOf(body);
    for (const [at, message] of body.messages.entries()) {
      for (const fault of messageFaults(message, body.messages[at - 1], prefixes[at]!))
        yield `messages.${at}: ${fault}`;
    }
  },

  render(reply, serial, body) {
    const said = body.max_tokens > THINKING_TOKENS ? reply : ({ model: reply.model, stopReason: "length" } as const);
    const usage = reply.usage ?? { input: Math.ceil(JSON.stringify(body).length / 4), output: 50 };
    const rendered = RENDERERS.anthropic({ ...said, usage, reasoning: "Let me see." }, serial);
    return JSON.parse(JSON.stringify(rendered).replaceAll(`sealed-${serial}`, prefixesOf(body).at(-1)!));
  },
};

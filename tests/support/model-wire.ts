// What each provider's server sends for a reply, whole or as a stream of events.

export interface Content {
  readonly text?: string;
  readonly reasoning?: string;
  /** A string for `arguments` is sent as it is, and may be malformed. */
  readonly toolCalls?: readonly { readonly name: string; readonly arguments?: unknown; readonly id?: string }[];
  readonly stopReason?: "length" | "refusal";
  /** `input` includes `cached`. `null` leaves usage out. Default: a token for every four characters. */
  readonly usage?: { readonly input: number; readonly output: number; readonly cached?: number } | null;
  /** `null` leaves the name out. Default: the one asked for. */
  readonly model?: string | null;
}

export interface Rendered {
  readonly whole: object;
  readonly events: readonly (object | string)[];
}

const pieces = (text = "") => text.match(/.{1,8}/gsu) ?? [];

const callsOf = ({ toolCalls = [] }: Content, serial: number) =>
  toolCalls.map(({ id, name, arguments: given }, index) => ({
    id: id ?? `call_${serial}_${index}`,
    name,
    json: typeof given === "string" ? given : JSON.stringify(given ?? {}),
  }));

function chat(reply: Content, serial: number, body: { stream_options?: { include_usage?: boolean } }): Rendered {
  const calls = callsOf(reply, serial);
  const refused = reply.stopReason === "refusal";
  const finish_reason = reply.stopReason === "length" ? "length" : calls.length ? "tool_calls" : "stop";
  const head = { id: `chatcmpl-${serial}`, created: 0, model: reply.model ?? undefined };
  const usage = reply.usage && {
    prompt_tokens: reply.usage.input,
    completion_tokens: reply.usage.output,
    total_tokens: reply.usage.input + reply.usage.output,
    prompt_tokens_details: { cached_tokens: reply.usage.cached ?? 0 },
  };
  const field = refused ? "refusal" : "content";
  const message = {
    role: "assistant",
    content: null,
    [field]: reply.text ?? null,
    reasoning_content: reply.reasoning,
    tool_calls: calls.length
      ? calls.map(({ id, name, json }) => ({ id, type: "function", function: { name, arguments: json } }))
      : undefined,
  };
  const deltas = [
    { role: "assistant" },
    ...pieces(reply.reasoning).map((text) => ({ reasoning_content: text })),
    ...pieces(reply.text).map((text) => ({ [field]: text })),
    ...calls.flatMap(({ id, name, json }, index) => [
      { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] },
      ...pieces(json).map((text) => ({ tool_calls: [{ index, function: { arguments: text } }] })),
    ]),
  ];
  const chunk = (rest: object) => ({ ...head, object: "chat.completion.chunk", ...rest });
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    events: [
      ...deltas.map((delta) => chunk({ choices: [{ index: 0, delta, finish_reason: null }] })),
      chunk({ choices: [{ index: 0, delta: {}, finish_reason }] }),
      ...(usage && body.stream_options?.include_usage ? [chunk({ choices: [], usage })] : []),
      "[DONE]",
    ],
  };
}

function responses(reply: Content, serial: number): Rendered {
  const { text, reasoning } = reply;
  const part = reply.stopReason === "refusal" ? { type: "refusal", refusal: text } : { type: "output_text", text };
  const summary = [{ type: "summary_text", text: reasoning }];
  const status = reply.stopReason === "length" ? "incomplete" : "completed";
  const whole = {
    id: `resp_${serial}`,
    object: "response",
    model: reply.model ?? undefined,
    status,
    incomplete_details: status === "incomplete" ? { reason: "max_output_tokens" } : null,
    output: [
      ...(reasoning ? [{ type: "reasoning", id: `rs_${serial}`, summary, encrypted_content: `sealed-${serial}` }] : []),
      ...(text ? [{ type: "message", id: `msg_${serial}`, role: "assistant", content: [part] }] : []),
      ...callsOf(reply, serial).map(({ id, name, json }) => ({
        type: "function_call",
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: json,
      })),
    ],
    usage: reply.usage && {
      input_tokens: reply.usage.input,
      output_tokens: reply.usage.output,
      input_tokens_details: { cached_tokens: reply.usage.cached ?? 0 },
    },
  };
  return {
    whole,
    events: [
      { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: null } },
      ...pieces(reasoning).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
      ...pieces(text).map((delta) => ({ type: `response.${part.type}.delta`, delta })),
      { type: `response.${status}`, response: whole },
    ],
  };
}

function anthropic(reply: Content, serial: number): Rendered {
  const { text, reasoning } = reply;
  const calls = callsOf(reply, serial);
  const signature = `sealed-${serial}`;
  const blocks: { whole: object; start: object; deltas: object[] }[] = [];
  if (reasoning) {
    blocks.push({
      whole: { type: "thinking", thinking: reasoning, signature },
      start: { type: "thinking", thinking: "", signature: "" },
      deltas: [
        ...pieces(reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature },
      ],
    });
  }
  if (text) {
    const deltas = pieces(text).map((piece) => ({ type: "text_delta", text: piece }));
    blocks.push({ whole: { type: "text", text }, start: { type: "text", text: "" }, deltas });
  }
  for (const { id, name, json } of calls) {
    let input: unknown = json;
    try {
      input = JSON.parse(json);
    } catch {}
    const deltas = pieces(json).map((partial_json) => ({ type: "input_json_delta", partial_json }));
    const start = { type: "tool_use", id, name, input: {} };
    blocks.push({ whole: { ...start, input }, start, deltas });
  }
  const stop_reason =
    reply.stopReason === "length" ? "max_tokens" : (reply.stopReason ?? (calls.length ? "tool_use" : "end_turn"));
  const cached = reply.usage?.cached ?? 0;
  const usage = reply.usage && { input_tokens: reply.usage.input - cached, cache_read_input_tokens: cached };
  const output = reply.usage && { output_tokens: reply.usage.output };
  const head = { id: `msg_${serial}`, type: "message", role: "assistant", model: reply.model ?? undefined };
  return {
    whole: { ...head, content: blocks.map(({ whole }) => whole), stop_reason, usage: usage && { ...usage, ...output } },
    events: [
      { type: "message_start", message: { ...head, content: [], usage: usage && { ...usage, output_tokens: 1 } } },
      ...blocks.flatMap(({ start, deltas }, index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: output && { ...output, input_tokens: null } },
      { type: "message_stop" },
    ],
  };
}

export const RENDERERS = { "openai-chat": chat, "openai-responses": responses, anthropic };

// What is peculiar to each wire format.
import { describe, expect, test } from "vitest";
import type { ImagePart, Message } from "../../src/models/index.js";
import { PROVIDERS, startModelServer } from "../support/model-server.js";

const hello: Message[] = [{ role: "user", content: "Hello" }];
const image: ImagePart = { type: "image", mediaType: "image/png", data: "AAAA" };
const call = (id: string) => ({ type: "tool-call", id, name: "plot", arguments: {} }) as const;
const plots: Message[] = [
  { role: "user", content: [{ type: "text", text: "Like this" }, image] },
  { role: "assistant", content: [call("a"), call("b")] },
  { role: "tool", callId: "a", content: [{ type: "text", text: "drawn" }, image] },
  { role: "tool", callId: "b", content: "no ink", isError: true },
];
const onDelta = () => {};
const url = "data:image/png;base64,AAAA";

test.each(PROVIDERS)("%s leaves out the reasoning of another provider", async (provider) => {
  const server = await startModelServer(["Hi"]);
  const foreign = { type: "reasoning", text: "hmm", original: { provider: "other", block: { hmm: "hmm" } } } as const;
  await server.model(provider).generate({ messages: [...hello, { role: "assistant", content: [foreign, call("a")] }] });
  expect(server.requests[0]!.text).not.toContain("hmm");
});

test.each(PROVIDERS)("%s passes on what a listener throws, without a retry", async (provider) => {
  const server = await startModelServer(() => "Hi");
  const fault = new Error("my own bug");
  const throwing = () => {
    throw fault;
  };
  await expect(server.model(provider).generate({ messages: hello, onDelta: throwing })).rejects.toBe(fault);
  expect(server.requests).toHaveLength(1);
});

test("a long retry-after and a spent quota are errors at once", async () => {
  const server = await startModelServer([
    { status: 429, headers: { "retry-after": new Date(Date.now() + 3_600_000).toUTCString() } },
    { status: 429, code: "insufficient_quota", message: "You exceeded your current quota." },
  ]);
  const error = await server
    .model()
    .generate({ messages: hello })
    .catch((thrown) => thrown);
  expect(error.category).toBe("rate-limit");
  expect(error.retryAfterMs).toBeGreaterThan(3_000_000);
  await expect(server.model().generate({ messages: hello })).rejects.toThrow(/current quota/);
  expect(server.requests).toHaveLength(2);
});

describe("Chat Completions", () => {
  test("a compatible server gets max_tokens, and a tool's images follow all the results", async () => {
    const server = await startModelServer(["Hi"]);
    await server.model("openai-chat", { maxOutputTokens: 99, thinking: "low" }).generate({ messages: plots });
    const { messages, ...rest } = server.requests[0]!.body;
    expect(rest).toEqual({ model: "test-model", max_tokens: 99, reasoning_effort: "low" });
    expect(messages.slice(2)).toMatchObject([
      { role: "tool", tool_call_id: "a", content: "drawn" },
      { role: "tool", tool_call_id: "b", content: "Error: no ink" },
      { role: "user", content: [{ type: "text" }, { type: "image_url", image_url: { url } }] },
    ]);
  });

  test("a server that refuses max_tokens gets its newer name", async () => {
    const server = await startModelServer([{ status: 400, message: "Unsupported parameter: 'max_tokens'" }, "Hi"]);
    await server.model().generate({ messages: hello, maxOutputTokens: 9 });
    expect(server.requests[1]!.body.max_completion_tokens).toBe(9);
  });

  test.each([
    ["no index", [{ id: "x" }, {}, { id: "y" }]],
    ["one index", [{ id: "x", index: 0 }, { index: 0 }, { id: "y", index: 0 }]],
    ["no index and no id", [{}, {}, {}]],
  ])("a local server's tool calls with %s stay apart, whatever its finish reason", async (_what, heads) => {
    const bodies = [{ name: "f", arguments: '{"n":' }, { arguments: "1}" }, { name: "g", arguments: { n: 2 } }];
    const events = [
      { choices: [{ delta: { reasoning: "Both." } }] },
      ...bodies.map((body, at) => ({ choices: [{ delta: { tool_calls: [{ ...heads[at], function: body }] } }] })),
      { choices: [{ delta: {}, finish_reason: "stop" }] },
    ];
    const reply = await (await startModelServer([{ events }])).model().generate({ messages: hello, onDelta });
    expect(reply.stopReason).toBe("tool-calls");
    expect(reply.message.content).toMatchObject([
      { type: "reasoning", text: "Both." },
      { name: "f", arguments: { n: 1 } },
      { name: "g", arguments: { n: 2 } },
    ]);
    expect(new Set(reply.toolCalls.map(({ id }) => id)).size).toBe(2);
  });

  test("a server that ignores `stream` still gives deltas", async () => {
    const server = await startModelServer([{ raw: { choices: [{ message: { content: "All at once" } }] } }]);
    let text = "";
    await server.model().generate({ messages: hello, onDelta: (delta) => (text += "text" in delta ? delta.text : "") });
    expect(text).toBe("All at once");
  });
});

describe("Responses", () => {
  test("nothing is stored, tools are flat and outputs pair by call_id", async () => {
    const server = await startModelServer(["Hi"]);
    const tools = [{ name: "plot", description: "Draws.", parameters: { type: "object" } }];
    await server.model("openai-responses").generate({ messages: plots, tools, thinking: 20_000, maxOutputTokens: 99 });
    const { body } = server.requests[0]!;
    expect(body).toMatchObject({ store: false, tools, reasoning: { effort: "high" }, max_output_tokens: 99 });
    expect(body.input.slice(3)).toMatchObject([
      { type: "function_call_output", call_id: "a", output: [{ text: "drawn" }, { image_url: url }] },
      { type: "function_call_output", call_id: "b", output: "Error: no ink" },
    ]);
  });

  test("a stream that ends in response.failed is an error of the right category", async () => {
    const error = { code: "context_length_exceeded", message: "Too much." };
    const server = await startModelServer([{ events: [{ type: "response.failed", response: { error, output: [] } }] }]);
    await expect(server.model("openai-responses").generate({ messages: hello, onDelta })).rejects.toMatchObject({
      category: "context-too-long",
    });
  });
});

describe("Anthropic", () => {
  test("the results open the next user turn, with their images", async () => {
    const server = await startModelServer(["Hi"]);
    const messages = plots.toSpliced(3, 0, { role: "user", content: "Hurry" });
    await server.model("anthropic").generate({ messages });
    expect(server.requests[0]!.body.messages[2].content).toMatchObject([
      { tool_use_id: "a", content: [{ text: "drawn" }, { source: { media_type: "image/png", data: "AAAA" } }] },
      { tool_use_id: "b", is_error: true },
      { text: "Hurry" },
    ]);
  });

  test("of many cache marks, the system prompt's and the last three are sent", async () => {
    const server = await startModelServer(["Hi"]);
    const messages = [..."abcdef"].map((content) => ({ role: "user", content, cache: true }) as const);
    await server.model("anthropic").generate({ system: "s", cacheSystem: true, messages });
    const { system, messages: turns } = server.requests[0]!.body;
    const marked = [...system, ...turns[0].content].filter((block) => block.cache_control);
    expect(marked.map((block) => block.text)).toEqual(["s", "d", "e", "f"]);
  });

  test.each([
    [4000, '"thinking.type.enabled" is not supported. Use "thinking.type.adaptive".', ["enabled", "adaptive"]],
    ["low", "adaptive thinking is not supported on this model", ["adaptive", "enabled"]],
  ] as const)("thinking of %s takes the form that the model accepts", async (thinking, message, forms) => {
    const server = await startModelServer([{ status: 400, message }, "Hi"]);
    await server.model("anthropic", { thinking }).generate({ messages: hello });
    expect(server.requests.map(({ body }) => body.thinking.type)).toEqual(forms);
  });

  test("a paused turn goes on, and redacted thinking goes back unchanged", async () => {
    const content = [
      { type: "redacted_thinking", data: "sealed" },
      { type: "text", text: "One. " },
    ];
    const paused = { content, stop_reason: "pause_turn", usage: { input_tokens: 5, output_tokens: 2 } };
    const server = await startModelServer([{ raw: paused }, { text: "Two.", usage: { input: 7, output: 1 } }]);
    const reply = await server.model("anthropic").generate({ messages: hello });
    expect(reply).toMatchObject({ text: "One. Two.", stopReason: "end", usage: { inputTokens: 12, outputTokens: 3 } });
    expect(server.requests[1]!.body.messages[1]).toEqual({ role: "assistant", content });
  });

  test("an overload inside a stream is retried", async () => {
    const events = [{ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }];
    const server = await startModelServer([{ events }, "Hi"]);
    expect((await server.model("anthropic").generate({ messages: hello, onDelta })).text).toBe("Hi");
  });
});

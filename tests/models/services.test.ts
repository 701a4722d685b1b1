// Reaching a service: which format, which URL, at what price, and what its errors say.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createModel, type Message } from "../../src/models/index.js";
import { PROVIDERS, startModelServer } from "../support/model-server.js";
import { azure, gemini, ollama } from "./fakes/chat.js";
import { startFake } from "./fakes/server.js";

const messages: Message[] = [{ role: "user", content: "Hello" }];

test.each([
  [{ model: "gpt-5.6" }, "openai-responses", "gpt-5.6", "openai"],
  [{ model: "gpt-5.6", provider: "openai-chat" }, "openai-chat", "gpt-5.6", "openai"],
  [{ model: "gpt-5.6", baseUrl: "https://api.openai.com/v1" }, "openai-responses", "gpt-5.6", "openai"],
  [{ model: "openai/gpt-5.6" }, "openai-responses", "gpt-5.6", "openai"],
  [{ model: "anthropic/claude-opus-5" }, "anthropic", "claude-opus-5", "anthropic"],
  [{ model: "openai/gpt-5.6", baseUrl: "https://openrouter.ai/api/v1" }, "openai-chat", "openai/gpt-5.6", "openrouter"],
  [{ model: "gpt-5.6", baseUrl: "http://127.0.0.1:1/v1" }, "openai-chat", "gpt-5.6", undefined],
] as const)("%j is spoken to as %s", (options, provider, name, vendor) => {
  for (const name of ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"]) vi.stubEnv(name, "");
  expect(createModel({ ...options, apiKey: "unused" })).toMatchObject({ provider, name, service: { vendor } });
});

test.each([
  ["gpt-5.6", true, 1_000_000],
  ["openai/gpt-5.6", true, 1_000_000],
  ["anthropic/claude-opus-5.5", true, 1_000_000],
  ["models/gemini-3-flash-preview", true, 1_000_000],
  ["gemini-3-pro-preview", true, 1_000_000],
  ["deepseek-v4-pro", true, 1_000_000],
  ["claude-opus-5-unheard-of", false, 128_000],
  ["deepseek-r1:8b", false, 32_000],
  ["deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", false, 32_000],
])("at an unknown server, %s has a price: %s, and a window of about %i", async (name, priced, window) => {
  const server = await startModelServer([{ text: "Hi", usage: { input: 1000, output: 10, cached: 500 } }]);
  const model = server.model("openai-chat", { model: name });
  expect(((await model.generate({ messages })).usage.cost ?? 0) > 0).toBe(priced);
  expect(model.contextWindow / window).toBeCloseTo(1, 0.5);
});

test("a long prompt costs its higher rate", async () => {
  const server = await startModelServer(
    [100_000, 400_000].map((input) => ({ text: "Hi", usage: { input, output: 0 } })),
  );
  const cost = async () => (await server.model("openai-chat", { model: "gpt-5.6" }).generate({ messages })).usage.cost!;
  const short = await cost();
  expect(await cost()).toBeCloseTo(short * 8);
});

test("Azure takes the whole URL that its portal shows", async () => {
  const server = await startFake(azure, () => "Hi");
  const baseUrl = server.baseUrl.replace("?", "/chat/completions?");
  expect((await server.model({ baseUrl }).generate({ messages })).text).toBe("Hi");
});

test.each([ollama, azure])("$name keeps to the output limit", async (fake) => {
  const server = await startFake(fake, () => "one two three");
  expect(await server.model().generate({ messages, maxOutputTokens: 2 })).toMatchObject({ text: "one two" });
});

test.each([
  ["No such thing.", "bad-request"],
  ["API key not valid. Please pass a valid API key.", "auth"],
  ["The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", "context-too-long"],
])("Gemini's list of errors is read: %s", async (message, category) => {
  const server = await startFake({ ...gemini, faults: () => [message] }, () => "Hi");
  const failing = server.model().generate({ messages });
  await expect(failing).rejects.toMatchObject({ category, message: expect.stringContaining(message) });
});

describe.each([undefined, () => {}])("streamed: %s", (onDelta) => {
  test.each([{ error: { code: 502, message: "Upstream died." } }, {}])(
    "a reply that ends in an error with HTTP 200 is no answer: %j",
    async (more) => {
      const [half, end] = [{ content: "Half a sen" }, { finish_reason: "error", ...more }];
      const events = [{ choices: [{ delta: half }] }, { choices: [{ delta: {}, ...end }] }];
      const server = await startModelServer([onDelta ? { events } : { raw: { choices: [{ message: half, ...end }] } }]);
      const failing = server.model("openai-chat", { maxRetries: 0 }).generate({ messages, onDelta });
      await expect(failing).rejects.toMatchObject({ category: "unavailable" });
    },
  );

  test.each(PROVIDERS)("%s: the last call of a reply that was cut off is not to be run", async (provider) => {
    const toolCalls = [1, 2].map((id) => ({ name: "remove", arguments: { id } }));
    const server = await startModelServer([{ toolCalls, stopReason: "length" }]);
    const reply = await server.model(provider).generate({ messages, onDelta });
    expect(reply.toolCalls.map(({ malformed }) => malformed)).toEqual([undefined, '{"id":2}']);
  });
});

test("a slow server is waited for beyond the limit that Node's fetch has of its own", async () => {
  const server = await startModelServer(() => sleep(1600, "Hi"));
  // The first use of fetch sets up the dispatcher. One with a short limit stands in for the usual five minutes.
  await fetch("data:,");
  const key = Symbol.for("undici.globalDispatcher.1");
  const usual = Reflect.get(globalThis, key);
  Reflect.set(globalThis, key, new usual.constructor({ headersTimeout: 1 }));
  onTestFinished(() => void Reflect.set(globalThis, key, usual));
  const [plain, ...replies] = await Promise.all([
    fetch(`${server.url}/chat/completions`, { method: "POST", body: "{}" }).catch((error) => error.cause.code),
    ...PROVIDERS.map((provider) => server.model(provider, { maxRetries: 0 }).generate({ messages })),
  ]);
  expect([plain, ...replies.map(({ text }) => text)]).toEqual(["UND_ERR_HEADERS_TIMEOUT", "Hi", "Hi", "Hi"]);
});

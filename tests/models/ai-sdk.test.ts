// The AI SDK's own provider packages, against loopback servers.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { describe, expect, test } from "vitest";
import { fromAiSdk, type Message, type ModelDelta } from "../../src/models/index.js";
import { startModelServer } from "../support/model-server.js";
import { anthropic } from "./fakes/anthropic.js";
import { png } from "./fakes/images.js";
import { startFake } from "./fakes/server.js";

const hello: Message[] = [{ role: "user", content: "Hello" }];
const tools = [{ name: "add", description: "Adds.", parameters: { type: "object", properties: {} } }];
const claude = (baseURL: string) => createAnthropic({ baseURL, apiKey: "test-key" })("claude-opus-5-5");
const compatible = (baseURL: string) => createOpenAICompatible({ name: "mine", baseURL, includeUsage: true })("m");

describe.each([false, true])("streamed: %s", (stream) => {
  const onDelta = stream ? () => {} : undefined;

  test("signed thinking, calls, images and cache marks go both ways, and a refusal is repaired", async () => {
    const usage = { input: 1000, output: 50, cached: 400 };
    const toolCalls = [1, 2].map((a) => ({ name: "add", arguments: { a } }));
    const server = await startFake(anthropic, () => ({ text: "Adding now.", toolCalls, usage }));
    const model = fromAiSdk(claude(server.baseUrl));
    const deltas: ModelDelta[] = [];
    const request = { system: "Be brief.", cacheSystem: true, tools, onDelta };
    const reply = await model.generate({ ...request, messages: hello, onDelta: onDelta && ((d) => deltas.push(d)) });
    expect(reply).toMatchObject({ text: "Adding now.", toolCalls, stopReason: "tool-calls" });
    expect(reply.usage).toMatchObject({ inputTokens: 1000, cacheReadTokens: 400, cost: expect.closeTo(0.00348, 6) });
    expect(deltas.flatMap((delta) => (delta.type === "text" ? delta.text : [])).join("")).toBe(
      stream ? reply.text : "",
    );
    expect(model.contextWindow).toBe(1_000_000);

    const results = reply.toolCalls.map(({ id }) => ({ role: "tool", callId: id, content: [png(9)], isError: true }));
    const messages = JSON.parse(JSON.stringify([...hello, reply.message, ...results]));
    await model.generate({ ...request, messages });
    expect(server.refusals).toEqual([]);
    expect(JSON.stringify(server.accepted[1])).toMatch(/cache_control.*"thinking".*tool_result.*"image"/);
    expect((await model.generate({ ...request, system: "Other.", messages })).repairs).toMatchObject([
      { part: "reasoning" },
    ]);
  });

  test("a call that the output limit cut off is kept, as malformed", async () => {
    const server = await startModelServer([
      { toolCalls: [{ name: "add", arguments: '{"a": ' }], stopReason: "length" },
    ]);
    const reply = await fromAiSdk(compatible(server.url)).generate({ messages: hello, tools, onDelta });
    expect(reply).toMatchObject({ stopReason: "length", toolCalls: [{ name: "add", malformed: '{"a": ' }] });
  });

  test.each([
    ["rate-limit", { status: 429, headers: { "retry-after-ms": "0" } }, 2],
    ["auth", { status: 401 }, 1],
    ["context-too-long", { status: 400, code: "context_length_exceeded" }, 1],
  ] as const)("an error has its category, %s", async (category, reply, requests) => {
    const server = await startModelServer(() => reply);
    const model = fromAiSdk(compatible(server.url), { maxRetries: 1 });
    await expect(model.generate({ messages: hello, onDelta })).rejects.toMatchObject({ category });
    expect(server.requests).toHaveLength(requests);
  });

  test.each(["cut", "end", "hang"] as const)("a reply broken by %s is never taken as whole", async (fault) => {
    const server = await startModelServer(() => ({ text: "This long answer never reaches its end at all.", fault }));
    for (const provider of [claude, compatible]) {
      const model = fromAiSdk(provider(server.url), { maxRetries: 0, timeoutMs: fault === "hang" ? 100 : undefined });
      const { category } = await model.generate({ messages: hello, onDelta }).catch((error) => error);
      expect(["unavailable", "bad-reply", "timeout"]).toContain(category);
    }
  });
});

test("what is no language model is refused by name", () => {
  expect(() => fromAiSdk("google/gemini-3" as never)).toThrow(/not a name or a provider/);
  const old = Object.create(compatible("http://127.0.0.1:1"), { specificationVersion: { value: "v1" } });
  expect(() => fromAiSdk(old)).toThrow(/specification v1/);
});

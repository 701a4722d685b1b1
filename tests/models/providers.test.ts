// One suite over every wire format, streamed and not, through the real SDKs.
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import {
  generateObject,
  type Message,
  type ModelDelta,
  ModelError,
  type ModelRequest,
} from "../../src/models/index.js";
import { PROVIDERS, type ServerRequest, startModelServer } from "../support/model-server.js";

const hello: Message[] = [{ role: "user", content: "Hello" }];
const tools = [{ name: "add", description: "Adds.", parameters: { type: "object", properties: {} } }];
const now = { "retry-after-ms": "0" };
const keyOf = ({ headers }: ServerRequest) => headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", "");
const shown = (deltas: ModelDelta[], type: "text" | "reasoning") =>
  deltas.reduce((text, delta) => (delta.type === "restart" ? "" : delta.type === type ? text + delta.text : text), "");

describe.each(PROVIDERS.flatMap((provider) => [false, true].map((stream) => ({ provider, stream }))))(
  "$provider, streamed: $stream",
  ({ provider, stream }) => {
    const ask = (deltas: ModelDelta[] = []): ModelRequest => ({
      messages: hello,
      onDelta: stream ? (delta) => deltas.push(delta) : undefined,
    });

    test("a reply has its text, tokens, cost, provider, model and request id", async () => {
      const usage = { input: 1000, output: 50, cached: 400 };
      const server = await startModelServer([{ text: "Hi there, 世界 🌍!", usage, model: "test-model-2026-01-02" }]);
      const prices = { "test-model": { input: 2, output: 10, cacheRead: 0.5 } };
      const deltas: ModelDelta[] = [];
      const reply = await server.model(provider, { prices }).generate({ ...ask(deltas), system: "Be brief." });

      expect(reply).toMatchObject({
        text: "Hi there, 世界 🌍!",
        stopReason: "end",
        provider,
        model: "test-model-2026-01-02",
        requestId: "req_0",
        usage: { inputTokens: 1000, outputTokens: 50, cacheReadTokens: 400, cost: 0.0019 },
      });
      expect(JSON.parse(JSON.stringify(reply))).toStrictEqual(reply);
      expect(shown(deltas, "text")).toBe(stream ? reply.text : "");
      expect(server.requests[0]!.text).toContain("Be brief.");
      expect(Boolean(server.requests[0]!.body.stream)).toBe(stream);
    });

    test("a bare reply gets the name asked for, estimated tokens and an unknown cost", async () => {
      const server = await startModelServer([{ text: "Hi", usage: null, model: null }]);
      const reply = await server.model(provider, { apiKey: [] }).generate(ask());
      expect(reply).toMatchObject({ model: "test-model", usage: { cost: null, estimated: true, outputTokens: 1 } });
      expect(keyOf(server.requests[0]!)).toBeUndefined();
    });

    test("tool calls and reasoning come out, and go back after a trip through JSON", async () => {
      const toolCalls = [
        { id: "one", name: "add", arguments: { a: 1, b: "two words" } },
        { id: "two", name: "add", arguments: '{"a": 1, "b' },
        { id: "three", name: "add", arguments: "" },
      ];
      const server = await startModelServer([{ reasoning: "I should add them.", toolCalls }, "Three."]);
      const model = server.model(provider);
      const deltas: ModelDelta[] = [];
      const reply = await model.generate({ ...ask(deltas), tools });

      expect(reply.stopReason).toBe("tool-calls");
      expect(reply.toolCalls).toEqual([
        { type: "tool-call", ...toolCalls[0] },
        { type: "tool-call", id: "two", name: "add", arguments: {}, malformed: '{"a": 1, "b' },
        { type: "tool-call", id: "three", name: "add", arguments: {} },
      ]);
      expect(reply.message.content[0]).toMatchObject({ type: "reasoning", text: "I should add them." });
      expect(shown(deltas, "reasoning")).toBe(stream ? "I should add them." : "");

      const results = reply.toolCalls.map(({ id }) => ({ role: "tool", callId: id, content: `result ${id}` }) as const);
      const messages = [...hello, JSON.parse(JSON.stringify(reply.message)), ...results];
      await model.generate({ ...ask(), messages, tools });
      const { text } = server.requests[1]!;
      expect(text).toMatch(/I should add them.*two words.*result one.*result two.*result three/s);
      expect(text.includes("sealed-0")).toBe(provider !== "openai-chat");
    });

    test("a reply cut at the output limit says so", async () => {
      const server = await startModelServer([{ text: "Once upon", stopReason: "length" }]);
      expect(await server.model(provider).generate(ask())).toMatchObject({ text: "Once upon", stopReason: "length" });
    });

    test("a 429 is retried no sooner than retry-after says", async () => {
      const server = await startModelServer([{ status: 429, headers: { "retry-after": "0.7" } }, "Hi"]);
      expect((await server.model(provider).generate(ask())).text).toBe("Hi");
      expect(server.requests[1]!.at - server.requests[0]!.at).toBeGreaterThan(690);
    });

    test.each(["cut", "end", "bad-json"] as const)("a reply broken by %s is never taken as whole", async (fault) => {
      const broken = { text: "This long answer never reaches its own end at all.", fault };
      const server = await startModelServer([broken, broken, "Whole."]);
      await expect(server.model(provider, { maxRetries: 0 }).generate(ask())).rejects.toMatchObject({
        category: fault === "cut" ? "unavailable" : "bad-reply",
      });
      const deltas: ModelDelta[] = [];
      expect((await server.model(provider).generate(ask(deltas))).text).toBe("Whole.");
      expect(shown(deltas, "text")).toBe(stream ? "Whole." : "");
    });

    test.each([
      ["rate-limit", { status: 429, headers: now }, 3],
      ["unavailable", { status: 529, code: "overloaded_error", headers: now }, 3],
      ["timeout", { status: 408, headers: now }, 3],
      ["auth", { status: 401 }, 1],
      ["context-too-long", { status: 400, code: "context_length_exceeded" }, 1],
      ["context-too-long", { status: 400, message: "prompt is too long: 250000 tokens > 200000 maximum" }, 1],
      ["context-too-long", { status: 500, message: "the request exceeds the available context size" }, 1],
      ["bad-request", { status: 404, message: "No such model." }, 1],
      ["refusal", { text: "I will not.", stopReason: "refusal" }, 1],
    ] as const)("%s: %j takes %i requests", async (category, reply, requests) => {
      const server = await startModelServer(() => reply);
      const error = await server
        .model(provider, { maxRetries: 2 })
        .generate(ask())
        .catch((thrown) => thrown);
      expect(error).toBeInstanceOf(ModelError);
      expect(error).toMatchObject({ category, requestId: `req_${requests - 1}` });
      expect(server.requests).toHaveLength(requests);
    });

    test("an answer that is JSON but no reply is an error", async () => {
      const server = await startModelServer([{ raw: { hello: "world" } }]);
      await expect(server.model(provider, { maxRetries: 0 }).generate(ask())).rejects.toThrow(/not a model's reply/);
    });

    test("a server that goes silent times out", async () => {
      const server = await startModelServer([{ text: "A long answer that stalls halfway.", fault: "hang" }]);
      const model = server.model(provider, { timeoutMs: 200, maxRetries: 0 });
      await expect(model.generate(ask())).rejects.toMatchObject({ category: "timeout", code: "MODEL_TIMEOUT" });
    });

    test.each([
      ["a reply", { text: "A long answer that stalls halfway.", fault: "hang" }],
      ["the wait for a retry", { status: 429, headers: { "retry-after": "100" } }],
    ] as const)("a signal ends %s with its own reason", async (_what, reply) => {
      const controller = new AbortController();
      const reason = new Error("enough");
      const server = await startModelServer(() => {
        setTimeout(() => controller.abort(reason), 50);
        return reply;
      });
      await expect(server.model(provider).generate({ ...ask(), signal: controller.signal })).rejects.toBe(reason);
      expect(server.requests).toHaveLength(1);
    });

    test("keys rotate, past one that is limited and one that is rejected", async () => {
      const faults = { "key-limited": { status: 429, headers: { "retry-after": "3600" } }, "key-bad": { status: 401 } };
      const server = await startModelServer((request) => faults[keyOf(request) as "key-bad"] ?? "Hi");
      const model = server.model(provider, { apiKey: ["key-limited", "key-bad", "key-a", "key-b"], maxRetries: 0 });
      for (let call = 0; call < 3; call++) await model.generate(ask());
      expect(server.requests.map(keyOf)).toEqual(["key-limited", "key-bad", "key-a", "key-b", "key-a"]);
    });

    test("a key shows neither in an error that echoes it nor in the model", async () => {
      const server = await startModelServer([{ status: 401, message: "Incorrect key: sk-very-secret" }]);
      const model = server.model(provider, { apiKey: "sk-very-secret" });
      const error = await model.generate(ask()).catch((thrown) => thrown);
      expect(error.message).toContain("Incorrect key: [key]");
      expect(inspect([error, model], { depth: null, showHidden: true })).not.toContain("very-secret");
    });

    test("a temperature that the model turns down is left out from then on", async () => {
      const server = await startModelServer(({ body }) =>
        "temperature" in body ? { status: 400, message: "`temperature` is not supported with this model." } : "Hi",
      );
      const model = server.model(provider, { temperature: 0.2 });
      await model.generate(ask());
      await model.generate(ask());
      expect(server.requests.map(({ body }) => body.temperature)).toEqual([0.2, undefined, undefined]);
    });

    test("output that does not fit a schema goes back with the reason", async () => {
      const usage = { input: 10, output: 5 };
      const texts = ["no idea", '{"age": "old"}', 'Here:\n```json\n{"age": 41}\n```'];
      const server = await startModelServer(texts.map((text) => ({ text, usage })));
      const result = await generateObject(server.model(provider), z.object({ age: z.number() }), ask());
      expect(result).toMatchObject({ value: { age: 41 }, usage: { inputTokens: 30, outputTokens: 15 } });
      expect(server.requests[2]!.text).toMatch(/holds no JSON.*expected number.*age/s);
      const { response_format, text, output_config } = server.requests[0]!.body;
      expect((response_format?.json_schema ?? text?.format ?? output_config.format).schema.required).toEqual(["age"]);
    });
  },
);

import { appendFileSync, readFileSync } from "node:fs";
import path from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import * as z from "zod";
import { fenced, fencedBlocks } from "../../src/models/fences.js";
import {
  addUsage,
  createModel,
  generateObject,
  recordModel,
  replayModel,
  ScriptedModel,
} from "../../src/models/index.js";
import { tempFolder } from "../support/environment.js";
import { startModelServer } from "../support/model-server.js";

const say = (content: string) => ({ messages: [{ role: "user", content } as const] });
afterEach(() => vi.unstubAllEnvs());

test("keys come from the environment, and each provider gets only its own", async () => {
  const server = await startModelServer(() => "Hi");
  vi.stubEnv("OPENAI_API_KEY", "open-1, open-2");
  vi.stubEnv("ANTHROPIC_API_KEY", "claude-1");
  for (const name of ["llama", "claude-opus-5"]) {
    const model = createModel({ model: name, baseUrl: server.url });
    await model.generate(say("a"));
    await model.generate(say("b"));
  }
  const sent = server.requests.map(({ provider, headers }) => [
    provider,
    headers.authorization ?? headers["x-api-key"],
  ]);
  expect(sent.map(([provider]) => provider)).toEqual(["openai-chat", "openai-chat", "anthropic", "anthropic"]);
  expect(sent.map(([, key]) => key?.replace("Bearer ", ""))).toEqual(["open-1", "open-2", "claude-1", "claude-1"]);
});

test("bad options and a missing key are errors before any request", () => {
  vi.stubEnv("OPENAI_API_KEY", "");
  vi.stubEnv("OPENAI_BASE_URL", "");
  expect(() => createModel({ model: "gpt-5" })).toThrow(/Set OPENAI_API_KEY/);
  expect(() => createModel({ model: "m", baseUrl: "localhost:8080" })).toThrow(/http or https URL.*baseUrl/s);
  expect(() => createModel({ model: "m", apiKey: "k", maxRetries: -1 })).toThrow(/maxRetries/);
  expect(() => createModel({ model: "m", apiKey: "two\nlines" })).toThrow(/cannot be sent in a header/);
});

test("a dated snapshot has its model's price, a longer name has none, and one unknown makes a sum unknown", async () => {
  const usage = { input: 1_000_000, output: 0 };
  const server = await startModelServer(
    ["gpt-5-2025-08-07", "gpt-5-unheard-of"].map((model) => ({ text: "Hi", model, usage })),
  );
  const model = server.model("openai-chat", { model: "gpt-5" });
  const [known, unknown] = [await model.generate(say("a")), await model.generate(say("b"))];
  expect([known.usage.cost, unknown.usage.cost]).toEqual([1.25, null]);
  expect(addUsage(known.usage, unknown.usage)).toMatchObject({ inputTokens: 2_000_000, cost: null });
});

test("a scripted model gives its replies in order, then says that it ran out", async () => {
  const model = new ScriptedModel(["one", (request) => ({ toolCalls: [{ name: `f${request.messages.length}` }] })]);
  expect((await model.generate(say("a"))).text).toBe("one");
  expect(await model.generate(say("b"))).toMatchObject({ stopReason: "tool-calls", toolCalls: [{ name: "f1" }] });
  await expect(model.generate(say("c"))).rejects.toMatchObject({ code: "SCRIPT_EXHAUSTED" });
  expect(model.requests.map(({ messages }) => messages[0]!.content)).toEqual(["a", "b", "c"]);
});

test("output that never fits is an error that still counts the tokens", async () => {
  const model = new ScriptedModel(() => ({ text: "[1]", usage: { outputTokens: 4 } }));
  await expect(generateObject(model, z.array(z.string()), { ...say("a"), maxAttempts: 2 })).rejects.toMatchObject({
    category: "bad-reply",
    usage: { outputTokens: 8 },
  });
});

test("a recording replays by request, without the server, and holds neither key nor prompt", async () => {
  const file = path.join(tempFolder(), "calls.jsonl");
  const server = await startModelServer(["one", "two"]);
  const recorder = recordModel(server.model(), file);
  const replies = [await recorder.generate(say("private first")), await recorder.generate(say("second"))];
  expect(readFileSync(file, "utf8")).not.toMatch(/test-key|private/);

  const replayer = replayModel(file);
  expect(await replayer.generate(say("second"))).toEqual(replies[1]);
  expect(await replayer.generate(say("private first"))).toEqual(replies[0]);
  await expect(replayer.generate(say("second"))).rejects.toMatchObject({ code: "NOT_RECORDED" });
  expect(server.requests).toHaveLength(2);

  appendFileSync(file, "{oops\n");
  expect(() => replayModel(file)).toThrow(/line 4 is damaged/);
});

test("fenced blocks may be indented, hold fences, or be cut off", () => {
  const inner = 'text = """\n```\n"""';
  expect(
    fencedBlocks(`Try:\r\n  \`\`\`Python x\r\n  if a:\r\n      b\r\n  \`\`\`\n${fenced(inner)}\n~~~js\nlet`),
  ).toEqual([
    { info: "python", code: "if a:\n    b", closed: true },
    { info: "", code: inner, closed: true },
    { info: "js", code: "let", closed: false },
  ]);
});

// A request that a provider refuses is mended, and what was refused does not come back.
import { describe, expect, test } from "vitest";
import type { ImagePart, Message, Model, ModelDelta, ModelRequest, ToolDefinition } from "../../src/models/index.js";
import { startModelServer } from "../support/model-server.js";
import { anthropic } from "./fakes/anthropic.js";
import { deepSeek, gemini, ollama, openAiChat, openRouter } from "./fakes/chat.js";
import { png, SVG } from "./fakes/images.js";
import { FAKES } from "./fakes/index.js";
import { COMMENTARY, responses } from "./fakes/responses.js";
import { type Json, startFake } from "./fakes/server.js";

const tool = (name: string, parameters: object = {}): ToolDefinition => ({
  name,
  description: "Does it.",
  parameters: { type: "object", ...parameters },
});
const tools = [tool("plot")];
const calling = () => ({ toolCalls: [{ name: "plot" }] });
const say = (content: Message["content"] = "Hello"): Message[] => [{ role: "user", content } as Message];
const imagesIn = (body: Json) => JSON.stringify(body).split('"base64"').length - 1;

/** Takes one turn, and adds it to `messages` as a journal would give it back. */
async function turn(model: Model, messages: Message[], request: Partial<ModelRequest> = {}, ...images: ImagePart[]) {
  const reply = await model.generate({ messages, tools, ...request });
  const results = reply.toolCalls.map(({ id }) => ({
    role: "tool",
    callId: id,
    content: images.length ? images : "ok",
  }));
  messages.push(...JSON.parse(JSON.stringify([reply.message, ...(results.length ? results : say("Go on"))])));
  return reply;
}

describe.each([undefined, () => {}])("streamed: %s", (onDelta) => {
  test.each([anthropic, responses, gemini, openRouter, deepSeek, ollama])(
    "$name gets its own fields back",
    async (fake) => {
      let calls = 0;
      const server = await startFake(fake, () => (calls++ % 2 ? "Hi" : calling()));
      const messages = say();
      for (let count = 0; count < 3; count++) await turn(server.model(), messages, { onDelta });
      expect(server.refusals).toEqual([]);
      expect(JSON.stringify(server.accepted.at(-1))).toMatch(/Let me see\.|signed-|So so/);
    },
  );
});

test("a conversation goes from provider to provider, and none gets another's fields", async () => {
  const messages = say();
  for (const fake of FAKES.filter((fake) => fake !== openRouter)) {
    const server = await startFake(fake, calling);
    await turn(server.model(), messages);
    await turn(server.model(), messages);
    expect(server.refusals.filter((refusal) => /property|signature` in/.test(refusal))).toEqual([]);
  }
});

test("thinking that a change has invalidated is left out once and for all, and newer thinking is kept", async () => {
  const server = await startFake(anthropic, calling);
  const messages = say();
  await turn(server.model(), messages);
  const more = { tools: [...tools, tool("other")] };
  const { repairs } = await turn(server.model(), messages, more);
  expect(repairs).toEqual([
    { part: "reasoning", message: expect.stringContaining("bound to a different conversation") },
  ]);
  expect((await turn(server.model(), messages, more)).repairs).toBeUndefined();
  const replies = server.accepted.at(-1).messages.filter(({ role }: Json) => role === "assistant");
  expect(replies.map(({ content }: Json) => content[0].type)).toEqual(["tool_use", "thinking"]);
  expect(server.refusals).toHaveLength(1);
});

test("a reply that was cut off while it reasoned does not block the next", async () => {
  for (const fake of [anthropic, deepSeek]) {
    const server = await startFake(fake, () => ({ stopReason: "length" }));
    const messages = say();
    await turn(server.model(), messages);
    await turn(server.model(), messages);
    expect(server.refusals).toEqual([]);
  }
});

test("a signature that the server no longer takes gives way to the mark for none", async () => {
  const server = await startFake(gemini, calling);
  const messages = say();
  await turn(server.model(), messages);
  const reply = await turn(server.model(), JSON.parse(JSON.stringify(messages).replace("signed-", "expired-")));
  expect(reply.repairs?.map(({ message }) => message)).toEqual([
    expect.stringContaining("Corrupted thought signature"),
    expect.stringContaining("missing a thought_signature"),
  ]);
});

test("a field that the server sends and does not take back is left out from then on", async () => {
  const server = await startFake({ ...ollama, faults: openAiChat.faults }, () => "Hi");
  const [model, messages] = [server.model(), say()];
  for (let count = 0; count < 3; count++) await turn(model, messages, { tools: undefined });
  expect(server.refusals).toEqual(["messages[1]: property 'reasoning' is unsupported"]);
});

test("commentary is no part of the answer, and streams as reasoning", async () => {
  const server = await startFake(responses, () => "It is 42.");
  const deltas: ModelDelta[] = [];
  const reply = await server.model().generate({ messages: say(), onDelta: (delta) => deltas.push(delta) });
  expect(reply.text).toBe("It is 42.");
  expect(deltas).toEqual([
    { type: "reasoning", text: COMMENTARY },
    { type: "text", text: "It is 42." },
  ]);
});

describe("images", () => {
  test("Claude is sent none that it would refuse, and is told why", async () => {
    const server = await startFake(anthropic, () => "Hi");
    const messages = say([png(8001), SVG, { ...png(8000), mediaType: "image/jpeg" }]);
    expect((await turn(server.model(), messages)).repairs).toMatchObject([{ part: "image" }, { part: "image" }]);
    expect((await turn(server.model(), messages)).repairs).toBeUndefined();
    expect(JSON.stringify(server.accepted[1])).toMatch(/side of 8001 px.*image\/svg\+xml, and must be PNG/);
    expect([imagesIn(server.accepted[1]), server.refusals]).toEqual([1, []]);
  });

  test.each([
    [2000, 21, 21],
    [2001, 20, 20],
    [2001, 21, 10],
    [2000, 101, 50],
  ])("of %i px wide, %i become %i, with the newest among them", async (width, count, sent) => {
    const server = await startFake(anthropic, () => "Hi");
    await turn(server.model(), say([...Array(count - 1).fill(png(width)), png(7)]));
    expect([imagesIn(server.accepted[0]), server.refusals]).toEqual([sent, []]);
    expect(server.accepted[0].messages[0].content.at(-1).source.data).toBe(png(7).data);
  });

  test("one that cannot be read goes, and the others stay", async () => {
    const server = await startFake(anthropic, () => "Hi");
    await turn(server.model(), say([{ ...png(1), data: "AAAA" }, png(1)]));
    expect([imagesIn(server.accepted[0]), server.refusals]).toEqual([1, ["Could not process image"]]);
  });

  test("those that a server refused stay out of that conversation only", async () => {
    const bad = png(13);
    const server = await startModelServer(({ text }) =>
      text.includes(bad.data) ? { status: 400, message: "Invalid image." } : calling(),
    );
    const [model, messages] = [server.model(), say([bad])];
    expect((await turn(model, messages, {}, png(5))).repairs).toMatchObject([{ part: "image" }]);
    await turn(model, messages);
    await turn(model, say([png(5)]));
    expect(server.requests.map(({ text }) => text.includes(png(5).data))).toEqual([false, false, true, true]);
  });
});

describe("schemas", () => {
  test("alternatives at the top are merged, and the model can still read them", async () => {
    const server = await startFake(anthropic, () => "Hi");
    const byId = { properties: { kind: { const: "id" }, id: { type: "number" } }, required: ["kind", "id"] };
    const byName = { properties: { kind: { const: "name" } }, required: ["kind"] };
    const find = tool("find", { oneOf: [{ $ref: "#/$defs/byId" }, byName], $defs: { byId } });
    await turn(server.model(), say(), { tools: [find] });
    const [{ input_schema, description }] = server.accepted[0].tools;
    expect(input_schema).toMatchObject({
      properties: { kind: { anyOf: [{ const: "id" }, { const: "name" }] }, id: { type: "number" } },
      required: ["kind"],
    });
    expect([description, server.refusals]).toEqual([expect.stringContaining(JSON.stringify(find.parameters)), []]);
  });

  test("only the tool that is named is simplified, even if its schema refers to itself", async () => {
    const refusal = { status: 400, message: "Invalid schema for function 'tree': $ref is not supported" };
    const server = await startModelServer(({ body }) => (/"\$ref"/.test(JSON.stringify(body)) ? refusal : "Hi"));
    const properties = { size: { type: ["number", "null"], minimum: 1 }, child: { $ref: "#" } };
    const strict = tool("strict", { properties: { size: properties.size } });
    await turn(server.model(), say(), { tools: [strict, tool("tree", { properties })] });
    const [kept, simple] = server.requests[1]!.body.tools.map((sent: Json) => sent.function.parameters);
    expect(kept).toEqual(strict.parameters);
    expect(simple.properties.child.properties.size).toEqual({ type: "number" });
  });

  test("a tool that is refused in any form is left out", async () => {
    const server = await startFake(anthropic, () => "Hi");
    const reply = await turn(server.model(), say(), { tools: [tool("odd", { properties: { "a b": {} } }), ...tools] });
    expect(server.accepted[0].tools).toMatchObject([{ name: "plot" }]);
    expect(reply.repairs).toEqual([{ part: "schema", message: expect.stringContaining("Left out the tool odd") }]);
  });
});

describe("settings", () => {
  test("a model that always thinks is asked for little in place of none, and still for much", async () => {
    const server = await startFake(anthropic, () => "Hi");
    const model = server.model();
    for (const thinking of ["off", "high"] as const) await turn(model, say(), { thinking });
    expect(server.accepted.map((body) => body.output_config.effort)).toEqual(["low", "high"]);
  });

  test("an older Claude gets a lower output limit", async () => {
    const server = await startModelServer([{ status: 400, message: "max_tokens: 32000 > 8192, the maximum" }, "Hi"]);
    await turn(server.model("anthropic"), say());
    expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([32_000, 8192]);
  });

  test("a server that refuses to stream is asked for one piece, which still gives deltas", async () => {
    const refusal = { status: 400, message: "Your organization must be verified to stream this model." };
    const server = await startModelServer(({ body }) => (body.stream ? refusal : "Hi"));
    const deltas: ModelDelta[] = [];
    await turn(server.model("openai-responses"), say(), { onDelta: (delta) => deltas.push(delta) });
    expect(deltas).toEqual([{ type: "text", text: "Hi" }]);
  });
});

test("a refusal that no remedy ends is thrown, and later requests go out as they were given", async () => {
  const server = await startModelServer((_, call) => (call < 2 ? { status: 400, message: "Bad schema." } : "Hi"));
  const model = server.model();
  await expect(turn(model, say())).rejects.toMatchObject({ category: "bad-request" });
  await turn(model, say());
  expect(server.requests[2]!.body).toEqual(server.requests[0]!.body);
});

test("a model's name is not taken for the subject of a refusal", async () => {
  const server = await startModelServer(() => ({ status: 404, message: "No model named llama-vision." }));
  await expect(turn(server.model("openai-chat", { model: "llama-vision" }), say([png(1)]))).rejects.toThrow(/No model/);
  expect(server.requests).toHaveLength(1);
});

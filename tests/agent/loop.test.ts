import { SpanKind, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { type AgentEvent, type Guards, type Stage, tool } from "../../src/agent/index.js";
import { startModelServer } from "../support/model-server.js";
import { call, open, setUp, toolNames } from "./support.js";

const ping = tool({ name: "ping", description: "Pings.", parameters: z.object({}), run: () => "pong" });
const chat = { preset: "chat", tools: [ping] } as const;
const prices = { "test-model": { input: 1000, output: 0 } };

test("a stream gives the deltas and each stage's entry and exit, and ends with the report", async () => {
  const { agent } = await setUp([{ reasoning: "Let me see.", text: "Hello there, you." }], chat);
  const heard: AgentEvent[] = [];
  const reasoning: string[] = [];
  agent.on("*", (event) => heard.push(event));
  agent.on("reasoning", ({ text }) => reasoning.push(text));
  const events: AgentEvent[] = [];
  for await (const event of agent.stream("Greet.")) events.push(event);

  const stages = (type: string) =>
    events.flatMap((event) => (event.type === type && "stage" in event ? event.stage : []));
  expect(stages("stage-enter").join(" ")).toBe(
    "input plan context system-prompt guards cache model usage reasoning parse tools delegation evaluation continue emit memory result",
  );
  expect(stages("stage-exit")).toEqual(stages("stage-enter"));
  expect(events.flatMap((event) => (event.type === "text-delta" ? event.text : [])).join("")).toBe("Hello there, you.");
  expect(events.at(-1)).toMatchObject({ type: "result", report: { answer: "Hello there, you." } });
  expect([heard, reasoning]).toEqual([events, ["Let me see."]]);
});

test("leaving a stream cancels the run", async () => {
  const { agent } = await setUp([{ text: "and one more ".repeat(9), fault: "hang" }], chat);
  for await (const event of agent.stream("Count.")) if (event.type === "text-delta") break;
  expect(agent.conversations()).toMatchObject([{ runs: [{ status: "cancelled" }] }]);
});

test("a stage can be replaced, wrapped or added", async () => {
  const stages: Stage[] = [
    { name: "system-prompt", run: ({ request }) => void Object.assign(request, { system: "Be brief." }) },
    {
      name: "continue",
      async run(context, builtIn) {
        await builtIn();
        context.done &&= context.text === "second";
      },
    },
    {
      name: "censor",
      after: "tools",
      run: ({ results }) => void results.fill({ status: "ok", content: [{ type: "text", text: "***" }] }),
    },
  ];
  const { agent, request, told } = await setUp([call("ping"), "first", "second"], { ...chat, stages });
  expect((await agent.run("Go.")).answer).toBe("second");
  expect([request(0).body.messages[0].content, told(1), told(2)]).toEqual(["Be brief.", "***", "Go on."]);
});

test("the chat preset marks the prompt for caching, and the minimal one sends the bare task", async () => {
  const server = await startModelServer(() => "```python\nprint(1)\n```");
  for (const preset of ["chat", "minimal"] as const) {
    const report = await open({ model: server.model("anthropic"), preset }).run("Hi.");
    expect(report).toMatchObject({ turns: 1, steps: [] });
  }
  expect(server.requests.map(({ body }) => JSON.stringify(body).includes("cache_control"))).toEqual([true, false]);
  expect([server.requests[1]!.body.system, server.requests[1]!.body.tools]).toEqual([undefined, undefined]);
});

test.for<[string, Guards, number]>([
  ["max-turns", { maxTurns: 3 }, 3],
  ["max-tokens", { maxTokens: 200 }, 2],
  ["max-cost", { maxCost: 0.35 }, 4],
  ["max-rate", { maxCallsPerMinute: 2 }, 2],
  ["guard", { check: ({ turns }) => (turns ? "Enough." : undefined) }, 1],
])("the guard %s ends a run with its reason and partial answer", async ([code, guards, turns]) => {
  const reply = (n: number) => ({ ...call("ping"), text: `So far ${n + 1}.`, usage: { input: 100, output: 1 } });
  const { agent } = await setUp((_, n) => reply(n), { ...chat, guards }, { prices });
  expect(await agent.run("Loop.")).toMatchObject({
    status: "stopped",
    reason: { code },
    turns,
    answer: `So far ${turns}.`,
  });
});

test("a limit on cost is not ignored for a model without a price", async () => {
  const { agent } = await setUp(() => call("ping"), { ...chat, guards: { maxCost: 1 } });
  expect((await agent.run("Loop.")).reason?.message).toContain("no known price");
});

test("the time limit cuts a silent model short", async () => {
  const { agent } = await setUp(() => ({ text: "late", fault: "hang" }), { ...chat, guards: { maxDurationMs: 300 } });
  expect(await agent.run("Wait.")).toMatchObject({ status: "stopped", reason: { code: "max-duration" } });
});

test("a failing model ends the run, which can be resumed", async () => {
  const { agent } = await setUp([call("ping"), { status: 401 }, "Back."], chat);
  const failed = await agent.run("Go.");
  expect(failed).toMatchObject({ status: "failed", reason: { code: "MODEL_AUTH" } });
  expect(await agent.resume(failed.id)).toMatchObject({ answer: "Back.", toolCalls: [{ tool: "ping" }] });
});

test("an answer goes back until it fits the schema and the criteria", async () => {
  const script = ["seven", '{"n": "7"}', '{"n": 7}', '```json\n{"n": 8}\n```'];
  const { agent, told } = await setUp(script, {
    ...chat,
    output: z.object({ n: z.number() }),
    criteria: [({ output }) => (output as { n: number }).n % 2 === 0 || "It must be even."],
    maxRevisions: 3,
  });
  expect((await agent.run("Pick.")).output).toEqual({ n: 8 });
  expect([told(1), told(2), told(3)].join()).toMatch(/no JSON.*expected number.*must be even/s);
});

test("an answer that keeps failing is not passed off as complete", async () => {
  const { agent } = await setUp(() => "no", { ...chat, criteria: [() => false] });
  expect(await agent.run("Try.")).toMatchObject({ status: "stopped", reason: { code: "answer-rejected" }, turns: 3 });
});

test("a reply cut at the output limit is not the answer", async () => {
  const { agent, told } = await setUp([{ text: "It is", stopReason: "length" }, "It is 4."], chat);
  expect((await agent.run("Tell.")).answer).toBe("It is 4.");
  expect(told(1)).toContain("cut off");
});

test("an evaluating agent judges the criteria that are sentences, and its calls count", async () => {
  const judge = await startModelServer(['{"passed": false, "feedback": "Say please."}', '{"passed": true}']);
  const evaluator = open({ model: judge.model(), preset: "evaluator" });
  const { agent, told } = await setUp(["Salt.", "Salt, please."], { ...chat, evaluator, criteria: ["It is polite."] });
  expect(await agent.run("Ask for salt.")).toMatchObject({ answer: "Salt, please.", usage: { modelCalls: 4 } });
  expect(judge.requests[0]!.text).toMatch(/Ask for salt.*Salt\..*It is polite/s);
  expect([told(1), toolNames(judge.requests[0]!)]).toEqual([expect.stringContaining("Say please."), []]);
});

test("spans nest under the run's, and carry the usage but no prompt", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  const { agent } = await setUp([{ ...call("ping"), usage: { input: 11, output: 3 } }, "Done."], chat);
  await agent.run("A secret.");
  const spans = exporter.getFinishedSpans();
  const lineage = (name: string): string[] => {
    const parent = spans.find((span) => span.name === name)!.parentSpanContext?.spanId;
    return [name, ...(parent ? lineage(spans.find((span) => span.spanContext().spanId === parent)!.name) : [])];
  };
  expect(lineage("execute_tool ping")).toEqual(["execute_tool ping", "stage tools", "invoke_agent agent"]);
  expect(spans.find(({ name }) => name === "chat test-model")).toMatchObject({
    kind: SpanKind.CLIENT,
    attributes: {
      "gen_ai.provider.name": "openai",
      "gen_ai.response.model": "test-model",
      "gen_ai.response.finish_reasons": ["tool_call"],
      "gen_ai.usage.input_tokens": 11,
      "server.address": "127.0.0.1",
    },
  });
  expect(JSON.stringify(spans.map((span) => span.attributes))).not.toContain("secret");
});

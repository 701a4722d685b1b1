import { expect, test } from "vitest";
import * as z from "zod";
import { type AgentEvent, tool } from "../../src/agent/index.js";
import type { ServerRequest } from "../support/model-server.js";
import { call, edit, fastKernel, lastText, setUp, size, step } from "./support.js";

const isSummary = (request: ServerRequest) => lastText(request).includes("Summarize these earlier turns");
/** As a server would count it, tools and all. */
const tokens = ({ body }: ServerRequest) => Math.ceil(JSON.stringify([body.messages, body.tools]).length / 4);
const dump = tool({
  name: "dump",
  description: "",
  parameters: z.object({ n: z.number() }),
  run: ({ n }) => `head${"x".repeat(n)}tail`,
});

function expectPaired({ body }: ServerRequest): void {
  type Sent = { tool_calls?: { id: string }[]; tool_call_id?: string };
  const messages: Sent[] = body.messages;
  const calls = messages.flatMap((message) => message.tool_calls?.map(({ id }) => id) ?? []);
  expect(messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(calls);
}

test("at the first threshold long results are cut with no model call", async () => {
  const script = [call("dump", { n: 12_000 }), call("dump", { n: 8000 }), call("dump", { n: 8000 }), "Done."];
  const { agent, request, server } = await setUp(script, {
    preset: "chat",
    tools: [dump],
    context: { window: 10_000 },
  });
  await agent.run("Dump.");
  const lengths = (at: number) =>
    request(at).body.messages.flatMap((m: { role: string; content: string }) =>
      m.role === "tool" ? m.content.length : [],
    );
  expect(lengths(2)).toEqual([12_008, 8008]);
  expect(lengths(3).map((n: number) => (n <= 3000 && n > 2900 ? "cut" : n))).toEqual(["cut", "cut", 8008]);
  expect([server.requests.length, request(3).text.match(/headx.*?cut from.*?xtail/gs)?.length]).toEqual([4, 2]);
});

test("superseded attempts give way to the live program and its variables", async () => {
  const attempt = (n: number) => `# attempt ${n} ${"-".repeat(900)}\nx = ${n}`;
  const script = (_: ServerRequest, n: number) =>
    n === 0 ? step("keep", "kept = 'yes'") : n < 14 ? step("x", attempt(n)) : "Done.";
  const edits = (request: ServerRequest, n: number) => (n > 1 && n < 14 ? edit("x", attempt(n)) : script(request, n));
  const { agent, server, request } = await setUp(edits, { ...fastKernel, context: { window: 10_000, trimAt: 0.4 } });
  await agent.run("Keep trying.");
  expect(server.requests.some(isSummary)).toBe(false);
  expect(request(-1).text).toMatch(
    /Keep trying.*kept = 'yes'.*This is the program.*Variables:\nkept: str.*attempt 13/s,
  );
  expect(request(-1).text).not.toContain("attempt 2 ");
});

test("the thresholds, the cut and the summarizer can be set", async () => {
  const context = {
    window: 10_000,
    trimAt: 0.1,
    summarizeAt: 0.2,
    resultChars: 500,
    summarize: () => "All went well.",
  };
  const { agent, server, request } = await setUp((_, n) => (n < 20 ? call("dump", { n: 2000 }) : "Done."), {
    preset: "chat",
    tools: [dump],
    context,
  });
  await agent.run("Dump.");
  expect(request(-1).text).toMatch(/^user\nDump\..*All went well/s);
  expect([server.requests.length, Math.max(...server.requests.map(tokens)) < 2200]).toEqual([21, true]);
});

test("a server's smaller window is learnt from its refusal", async () => {
  let turn = 0;
  const { agent } = await setUp(
    (request) => {
      if (tokens(request) > 4000)
        return { status: 400, code: "context_length_exceeded", message: "maximum context length" };
      return isSummary(request) ? "So far, dumps." : turn++ < 20 ? call("dump", { n: 2500 }) : "Done.";
    },
    { preset: "chat", tools: [dump] },
  );
  expect(await agent.run("Dump.")).toMatchObject({ status: "completed", turns: 21 });
});

test("a long run with edits stays inside a 16k window at a flat cost per turn", { timeout: 900_000 }, async () => {
  const turns = size(150, 500);
  const task = "Build the long chain, and never forget the word aubergine.";
  const source = (n: number, add: number) =>
    `v${n} = ${n ? `v${n - 1}` : 0} + ${add}\nprint(v${n}, "-" * ${n % 10 ? 300 : 9000})`;
  const added: number[] = [];
  let turn = 0;
  const { agent, server } = await setUp(
    (request) => {
      if (isSummary(request)) return "The chain grows. ".repeat(40);
      if (++turn === turns) return "Done.";
      const n = turn % 3 ? added.length : Math.max(0, added.length - 3);
      const isNew = n === added.length;
      added[n] = turn;
      return (isNew ? step : edit)(`v${n}`, source(n, turn));
    },
    fastKernel,
    { contextWindow: 16_000 },
  );
  const compactions: Extract<AgentEvent, { type: "compaction" }>[] = [];
  agent.on("compaction", (event) => compactions.push(event));
  const report = await agent.run(task);

  const prompts = server.requests.filter((request) => !isSummary(request));
  expect([report.status, report.turns]).toEqual(["completed", turns]);
  expect(lastText(prompts.at(-1)!)).toContain(`\n${added.reduce((a, b) => a + b)} -`);
  expect(Math.max(...server.requests.map(tokens))).toBeLessThan(16_000 * 0.9);
  for (const [at, prompt] of prompts.entries()) {
    expect(prompt.text).toContain(task);
    expectPaired(prompt);
    const before = prompts[at - 1]?.body.messages ?? [];
    if (!compactions.some((event) => event.turn === at + 1))
      expect(prompt.body.messages.slice(0, before.length)).toEqual(before);
  }
  expect(new Set(compactions.map(({ kind }) => kind))).toEqual(new Set(["trim", "summary"]));
  expect(compactions.length).toBeLessThan(turns / 5);
  const mean = (from: number, to: number) => {
    const some = server.requests.slice(
      server.requests.indexOf(prompts[turns * from]!),
      server.requests.indexOf(prompts[turns * to - 1]!),
    );
    return Math.round(some.reduce((sum, request) => sum + tokens(request), 0) / (turns * (to - from)));
  };
  expect(mean(0.6, 1) / mean(0.2, 0.6)).toBeLessThan(1.1);
  if (size(0, 1))
    console.log({
      early: mean(0.2, 0.6),
      late: mean(0.6, 1),
      largest: Math.max(...server.requests.map(tokens)),
      compactions: compactions.length,
      summaries: server.requests.length - turns,
    });
});

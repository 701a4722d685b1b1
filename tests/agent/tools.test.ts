import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import * as z from "zod";
import { Agent, type Tool, tool } from "../../src/agent/index.js";
import { tempFolder } from "../support/environment.js";
import { PROVIDERS, startModelServer } from "../support/model-server.js";
import { call, open, setUp, toolNames } from "./support.js";

const add = tool({
  name: "add",
  description: "Adds.",
  parameters: z.object({ a: z.number(), b: z.number() }),
  run: ({ a, b }) => ({ sum: a + b }),
});
const simple = (name: string, run: Tool["run"], more: Partial<Tool> = {}): Tool => ({
  name,
  description: name,
  parameters: z.object({ n: z.number().optional() }),
  run,
  ...more,
});

test.for(PROVIDERS)("a call's result goes back to the model over %s", async (provider) => {
  const server = await startModelServer([call("add", { a: 20, b: 22 }), "It is 42."]);
  const report = await open({ model: server.model(provider), preset: "chat", tools: [add] }).run("Add.");
  expect(server.requests[1]!.text).toContain('{"sum":42}');
  expect(report).toMatchObject({ status: "completed", answer: "It is 42.", turns: 2, usage: { modelCalls: 2 } });
  expect(report.toolCalls).toMatchObject([{ tool: "add", args: { a: 20, b: 22 }, status: "ok" }]);
});

test("a throw, bad arguments, broken JSON and an unknown tool each go back as a failure", async () => {
  const toolCalls = [
    { name: "boom", arguments: {} },
    { name: "add", arguments: { a: "one" } },
    { name: "add", arguments: '{"a": 1,' },
    { name: "nothing", arguments: {} },
  ];
  const boom = simple("boom", () => Promise.reject(new Error("the disk is on fire")));
  const { agent, request } = await setUp([{ toolCalls }, "Oh."], { preset: "chat", tools: [add, boom] });
  const report = await agent.run("Try.");
  expect(report.toolCalls.map(({ status }) => status)).toEqual(["error", "error", "error", "error"]);
  expect(request(1).text).toMatch(/on fire.*Bad arguments for add.*not a JSON object.*no tool nothing.*add, boom/s);
});

test.for([
  ["sequential", "start 1, end 1, start 2, end 2, alone, start 3, end 3"],
  ["parallel", "start 1, start 2, end 2, end 1, alone, start 3, end 3"],
] as const)("%s calls keep their order, and an exclusive one runs alone", async ([toolExecution, expected]) => {
  const log: string[] = [];
  const slow = simple("slow", async (args) => {
    const { n } = args as { n: number };
    log.push(`start ${n}`);
    do await sleep(1);
    while (toolExecution === "parallel" && n === 1 && !log.includes("end 2"));
    log.push(`end ${n}`);
  });
  const alone = simple("alone", () => void log.push("alone"), { exclusive: true });
  const toolCalls = [1, 2, 0, 3].map((n) => ({ name: n ? "slow" : "alone", arguments: { n } }));
  const { agent } = await setUp([{ toolCalls }, "Done."], { preset: "chat", tools: [slow, alone], toolExecution });
  await agent.run("Go.");
  expect(log.join(", ")).toBe(expected);
});

test("a run's filter hides a tool and refuses a call to it", async () => {
  let calls = 0;
  const tools = [add, simple("wipe", () => calls++)];
  const { agent, request, told } = await setUp([call("wipe"), "No.", "Fine."], { preset: "chat", tools });
  await agent.run("Wipe.", { denyTools: ["wipe"] });
  await agent.run("Again.", { allowTools: ["wipe"] });
  expect([toolNames(request(0)), toolNames(request(2)), calls]).toEqual([["add"], ["wipe"], 0]);
  expect(told(1)).toContain("no tool wipe");
  await expect(agent.run("Typo.", { denyTools: ["wpie"] })).rejects.toThrow(/no tool named wpie/);
});

test("a call waits for its approval, which another agent on the same state can give or deny", async () => {
  const paid: unknown[] = [];
  const pay = simple("pay", (args) => paid.push(args), { needsApproval: (args) => (args as { n: number }).n > 10 });
  const script = [call("pay", { n: 5 }), call("pay", { n: 50 }), call("pay", { n: 50 }), "Paid."];
  const { agent, server, told } = await setUp(script, { preset: "chat", tools: [pay], stateDir: tempFolder() });
  const first = await agent.run("Pay.");
  expect(first).toMatchObject({ status: "waiting", approvals: [{ tool: "pay", args: { n: 50 }, status: "pending" }] });
  expect((await agent.resume(first.id)).approvals).toEqual(first.approvals);

  await using other = agent.with({});
  other.approve(other.approvals()[0]!.id);
  expect((await other.resume(first.id)).status).toBe("waiting");
  agent.approve(agent.approvals()[0]!.id, { approved: false, reason: "Once is enough." });
  const last = await agent.resume(first.id);
  expect(last.toolCalls.map(({ status }) => status)).toEqual(["ok", "ok", "denied"]);
  expect([paid, server.requests.length, last.usage.modelCalls]).toEqual([[{ n: 5 }, { n: 50 }], 4, 4]);
  expect(told(3)).toContain("Once is enough.");
  expect(await other.resume(first.id)).toEqual(last);
});

test("a call that a cancellation cuts short is reported and not repeated, unless it is idempotent", async () => {
  for (const idempotent of [false, true]) {
    const controller = new AbortController();
    const ids: unknown[] = [];
    const run: Tool["run"] = (_, context) => {
      ids.push(context?.callId);
      controller.abort();
      context?.signal?.throwIfAborted();
    };
    const tools = [simple("send", run, { idempotent })];
    const { agent, told } = await setUp([call("send"), "Done."], { preset: "chat", tools });
    const first = await agent.run("Send.", { signal: controller.signal });
    const second = await agent.resume(first.id);
    expect([first.status, second.status]).toEqual(["cancelled", "completed"]);
    expect(ids).toEqual(idempotent ? [ids[0], ids[0]] : [ids[0]]);
    expect(second.toolCalls).toMatchObject([{ status: idempotent ? "ok" : "interrupted" }]);
    expect(told(1).includes("in flight")).toBe(!idempotent);
  }
});

test("a new task closes the run that was waiting, and the model learns which calls were made", async () => {
  const pay = simple("pay", () => expect.unreachable(), { needsApproval: true });
  const toolCalls = [...call("add", { a: 1, b: 2 }).toolCalls, ...call("pay").toolCalls];
  const { agent, request } = await setUp([{ toolCalls }, "Fine."], { preset: "chat", tools: [add, pay] });
  const first = await agent.run("Pay.", { conversation: "c" });
  await agent.run("Forget it.", { conversation: "c" });
  expect(request(1).text).toMatch(/"sum":3.*was not made.*Forget it/s);
  expect(agent.approvals()).toEqual([]);
  await expect(agent.resume(first.id)).rejects.toMatchObject({ code: "RUN_SUPERSEDED" });
});

test("bad options and tasks are refused with their cause", async () => {
  const { agent, server } = await setUp([], { preset: "chat" });
  const model = server.model();
  expect(() => new Agent({ model, guards: { maxTurn: 3 } } as never)).toThrow(/maxTurn/);
  expect(() => new Agent({} as never)).toThrow(/expected a model/);
  expect(() => new Agent({ model, tools: [{ ...add, name: "a.b" }] })).toThrow(/needs a name/);
  expect(() => new Agent({ model, stages: [{ name: "extra", run() {} }] })).toThrow(/before.*after/);
  await expect(agent.run("  ")).rejects.toThrow(/needs some text/);
  await expect(agent.run({ text: "Read.", files: ["/no/such/file"] })).rejects.toThrow(/Cannot read/);
  await expect(agent.resume("nope")).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
  await expect(open({ model, preset: "chat", tools: [add, add] }).run("Go.")).rejects.toThrow(/Two tools/);
  await agent.close();
  await expect(agent.run("Go.")).rejects.toMatchObject({ code: "AGENT_CLOSED" });
  expect(server.requests).toEqual([]);
});

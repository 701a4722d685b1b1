// What the caller's process decides, whatever the transport.
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { Handover, kafkaTransport, Registry, redisTransport, Terminate, Workflow } from "../../src/workflow/index.js";
import { tempFolder } from "../support/environment.js";
import { CLI, closing, collect, failureOf, fixture, start } from "./support.js";

const same = (data: unknown) => data;
const next = (n: number) => n + 1;

describe("definitions", () => {
  test("every missing reference is reported before anything starts", async () => {
    const first = vi.fn();
    const registry = new Registry().register("inner", new Workflow("inner").node("deep", "lost"));
    const flow = new Workflow("outer", { strategy: "graph", registry })
      .node("first", first, { edges: ["secnod"] })
      .parallel("second", { a: "inner", b: "absent" });
    const error = await flow.run().catch((error) => error);
    expect(error.code).toBe("BAD_WORKFLOW");
    expect(error.message.split("\n")).toEqual([
      'Workflow "outer" has an edge from "first" to "secnod", which is not among its nodes: "first", "second".',
      'Node "deep" of workflow "inner" refers to "lost", which is not registered. Registered: "inner".',
      'Node "b" of workflow "outer" refers to "absent", which is not registered. Registered: "inner".',
    ]);
    expect(first).not.toHaveBeenCalled();
    expect(() => registry.check()).toThrow('"lost"');
  });

  const flow = (options = {}) => new Workflow("w", options);
  test.each([
    ["no strategy", () => flow({ strategy: "random" })],
    ["maxTurns must be", () => flow({ maxTurns: 0 })],
    ["comes from redisTransport", () => flow({ transport: "redis" })],
    ["already has a node", () => flow().node("a", same).node("a", same)],
    ["must be a function, an Agent", () => flow().node("a", 5 as never)],
    ["must be a list", () => flow().node("a", same, { edges: "b" as never })],
    ["concurrency must be", () => flow().map("a", same, { concurrency: 1.5 })],
    ['"until" of "a"', () => flow().loop("a", same, {})],
    ["has no nodes", () => flow().check()],
    ["no .selector(fn)", () => flow({ strategy: "selector" }).node("a", same).check()],
    [
      'needs the "graph" strategy',
      () =>
        flow()
          .node("a", same, { edges: ["a"] })
          .check(),
    ],
    ["only a function or an agent", () => flow().map("a", same, { retries: 1 }).check()],
    ["to have a registry", () => flow().dag("a", { nodes: [] }).check()],
    [
      "timeoutMs must be",
      () =>
        flow()
          .node("a", same)
          .submit(0, { timeoutMs: 2 ** 31 }),
    ],
    ["to have a stateDir", () => flow().runs()],
    ["redis://HOST:PORT", () => redisTransport({ url: "localhost:6379" })],
    ["HOST:PORT", () => kafkaTransport({ brokers: [] })],
  ])("misuse: %s", (message, misuse) => {
    expect(misuse).toThrow(message);
  });

  test("a registry lists what can run, with schemas", () => {
    const inner = new Workflow("inner", { description: "Counts.", output: z.number() }).node("a", same);
    const registry = new Registry().register("count", inner).register("shout", same, { input: z.string() });
    expect(registry.list()).toMatchObject([
      { name: "count", kind: "workflow", description: "Counts.", output: { type: "number" } },
      { name: "shout", kind: "function", input: { type: "string" } },
    ]);
    expect(JSON.stringify(z.toJSONSchema(registry.dagSchema()))).toContain('"enum":["count","shout"]');
  });

  const step = (id: string, ...needs: string[]) => ({ id, use: "work", needs });
  test.each([
    ['"rm" is not registered. Use "work"', [step("a"), { id: "b", use: "rm" }]],
    ['"constructor" is not registered', [{ id: "b", use: "constructor" }]],
    ['cycle: "a" needs "b" needs "a"', [step("c"), step("a", "b"), { id: "b", use: "work", input: { $output: "a" } }]],
    [
      'cycle: "constructor" needs "b" needs "constructor"',
      [step("a", "constructor"), step("constructor", "b"), step("b", "constructor")],
    ],
    ['cycle: "a" needs "a"', [step("a", "a")]],
    ['"a" needs "z", which is no node', [step("a", "z")]],
    ['Two nodes have the id "a"', [step("a"), step("a")]],
    ["at most 3 nodes", ["a", "b", "c", "d"].map((id) => step(id))],
    ['"depends_on"', [{ id: "a", use: "work", depends_on: [] }]],
    ["expected array", "a, then b"],
  ])("a DAG is refused whole: %s", async (message, nodes) => {
    const work = vi.fn();
    const planned = flow({ registry: new Registry().register("work", work) }).dag("plan", same, { maxNodes: 3 });
    const error = await failureOf(planned.run({ nodes }));
    expect([error.code, error.message]).toEqual(["BAD_DAG", expect.stringContaining(message)]);
    expect(work).not.toHaveBeenCalled();
  });
});

describe("runs", () => {
  test("in one process, data and errors pass by reference", async () => {
    const [data, cause] = [new URL("a:b"), new Error("boom")];
    expect(await new Workflow("w").node("a", same).run(data)).toBe(data);
    expect((await failureOf(new Workflow("w").node("a", () => Promise.reject(cause)).run())).cause).toBe(cause);
  });

  test("after a handover a sequence goes on from the target, with the node's input if no data is given", async () => {
    const flow = new Workflow("w")
      .node("a", () => Promise.reject(new Handover("c")))
      .node("b", () => -1)
      .node("c", next)
      .node("d", next);
    expect(await flow.run(1)).toBe(3);
  });

  test("hooks can be chained on, and cannot jump", async () => {
    const steps: string[] = [];
    const flow = new Workflow("w").node("a", next).onRequest(Number).onResponse(String);
    expect([await flow.onStep(({ node }) => steps.push(node)).run("1"), steps]).toEqual(["2", ["a"]]);
    expect(() => flow.onRequest(same)).toThrow("already has an onRequest hook");
    const jumping = new Workflow("w", { onRequest: () => Promise.reject(new Terminate(1)) }).node("a", same);
    expect(await failureOf(jumping.run())).toMatchObject({ code: "CALLBACK_FAILED", cause: { name: "Terminate" } });
  });

  test("falsy results and replacements count", async () => {
    const flow = (options = {}) => new Workflow("w", options).node("a", (data) => Promise.reject(new Terminate(data)));
    for (const value of [0, "", false, null]) {
      expect(await flow().run(value)).toBe(value);
      expect(await flow({ onRequest: () => value, onResponse() {} }).run("x")).toBe(value);
    }
  });

  test("what goes round for ever is an error, and can be timed out", async () => {
    const round = (options = {}) => new Workflow("w", { strategy: "round-robin", ...options }).node("a", next);
    expect((await failureOf(round().run(0))).code).toBe("LIMIT");
    expect((await failureOf(round({ maxTurns: 1e9 }).run(0, { timeoutMs: 20 }))).code).toBe("TIMEOUT");
    const loop = (options: object) => new Workflow("w").loop("a", next, options);
    expect((await failureOf(loop({ until: () => false }).run(0))).code).toBe("LIMIT");
    expect((await failureOf(loop({ maxIterations: 1e9 }).run(0, { timeoutMs: 20 }))).code).toBe("TIMEOUT");
    const itself = new Workflow("w");
    expect((await failureOf(itself.node("a", itself).run())).message).toContain("contain itself");
  });

  test("a stream gives the finished nodes before it throws, and leaving it cancels the run", async () => {
    const last = vi.fn();
    const flow = new Workflow("w")
      .node("a", same)
      .node("b", (fail) => (fail ? Promise.reject(new Error("boom")) : new Promise(() => {})))
      .node("c", last);
    const failing = flow.stream(true);
    expect((await failing.next()).value).toMatchObject({ node: "a", final: false });
    await expect(failing.next()).rejects.toThrow("boom");
    for await (const _ of flow.stream(false)) break;
    await expect(flow.run(true, { signal: AbortSignal.abort() })).rejects.toMatchObject({ code: "CANCELLED" });
    expect(last).not.toHaveBeenCalled();
  });

  test("a workflow's own schemas hold, also when it is a node", async () => {
    const inner = new Workflow("inner", { input: z.number(), output: z.number().max(2) }).node("a", next);
    const outer = new Workflow("outer").node("inner", inner);
    expect(await outer.run(1)).toBe(2);
    expect((await failureOf(outer.run("1"))).code).toBe("INVALID_INPUT");
    expect((await failureOf(outer.run(2))).code).toBe("INVALID_OUTPUT");
  });
});

describe("durable runs", () => {
  test("callbacks are not asked again, by resuming or by inspecting", async () => {
    const asked: string[] = [];
    const once =
      <T>(name: string, value: T) =>
      () =>
        (asked.push(name) && value) as T;
    const onStep = ({ path }: { path: string }) => asked.push(`step ${path}`);
    const inner = new Workflow("inner")
      .conditional("if", once("if", "yes"), { yes: same }, { mapInput: once("map", 2) })
      .loop("loop", next, { until: once("until", true) })
      .node("end", next, { needsApproval: true });
    const options = { strategy: "selector", stateDir: tempFolder(), onRequest: once("request", 1), onStep } as const;
    const flow = closing(new Workflow("w", options)).node("in", inner).selector(once("selector", "in"));
    const { report } = await failureOf(flow.run(0, { id: "r" }));
    flow.approve(report.approvals[0]!.id);
    await flow.inspect("r");
    expect(await flow.resume("r")).toBe(4);
    expect(await collect(flow.stream(0, { id: "r" }))).toHaveLength(6);
    expect(asked.join()).toBe(
      "request,selector,map,if,step in/if/yes,step in/if,step in/loop/0,until,step in/loop,step in/end,step in",
    );
  });

  test("a journal is not applied to another workflow or input, but a failed node can be mended", async () => {
    const stateDir = tempFolder();
    const flow = () => closing(new Workflow("w", { stateDir }));
    const broken = () => Promise.reject(new Error("bug"));
    await failureOf(flow().node("a", next).node("b", broken).run(1, { id: "r" }));

    expect((await failureOf(flow().node("new", next).node("a", next).resume("r"))).code).toBe("WORKFLOW_CHANGED");
    await expect(flow().node("a", next).run(2, { id: "r" })).rejects.toMatchObject({ code: "DUPLICATE_RUN" });
    await expect(flow().node("a", next).resume("other")).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
    expect(await flow().node("a", broken).node("mended", next).resume("r")).toBe(3);
  });

  test("a deleted run is gone, and its id is free", async () => {
    const flow = closing(new Workflow("w", { stateDir: tempFolder() })).node("a", next);
    const task = flow.submit(1, { id: "r" });
    expect(() => flow.deleteRun("r")).toThrow("in use");
    await task.result();
    flow.deleteRun("r");
    expect([flow.runs(), await flow.run(5, { id: "r" })]).toEqual([[], 6]);
  });

  test("a node that changes its input in place does not spoil the resume", async () => {
    const push = (list: number[]) => list.push(0);
    const flow = closing(new Workflow("w", { stateDir: tempFolder() }))
      .parallel("both", { a: push, b: push }, { concurrency: 1 })
      .node("end", same, { needsApproval: true });
    flow.approve((await failureOf(flow.run([], { id: "r" }))).report.approvals[0]!.id);
    expect(await flow.resume("r")).toEqual({ a: 1, b: 1 });
  });

  test("stepgraph approve answers a workflow's ticket", async () => {
    const stateDir = tempFolder();
    const flow = closing(new Workflow("w", { stateDir })).node("a", next, { needsApproval: true });
    const { report } = await failureOf(flow.run(1));
    await start([CLI, "approve", report.approvals[0]!.id, "--state", stateDir]).exited;
    expect(await flow.resume(report.id)).toBe(2);
  });

  test("an approval needs a state folder, and a journal needs plain data", async () => {
    const gated = new Workflow("w").node("a", same, { needsApproval: true });
    expect((await failureOf(gated.run())).code).toBe("NOT_DURABLE");
    const durable = closing(new Workflow("w", { stateDir: tempFolder() })).node("a", () => new URL("a:b"));
    expect((await failureOf(durable.run())).message).toMatch(/Node "a" failed: The output .* type URL/);
  });
});

test.each([
  ["absent.mjs", "There is no file"],
  [fixture("flows.mjs"), "exports no workflow that has a transport"],
  ["LICENSE", "Cannot load"],
])("stepgraph worker refuses %s", async (module, message) => {
  const { status, stderr } = await start([CLI, "worker", module], { FLOW: "square" }).exited;
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});

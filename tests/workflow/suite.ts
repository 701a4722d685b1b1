// What holds on every transport.
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { NO_USAGE } from "../../src/agent/report.js";
import { Handover, type NodeContext, Registry, Terminate, Workflow } from "../../src/workflow/index.js";
import { tempFolder } from "../support/environment.js";
import { agentSuite } from "./agent-suite.js";
import { durableSuite } from "./durable-suite.js";
import { collect, failureOf, maker, until } from "./support.js";

const add = (word: string) => async (trail: string[]) => [...trail, word];
const untilAborted = ({ signal }: NodeContext) => new Promise((resolve) => signal.addEventListener("abort", resolve));

/** `url` gives the broker's address, or `undefined` for none. */
export function workflowSuite(url: () => string | undefined): void {
  const make = maker(url);

  describe("strategies", () => {
    test("sequential runs the nodes in order, and tells each where the run stands", async () => {
      const flow = await make((flow) =>
        flow
          .node("a", add("a"))
          .node("b", add("b"))
          .node("c", (_, { previous, turn, history, members, metadata, node, runId }) => {
            return { previous, turn, history, members, metadata, node, runId };
          }),
      );
      expect(await flow.run([], { id: "r1", metadata: { user: "u7" } })).toEqual({
        previous: "b",
        turn: 2,
        history: [
          { node: "a", data: ["a"] },
          { node: "b", data: ["a", "b"] },
        ],
        members: ["a", "b", "c"],
        metadata: { user: "u7" },
        node: "c",
        runId: "r1",
      });
    });

    test("round-robin goes on until Terminate, or until maxTurns, which gives the latest data", async () => {
      const pong = (trail: string[]) => {
        if (trail[0] === "stop" && trail.length > 3) throw new Terminate({ trail });
        return [...trail, "pong"];
      };
      const options = { strategy: "round-robin", maxTurns: 5 } as const;
      const flow = await make((flow) => flow.node("ping", add("ping")).node("pong", pong), options);
      expect(await flow.run(["stop"])).toEqual({ trail: ["stop", "ping", "pong", "ping"] });
      expect((await collect(flow.stream([]))).at(-1)).toMatchObject({
        result: ["ping", "pong", "ping", "pong", "ping"],
        endedBy: "max-turns",
      });
    });

    test("graph takes the first edge unless the node hands over", async () => {
      const route = (trail: string[]) => {
        if (trail[0]) throw new Handover(trail[0], ["handed"]);
        return trail;
      };
      const flow = await make(
        (flow) =>
          flow
            .node("route", route, { edges: ["left", "right"] })
            .node("right", add("right"))
            .node("left", add("left"), { edges: ["end"] })
            .node("end", add("end")),
        { strategy: "graph" },
      );
      expect(await flow.run([])).toEqual(["left", "end"]);
      expect(await flow.run(["right"])).toEqual(["handed", "right"]);
      const error = await failureOf(flow.run(["nowhere"]));
      expect(error.code).toBe("UNKNOWN_NODE");
      expect(error.message).toContain('"route" handed over to "nowhere"');
    });

    test("selector runs only the node that it picks", async () => {
      const flow = await make(
        (flow) =>
          flow
            .node("a", add("a"))
            .node("b", add("b"))
            .selector(async ([name]) => name),
        { strategy: "selector" },
      );
      expect(await flow.run(["a"])).toEqual(["a", "a"]);
      expect(await flow.run(["b"])).toEqual(["b", "b"]);
      expect((await failureOf(flow.run(["c"]))).message).toContain('The selector chose "c"');
    });

    test("hooks replace the input and the result, and a stream has an event for each node", async () => {
      const heard: string[] = [];
      const flow = await make((flow) => flow.node("a", add("a")).node("b", add("b")), {
        onRequest: (word) => [word],
        onStep: ({ node }) => heard.push(node),
        onResponse: (trail) => `${trail.join("")} after ${heard.join("")}`,
      });
      expect(await collect(flow.stream(">"))).toMatchObject([
        { node: "a", turn: 0, data: [">", "a"], final: false },
        { node: "b", turn: 1, data: [">", "a", "b"], final: true, result: ">ab after ab" },
      ]);
    });
  });

  describe("composition", () => {
    test("parallel, conditional, loop, map and nested workflows combine", async () => {
      const inner = new Workflow("inner")
        .node("early", (n) => Promise.reject(new Terminate(n + 1)))
        .node("never", () => -1);
      const flow = await make((flow) =>
        flow
          .loop("double", (n) => n * 2, { until: (n) => n > 10 })
          .conditional("big", (n) => n > 15, { true: (n) => n - 15 })
          .parallel("both", { inner, negated: { run: ({ n }) => -n, mapInput: (n) => ({ n }) } })
          .map("square", (n) => n * n, { mapInput: Object.values }),
      );
      expect(await flow.run(3)).toEqual([169, 144]);
      const events = await collect(flow.stream(8));
      expect(events.at(-1)!.result).toEqual([4, 1]);
      expect(events.map(({ path }) => path).sort()).toEqual(
        "big big/true both both/inner both/inner/early both/negated double double/0 square square/0 square/1".split(
          " ",
        ),
      );
      expect(events.filter(({ final }) => final)).toEqual([events.at(-1)]);
    });

    test("parts run side by side up to the cap, and keep their order", async () => {
      let [now, most] = [0, 0];
      const body = async (n: number) => {
        most = Math.max(most, ++now);
        await until(() => most >= 3);
        await sleep(30 - 3 * n);
        now--;
        return n;
      };
      const flow = await make((flow) => flow.map("each", body, { concurrency: 3 }));
      expect(await flow.run([1, 2, 3, 4, 5, 6, 7])).toEqual([1, 2, 3, 4, 5, 6, 7]);
      expect(most).toBe(3);
      expect(await flow.run([])).toEqual([]);
    });

    test("a branch that fails or jumps cancels the others", async () => {
      let [started, aborted] = [0, 0];
      const slow = async (_: unknown, context: NodeContext) => {
        started++;
        await untilAborted(context);
        aborted++;
      };
      const quick = async (round: number) => {
        await until(() => started === round);
        throw round === 1 ? new Error("no luck") : new Terminate("found");
      };
      const flow = await make((flow) => flow.parallel("race", { slow, quick }).node("never", () => "wrong"));
      const { message, report } = await failureOf(flow.run(1));
      expect(message).toBe('Node "race/quick" failed: no luck');
      expect(report.nodes.map(({ path, status }) => `${path} ${status}`)).toEqual([
        "race/quick failed",
        "race/slow cancelled",
        "race failed",
      ]);
      expect(await flow.run(2)).toBe("found");
      await until(() => aborted === 2);
    });

    test("a DAG given as data runs its independent nodes side by side", async () => {
      let arrived = 0;
      const registry = new Registry()
        .register("meet", async (n) => {
          arrived++;
          await until(() => arrived === 2);
          return n;
        })
        .register(
          "sum",
          new Workflow("sum").node("add", (terms) => terms[0] + terms[1]),
        )
        .register("echo", (data) => data);
      const flow = await make((flow) => flow.node("plan", "echo").dag("work", ({ plan }) => plan, {}), { registry });
      const nodes = [
        { id: "total", use: "sum", input: [{ $output: "x" }, { $output: "y" }] },
        { id: "x", use: "meet", input: 2 },
        { id: "y", use: "meet", input: 5 },
        { id: "one", use: "echo", needs: ["total"] },
        { id: "two", use: "echo", needs: ["x", "y"] },
      ];
      expect(await flow.run({ plan: { nodes } })).toEqual({ total: 7, x: 2, y: 5, one: 7, two: { x: 2, y: 5 } });
    });
  });

  describe("nodes", () => {
    test("schemas check and convert a node's input and output", async () => {
      const schemas = { input: z.object({ n: z.coerce.number() }), output: z.number().positive() };
      const flow = await make((flow) => flow.node("next", ({ n }) => n + 1, schemas));
      expect(await flow.run({ n: "4" })).toBe(5);
      expect(await failureOf(flow.run({}))).toMatchObject({
        code: "INVALID_INPUT",
        message: expect.stringContaining("at n"),
      });
      expect((await failureOf(flow.run({ n: -3 }))).code).toBe("INVALID_OUTPUT");
    });

    test("data arrives as it was sent", async () => {
      const flow = await make((flow) => flow.node("echo", (data) => data));
      const rich = {
        big: 2n ** 70n,
        at: new Date(5),
        bytes: new Uint8Array([0, 255]),
        map: new Map([[1, new Set("é")]]),
      };
      for (const data of [rich, undefined, null, 0, "", "a\0\n\ud800", Number.NaN, { $: "set" }, "x".repeat(3e6)]) {
        expect(await flow.run(data)).toStrictEqual(data);
      }
    });

    test("a failing node is retried under one idempotency key, and its last error is the cause", async () => {
      const calls: string[] = [];
      const flaky = (good: number, { attempt, idempotencyKey }: NodeContext) => {
        calls.push(idempotencyKey);
        if (attempt < good) throw Object.assign(new RangeError(`attempt ${attempt}`), { code: "E_FLAKY" });
        return attempt;
      };
      const flow = await make((flow) => flow.node("flaky", flaky, { retries: 2, retryDelayMs: 5 }));
      expect(await flow.run(3)).toBe(3);
      const error = await failureOf(flow.run(4));
      expect(error.code).toBe("NODE_FAILED");
      expect(error.cause).toMatchObject({ name: "RangeError", message: "attempt 3", code: "E_FLAKY" });
      expect((error.cause as Error).stack).toContain("suite.ts");
      expect(calls.map((key) => calls.indexOf(key))).toEqual([0, 0, 0, 3, 3, 3]);
    });

    test("reports add up, and artifacts reach the caller", async () => {
      const file = path.join(tempFolder(), "note.txt");
      const spend = (tokens: number, context: NodeContext) => {
        writeFileSync(file, "hello");
        context.report({
          usage: { ...NO_USAGE, inputTokens: tokens, modelCalls: 1, cost: 0.5 },
          toolCalls: [{ tool: "search", args: { tokens }, status: "ok", durationMs: 1 }],
          artifacts: [{ kind: "file", name: "../note.txt", path: file, mediaType: "text/plain", bytes: 5, step: "s" }],
        });
      };
      const flow = await make((flow) => flow.map("spend", spend, { concurrency: 1 }), { stateDir: tempFolder() });
      const task = flow.submit([10, 20]);
      await task.result();
      const { status, usage, toolCalls, artifacts, nodes } = task.report!;
      expect({ status, ...usage }).toMatchObject({ status: "completed", inputTokens: 30, modelCalls: 2, cost: 1 });
      expect(nodes.map(({ usage }) => usage.inputTokens)).toEqual([10, 20, 30]);
      expect(toolCalls.map(({ args }) => args)).toEqual([{ tokens: 10 }, { tokens: 20 }]);
      expect(artifacts.map(({ path }) => readFileSync(path, "utf8"))).toEqual(["hello", "hello"]);
      expect(artifacts[0]!.path === file).toBe(url() === undefined);
    });
  });

  describe("handles", () => {
    test("a task can be waited for, given up on and cancelled, and the node hears of it", async () => {
      const seen: string[] = [];
      const flow = await make((flow) =>
        flow.node("wait", async (name, context) => {
          seen.push(name);
          await untilAborted(context);
          seen.push(`${name} aborted`);
        }),
      );
      const task = flow.submit("task");
      await expect(task.result({ timeoutMs: 20 })).rejects.toMatchObject({ code: "TIMEOUT" });
      await until(() => seen.includes("task"));
      expect([task.done, task.cancel()]).toEqual([false, true]);
      expect(await failureOf(task.result())).toMatchObject({ code: "CANCELLED", report: { status: "cancelled" } });
      expect([task.done, task.cancel()]).toEqual([true, false]);

      const controller = new AbortController();
      const signalled = failureOf(flow.run("signal", { signal: controller.signal }));
      const closed = failureOf(flow.run("close"));
      await until(() => seen.includes("signal") && seen.includes("close"));
      controller.abort("enough");
      expect(await signalled).toMatchObject({ code: "CANCELLED", cause: "enough" });
      await flow.close();
      expect((await closed).message).toContain("was closed");
      await until(() => ["task", "signal", "close"].every((name) => seen.includes(`${name} aborted`)));
      await expect(flow.run()).rejects.toMatchObject({ code: "WORKFLOW_CLOSED" });
    });

    test("time limits end a node that ignores its signal", async () => {
      const flow = await make((flow) => flow.node("hang", () => new Promise(() => {}), { timeoutMs: 1500 }));
      expect(await failureOf(flow.run(0, { timeoutMs: 30 }))).toMatchObject({
        code: "TIMEOUT",
        report: { status: "stopped" },
      });
      expect((await failureOf(flow.run(0))).message).toContain('Node "hang" timed out after 1500 ms');
    });
  });

  durableSuite(url);
  agentSuite(url);
}

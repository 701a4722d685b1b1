import { writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { type NodeContext, Workflow } from "../../src/workflow/index.js";
import { tempFolder } from "../support/environment.js";
import { closing, collect, failureOf, fixture, linesOf, maker, start, startWorker, until } from "./support.js";

export function durableSuite(url: () => string | undefined): void {
  const make = maker(url);

  describe("durable runs", () => {
    test("a run waits for approvals while other branches finish, and goes on without repeating any", async () => {
      const ran: string[] = [];
      const note = (data: unknown, { node }: NodeContext) => ran.push(node) && data;
      let mapped = 0;
      const pay = { run: note, needsApproval: true, mapInput: (n: number) => ({ amount: n + mapped++ }) };
      const flow = await make(
        (flow) => flow.node("quote", note).parallel("act", { pay, log: note }).node("end", note),
        {
          stateDir: tempFolder(),
        },
      );
      const error = await failureOf(flow.run(5, { id: "order" }));
      expect(error).toMatchObject({ code: "APPROVAL_NEEDED", report: { status: "waiting" } });
      const waiting = await flow.inspect("order");
      expect(waiting).toMatchObject({
        status: "waiting",
        waitingFor: [{ tool: "act/pay", args: { amount: 5 } }],
        finished: [{ path: "quote" }, { path: "act/log" }],
        next: [{ path: "act/pay", action: "wait" }],
      });
      expect(error.report.approvals).toEqual(waiting.waitingFor);
      expect((await failureOf(flow.resume("order"))).code).toBe("APPROVAL_NEEDED");

      flow.approve(waiting.waitingFor[0]!.id);
      expect(await flow.inspect("order")).toMatchObject({ waitingFor: [], next: [{ path: "act/pay", action: "run" }] });
      const result = { pay: { amount: 5 }, log: 5 };
      expect(await flow.resume("order")).toEqual(result);
      expect(await flow.resume("order")).toEqual(result);
      expect(await flow.inspect("order")).toMatchObject({ status: "completed", result, next: [] });
      expect(ran).toEqual(["quote", "log", "pay", "end"]);

      const { report } = await failureOf(flow.run(6, { id: "refused" }));
      flow.approve(report.approvals[0]!.id, { approved: false, reason: "too much" });
      expect((await flow.inspect("refused")).next).toEqual([{ path: "act/pay", action: "fail" }]);
      const denied = await failureOf(flow.resume("refused"));
      expect([denied.code, denied.message]).toEqual(["APPROVAL_DENIED", expect.stringContaining("too much")]);
    });

    test("a failed run goes on from the node that failed", async () => {
      const ran: number[] = [];
      let broken = true;
      const step = (n: number) => {
        ran.push(n);
        if (n === 2 && broken) throw new Error("not yet");
        return n + 1;
      };
      const flow = await make((flow) => flow.loop("count", step, { maxIterations: 4 }), { stateDir: tempFolder() });
      await failureOf(flow.run(0, { id: "r" }));
      expect(await flow.inspect("r")).toMatchObject({
        status: "failed",
        next: [{ path: "count/2", action: "run-again" }],
      });
      broken = false;
      const events = await collect(flow.stream(0, { id: "r" }));
      expect(events.map(({ replayed }) => replayed)).toEqual([true, true, false, false, false]);
      expect(events.at(-1)!.result).toBe(4);
      expect(ran).toEqual([0, 1, 2, 2, 3]);
    });

    test("a killed run goes on in another process, and repeats no finished node", async () => {
      const folder = tempFolder();
      const [LOG, GATE, STATE] = ["log", "gate", "state"].map((name) => path.join(folder, name)) as string[];
      const env = { FLOW: "gated", BROKER: url(), PREFIX: path.basename(folder), LOG, GATE };
      if (url()) await startWorker(["worker", fixture("flows.mjs")], env);
      const watcher = closing(new Workflow("gated", { stateDir: STATE }));
      for (const name of ["first", "second", "third"]) watcher.node(name, () => expect.unreachable());

      const caller = start([fixture("call.mjs")], { ...env, STATE });
      await until(() => linesOf(LOG!).length === 2);
      expect(watcher.runs()).toMatchObject([{ id: "the-run", status: "running" }]);
      await expect(watcher.resume("the-run")).rejects.toMatchObject({ code: "STATE_LOCKED" });
      await caller.kill();
      expect(await watcher.inspect("the-run")).toMatchObject({
        status: "interrupted",
        finished: [{ path: "first" }],
        next: [{ path: "second", action: "run-again" }],
      });

      writeFileSync(GATE!, "");
      const resumed = await start([fixture("call.mjs")], { ...env, STATE }).exited;
      expect(resumed).toEqual({ status: 0, stdout: '["first","second","third"]\n', stderr: "" });
      // Redis keeps the reply that the worker gave meanwhile. Elsewhere the node runs again, under the same key.
      const names = linesOf(LOG!).map((line) => line.split(" ")[0]);
      expect(names).toEqual(
        url()?.startsWith("redis") ? ["first", "second", "third"] : ["first", "second", "second", "third"],
      );
      expect(new Set(linesOf(LOG!)).size).toBe(3);
    });
  });
}

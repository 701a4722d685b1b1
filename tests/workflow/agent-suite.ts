import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { Agent, type AgentOptions, tool } from "../../src/agent/index.js";
import { ModelError, ScriptedModel } from "../../src/models/index.js";
import { Registry } from "../../src/workflow/index.js";
import { tempFolder } from "../support/environment.js";
import { failureOf, maker } from "./support.js";

function agentWith<Output>(options: AgentOptions<Output>): Agent<Output> {
  const agent = new Agent(options);
  onTestFinished(() => agent.close());
  return agent;
}

const step = (code: string) => `\`\`\`js\n${code}\n\`\`\``;

export function agentSuite(url: () => string | undefined): void {
  const make = maker(url);

  describe("agents", () => {
    test.each(["none", "its own", "the run's"])(
      "an agent with %s as state folder waits for approval and goes on",
      async (kind) => {
        const paid: number[] = [];
        const parameters = z.object({ amount: z.number() });
        const pay = tool({
          name: "pay",
          description: "Pays.",
          parameters,
          needsApproval: true,
          run: ({ amount }) => paid.push(amount),
        });
        const model = new ScriptedModel([
          step('import fs from "node:fs";\nconst total = Number(fs.readFileSync("bill.txt", "utf8")) * 2;'),
          { toolCalls: [{ name: "pay", arguments: { amount: 42 } }] },
          step('// step: receipt\nfs.writeFileSync("receipt.txt", "paid " + total);'),
          "Done.",
        ]);
        const stateDir = tempFolder();
        const own = { "its own": tempFolder(), "the run's": stateDir }[kind];
        const agent = agentWith({ model, tools: [pay], stateDir: own, session: { runtime: "javascript" } });
        const mapInput = (content: string) => ({ text: "Pay double.", files: [{ name: "bill.txt", content }] });
        const flow = await make((flow) => flow.node("clerk", agent, { mapInput }), { stateDir });

        expect((await failureOf(flow.run("21", { id: "r" }))).code).toBe("APPROVAL_NEEDED");
        const { waitingFor } = await flow.inspect("r");
        expect(waitingFor).toMatchObject([{ tool: "pay", args: { amount: 42 } }]);
        expect(paid).toEqual([]);
        flow.approve(waitingFor[0]!.id);
        expect((await flow.inspect("r")).next).toEqual([{ path: "clerk", action: "continue" }]);

        const task = flow.submit("21", { id: "r" });
        expect(await task.result()).toBe("Done.");
        const { usage, toolCalls, approvals, artifacts } = task.report!.nodes[0]!;
        expect([paid, model.requests.length, usage.modelCalls]).toEqual([[42], 4, 4]);
        expect(toolCalls.filter(({ tool }) => tool === "pay")).toMatchObject([{ status: "ok" }]);
        expect(approvals).toMatchObject([{ id: waitingFor[0]!.id, status: "approved" }]);
        expect(artifacts.map(({ name, path }) => [name, readFileSync(path, "utf8")])).toEqual([
          ["receipt.txt", "paid 42"],
        ]);
      },
    );

    test("a planning agent is told what is wrong with its DAG, and the mended one runs", async () => {
      const registry = new Registry().register("double", (n) => n * 2);
      const plan = (use: string) => JSON.stringify({ nodes: [{ id: "a", use, input: 4 }] });
      const model = new ScriptedModel([plan("triple"), plan("double")]);
      const planner = agentWith({ model, preset: "chat", output: registry.dagSchema() });
      const flow = await make((flow) => flow.node("plan", planner).dag("work", (plan) => plan), { registry });
      // Shaped like a task with files, and still only text.
      expect(await flow.run({ text: "Double 4.", files: ["package.json"] })).toEqual({ a: 8 });
      expect(JSON.stringify(model.requests[0]!.messages)).toContain('\\"files\\": [');
      expect(JSON.stringify(model.requests[1]!.messages.at(-1))).toContain("is not registered");
    });

    test("an agent whose model failed goes on from where it was", async () => {
      let calls = 0;
      const count = tool({ name: "count", description: "Counts.", parameters: z.object({}), run: () => ++calls });
      const outage = new ModelError("unavailable", "The server is down.");
      const model = new ScriptedModel([{ toolCalls: [{ name: "count" }] }, outage, "One."]);
      const agent = agentWith({ model, preset: "chat", tools: [count] });
      const flow = await make((flow) => flow.node("counter", agent), { stateDir: tempFolder() });
      expect((await failureOf(flow.run("Count.", { id: "r" }))).code).toBe("MODEL_UNAVAILABLE");
      expect([await flow.resume("r"), calls]).toEqual(["One.", 1]);
      expect(model.requests[2]!.messages).toEqual(model.requests[1]!.messages);
    });

    test("an agent that a guard stops fails its node, and its spending is reported", async () => {
      const model = new ScriptedModel(() => ({ toolCalls: [{ name: "absent" }] }));
      const agent = agentWith({ model, preset: "chat", guards: { maxTurns: 2 } });
      const flow = await make((flow) => flow.node("busy", agent));
      expect(await failureOf(flow.run("Go."))).toMatchObject({
        code: "AGENT_STOPPED",
        report: { usage: { modelCalls: 2 } },
      });
    });
  });
}

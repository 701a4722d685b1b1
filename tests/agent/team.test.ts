import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import * as z from "zod";
import { tool } from "../../src/agent/index.js";
import { startModelServer } from "../support/model-server.js";
import { call, edit, fastKernel, lastText, open, setUp, step, toolNames, turnOf } from "./support.js";

const sign = tool({ name: "sign", description: "Signs.", parameters: z.object({}), needsApproval: true, run: () => 1 });

test("executors carry out the phases on one graph, and a person's edit to the plan counts on resume", async () => {
  const work: Record<string, object> = {
    Load: step("load", "xs = [1, 2]"),
    Sum: step("sum", "print(sum(xs) * sign())"),
    "Use bigger numbers": edit("load", "xs = [10, 20]"),
  };
  const phases: string[] = [];
  const { agent, request } = await setUp(
    (asked) => {
      const phase = /say what you found: (.*)/.exec(asked.text)?.[1];
      if (!phase) return asked.text.includes("has been carried out") ? "30" : '{"phases": ["Load", "Sum", "Plot"]}';
      return turnOf(asked) === 0 ? work[phase]! : `Saw ${lastText(asked).match(/^\d+$/m) ?? "nothing"}.`;
    },
    { ...fastKernel, planner: true, tools: [sign] },
  );
  agent.on("phase", ({ title, status }) => status === "done" && phases.push(title));
  const first = await agent.run("Add up.");
  const read = (name: string) => readFileSync(path.join(first.paths.plan!, "..", name), "utf8");
  expect(read("task_plan.md")).toContain("- [x] Load\n- [ ] Sum\n- [ ] Plot\n");
  writeFileSync(
    first.paths.plan!,
    read("task_plan.md").replace("- [ ] Plot", "* [ ] Use bigger numbers").replaceAll("\n", "\r\n"),
  );

  agent.approve(first.approvals[0]!.id);
  const report = await agent.resume(first.id);
  expect([report.answer, phases, report.turns]).toEqual(["30", ["Load", "Sum", "Use bigger numbers"], 8]);
  expect(read("task_plan.md")).not.toContain("[ ]");
  expect(read("findings.md")).toMatch(/## Sum\n\nSaw 3\..*## Use bigger numbers\n\nSaw 30\./s);
  expect(read("progress.md")).toMatch(/Planned 3.*run_step \(ok\): Step load.*Done: Load.*Done: Sum/s);
  expect(request(3).text).toContain("xs = [1, 2]");
  expect(request(-1).text).toContain("Saw 30.");
});

test("a delegate works on the same steps with its own model and tools, and can wait for an approval", async () => {
  const helper = await startModelServer([step("double", "y = x * 2 * sign()"), "I made y."]);
  const delegates = [open({ name: "doubler", description: "Doubles.", model: helper.model(), tools: [sign] })];
  const toolCalls = [
    step("x", "x = 21"),
    call("delegate", { agent: "doubler", task: "Double x." }),
    step("show", "print(y)"),
  ];
  const script = [{ toolCalls: toolCalls.flatMap((one) => one.toolCalls) }, "42"];
  const { agent, request } = await setUp(script, { ...fastKernel, delegates });
  const first = await agent.run("A private task.");
  agent.approve(first.approvals[0]!.id);
  expect(await agent.resume(first.id)).toMatchObject({ answer: "42", usage: { modelCalls: 4 } });
  expect(request(1).text).toMatch(/I made y.*succeeded\.\n42/s);
  expect([toolNames(request(0)).includes("sign"), helper.requests[0]!.text.includes("private")]).toEqual([
    false,
    false,
  ]);
});

test("a delegate's guard ends only its work, and the caller's guards count its turns", async () => {
  const helper = await startModelServer(() => call("nothing"));
  const delegates = [open({ name: "slow", preset: "chat", model: helper.model(), guards: { maxTurns: 2 } })];
  const script = () => call("delegate", { agent: "slow", task: "Try." });
  const { agent, told } = await setUp(script, { preset: "chat", delegates, guards: { maxTurns: 5 } });
  expect(await agent.run("Go.")).toMatchObject({ status: "stopped", reason: { code: "max-turns" }, turns: 5 });
  expect(told(1)).toContain("slow did not finish. The limit of 2 turns");
});

test("the evaluator sees the program and may only inspect it", async () => {
  const script = [step("x", "x = 41"), "It is 41.", call("inspect", { name: "x" }), '{"passed": true}'];
  const { agent, request, told } = await setUp(script, { ...fastKernel, criteria: ["It agrees with x."] });
  expect((await agent.run("Go.")).status).toBe("completed");
  expect([toolNames(request(2)), told(2).includes("x = 41"), told(3)]).toEqual([["inspect"], true, "x: int = 41"]);
});

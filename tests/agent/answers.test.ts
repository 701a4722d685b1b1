import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { tool } from "../../src/agent/index.js";
import { hasPython, need, tempFolder } from "../support/environment.js";
import { call, fastKernel, setUp, step, toolNames } from "./support.js";

const fence = (code: string) => `\`\`\`python\n${code}\n\`\`\``;
const HOW = `Run this:\n${fence("import os\nos.remove('a.log')")}`;

function workspaceWithLog(): string {
  const workspace = tempFolder();
  writeFileSync(`${workspace}/a.log`, "");
  return workspace;
}

test("once a model has called a tool, code in its reply is its answer, unless a block names a step", async () => {
  const workspace = workspaceWithLog();
  const script = [call("peek", { source: "import os\nos.listdir()" }), fence("# step: n\nn = 1"), HOW, HOW];
  const { agent, told } = await setUp(script, fastKernel);
  const first = await agent.run("How do I delete the logs?", { conversation: "c", workspace });
  const second = await agent.run("Say it again.", { conversation: "c" });
  expect([told(1), first.answer, second.answer]).toEqual(["['a.log']", HOW, HOW]);
  expect([second.steps.map(({ id }) => id), existsSync(`${workspace}/a.log`)]).toEqual([["n"], true]);
});

test("a model without tool calling can look, run a step again, and answer with code", async () => {
  const workspace = workspaceWithLog();
  const script = [fence("x = 1"), fence("# peek\nx + 1"), fence("# rerun: s1"), `**Answer:** ${HOW}`];
  const { agent, request, told } = await setUp(script, { ...fastKernel, workspace, toolCalling: false });
  const { answer, toolCalls } = await agent.run("How do I delete the logs?");
  expect(request(0).text).toContain("begin the reply with `Answer:`");
  expect(toolCalls.map(({ tool }) => tool)).toEqual(["run_step", "peek", "rerun_step"]);
  expect([told(2).split("\n")[0], answer, existsSync(`${workspace}/a.log`)]).toEqual(["2", HOW, true]);
});

test("an action can be made to wait for an approval, and is made once", async () => {
  const workspace = tempFolder();
  const script = [call("write_file", { path: "a.txt", content: "a" }), "Done."];
  const { agent } = await setUp(script, { ...fastKernel, workspace, needsApproval: ["write_file"] });
  const waiting = await agent.run("Write.");
  expect([waiting.status, existsSync(`${workspace}/a.txt`)]).toEqual(["waiting", false]);
  agent.approve(waiting.approvals[0]!.id);
  const { toolCalls } = await agent.resume(waiting.id);
  expect([toolCalls, readFileSync(`${workspace}/a.txt`, "utf8")]).toMatchObject([[{ status: "ok" }], "a"]);
  await using misspelt = agent.with({ needsApproval: ["shel"] });
  await expect(misspelt.run("Write.")).rejects.toThrow("no tool named shel");
});

test("a user's tool takes the place of a built-in one, and denying run_step denies all ways to act", async () => {
  const own = tool({ name: "read_file", description: "Mine.", parameters: z.object({}), run: () => "mine" });
  const script = [call("read_file"), call("peek", { source: "read_file()" }), "Done.", "Done."];
  const { agent, request, told } = await setUp(script, { ...fastKernel, tools: [own], installPackages: false });
  await agent.run("Read.");
  await agent.run("Read.", { denyTools: ["run_step", "edit_step"] });
  expect([told(1), told(2)]).toEqual(["mine", expect.stringContaining("A peek only looks")]);
  expect(toolNames(request(3))).toEqual(["remove_step", "inspect", "undo", "export", "read_file"]);
});

test("statements that are kept from a failed step do not call their tools again", async () => {
  const pay = vi.fn(() => 7);
  const tools = [tool({ name: "pay", description: "Pays.", parameters: z.object({}), run: pay })];
  const script = [step("pay", "receipt = pay()\nboom"), step("show", "print(receipt)"), "Done."];
  const { agent, told } = await setUp(script, { ...fastKernel, tools });
  await agent.run("Pay.");
  expect([told(2), pay.mock.calls.length]).toEqual([expect.stringMatching(/^Step show succeeded\.\n7\nKept/), 1]);
});

test("a kernel with a running process outlasts the idle time, and its model is told if it has to go", async (context) => {
  need(context, hasPython(), "CPython");
  const start = step("serve", "import subprocess\nserver = subprocess.Popen(['sleep', '1000'])");
  const check = call("peek", { source: "import os\nos.kill(server.pid, 0)\n'alive'" });
  const script = [start, "Up.", check, "Yes.", step("a", "1"), "Other.", step("b", "2"), "Done."];
  const { agent, told } = await setUp(script, { ...fastKernel, pool: { maxKernels: 1, idleMs: 0 } });
  for (const conversation of ["a", "a", "b", "a"]) await agent.run("Go.", { conversation });
  expect(told(3)).toBe("'alive'");
  expect(told(7)).toMatch(/The kernel was closed.*step serve left running has ended.*rerun_step/);
});

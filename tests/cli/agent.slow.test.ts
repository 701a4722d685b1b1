import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { call, lastText, step, turnOf } from "../agent/support.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { type Script, startModelServer } from "../support/model-server.js";

const TOOLS = `import { appendFileSync } from "node:fs";
const parameters = { type: "object", properties: { cents: { type: "number" } } };
const note = (line) => appendFileSync(new URL("calls", import.meta.url), line);
export default [
  { name: "pay", description: "", parameters, needsApproval: true, run: ({ cents }) => (note("paid " + cents), "receipt") },
  { name: "hang", description: "", parameters, run: () => new Promise((done) => (note("hung"), setTimeout(done, 1e6))) },
];`;

async function setUp(script: Script) {
  const server = await startModelServer(script);
  const [cwd, outside] = [tempFolder(), tempFolder()];
  writeFileSync(path.join(outside, "tools.mjs"), TOOLS);
  const start = (args: string[], env: object = {}) =>
    spawn(process.execPath, [path.resolve("dist/src/cli/main.js"), ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: process.env.HOME, OPENAI_API_KEY: "sk-test-secret", ...env },
    });
  const finish = async (child: ChildProcess) => {
    const [out, err, [code]] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, "close")]);
    return { out, err, code };
  };
  const agent = [
    "agent",
    "--model",
    "test-model",
    "--base-url",
    server.url,
    "--tools",
    path.join(outside, "tools.mjs"),
  ];
  const calls = () =>
    existsSync(path.join(outside, "calls")) ? readFileSync(path.join(outside, "calls"), "utf8") : "";
  return { server, cwd, agent, calls, start, finish, run: (...args: string[]) => finish(start(args)) };
}

test("the command works in the current folder without its key, and --resume goes on with the conversation", async () => {
  const source = "import os\nopen('out.txt', 'w').write('hi')\nprint('OPENAI_API_KEY' in os.environ)";
  const { server, cwd, agent, run } = await setUp([step("a", source), "Written.", "Still there."]);
  const first = await run(...agent, "Write.");
  expect(first).toMatchObject({
    code: 0,
    out: "Written.\n",
    err: expect.stringMatching(/completed after 2 turns.*out\.txt/s),
  });
  expect([lastText(server.requests[1]!).includes("False"), readFileSync(path.join(cwd, "out.txt"), "utf8")]).toEqual([
    true,
    "hi",
  ]);

  expect(JSON.parse((await run(...agent, "--resume", "--json")).out)).toMatchObject({
    answer: "Written.",
    steps: [{ id: "a" }],
  });
  expect((await run(...agent, "--resume", "Is it there?")).out).toBe("Still there.\n");
  expect(server.requests[2]!.text).toContain("Written.");
  expect(JSON.parse((await run("agent", "--list", "--json")).out)).toMatchObject([{ usage: { modelCalls: 3 } }]);
});

test("a call from inside a step is approved from another process", async () => {
  const { server, agent, calls, run } = await setUp([step("a", "print(pay(5))"), "Paid."]);
  const waiting = await run(...agent, "Pay.", "--json");
  const { id } = JSON.parse(waiting.out).approvals[0];
  expect([waiting.code, calls(), (await run("approve")).out]).toEqual([
    3,
    "",
    `${id}  pending  pay {"cents":5}  (from step a)\n`,
  ]);
  expect((await run("approve", id)).code).toBe(0);
  expect(await run("approve", id, "--deny")).toMatchObject({
    code: 2,
    err: expect.stringContaining("already approved"),
  });
  expect(await run(...agent, "--resume")).toMatchObject({ code: 0, out: "Paid.\n" });
  expect([calls(), lastText(server.requests[1]!)]).toEqual(["paid 5", "Step a succeeded.\nreceipt"]);
});

test.for([call("hang"), step("a", "hang()")])(
  "after kill -9, a call that was in flight is reported and not repeated",
  async (first) => {
    const { server, agent, calls, start, finish, run } = await setUp((request) => (turnOf(request) ? "I see." : first));
    const child = start([...agent, "Hang."]);
    await vi.waitFor(() => expect(calls()).toBe("hung"), 120_000);
    child.kill("SIGKILL");
    await finish(child);
    const report = JSON.parse((await run(...agent, "Hang.", "--resume", "--json")).out);
    expect(report.toolCalls).toContainEqual(expect.objectContaining({ tool: "hang", status: "interrupted" }));
    expect([calls(), server.requests.length, lastText(server.requests[1]!).includes("in flight")]).toEqual([
      "hung",
      2,
      true,
    ]);
  },
);

test("a guard gives status 1, and bad usage 2", async () => {
  const { agent, run } = await setUp(() => call("inspect"));
  expect(await run(...agent, "Loop.", "--max-turns", "2")).toMatchObject({
    code: 1,
    err: expect.stringContaining("limit of 2 turns"),
  });
  for (const args of [
    agent,
    ["agent", "No model."],
    [...agent, "--resume", "--state", "empty"],
    ["approve", "--state", "none"],
  ]) {
    expect(await run(...args)).toMatchObject({ code: 2, err: expect.stringContaining("BAD_ARGUMENT") });
  }
});

test("without bubblewrap, CPython is refused unless --no-sandbox or --launcher is given", async (context) => {
  need(context, hasPython() && path.isAbsolute(python), "STEPGRAPH_TEST_PYTHON as a full path");
  const { server, agent, start, finish } = await setUp(["Fine.", "```python\nprint('ab' * 3)\n```", "Done."]);
  const run = (...args: string[]) => finish(start([...args, "--python", python], { PATH: tempFolder() }));
  const refused = { code: 2, err: expect.stringContaining("SANDBOX_UNAVAILABLE") };
  expect([await run(...agent, "Go."), await run("mcp"), server.requests]).toMatchObject([refused, refused, []]);
  expect((await run(...agent, "Go.", "--no-sandbox")).out).toBe("Fine.\n");
  expect((await run(...agent, "Go.", "--launcher", "/usr/bin/env -C {workspace}")).code).toBe(0);
  expect(JSON.stringify(server.requests.at(-1))).toContain("ababab");
});

// What release 0.1.0 stored must open whole. README.md says how the fixtures were made; never change one.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import * as agents from "../../src/agent/index.js";
import { Session } from "../../src/index.js";
import { ScriptedModel } from "../../src/models/index.js";
import * as workflows from "../../src/workflow/index.js";
import { hasPython, need, python } from "../support/environment.js";
import { optionsFor, type Runtime, readFiles } from "../support/promise.js";
import { calling, orderFlow, shopAgent } from "./hosts.mjs";
import { FILES, notebook, SESSIONS } from "./programs.mjs";
import { fixture, needVersions } from "./support.js";

function closing<T extends { close(): unknown }>(thing: T): T {
  onTestFinished(async () => void (await thing.close()));
  return thing;
}

const contentsOf = (folder: string) => Object.values(readFiles(folder));

describe.for(Object.keys(SESSIONS))("the %s session", (name) => {
  const program = SESSIONS[name];
  const open = async (places: object) =>
    closing(await Session.open({ ...optionsFor(program.runtime as Runtime), ...places }));

  test("has its steps, outputs, history and inputs", async (context) => {
    need(context, program.runtime !== "cpython" || hasPython(), "CPython");
    const { places, steps, history } = fixture(name);
    const session = await open(places);
    expect(session.steps()).toMatchObject(steps);
    expect(Object.fromEntries(Object.keys(history).map((id) => [id, session.history(id)]))).toEqual(history);
    expect(session.inputs()).toEqual({ rate: 2 });
  });

  test("gives back the values of the steps that may not run again", async (context) => {
    const { places, steps, printed, madeWith } = fixture(name);
    needVersions(context, madeWith);
    const session = await open(places);
    if (program.hang) await session.removeStep("hang");
    for (const { id, source } of program.later) await session.addStep(id, source);

    const { executed, blocked, failed, reasons } = await session.run();
    const guarded = steps.filter(({ once, effects }) => once || effects.includes("outside-write")).map(({ id }) => id);
    const troubled = [...executed, ...blocked].filter((id) => guarded.includes(id));
    expect(troubled.map((id) => `${id}: ${reasons[id]?.message}`)).toEqual([]);
    const shown = (id: string) => {
      const { stdout, error, status } = session.getStep(id);
      return status === "success" ? stdout : (error?.traceback ?? reasons[id]?.message);
    };
    expect(Object.fromEntries(Object.keys(printed).map((id) => [id, shown(id)]))).toEqual(printed);
    expect({ failed, blocked }).toEqual(
      program.hang ? { failed: ["fails"], blocked: ["waits"] } : { failed: [], blocked: [] },
    );
  });

  if (!program.hang) return;

  test("undoes the killed host's step, keeps the trash, and can still undo its changes", async (context) => {
    need(context, program.runtime !== "cpython" || hasPython(), "CPython");
    const { places } = fixture(name);
    const session = await open(places);
    expect(readFiles(places.workspace)).toEqual({ ...FILES, "log.txt": "mine and the step's" });
    expect(contentsOf(path.join(places.stateDir, "trash"))).toEqual(
      expect.arrayContaining(["a draft", "half", "my notes half"]),
    );

    expect([await session.undo(), await session.undo()]).toEqual([true, true]);
    expect(session.definitions()).toMatchObject([{ id: "total", source: "total = 0" }, { id: "removed" }]);
    expect((await session.run()).ok).toBe(true);
    expect([await session.get("total"), readFiles(places.workspace)]).toEqual([0, FILES]);
  });
});

test("the once cells of a notebook that the command ran stay done, magics or not", (context) => {
  const { folder, madeWith } = fixture("notebook");
  needVersions(context, madeWith);
  fs.writeFileSync(path.join(folder, "report.ipynb"), notebook("print(paid, sent, heard)"));
  const main = path.join(import.meta.dirname, "../../dist/src/cli/main.js");
  const ran = spawnSync(process.execPath, [main, "run", "report.ipynb", "--python", python], {
    cwd: folder,
    encoding: "utf8",
  });
  expect([ran.status, ran.stdout.trim().split("\n").at(-1)], ran.stderr).toEqual([0, "21 22 23"]);
  expect(ran.stderr).not.toMatch(/^run +(plain|timed|line)/m);
});

describe("the agent", () => {
  function reopen(context: Parameters<typeof need>[0], replies: ConstructorParameters<typeof ScriptedModel>[0]) {
    need(context, hasPython(), "CPython");
    const calls: unknown[] = [];
    const model = new ScriptedModel(replies);
    const called = (...call: unknown[]) => calls.push(call);
    const agent: agents.Agent = closing(
      shopAgent(agents, { model, called, python, stateDir: fixture("agent").places.stateDir }),
    );
    return { agent, calls, told: (at: number) => JSON.stringify(model.requests.at(at)?.messages) };
  }

  test("goes on with a conversation, with its transcript, steps, recorded calls and notes", async (context) => {
    const { agent, calls, told } = reopen(context, [
      calling("edit_step", { id: "unit", source: "unit = price('tea') + 1" }),
      "Now 44.",
    ]);
    expect(
      agent
        .conversations()
        .map(({ id }) => id)
        .sort(),
    ).toEqual(["ada", "bob", "eve"]);
    expect(await agent.resume("completed")).toMatchObject({ status: "completed", answer: "The bill is 42." });

    const report = await agent.run("Add a tip for the oolong.", { conversation: "ada" });
    expect(told(0)).toMatch(/What do two teas cost\?.*The bill is 42\..*Ada drinks oolong\./);
    expect(report.steps.map(({ id }) => id)).toEqual(["unit", "bill"]);
    expect(fs.readFileSync(path.join(report.paths.workspace!, "bill.txt"), "utf8")).toBe("44");
    expect(calls).toEqual([]);
  });

  test("resumes a run that waited for an approval", async (context) => {
    const { agent, calls, told } = reopen(context, [
      calling("run_step", { id: "x", source: "print(owed + 1)" }),
      "Done.",
    ]);
    const [ticket, ...others] = agent.approvals();
    expect([ticket, others]).toMatchObject([{ tool: "refund", args: { cents: 2100 } }, []]);
    agent.approve(ticket!.id, { approved: true });
    expect(await agent.resume("waiting")).toMatchObject({ status: "completed", answer: "Done.", turns: 4 });
    expect(calls).toEqual([["refund", { cents: 2100 }]]);
    expect(told(-1)).toMatch(/refunded.*2101/);
  });

  test("resumes a run that was killed in a tool, and does not call that again", async (context) => {
    const { agent, calls } = reopen(context, ["It may have been sent."]);
    const report = await agent.resume("killed");
    expect(report).toMatchObject({ status: "completed", steps: [{ id: "note" }] });
    expect(report.toolCalls.at(-1)).toMatchObject({ tool: "notify", status: "interrupted" });
    expect(calls).toEqual([]);
  });
});

test("the workflow resumes its runs, and repeats no finished node", async () => {
  const ran: string[] = [];
  const writer = closing(new agents.Agent({ preset: "chat", model: new ScriptedModel([]) }));
  const flow: workflows.Workflow = closing(
    orderFlow(workflows, {
      stateDir: fixture("workflow").places.stateDir,
      writer,
      ran: (name: string, _: unknown, { runId }: workflows.NodeContext) => ran.push(`${runId} ${name}`),
    }),
  );
  const ids = ["completed", "waiting", "failed", "killed"];
  const found = await Promise.all(ids.map((id) => flow.inspect(id)));
  expect(found.map(({ status }) => status)).toEqual(["completed", "waiting", "failed", "interrupted"]);

  for (const id of ids) {
    if (id === "failed" || id === "killed") {
      await expect(flow.resume(id)).rejects.toMatchObject({ code: "APPROVAL_NEEDED" });
    }
    for (const ticket of (await flow.inspect(id)).waitingFor) flow.approve(ticket.id);
    expect(await flow.resume(id)).toEqual({ pay: "paid for a fine order!!", log: 14 });
  }
  expect(ran).toEqual([
    "waiting pay",
    ...["failed polish", "failed log", "failed pay"],
    ...["killed polish", "killed polish", "killed log", "killed pay"],
  ]);

  const events = [];
  for await (const event of flow.stream("completed", { id: "completed" })) events.push(event);
  const quote = { order: "completed", cents: 2n ** 60n, at: new Date(0), tags: new Set(["new"]) };
  expect(events[0]).toMatchObject({ node: "quote", replayed: true, data: quote });
});

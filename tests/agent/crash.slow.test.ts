import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import type { AgentReport } from "../../src/agent/index.js";
import { tempFolder } from "../support/environment.js";
import { startModelServer } from "../support/model-server.js";
import { call, edit, fastKernel, size, step, turnOf } from "./support.js";

const write = (name: string, what: string) => `with open('${name}', 'a') as f:\n    f.write(str(${what}))`;
const SCRIPT = [
  step("load", "import time\nxs = [1, 2, 3]"),
  step("grow", `xs.append(send('from a step'))\n${write("log.txt", "xs")}\ntime.sleep(0.05)`),
  call("send", { what: "directly" }),
  "```python\n# step: sum\nprint(sum(xs))\n```",
  step("bad", `${write("bad.txt", "1")}\nprint(xs[9])`),
  edit("load", "import time\nxs = list(range(10))"),
  call("rerun_step", { id: "bad" }),
  step("extra", write("extra.txt", "2")),
  call("remove_step", { id: "extra" }),
  edit("load", "import time\nxs = list(range(20))"),
  call("undo"),
  "The sum is 56.",
];

test("runs that are killed at random moments end as the unbroken run does", { timeout: 3_000_000 }, async () => {
  const server = await startModelServer((request) => {
    const reply = SCRIPT[turnOf(request)]!;
    const id = `call_${turnOf(request)}`;
    return typeof reply === "string" ? reply : { toolCalls: reply.toolCalls.map((one) => ({ ...one, id })) };
  });

  /** With `kill`, the process is killed that long after it enters the stage with that number. */
  async function launch(folder: string, kill?: { stage: number; afterMs: number }) {
    const settings = JSON.stringify({ baseUrl: server.url, folder, kernel: fastKernel });
    const child = spawn(process.execPath, ["tests/agent/fixtures/crashing.mjs", settings]);
    const entered: number[] = [];
    let said = "";
    child.stderr.on("data", (chunk) => {
      said += chunk;
      while (entered.length < said.split("\n").length - 1) {
        if (entered.push(performance.now()) - 1 === kill?.stage) setTimeout(() => child.kill("SIGKILL"), kill.afterMs);
      }
    });
    const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, "close")]);
    if (!signal) expect(code, said).toBe(0);
    return { output, entered, killed: signal !== null };
  }
  function outcome(folder: string, output: string) {
    const { status, answer, steps, script, turns, toolCalls }: AgentReport = JSON.parse(output);
    const files = readdirSync(`${folder}/workspace`).map((name) => [
      name,
      readFileSync(`${folder}/workspace/${name}`, "utf8"),
    ]);
    // The model is also told of the files that a killed step had half written.
    const lastPrompt = server.requests
      .at(-1)!
      .text.replace(/\n(About \S+: |Moved to the trash|The user can restore).*/g, "");
    const calls = toolCalls.map(({ tool, status }) => `${tool} ${status}`);
    return { status, answer, steps, script, turns, calls, files, lastPrompt };
  }

  const home = tempFolder();
  const unbroken = await launch(home);
  const expected = outcome(home, unbroken.output);
  expect(expected).toMatchObject({
    answer: "The sum is 56.",
    files: [
      ["bad.txt", "1"],
      ["log.txt", expect.stringMatching(/^\[0.*9, 11\]$/)],
    ],
  });

  let inFlight = 0;
  for (let kills = 0; kills < size(4, 50); ) {
    // Evenly over the unbroken run's time, but tied to a stage, so that it holds when the load changes.
    const { entered } = unbroken;
    const moment = entered[0]! + Math.random() * (entered.at(-1)! - entered[0]!);
    const stage = entered.findLastIndex((time) => time <= moment);
    const kill = { stage, afterMs: moment - entered[stage]! };
    const folder = tempFolder();
    if (!(await launch(folder, kill)).killed) continue;
    kills++;
    const resumed = outcome(folder, (await launch(folder)).output);

    const log = readFileSync(`${folder}/log`, "utf8").trim().split("\n");
    const repeated = log.filter((line, at) => log.slice(0, at).includes(line.replace("asking", "reply")));
    expect(repeated, JSON.stringify(kill)).toEqual([]);
    if (resumed.calls.includes("send interrupted")) {
      inFlight++;
      expect(resumed.lastPrompt).toContain("was in flight");
    } else expect(resumed, JSON.stringify(kill)).toEqual(expected);
  }
  if (size(0, 1)) console.log(`${inFlight} of the kills caught a call in flight`);
});

import { execFileSync } from "node:child_process";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readTasks } from "../../src/bench/tasks.js";
import { BROKERS } from "../support/brokers.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { startWorker } from "../workflow/support.js";

import {
  bench,
  fileOf,
  kernel,
  lines,
  mbpp,
  multiply,
  NO_PYTHON,
  rightAnswer,
  SHIPPED,
  serverOf,
  summaryOf,
} from "./bench-support.js";

describe.each(["agent", "patcher"])("the %s", (solver) => {
  test("passes with the reference solutions, fails with empty ones, and is labelled as scripted", async () => {
    const file = fileOf(lines(multiply(2), mbpp, readTasks(SHIPPED)[0]!));
    const args = [file, "--solver", solver, "--no-compare", "--scripted"];
    expect(await summaryOf([...args, "reference"])).toMatchObject({ scripted: true, passed: 3, stages: { passed: 5 } });
    const { stdout, stderr } = await bench([...args, "empty"]);
    expect(stdout).toMatch(/^SCRIPTED.*no model's score.\npassed +0 of 3 \(scripted\)\nstages passed +0 of 5/);
    expect(stderr).toContain("3/3, 0 passed");
  });

  test("is scored with a model, which sees no test and no reference", async () => {
    let calls = 0;
    const server = await serverOf((prompt) => (calls++ === 0 ? "def times_2(n):\n    return 0" : rightAnswer(prompt)));
    const args = [fileOf(lines(multiply(2))), "--solver", solver, "--base-url", server.url, "--samples", "2"];
    const summary = await summaryOf([...args, "--temperature", "0.5", "--no-compare"]);
    expect(summary).toMatchObject({ scripted: false, passed: 1, passAtK: { 1: 0.5, 2: 1 }, usage: { cost: null } });
    expect(summary.usage.modelCalls).toBe(server.requests.length);
    expect(summary.results.flatMap(({ stages }) => stages[0]!.failure ?? [])).toEqual(["In the test: AssertionError"]);
    expect(server.requests[0]!.body.temperature).toBe(0.5);
    expect(JSON.stringify(server.requests)).not.toMatch(/HIDDEN|REFERENCE/);
  });
});

describe("the shipped tasks", () => {
  test("pass with their references", { timeout: 600_000 }, async (context) => {
    need(context, hasPython(), "CPython");
    const summary = await summaryOf(["--python", python, "--no-sandbox", "--scripted", "reference", "--no-compare"]);
    expect(summary).toMatchObject({ tasks: 22, passed: 22 });
  });

  test("need a change at every stage", (context) => {
    need(context, hasPython(), "CPython");
    const check = `
import json, pathlib, sys, tempfile, os
for task in map(json.loads, open(sys.argv[1])):
    program = {}
    for stage in task["stages"]:
        os.chdir(tempfile.mkdtemp(dir=sys.argv[2]))
        for name, text in task.get("files", {}).items():
            pathlib.Path(name).write_text(text)
        names = {}
        exec("".join(program.values()), names)
        try:
            exec(stage["test"], names)
            print(task["id"], "passed unchanged")
        except Exception:
            print("failed")
        program.update({step["id"]: step["source"] for step in stage["solution"]})`;
    expect(execFileSync(python, ["-c", check, SHIPPED, tempFolder()], { encoding: "utf8" })).toBe(
      "failed\n".repeat(66),
    );
  });
});

test("a solution gets no key and no task file, and cannot pass by exiting or hanging", async () => {
  const file = fileOf(lines(...[2, 3, 4].map(multiply)));
  const look = `import os\nprint("SAW", os.environ.get("OPENAI_API_KEY"), os.path.exists(${JSON.stringify(file)}), os.path.exists(${JSON.stringify(SHIPPED)}))`;
  const server = await serverOf((prompt) => {
    if (prompt.includes("times_2")) return look;
    return prompt.includes("times_3")
      ? "def times_3(n):\n    raise SystemExit(0)"
      : "def times_4(n):\n    while True: pass";
  });
  const summary = await summaryOf([file, "--base-url", server.url, "--timeout", "5", "--no-compare"], {
    OPENAI_API_KEY: "sk-test",
  });
  expect(summary.results.map(({ stages }) => stages[0]!.failure?.split(":")[1])).toEqual([
    " AssertionError",
    " SystemExit",
    " TimeoutError",
  ]);
  expect(server.requests.map(({ text }) => text).join()).toContain("SAW None False False");
});

test("an outage is no score, and --resume repeats no finished sample", async () => {
  let down = true;
  const server = await serverOf((prompt) =>
    down && prompt.includes("times_3") ? { status: 401 } : rightAnswer(prompt),
  );
  const args = [
    fileOf(lines(multiply(2), multiply(3))),
    "--base-url",
    server.url,
    "--concurrency",
    "1",
    "--no-compare",
  ];
  args.push("--state", tempFolder());
  expect(await bench(args)).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringMatching(/--resume.*MODEL_AUTH/),
  });
  down = false;
  const before = server.requests.length;
  expect(await summaryOf([...args, "--resume"])).toMatchObject({ passed: 2, usage: { modelCalls: 4 } });
  expect(server.requests.slice(before).map(({ text }) => text.includes("times_3"))).toEqual([true, true]);
});

test("samples run on workers", async (context) => {
  need(context, BROKERS.redis.present(), BROKERS.redis.needs);
  const broker = await BROKERS.redis.start();
  onTestFinished(() => broker.stop());
  const server = await serverOf(rightAnswer);
  await startWorker(
    ["bench", ...kernel, "--worker", "--broker", broker.url, "--base-url", server.url, "--model", "far"],
    NO_PYTHON,
  );
  const summary = await summaryOf([fileOf(lines(multiply(2), multiply(3))), "--broker", broker.url, "--no-compare"]);
  expect(summary).toMatchObject({ passed: 2, models: ["far"] });
});

test("on CPython without bubblewrap it refuses, unless given --no-sandbox", async (context) => {
  need(context, hasPython() && path.isAbsolute(python), "STEPGRAPH_TEST_PYTHON");
  const args = [fileOf(lines(mbpp)), "--scripted", "reference", "--python", python];
  const noBubblewrap = { PATH: tempFolder() };
  expect(await bench(args, noBubblewrap)).toMatchObject({ status: 2, stderr: expect.stringContaining("bubblewrap") });
  expect(await summaryOf([...args, "--no-sandbox"], noBubblewrap)).toMatchObject({ passed: 1 });
});

test.each([
  ["Give --model", []],
  ["cannot be used with", ["--scripted", "empty", "--model", "m"]],
  ["--worker needs --broker", ["--worker"]],
  ["--broker takes", ["--broker", "somewhere"]],
  ["Cannot read absent.jsonl", ["absent.jsonl", "--scripted", "empty"]],
])("bad usage: %s", async (message, args) => {
  expect(await bench(args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

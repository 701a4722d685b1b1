import { expect, test } from "vitest";
import { anthropic } from "../models/fakes/anthropic.js";
import { startFake } from "../models/fakes/server.js";
import { startModelServer } from "../support/model-server.js";
import { Project } from "./support.js";

test("the agent streams, and keeps to --max-cost at the price that the flags give", async () => {
  const usage = { input: 1_000_000, output: 100_000 };
  const server = await startModelServer(() => ({ text: "Looking.", toolCalls: [{ name: "missing" }], usage }));
  const agent = ["agent", "Go.", "--javascript", "--base-url", server.url, "--max-cost", "5", "--input-price", "2"];
  const project = new Project();
  expect(await project.call(...agent)).toMatchObject({ status: 2, stderr: expect.stringContaining("needs both") });
  const { stderr } = await project.call(...agent, "--output-price", "10");
  expect(stderr).toMatch(/^Looking\.\n\[1\].*stopped after 2 turns.*\$6\.0000\nThe limit of \$5 was reached/s);
  expect(server.requests.map(({ body }) => body.stream)).toEqual([true, true]);
});

test("check-model says what worked, what it repaired and what failed", async () => {
  let obeys = true;
  const server = await startFake(anthropic, ({ messages, max_tokens }) => {
    if (!obeys) return "No tools for me.";
    if (max_tokens < 100) return { stopReason: "length" };
    return messages.length > 1
      ? "It was E4711."
      : { toolCalls: [{ name: "get_weather", arguments: { city: "Oslo" } }] };
  });
  const check = () =>
    new Project().start(["check-model", "--model", "claude-opus-5-5", "--base-url", server.baseUrl], {
      ANTHROPIC_API_KEY: "test-key",
    }).ended;
  const passed = await check();
  expect(
    passed.stdout
      .split("\n")
      .slice(1, -2)
      .map((line) => line.split(" ")[0]),
  ).toEqual(["ok", "ok", "note", "ok", "ok"]);
  expect(passed.status).toBe(0);
  obeys = false;
  expect(await check()).toMatchObject({ status: 1, stdout: expect.stringMatching(/FAILED .*No tools for me/) });
});

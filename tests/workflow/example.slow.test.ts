import { expect, test } from "vitest";
import { start } from "./support.js";

test("the example of code agents runs with no key", async () => {
  const { status, stdout } = await start(["examples/workflow.mjs"], { OPENAI_API_KEY: "", ANTHROPIC_API_KEY: "" })
    .exited;
  expect([status, stdout]).toEqual([0, expect.stringContaining("\nWe took 12, and tea sold most often.\n")]);
});

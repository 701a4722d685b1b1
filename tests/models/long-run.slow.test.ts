import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, test } from "vitest";
import { fromAiSdk } from "../../src/models/index.js";
import { anthropic } from "./fakes/anthropic.js";
import { FAKES } from "./fakes/index.js";
import { longRun } from "./long-run.js";

describe.each([false, true])("a run of 200 turns, streamed: %s", (stream) => {
  test.each(FAKES)("completes on $name", (fake) => longRun(fake, { turns: 200, stream }));

  test("completes on Anthropic through the AI SDK", () =>
    longRun(anthropic, {
      turns: 200,
      stream,
      modelAt: (baseURL) => fromAiSdk(createAnthropic({ baseURL, apiKey: "test-key" })("claude-opus-5-5")),
    }));
});

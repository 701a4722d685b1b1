import { expect, test } from "vitest";
import { decide, type State } from "../../src/session/plan/planner.js";
import type { ProgramStep } from "../../src/session/plan/program.js";
import type { Trace } from "../../src/store/records.js";

test("the planner decides on a kind of location that the host has never heard of", () => {
  const step: ProgramStep = { kind: "step", id: "b", position: 2, source: "", hash: "h" };
  const trace: Trace = {
    ...{ id: 1, step: "b", source: "h", reads: { "register:r1": "old" }, writes: {}, effects: [], durationMs: 0 },
    analysis: { reads: [], writes: [], mutates: [] },
  };
  const given = (fingerprint: string, tainted: State["tainted"] = new Map()) =>
    decide(
      step,
      { traces: [trace], shown: trace },
      { fingerprint: () => fingerprint, writer: () => "a", finalizes: () => false, tainted },
      { forced: false, retryFailed: true, fresh: false },
    );

  expect(given("old")).toEqual({ kind: "reuse", trace });
  expect(given("new")).toMatchObject({ kind: "execute", reason: { message: "the state of `r1` changed in step a" } });
  expect(given("old", new Map([["register:r1", ["a"]]]))).toMatchObject({ kind: "block", reason: { by: ["a"] } });
});

// A sample of the cases and of the generated histories, with a checkpoint before every step and after every statement.
// STEPGRAPH_FORCE_CHECKPOINTS=1 does the same for any other test file.
import { beforeEach, test, vi } from "vitest";
import { differential, NO_LIMIT } from "../differential/driver.js";
import { python } from "../differential/python.js";
import { hasPython, need } from "../support/environment.js";
import { tierOf } from "../support/tiers.js";
import { conformance } from "./cases.js";

beforeEach(() => {
  vi.stubEnv("STEPGRAPH_FORCE_CHECKPOINTS", "1");
  return () => void vi.unstubAllEnvs();
});

conformance("cpython", ({ name, needs = [] }) => tierOf(`forced ${name}`, needs.length ? 0.05 : 0.15) === "quick");

test("generated histories equal a fresh run", NO_LIMIT, async (context) => {
  need(context, hasPython(), "CPython");
  await differential("cpython", python, { histories: 10, seed: 3 });
});

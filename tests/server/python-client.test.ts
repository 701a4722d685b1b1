import { test } from "vitest";
import { python } from "../support/environment.js";
import { expectPytestToPass, needContainedPython } from "./support.js";

test("the Python client's tests pass against the built server", { timeout: 600_000 }, async (context) => {
  needContainedPython(context, "pytest", "smolagents", "mcp", "networkx", "pandas");
  await expectPytestToPass(python, "--ignore", "tests/test_example.py");
});

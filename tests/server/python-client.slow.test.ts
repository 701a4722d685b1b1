import { test } from "vitest";
import { fullPython, hasPackages, need, python } from "../support/environment.js";
import { expectPytestToPass, needContainedPython } from "./support.js";

test("the Python client's other tests pass against the built server", { timeout: 600_000 }, async (context) => {
  needContainedPython(context, "pytest", "smolagents", "mcp", "networkx", "pandas");
  await expectPytestToPass(python, "--ignore", "tests/test_example.py", "--ignore", "tests/test_session.py");
});

test("the Pydantic AI example works, and values pass where pandas keeps text in Arrow", async (context) => {
  needContainedPython(context);
  need(context, hasPackages(fullPython, "pytest", "pydantic_ai", "pyarrow"), "pytest, pydantic-ai-slim and pyarrow");
  await expectPytestToPass(fullPython, "tests/test_example.py", "tests/test_values.py");
});

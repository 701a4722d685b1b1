import { test } from "vitest";
import { fullPython, hasPackages, need } from "../support/environment.js";
import { expectPytestToPass, needContainedPython } from "./support.js";

test("the Pydantic AI example works, and values pass where pandas keeps text in Arrow", async (context) => {
  needContainedPython(context);
  need(context, hasPackages(fullPython, "pytest", "pydantic_ai", "pyarrow"), "pytest, pydantic-ai-slim and pyarrow");
  await expectPytestToPass(fullPython, "tests/test_example.py", "tests/test_values.py");
});

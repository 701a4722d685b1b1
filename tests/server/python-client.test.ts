import { test } from "vitest";
import { python } from "../support/environment.js";
import { expectPytestToPass, needContainedPython } from "./support.js";

test("the Python client's sessions work against the built server", async (context) => {
  needContainedPython(context, "pytest");
  await expectPytestToPass(python, "tests/test_session.py");
});

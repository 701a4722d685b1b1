import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openDocument, writeDocument } from "../../src/index.js";
import { tempFolder } from "../support/environment.js";
import { read } from "./support.js";

test("an edit in a document's session goes back to the file, and the next session has nothing to do", async () => {
  const { path } = await read("a.js", "const rate = 2; // each\nconsole.log(rate * 40);\n");
  const stateDir = tempFolder();
  {
    const { session, document } = await openDocument(path, { stateDir });
    await using _ = session;
    await session.editStep("rate", "const rate = 3;");
    await session.run();
    await writeDocument(document, session.steps());
  }
  expect(readFileSync(path, "utf8")).toBe("const rate = 3; // each\nconsole.log(rate * 40);\n");
  await using session = (await openDocument(path, { stateDir })).session;
  expect((await session.run()).executed).toEqual([]);
  expect(session.steps().at(-1)?.stdout).toBe("120\n");
});

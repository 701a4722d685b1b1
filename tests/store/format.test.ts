import fs from "node:fs";
import path from "node:path";
import Libsql from "libsql";
import { expect, test } from "vitest";
import { folders, open, read, run, statuses } from "../session/support.js";
import { writeFiles } from "../support/promise.js";

// The fixture is a dump of a real state folder. Never change it: a new format gets a fixture of its own.
test("a state folder of format 1 opens with its steps, results, history and copies", async () => {
  const place = folders();
  const db = new Libsql(path.join(place.stateDir, "state.db"));
  db.exec(fs.readFileSync(path.join(import.meta.dirname, "fixtures/format-1.sql"), "utf8"));
  db.close();
  writeFiles(place.workspace, { log: "mine+" });

  const session = await open(place);
  expect(statuses(session)).toEqual({ total: "success", log: "success", fails: "failed", waits: "pending" });
  expect(session.inputs()).toEqual({ rate: 2n });
  expect(session.getStep("total")).toMatchObject({ stdout: "total 80\n", writes: ["total"] });
  expect(session.getStep("log")).toMatchObject({ once: true, files: { writes: ["log"] } });
  expect(session.getStep("fails").error).toMatchObject({ type: "RangeError", message: "no" });
  expect(session.getStep("waits").blockedBy).toEqual(["fails"]);
  expect(session.history("total")).toHaveLength(2);

  expect(await session.undo()).toBe(true);
  for (const id of ["log", "fails", "waits"]) await session.removeStep(id);
  await run(session);
  expect([await session.get("total"), read(session, "log")]).toEqual([20n, "mine"]);
});

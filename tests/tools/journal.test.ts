import { expect, onTestFinished, test } from "vitest";
import { Journal } from "../../src/tools/journal.js";
import { tempFolder } from "../support/environment.js";

function open(folder: string): Journal {
  const journal = new Journal(folder);
  onTestFinished(() => journal.close());
  return journal;
}

test("another reader sees runs and entries, with values that JSON lacks", async () => {
  const folder = tempFolder();
  const value = { text: "a\0b", big: 2n ** 70n, bytes: new Uint8Array([1, 2]), nan: Number.NaN };
  const writer = open(folder);
  const { id } = writer.start({ kind: "test", scope: "s", input: value });
  writer.begin(id, "b", "work", "unfinished");
  await writer.once(id, "a", "work", () => value);

  const reader = open(folder);
  expect(reader.start({ id, kind: "test", scope: "s", input: 2 })).toMatchObject({ status: "running", input: value });
  expect(await reader.once(id, "a", "work", () => "again")).toEqual(value);
  expect(reader.entries(id, "work").map(({ key, done }) => [key, done])).toEqual([
    ["b", false],
    ["a", true],
  ]);
  writer.settle(id, "completed", 7);
  expect(reader.runs("test", "s")).toMatchObject([{ status: "completed", output: 7 }]);
  writer.forget(id);
  expect([reader.run(id), reader.entry(id, "a")]).toEqual([undefined, undefined]);
});

test("a call has one ticket, whose answer cannot be changed", () => {
  const { approvals } = open(tempFolder());
  const ticket = approvals.ask("run", "call", { tool: "pay", args: { cents: 5 } });
  expect(approvals.pending()).toEqual([ticket]);
  approvals.answer(ticket.id, { approved: false, reason: "too much" });
  expect(approvals.ask("run", "call", { tool: "pay", args: {} })).toMatchObject({ id: ticket.id, status: "denied" });
  expect(() => approvals.answer(ticket.id, { approved: true })).toThrow(/already denied/);
  expect(() => approvals.answer("nope", { approved: true })).toThrow(/no approval ticket/);
  expect(approvals.pending()).toEqual([]);
});

import { expect, test } from "vitest";
import { OutputLog } from "../../src/session/execute/output-log.js";
import { listOutputs } from "../../src/session/outputs.js";

const shown = (log: OutputLog, repr?: string) =>
  listOutputs({ ...log.result(), repr }).map((output) => {
    if (output.type === "stream") return `${output.stream} ${output.text}`;
    return output.type === "error" ? "error" : `${output.type} ${Object.values(output.data)}`;
  });
const text = (content: string, id?: string) => ({ data: { "text/plain": content }, id });

test("streams, displays and the result keep their order, and neighbouring writes are joined", () => {
  const log = new OutputLog(100);
  log.write("stdout", "a");
  log.write("stdout", "b");
  log.write("stderr", "c");
  log.show(text("d"), false);
  log.show(text("7"), true);
  log.write("stdout", "e");
  expect(shown(log, "7")).toEqual(["stdout ab", "stderr c", "display d", "result 7", "stdout e"]);
  expect(log.result()).toMatchObject({ stdout: "abe", stderr: "c", displays: [text("d")] });
});

test("clearing waits for the next output if asked, and an update replaces every display of its id", () => {
  const log = new OutputLog(100);
  log.write("stdout", "old");
  log.take({ kind: "clear", wait: true });
  expect(shown(log)).toEqual(["stdout old"]);
  for (const id of ["x", "y", "x"]) log.show(text("start", id), false);
  log.take({ kind: "update", display: text("done", "x") });
  expect(shown(log)).toEqual(["display done", "display start", "display done"]);
  log.take({ kind: "clear", wait: false });
  expect(shown(log)).toEqual([]);
});

test("a stream that is cut keeps its head and its tail in their places", () => {
  const log = new OutputLog(8);
  for (const part of ["01", "23456789", "ab"]) {
    log.write("stdout", part);
    log.show(text(part), false);
    log.take({ kind: "widget", id: "w", state: { [part]: 1 }, buffers: [] });
  }
  const streams = shown(log).filter((one) => one.startsWith("stdout"));
  expect(streams.join("").replaceAll("stdout ", "")).toBe(log.result().stdout);
  expect(log.result().stdout).toMatch(/^0123\n\[4 characters left out.*\n89ab$/);
  expect(log.result().widgets?.w?.state).toEqual({ "01": 1, "23456789": 1, ab: 1 });
});

test("outputs that were stored without an order are listed by kind", () => {
  const rich = { data: { "text/plain": "7", "text/html": "<b>7</b>" } };
  const list = listOutputs({ stdout: "a", stderr: "b", displays: [text("d"), rich], repr: "7" });
  expect(list.map(({ type }) => type)).toEqual(["stream", "stream", "display", "result"]);
});

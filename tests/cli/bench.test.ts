import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { passAtK } from "../../src/bench/summary.js";
import { readTasks } from "../../src/bench/tasks.js";

import { code, fileOf, lines, mbpp, multiply, summaryOf } from "./bench-support.js";

describe("task files", () => {
  test("gzip, a byte-order mark, CRLF and a JSON list all give the same tasks", () => {
    const plain = lines(multiply(2), mbpp);
    const tasks = readTasks(fileOf(plain));
    expect(tasks.map(({ id }) => id)).toEqual(["times/2", "11"]);
    for (const content of [
      gzipSync(plain),
      `\ufeff${plain.replaceAll("\n", "\r\n")}\r\n`,
      JSON.stringify([multiply(2), mbpp]),
    ]) {
      expect(readTasks(fileOf(content))).toEqual(tasks);
    }
    expect(tasks[1]!.stages[0]!.prompt).toBe(`${mbpp.text}\n\nDefine:\n${code("def area(r, scale=(1, 1)): ...")}`);
  });

  const stages = [{ prompt: "p", test: "t" }];
  test.each([
    ["line 2", `${lines(mbpp)}{broken`],
    ["has no tasks", "\n"],
    ['A task has "stages"', "5"],
    ['the id "11" too', lines(mbpp, mbpp)],
    ["stages[0].test", lines({ id: "a", stages: [{ prompt: "p", test: " " }] })],
    ["inside the workspace", lines({ id: "a", files: { "../x": "" }, stages })],
    ["reads format 1", lines({ format: 2, id: "a", stages })],
    ["unexpected end", gzipSync(lines(mbpp)).subarray(0, 30)],
  ])("a bad file is refused: %s", (message, content) => {
    expect(() => readTasks(fileOf(content))).toThrow(message);
  });
});

test("pass@k is the chance that k of the samples hold one that passes", () => {
  expect([passAtK(5, 0, 3), passAtK(5, 3, 3), passAtK(5, 5, 1)]).toEqual([0, 1, 1]);
  expect(passAtK(5, 2, 1)).toBeCloseTo(0.4);
  expect(passAtK(5, 2, 2)).toBeCloseTo(0.7);
});

test("the comparison counts what each way executes", async () => {
  const stage = (test: string, steps: Record<string, string>) => {
    return { prompt: "Go.", test, solution: Object.entries(steps).map(([id, source]) => ({ id, source })) };
  };
  const stages = [
    stage("assert c == 3", { a: "a = 1", b: "b = 2", c: "c = a + b\nprint(c)" }),
    stage("assert c == 6", { b: "b = 5" }),
    stage("assert c == 5", { c: "c = a * b\nprint(c)" }),
  ];
  expect(await summaryOf([fileOf(lines({ id: "sum", stages })), "--scripted", "reference"])).toMatchObject({
    passed: 1,
    stepsExecuted: 6,
    comparison: { programs: 3, agreed: 3, selective: { steps: 6 }, restart: { steps: 9 } },
  });
});

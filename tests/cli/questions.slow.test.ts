import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { checkAnswer } from "../../src/bench/answers.js";
import { checkDataFiles, readTasks } from "../../src/bench/tasks.js";
import { hasPython, need, python, tempFolder } from "../support/environment.js";
import { startModelServer } from "../support/model-server.js";
import { CLI, start } from "../workflow/support.js";

const lines = (...records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const question = (id: number) => ({
  id,
  question: "The sum?",
  constraints: "",
  format: "@sum[x]",
  file_name: "n s.csv",
});

/** Laid out as DABench is. */
function daBench(): string {
  const folder = tempFolder();
  mkdirSync(`${folder}/da-dev-tables`);
  writeFileSync(`${folder}/da-dev-tables/n s.csv`, "1\n2\n");
  const labels = [3, 4].map((sum, id) => ({ id, common_answers: [["sum", `${sum}.00`]] }));
  writeFileSync(`${folder}/da-dev-labels.jsonl`, lines(...labels));
  writeFileSync(`${folder}/da-dev-questions.jsonl`, lines(question(0), question(1)));
  return `${folder}/da-dev-questions.jsonl`;
}

async function bench(...args: string[]) {
  const flags = ["--state", tempFolder(), "--python", python, "--no-sandbox", "--no-compare", "--json"];
  const { status, stdout, stderr } = await start([CLI, "bench", ...flags, ...args]).exited;
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("an answer is right if each of its values is the same text or the same number", () => {
  const expected = { a: "0.50", b: "[1, 2]" };
  expect(checkAnswer("First @a[9], then @a[.5] and @b[[1, 2]].", expected)).toBeUndefined();
  expect(checkAnswer("@a[0.51]", expected)).toBe("@a is 0.51, not 0.50. The answer has no @b[…].");
  expect(checkAnswer("@a[[]]", { a: "[" })).toBeUndefined();
  expect(checkAnswer("@a[]", { a: "0" })).toBe("@a is , not 0.");
});

test("a question without its labels or its data is refused with the flag that names them", () => {
  const file = path.join(tempFolder(), "tasks.jsonl");
  writeFileSync(file, lines(question(0)));
  expect(() => readTasks(file)).toThrow("--labels");
  writeFileSync(file, lines({ id: 0, question: "The sum?", files: ["data/n.csv"], answer: 3 }));
  expect(readTasks(file)[0]!.stages).toEqual([
    { prompt: expect.stringContaining("@answer[value]"), answer: { answer: "3" } },
  ]);
  expect(() => checkDataFiles(readTasks(file))).toThrow(/data\/n\.csv.*--data/);
});

test("questions are answered from their data, with the step tools and with an append-only kernel", async (context) => {
  need(context, hasPython(), "CPython");
  const server = await startModelServer(({ body }) => {
    const last = body.messages.at(-1);
    if (last.role === "tool") return `@sum[${/^\d+$/m.exec(last.content)?.[0]}]`;
    const source = "print(sum(map(int, open('n s.csv'))))";
    return { toolCalls: [{ name: body.tools[0].function.name, arguments: { source } }] };
  });
  const summary = await bench(daBench(), "--base-url", server.url, "--baseline");
  expect(summary).toMatchObject({ passed: 1, samples: 2, baseline: { solver: "append-only", passed: 1 } });
  expect(summary.results[1].stages[0].failure).toBe("@sum is 3, not 4.00.");
  expect(JSON.stringify(server.requests)).not.toMatch(/[34]\.00/);
});

test("on an append-only kernel a changed requirement costs every step below it", async (context) => {
  need(context, hasPython(), "CPython");
  const { passed, results, baseline } = await bench("--scripted", "reference", "--limit", "1", "--baseline");
  expect([passed, results[0].program.length, baseline.passed, baseline.results[0].program.length]).toEqual([
    1, 4, 1, 8,
  ]);
});

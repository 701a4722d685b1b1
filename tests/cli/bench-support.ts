import { writeFileSync } from "node:fs";
import path from "node:path";
import { expect } from "vitest";
import { bubblewrapFault } from "../../runtime/sandbox/bubblewrap.js";
import type { Summary } from "../../src/bench/summary.js";
import { hasPython, python, tempFolder } from "../support/environment.js";
import { startModelServer } from "../support/model-server.js";
import { CLI, start } from "../workflow/support.js";

export const SHIPPED = path.resolve("tasks/multi-step.jsonl");

/** In HumanEval's format. */
export const multiply = (factor: number) => ({
  task_id: `times/${factor}`,
  prompt: `def helper():\n    return ${factor}\n\ndef times_${factor}(n):\n    """Multiplies."""\n`,
  entry_point: `times_${factor}`,
  canonical_solution: "    return n * helper()  # REFERENCE\n",
  test: `def check(candidate):\n    assert candidate(7) == ${7 * factor}  # HIDDEN\n`,
});
export const mbpp = {
  task_id: 11,
  text: "Write a function to find an area.",
  code: "def unused(): pass\r\ndef area(r, scale=(1, 1)):  # REFERENCE\r\n    return 3 * r * r",
  test_setup_code: "radius = 2",
  test_list: ["assert area(radius) == 12  # HIDDEN"],
};

export const lines = (...tasks: object[]) => tasks.map((task) => `${JSON.stringify(task)}\n`).join("");
export const code = (source: string) => `\`\`\`python\n${source}\n\`\`\``;

export function fileOf(content: string | Buffer): string {
  const file = path.join(tempFolder(), "tasks.jsonl");
  writeFileSync(file, content);
  return file;
}

export const NO_PYTHON = { VIRTUAL_ENV: "", CONDA_PREFIX: "" };
/** Each sample starts kernels, and CPython starts far faster than Pyodide. */
export const kernel = hasPython() && !bubblewrapFault() ? ["--python", python] : [];
export const bench = (args: string[], env = {}) =>
  start([CLI, "bench", "--state", tempFolder(), ...kernel, ...args], { ...NO_PYTHON, ...env }).exited;

export async function summaryOf(args: string[], env = {}): Promise<Summary> {
  const { status, stdout, stderr } = await bench([...args, "--json"], env);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Gives the code for a task once, and then an answer. */
export const serverOf = (solve: (prompt: string) => string | { status: number }) =>
  startModelServer(({ text, body }) => {
    if (body.messages.some(({ role }: { role: string }) => role === "assistant")) return "Done.";
    const reply = solve(text);
    return typeof reply === "string" ? code(reply) : reply;
  });
export const rightAnswer = (prompt: string) => {
  const factor = /def times_(\d)/.exec(prompt)![1];
  return `def times_${factor}(n):\n    return n * ${factor}`;
};

import type { Page } from "playwright-core";
import type { Output } from "../../src/index.js";
import { step, view } from "./support.js";

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const WAIT = { timeout: 60_000 };

const failing = (id: string, message: string) =>
  step(id, {
    status: "failed",
    next: "will run",
    error: { type: "KeyError", message, traceback: `${"  a frame\n".repeat(200)}KeyError: ${message}`, frames: [] },
  });

export const small = view(
  [
    step("load", { durationMs: 30_000, cell: 2, source: "rows = 14" }),
    step("rate", { status: "stale", next: "will run", planned: "it was edited", durationMs: 5, cell: 14 }),
    step("total-by-region", { status: "stale", next: "might run", durationMs: 2000 }),
    step("total", {
      stdout: "120\n",
      reason: { kind: "input-changed", name: "prices", message: "prices changed in step load" },
      history: ["total = 0", "total = 1"].map((source) => ({ source, at: "2026-01-01T00:00:00Z" })),
      durationMs: 1000,
      spent: { codeMs: 1000, restoringMs: 7000, trackingMs: 2000 },
      edit: { readers: ["show"], replays: ["load"] },
    }),
    failing("show", "no such column"),
    step("waits", {
      status: "pending",
      next: "will run",
      durationMs: 0,
      blocked: { by: ["show"], message: "it waits" },
    }),
    failing("save", "no such folder"),
  ],
  [
    ["load", "total", "prices"],
    ["rate", "total", "rate"],
    ["total", "show", "total"],
  ],
);

/** Each step reads the one before it, one far above it, and the first. */
export function large(count: number) {
  const steps = Array.from({ length: count }, (_, n) => step(`s${n}`));
  const edges = steps.flatMap(({ id }, n) =>
    [...new Set([n - 1, n >> 1, 0])]
      .filter((from) => from >= 0 && from < n)
      .map((from): [string, string, ...string[]] => [`s${from}`, id, `a_long_name_${from}`, "another_long_name", "pd"]),
  );
  return view(steps, edges);
}

export const withOutputs = (...outputs: Output[]) => view([step("a", { outputs })], []);
export const display = (data: Record<string, string>): Output => ({ type: "display", data });

export const rectanglesOf = (page: Page, selector: string) =>
  page.locator(selector).evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON() as DOMRect));
export const overlap = (a: DOMRect, b: DOMRect) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
export const within = (a: DOMRect, b: DOMRect) =>
  a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;

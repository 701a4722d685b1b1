import type { FileRun } from "../../src/report/outcome.js";
import type { GraphView, ViewStep } from "../../src/report/view.js";
import { listOutputs } from "../../src/session/outputs.js";

/** Ends a string, a tag, a fence, a table's cell and a comment, in each format. */
export const UNRULY =
  '</script><img src=x onerror="document.title=1">"]\\ ```|&amp;--> $x$ \u001b[31mred\u0000\n# next';

export function step(id: string, rest: Partial<ViewStep> = {}): ViewStep {
  const names = { reads: [], writes: [], mutates: [], files: { reads: [], writes: [] }, effects: [] };
  const outputs = { outputs: listOutputs(rest), stdout: "", stderr: "", displays: [], durationMs: 1500 };
  const ahead = { next: "reuse", edit: { readers: [], replays: [] } } as const;
  return { id, source: `${id} = 1`, status: "success", history: [], ...names, ...outputs, ...ahead, ...rest };
}

export function view(steps: ViewStep[], edges: [string, string, ...string[]][], title = "a.py"): GraphView {
  return { version: 1, title, steps, checked: true, edges: edges.map(([from, to, ...names]) => ({ from, to, names })) };
}

export const unrulyView = view(
  [
    step(UNRULY, {
      source: UNRULY,
      stdout: UNRULY,
      repr: UNRULY,
      displays: [
        { data: { "text/html": UNRULY } },
        { data: { "text/markdown": UNRULY } },
        { data: { "image/svg+xml": UNRULY } },
      ],
      history: [{ source: UNRULY, at: "2026-01-01T00:00:00Z" }],
    }),
    step("end", { status: "stale" }),
  ],
  [[UNRULY, "end", UNRULY]],
  UNRULY,
);

export const unrulyRun: FileRun = {
  file: "a <b>.py",
  document: { path: "/a.py", kind: "script", language: "python", steps: [], warnings: [], content: Buffer.of() },
  report: {
    ...{ ok: false, cancelled: false, executed: [UNRULY, "bad"], replayed: [], reused: ["constructor"] },
    ...{ failed: ["bad"], blocked: ["late"], displacedFiles: [], warnings: [], durationMs: 3000, savedMs: 1500 },
    reasons: { [UNRULY]: { kind: "new", message: UNRULY } },
  },
  steps: [
    step("constructor"),
    step(UNRULY, { stdout: UNRULY }),
    step("bad", { status: "failed", error: { type: "E", message: UNRULY, traceback: UNRULY, frames: [] } }),
    step("late", { status: "stale", stdout: "left over" }),
  ],
};

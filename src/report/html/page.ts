import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { packagePath } from "../../base/package-root.js";
import { classOf, type PageData, type PageStep, SIGNS, type State } from "../page/data.js";
import { markup, printable } from "../text.js";
import { type GraphView, indexedEdges, type ViewStep } from "../view.js";
import { drawing } from "./drawing.js";
import { outputsOf } from "./outputs.js";

const stateOf = ({ status, blocked, next }: ViewStep): State =>
  status === "failed" ? "failed" : blocked ? "blocked" : next;

function dataOf(view: GraphView): PageData {
  const positions = new Map(view.steps.map(({ id }, index) => [id, index]));
  const indexes = (ids: readonly string[]) => ids.flatMap((id) => positions.get(id) ?? []);
  const steps = view.steps.map((step): PageStep => {
    const { id, source, place, cell, next, planned, history, effects, once, error, blocked, spent } = step;
    return {
      ...{ id, source, place, cell, next, planned, history, effects, once },
      state: stateOf(step),
      isStale: step.status === "stale",
      reason: step.reason?.message,
      blocked: blocked && { by: indexes(blocked.by), message: blocked.message },
      error: error && { message: printable(`${error.type}: ${error.message}`), traceback: printable(error.traceback) },
      outputs: outputsOf(step),
      codeMs: step.status === "pending" ? undefined : step.durationMs,
      overhead: spent,
      totalMs: step.durationMs + (spent ? spent.restoringMs + spent.trackingMs : 0),
      readers: indexes(step.edit.readers),
      replays: indexes(step.edit.replays),
    };
  });
  const edges = indexedEdges(view).map(({ from, to, edge }) => ({ from, to, names: edge.names }));
  return { steps, edges, checked: view.checked, lastRun: view.lastRun };
}

/** The failures, and then the counts of `stepgraph plan`. Each is a button that finds its steps. */
function legend(steps: readonly PageStep[]): string {
  const badge = (state: State, count: number) =>
    count === 0
      ? ""
      : `<button class="badge ${classOf(state)}" value="${state}">${SIGNS[state]} ${count} ${state === "reuse" ? "reused" : state}</button>`;
  const troubles = (["failed", "blocked"] as const).map((state) =>
    badge(state, steps.filter((step) => step.state === state).length),
  );
  const plan = (["will run", "might run", "reuse"] as const).map((word) =>
    badge(word, steps.filter(({ next }) => next === word).length),
  );
  return troubles.join("") + (steps.length > 0 ? `<span id="plan">next run ${plan.join("")}</span>` : "");
}

/** One page that loads nothing, and whose policy lets no script run but its own. */
export function htmlPage(view: GraphView): string {
  // A browser hashes the text with its line ends normalised, and a checkout may have changed them.
  const asset = (file: string) => readFileSync(packagePath(file), "utf8").replaceAll("\r", "");
  const [style, script] = [asset("src/report/page/page.css"), asset("dist/src/report/page/script.js")];
  const hash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const data = dataOf(view);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src ${hash(style)}; script-src ${hash(script)}">
<title>${markup(view.title)} · stepgraph</title>
<style>${style}</style>
</head>
<body>
<header>
<h1>${markup(view.title)}</h1>
<nav id="legend" aria-label="Steps by status">${legend(data.steps)}</nav>
<output id="matches" for="find"></output>
<input id="find" type="search" autocomplete="off" placeholder="Find  ( / )" aria-label="Find a step by its id, cell, status, error or source">
<button id="out" aria-label="Zoom out">−</button><button id="in" aria-label="Zoom in">+</button><button id="fit">Fit</button>
</header>
<main id="graph" tabindex="-1">${drawing(view, data.steps)}</main>
<aside id="details" tabindex="0" aria-label="Details"></aside>
<script id="data" type="application/json">${JSON.stringify(data).replaceAll("<", "\\u003c")}</script>
<script type="module">${script}</script>
</body>
</html>
`;
}

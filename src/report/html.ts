import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { packagePath } from "../base/package-root.js";
import { StepStatus } from "../graph/status.js";
import { ARROW, arrange, type Point, type Size } from "./layout.js";
import { counted, duration, markup, oneLine, printable, shortened } from "./text.js";
import { edgeLabel, type GraphView, indexedEdges, stepLabel, type ViewStep } from "./view.js";

/** Colour alone would not do for every reader. */
const SIGNS: Readonly<Record<StepStatus, string>> = {
  success: "✓",
  stale: "↻",
  failed: "✕",
  executing: "…",
  pending: "○",
};
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/svg+xml"];

const round = (value: number) => Math.round(value * 10) / 10;
/** The page's graph is in a monospaced font, in which East Asian characters take two columns. */
const columns = (text: string) => text.length + (text.match(/[\u2e80-\ud7ff\uff00-\uff60]/g)?.length ?? 0);
const firstCode = (step: ViewStep) => shortened(oneLine(/^[ \t]*(?!#|\/\/)\S.*/m.exec(step.source)?.[0] ?? ""), 26);

/** Through every point, and upright at each. */
function curve(points: readonly Point[]): string {
  const parts = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${round(x)} ${round(y)}`;
    const middle = (before.y + y) / 2;
    return `C${[before.x, middle, x, middle, x, y].map(round).join(" ")}`;
  });
  return `${parts.join("")}v${ARROW}`;
}

function drawing(view: GraphView): string {
  const edges = indexedEdges(view);
  const boxes = view.steps.map((step) => ({
    width: 24 + Math.max((columns(stepLabel(step)) + 2) * 7.9, columns(firstCode(step)) * 6.7),
    height: 46,
  }));
  const links = edges.map(({ from, to, edge }) => ({ from, to, width: columns(edgeLabel(edge)) * 6.7, height: 14 }));
  const { width, height, centres, routes, dense } = arrange(boxes, links);
  const lines = routes.map(({ points, label }, index) => {
    const text = markup(edgeLabel(edges[index]?.edge as GraphView["edges"][number]));
    return `<g class="edge"><path d="${curve(points)}"/><text x="${round(label.x)}" y="${round(label.y + 4)}">${text}</text></g>`;
  });
  const nodes = view.steps.map((step, index) => {
    const [box, { x, y }] = [boxes[index] as Size, centres[index] as Point];
    return [
      `<g class="step ${step.status}" role="button" tabindex="${index === 0 ? 0 : -1}" aria-pressed="false"`,
      ` aria-label="${markup(step.id)}, ${step.status}" transform="translate(${round(x - box.width / 2)} ${round(y - 23)})">`,
      `<rect width="${round(box.width)}" height="46" rx="7"/>`,
      `<text class="name" x="12" y="19"><tspan class="sign">${SIGNS[step.status]}</tspan> ${markup(stepLabel(step))}</text>`,
      `<text class="code" x="12" y="36">${markup(firstCode(step))}</text></g>`,
    ].join("");
  });
  const [w, h] = [Math.ceil(width), Math.ceil(height)];
  return `<svg class="${dense ? "dense" : ""}" width="${w}" height="${h}" viewBox="0 0 ${w} ${h}" role="group" aria-label="Steps">
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="${ARROW}" markerHeight="${ARROW}" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0 8 4 0 8z"/></marker>
${[...lines, ...nodes].join("\n")}
</svg>`;
}

/** What the page's script shows of a step. A display's own HTML is never rendered. */
function details(step: ViewStep) {
  const displays = step.displays.flatMap(({ data }): { image?: string; text?: string }[] => {
    const type = IMAGES.find((image) => data[image] !== undefined);
    const text = printable(data["text/plain"] ?? (type ? "Figure" : (Object.values(data)[0] ?? "")));
    if (!type) return text === step.repr ? [] : [{ text }];
    const bytes = Buffer.from(data[type] ?? "", type === "image/svg+xml" ? "utf8" : "base64");
    return [{ image: `data:${type};base64,${bytes.toString("base64")}`, text }];
  });
  const { id, status, source, place, planned, history, blockedBy, effects, error } = step;
  return {
    ...{ id, status, source, place, planned, history, blockedBy, effects, displays },
    reason: step.reason?.message,
    time: step.reason && duration(step.durationMs),
    stdout: printable(step.stdout),
    stderr: printable(step.stderr),
    repr: step.repr,
    error: error && printable(error.traceback || `${error.type}: ${error.message}`),
  };
}

/** One page that loads nothing, and whose policy lets no script run but its own. */
export function htmlPage(view: GraphView): string {
  // A browser hashes the text with its line ends normalised, and a checkout may have changed them.
  const asset = (name: string) => readFileSync(packagePath("src/report/page", name), "utf8").replaceAll("\r", "");
  const [style, script] = [asset("page.css"), asset("page.js")];
  const hash = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const edges = indexedEdges(view).map(({ from, to, edge }) => ({ from, to, names: edge.names }));
  const data = JSON.stringify({ steps: view.steps.map(details), edges }).replaceAll("<", "\\u003c");
  const legend = Object.values(StepStatus).flatMap((status) => {
    const count = view.steps.filter((step) => step.status === status).length;
    return count > 0 ? [`<li class="badge ${status}">${SIGNS[status]} ${count} ${status}</li>`] : [];
  });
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
<ul aria-label="${counted(view.steps.length, "step")}">${legend.join("")}</ul>
<output id="matches" for="find"></output>
<input id="find" type="search" placeholder="Find a step  ( / )" aria-label="Find a step by its id or source">
<button id="out" aria-label="Zoom out">−</button><button id="in" aria-label="Zoom in">+</button><button id="fit">Fit</button>
</header>
<main id="graph" tabindex="-1">${drawing(view)}</main>
<aside id="details" tabindex="0" aria-label="The selected step">
<p>Select a step to see its source and output, and what an edit of it would make stale.</p>
<dl class="keys"><dt>↓ ↑</dt><dd>next and previous step</dd><dt>← →</dt><dd>a step that it reads, or that reads it</dd>
<dt>Home End</dt><dd>first and last step</dd><dt>/</dt><dd>find; Enter goes to the next match</dd><dt>+ − 0</dt><dd>zoom</dd><dt>Esc</dt><dd>select nothing</dd></dl>
</aside>
<script id="data" type="application/json">${data}</script>
<script type="module">${script}</script>
</body>
</html>
`;
}

import type { StepStatus } from "../graph/status.js";
import { edgeLabel, type GraphView, indexedEdges, stepLabel } from "./view.js";

const COLOURS: Readonly<Record<StepStatus, readonly [fill: string, line: string]>> = {
  success: ["#e3f5e8", "#1a7f37"],
  stale: ["#fff3cd", "#9a6700"],
  failed: ["#ffe5e3", "#cf222e"],
  executing: ["#ddf0ff", "#0969da"],
  pending: ["#f0f2f5", "#656d76"],
};

export function mermaid(view: GraphView): string {
  // Mermaid reads HTML, Markdown, formulas and directives inside quotes, so nearly all punctuation becomes a code.
  const quoted = (text: string) =>
    `"${text.replace(/[^\p{L}\p{N} _.,/+-]/gu, (sign) => `#${sign.codePointAt(0)};`) || " "}"`;
  const statuses = new Set(view.steps.map((step) => step.status));
  return [
    "flowchart TD",
    ...view.steps.map((step, index) => `  s${index}[${quoted(stepLabel(step))}]:::${step.status}`),
    ...indexedEdges(view).map(({ from, to, edge }) => `  s${from} -->|${quoted(edgeLabel(edge))}| s${to}`),
    ...Array.from(statuses, (status) => {
      const [fill, line] = COLOURS[status];
      return `  classDef ${status} fill:${fill},stroke:${line},color:#1f2328`;
    }),
    "",
  ].join("\n");
}

export function dot(view: GraphView): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;")}"`;
  return [
    "digraph steps {",
    '  node [shape=box, style="rounded,filled", fontname="Helvetica"];',
    '  edge [fontname="Helvetica", fontsize=10];',
    ...view.steps.map((step, index) => {
      const [fill, line] = COLOURS[step.status];
      return `  s${index} [label=${quoted(stepLabel(step))}, tooltip="${step.status}", fillcolor="${fill}", color="${line}"];`;
    }),
    ...indexedEdges(view).map(({ from, to, edge }) => `  s${from} -> s${to} [label=${quoted(edgeLabel(edge))}];`),
    "}",
    "",
  ].join("\n");
}

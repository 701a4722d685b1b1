// The graph as SVG. A small one is laid out here. The page's script puts a large one's boxes in a grid.
import { BOX, classOf, type PageStep, SIGNS } from "../page/data.js";
import { markup, oneLine, shortened } from "../text.js";
import { duration } from "../units.js";
import { edgeLabel, type GraphView, indexedEdges } from "../view.js";
import { ARROW, arrange, type Point } from "./layout.js";

/** Of a column of the monospaced font, at 13 and at 11 pixels. */
const [LARGE, SMALL] = [7.9, 6.7];
const PADDING = 11;

const round = (value: number) => Math.round(value * 10) / 10;
/** East Asian characters and emoji take two columns. */
const columns = (text: string) => text.length + (text.match(/[\u2e80-\ud7ff\uff00-\uff60]/g)?.length ?? 0);

function fitted(text: string, width: number): string {
  let length = Math.floor(width);
  while (length > 1 && columns(shortened(text, length)) > width) length--;
  return shortened(text, length);
}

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

/** The bar along the bottom is full for the slowest step. */
function box(step: PageStep, index: number, slowestMs: number, centre: Point | undefined): string {
  const [room, right] = [BOX.width - 2 * PADDING, BOX.width - PADDING];
  const time = step.codeMs === undefined ? "" : duration(step.totalMs);
  const cell = step.cell === undefined ? "" : `cell ${step.cell}`;
  const name = fitted(oneLine(step.id), (room - (time.length + 1) * SMALL) / LARGE - 2);
  const code = fitted(oneLine(/^[ \t]*(?!#|\/\/)\S.*/m.exec(step.source)?.[0] ?? ""), room / SMALL - cell.length - 1);
  const bar = round((room * step.totalMs) / slowestMs);
  const at = centre && `translate(${round(centre.x - BOX.width / 2)} ${round(centre.y - BOX.height / 2)})`;
  return [
    `<g class="step ${classOf(step.state)}" role="button" tabindex="${index === 0 ? 0 : -1}" aria-pressed="false"`,
    ` aria-label="${markup(step.id)}, ${step.state}${time && `, ${time}`}"${at ? ` transform="${at}"` : ""}>`,
    `<rect class="box" width="${BOX.width}" height="${BOX.height}" rx="7"/>`,
    bar >= 3 ? `<rect class="bar" x="${PADDING}" y="${BOX.height - 8}" width="${bar}" height="4" rx="2"/>` : "",
    `<text class="name" x="${PADDING}" y="18"><tspan class="sign">${SIGNS[step.state]}</tspan> ${markup(name)}</text>`,
    `<text class="time" x="${right}" y="18">${time}</text>`,
    `<text class="code" x="${PADDING}" y="35">${markup(code)}</text>`,
    `<text class="cell" x="${right}" y="35">${cell}</text></g>`,
  ].join("");
}

export function drawing(view: GraphView, steps: readonly PageStep[]): string {
  const edges = indexedEdges(view).map(({ from, to, edge }) => ({ from, to, text: edgeLabel(edge) }));
  const links = edges.map(({ from, to, text }) => ({ from, to, width: columns(text) * SMALL, height: 14 }));
  const ranked = arrange(
    steps.map(() => BOX),
    links,
  );
  const lines = (ranked?.routes ?? []).map(({ points, label }, index) => {
    const text = markup(edges[index]?.text ?? "");
    return `<g class="edge"><path d="${curve(points)}"/><text x="${round(label.x)}" y="${round(label.y + 4)}">${text}</text></g>`;
  });
  const slowestMs = steps.reduce((most, { totalMs }) => Math.max(most, totalMs), 1);
  const boxes = steps.map((step, index) => box(step, index, slowestMs, ranked?.centres[index]));
  const [width, height] = [Math.ceil(ranked?.width ?? 1), Math.ceil(ranked?.height ?? 1)];
  return `<svg class="${ranked ? "ranked" : "grid"}" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="group" aria-label="Steps">
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="${ARROW}" markerHeight="${ARROW}" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0 8 4 0 8z"/></marker>
<g id="edges">${lines.join("\n")}</g>
${boxes.join("\n")}
</svg>`;
}

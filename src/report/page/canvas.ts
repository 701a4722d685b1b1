// The drawing: its zoom, and which boxes stand out.
import { byId } from "./dom.js";
import { gridLayout, rankedLayout } from "./layouts.js";
import { edgesInto, editCost } from "./program.js";

/** Below the first scale text is hard to read, and below the second it is left out. */
const [READABLE, LEGIBLE] = [0.7, 0.35];

export const pane = byId("graph");
const svg = pane.querySelector("svg") as SVGSVGElement;
export const boxes = [...svg.querySelectorAll<SVGGElement>(".step")];
const layout = svg.classList.contains("grid") ? gridLayout(pane, svg, boxes) : rankedLayout(pane, svg);
let scale = 1;

const selectedBox = () => boxes.find((box) => box.getAttribute("aria-pressed") === "true");

function centreOf(element: Element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/** A step that was far out of view comes to the middle, where its neighbours show too. */
function reveal(): void {
  const box = selectedBox();
  if (!box) return;
  const isFar = Math.abs(centreOf(box).y - centreOf(pane).y) > 0.7 * pane.clientHeight;
  box.scrollIntoView({ block: isFar ? "center" : "nearest", inline: "nearest" });
}

function middleBox(): Element | undefined {
  const middle = centreOf(pane);
  const distances = boxes.map(centreOf).map(({ x, y }) => Math.hypot(x - middle.x, y - middle.y));
  return boxes[distances.indexOf(distances.reduce((a, b) => Math.min(a, b), Infinity))];
}

/** The selected step stays where it is on the screen, or else the step in the middle does. */
function setScale(to: number, anchor = selectedBox() ?? middleBox()): void {
  const before = anchor && centreOf(anchor);
  scale = Math.min(3, Math.max(Math.min(0.1, layout.fitting()), to));
  svg.classList.toggle("far", scale < LEGIBLE);
  layout.resize(scale);
  if (!anchor || !before) return;
  const after = centreOf(anchor);
  pane.scrollBy(after.x - before.x, after.y - before.y);
  reveal();
}

export const zoom = (factor: number): void => setScale(scale * factor);
export const fit = (): void => setScale(layout.fitting());

export function start(): void {
  setScale(layout.fitting() >= READABLE ? layout.fitting() : 0.9, boxes[0]);
  boxes[0]?.scrollIntoView({ block: "nearest", inline: "center" });
  addEventListener("resize", () => zoom(1));
}

export function showSelection(index: number | undefined): void {
  const cost = index === undefined ? undefined : editCost(index);
  const affected = new Set(cost?.mightRun);
  const replayed = new Set(cost?.replays);
  const sources = new Set(index === undefined ? [] : edgesInto(index).map(({ from }) => from));
  svg.classList.toggle("selecting", index !== undefined);
  for (const [at, box] of boxes.entries()) {
    box.classList.toggle("affected", affected.has(at));
    box.classList.toggle("replayed", replayed.has(at));
    box.classList.toggle("source", sources.has(at));
    box.setAttribute("aria-pressed", String(at === index));
    if (index !== undefined) box.tabIndex = at === index ? 0 : -1;
  }
  layout.showEdges(index, affected);
  reveal();
}

export function showMatches(matches: readonly number[]): void {
  const found = new Set(matches);
  for (const [at, box] of boxes.entries()) box.classList.toggle("found", found.has(at));
}

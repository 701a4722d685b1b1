// Lays a small graph out in ranks, with its edges routed around the boxes.
import { Graph, layout } from "@dagrejs/dagre";

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** From an earlier box to a later one, with the size of its label. */
export interface Link extends Size {
  readonly from: number;
  readonly to: number;
}

export interface Drawing extends Size {
  /** Of the boxes. */
  readonly centres: readonly Point[];
  readonly routes: readonly { readonly points: readonly Point[]; readonly label: Point }[];
}

/** A route ends this far above its box, which leaves room for the arrowhead. */
export const ARROW = 7;
const MARGIN = 24;
/** A larger drawing cannot be read when it fits a screen. */
const LARGEST: Size = { width: 1600, height: 1800 };
/** dagre adds a node for each row that an edge crosses, and its time grows much faster than their number. */
const DAGRE_NODES = 1200;

/** Gives nothing for a graph that is too large to be read this way. */
export function arrange(boxes: readonly Size[], links: readonly Link[]): Drawing | undefined {
  const depths = boxes.map(() => 0);
  const depthOf = (box: number) => depths[box] ?? 0;
  for (const { from, to } of links.toSorted((a, b) => a.to - b.to))
    depths[to] = Math.max(depthOf(to), depthOf(from) + 1);
  const crossed = links.reduce((sum, { from, to }) => sum + 2 * (depthOf(to) - depthOf(from)), 0);
  if (boxes.length === 0 || 4 * boxes.length + crossed > DAGRE_NODES) return undefined;
  const drawing = routed(boxes, links);
  return drawing.width <= LARGEST.width && drawing.height <= LARGEST.height ? drawing : undefined;
}

function routed(boxes: readonly Size[], links: readonly Link[]): Drawing {
  const graph = new Graph().setGraph({ nodesep: 28, edgesep: 16, ranksep: 44, marginx: MARGIN, marginy: MARGIN });
  for (const [index, box] of boxes.entries()) graph.setNode(`s${index}`, { ...box });
  for (const { from, to, width, height } of links)
    graph.setEdge(`s${from}`, `s${to}`, { width, height, labelpos: "c" });
  layout(graph);
  const routes = links.map(({ from, to }) => {
    const { points, x, y } = graph.edge(`s${from}`, `s${to}`);
    // An edge leaves at the bottom and arrives at the top, on the side that it goes to or comes from.
    const rim = (index: number, side: number, towards: Point) => {
      const box = graph.node(`s${index}`);
      const aside = (Math.tanh((towards.x - box.x) / box.width) * box.width) / 2.5;
      return { x: box.x + aside, y: box.y + (side * box.height) / 2 - (side < 0 ? ARROW : 0) };
    };
    const inner: Point[] = points.slice(1, -1);
    return {
      points: [rim(from, 1, inner[0] ?? { x, y }), ...inner, rim(to, -1, inner.at(-1) ?? { x, y })],
      label: { x, y },
    };
  });
  const { width, height } = graph.graph();
  return { width, height, centres: boxes.map((_, index) => graph.node(`s${index}`)), routes };
}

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
  /** The edges are not routed around the boxes, so the page must keep most of them faint. */
  readonly dense: boolean;
}

/** A route ends this far above its box, which leaves room for the arrowhead. */
export const ARROW = 7;
const MARGIN = 24;
/** dagre puts steps that depend on nothing side by side, however many there are. */
const WIDEST = 2400;
/** dagre adds a node for each row that an edge crosses, and its time grows much faster than their number. */
const DAGRE_NODES = 1200;
const COLUMNS = 6;

export function arrange(boxes: readonly Size[], links: readonly Link[]): Drawing {
  const depths = boxes.map(() => 0);
  const depthOf = (box: number) => depths[box] ?? 0;
  for (const { from, to } of links.toSorted((a, b) => a.to - b.to))
    depths[to] = Math.max(depthOf(to), depthOf(from) + 1);
  const crossed = links.reduce((sum, { from, to }) => sum + 2 * (depthOf(to) - depthOf(from)), 0);
  const drawing = boxes.length > 0 && 4 * boxes.length + crossed <= DAGRE_NODES ? routed(boxes, links) : undefined;
  return drawing && drawing.width <= WIDEST ? drawing : rows(boxes, links, depths);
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
  return { width, height, centres: boxes.map((_, index) => graph.node(`s${index}`)), routes, dense: false };
}

/** Linear in time: the boxes of each depth fill rows in program order. */
function rows(boxes: readonly Size[], links: readonly Link[], depths: readonly number[]): Drawing {
  const pitch = { x: boxes.reduce((widest, box) => Math.max(widest, box.width), 0) + 28, y: 96 };
  const centres: Point[] = [];
  let [row, column, depth, columns] = [0, 0, 0, 1];
  for (const index of [...boxes.keys()].sort((a, b) => (depths[a] ?? 0) - (depths[b] ?? 0))) {
    if (column === COLUMNS || depths[index] !== depth) [row, column, depth] = [row + 1, 0, depths[index] ?? 0];
    centres[index] = { x: MARGIN + (column + 0.5) * pitch.x, y: MARGIN + (row + 0.3) * pitch.y };
    columns = Math.max(columns, ++column);
  }
  const routes = links.map(({ from, to }) => {
    const rim = (box: number, side: number) => {
      const { x, y } = centres[box] as Point;
      return { x, y: y + (side * (boxes[box] as Size).height) / 2 - (side < 0 ? ARROW : 0) };
    };
    const [start, end] = [rim(from, 1), rim(to, -1)];
    // An edge that skips rows runs in the gap beside its target's column.
    const lane = end.x - pitch.x / 2 + ((from % 5) - 2) * 4;
    const far = end.y - start.y > pitch.y;
    const between = (far ? [start.y + 36, end.y - 30] : []).map((y) => ({ x: lane, y }));
    const label = far
      ? { x: (lane + end.x) / 2, y: end.y - 15 }
      : { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
    return { points: [start, ...between, end], label };
  });
  return {
    width: 2 * MARGIN + columns * pitch.x,
    height: 2 * MARGIN + (row + 1) * pitch.y,
    centres,
    routes,
    dense: true,
  };
}

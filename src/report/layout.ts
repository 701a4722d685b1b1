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

const MARGIN = 24;
/** dagre adds a node for each row that an edge crosses, and its time grows much faster than their number. */
const DAGRE_NODES = 1200;
const COLUMNS = 6;

export function arrange(boxes: readonly Size[], links: readonly Link[]): Drawing {
  const depths = boxes.map(() => 0);
  const depthOf = (box: number) => depths[box] ?? 0;
  for (const { from, to } of links.toSorted((a, b) => a.to - b.to))
    depths[to] = Math.max(depthOf(to), depthOf(from) + 1);
  const crossed = links.reduce((sum, { from, to }) => sum + 2 * (depthOf(to) - depthOf(from)), 0);
  return boxes.length > 0 && 4 * boxes.length + crossed <= DAGRE_NODES
    ? routed(boxes, links)
    : rows(boxes, links, depths);
}

function routed(boxes: readonly Size[], links: readonly Link[]): Drawing {
  const graph = new Graph().setGraph({ nodesep: 28, edgesep: 16, ranksep: 34, marginx: MARGIN, marginy: MARGIN });
  for (const [index, box] of boxes.entries()) graph.setNode(`s${index}`, { ...box });
  for (const { from, to, width, height } of links)
    graph.setEdge(`s${from}`, `s${to}`, { width, height, labelpos: "c" });
  layout(graph);
  const routes = links.map(({ from, to }) => {
    const { points, x, y } = graph.edge(`s${from}`, `s${to}`);
    return { points, label: { x, y } };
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
      return { x, y: y + (side * (boxes[box] as Size).height) / 2 };
    };
    const [start, end] = [rim(from, 1), rim(to, -1)];
    // An edge that skips rows runs in the gap beside its target's column.
    const lane = end.x - pitch.x / 2 + ((from % 5) - 2) * 4;
    const far = end.y - start.y > pitch.y;
    const between = far
      ? [
          { x: lane, y: start.y + 24 },
          { x: lane, y: start.y + 48 },
          { x: lane, y: end.y - 54 },
          { x: lane, y: end.y - 30 },
        ]
      : [];
    const label = far
      ? { x: (lane + end.x) / 2, y: end.y - 18 }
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

// The two ways in which the boxes are placed: in ranks, as the command drew them, or in a grid.
import { BOX, type PageEdge } from "./data.js";
import { byId, makeSvg } from "./dom.js";
import { edges, edgesInto, edgesOutOf } from "./program.js";

export interface Layout {
  /** Sizes the drawing for a scale. */
  resize(scale: number): void;
  /** The largest scale, up to 1, at which all of it is in view. */
  fitting(): number;
  /** Shows the edges of the selected step, and marks those that an edit of it would reach. */
  showEdges(selected: number | undefined, affected: ReadonlySet<number>): void;
}

export function rankedLayout(pane: HTMLElement, svg: SVGSVGElement): Layout {
  const { width, height } = svg.viewBox.baseVal;
  const lines = [...svg.querySelectorAll(".edge")];
  return {
    resize(scale) {
      svg.setAttribute("width", String(width * scale));
      svg.setAttribute("height", String(height * scale));
    },
    fitting: () => Math.min(1, (pane.clientWidth - 2) / width, (pane.clientHeight - 2) / height),
    showEdges(selected, affected) {
      for (const [at, { from, to }] of edges.entries()) {
        lines[at]?.classList.toggle("affected", from === selected || affected.has(from));
        lines[at]?.classList.toggle("near", from === selected || to === selected);
      }
    },
  };
}

const PITCH = { x: BOX.width + 28, y: BOX.height + 34 };
const MARGIN = 26;
const LABEL_LENGTH = 30;

function label(names: readonly string[]): string {
  const text = Array.from(names.join(", "));
  return text.length > LABEL_LENGTH ? `${text.slice(0, LABEL_LENGTH - 1).join("")}…` : text.join("");
}

/**
 * In program order, like words on a page, with as many columns as the scale leaves room for. Only the selected step's
 * edges are drawn. Each one's label stands above the box at its other end, so no two can overlap.
 */
export function gridLayout(pane: HTMLElement, svg: SVGSVGElement, boxes: readonly Element[]): Layout {
  let columns = 1;
  let shown: number | undefined;
  const sizeWith = (count: number) => ({
    width: (count - 1) * PITCH.x + BOX.width + 2 * MARGIN,
    height: Math.ceil(boxes.length / count) * PITCH.y + MARGIN,
  });
  const cornerOf = (index: number) => ({
    x: MARGIN + (index % columns) * PITCH.x,
    y: MARGIN + Math.floor(index / columns) * PITCH.y,
  });

  /** It keeps to the gaps between the boxes, and arrives at its target's left side. */
  function line({ from, to, names }: PageEdge): SVGElement {
    const [start, end, other] = [cornerOf(from), cornerOf(to), cornerOf(from === shown ? to : from)];
    const [lane, drop] = from === shown ? [end.x - 14, 7] : [end.x - 19, 12];
    const arrival = end.y + BOX.height / 2;
    const route =
      to === from + 1 && start.y === end.y
        ? `M${start.x + BOX.width} ${arrival}`
        : `M${start.x + BOX.width / 2} ${start.y + BOX.height}v${drop}H${lane}V${arrival}`;
    return makeSvg(
      "g",
      { class: `edge near${from === shown ? " affected" : ""}` },
      makeSvg("path", { d: `${route}H${end.x}` }),
      makeSvg("text", { x: other.x + 6, y: other.y - 5 }, label(names)),
    );
  }

  function showEdges(selected: number | undefined): void {
    shown = selected;
    const own = selected === undefined ? [] : [...edgesInto(selected), ...edgesOutOf(selected)];
    byId("edges").replaceChildren(...own.map(line));
  }

  return {
    resize(scale) {
      const room = Math.floor((pane.clientWidth / scale - sizeWith(1).width) / PITCH.x) + 1;
      columns = Math.max(1, Math.min(room, boxes.length));
      const { width, height } = sizeWith(columns);
      svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
      svg.setAttribute("width", String(width * scale));
      svg.setAttribute("height", String(height * scale));
      for (const [index, box] of boxes.entries()) {
        const { x, y } = cornerOf(index);
        box.setAttribute("transform", `translate(${x} ${y})`);
      }
      showEdges(shown);
    },
    fitting() {
      const scales = boxes.map((_, at) => {
        const { width, height } = sizeWith(at + 1);
        return Math.min((pane.clientWidth - 2) / width, (pane.clientHeight - 2) / height);
      });
      return Math.min(1, scales.reduce((a, b) => Math.max(a, b), 0) || 1);
    },
    showEdges,
  };
}

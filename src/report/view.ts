import type { Edge, Step, StepVersion } from "../session/types.js";
import { oneLine, shortened } from "./text.js";

export interface ViewStep extends Step {
  /** Where it is in its file. */
  readonly place?: string;
  /** Why the next run will or might execute it. */
  readonly planned?: string;
  readonly history: readonly StepVersion[];
}

/** All that `stepgraph graph` shows, and its JSON format. */
export interface GraphView {
  readonly version: 1;
  readonly title: string;
  /** In program order. */
  readonly steps: readonly ViewStep[];
  readonly edges: readonly Edge[];
}

export const stepLabel = (step: ViewStep): string => shortened(oneLine(step.id), 36);

export function edgeLabel({ names }: Edge): string {
  const shown = names.slice(0, 3).map((name) => shortened(oneLine(name), 24));
  return shown.join(", ") + (names.length > 3 ? `, +${names.length - 3}` : "");
}

/** The edges, with the positions of their ends. An edge to a step that is gone is dropped. */
export function indexedEdges({ steps, edges }: GraphView): { from: number; to: number; edge: Edge }[] {
  const positions = new Map(steps.map((step, index) => [step.id, index]));
  return edges.flatMap((edge) => {
    const [from, to] = [positions.get(edge.from), positions.get(edge.to)];
    return from === undefined || to === undefined || from >= to ? [] : [{ from, to, edge }];
  });
}

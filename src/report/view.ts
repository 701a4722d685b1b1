import type { EditEffect } from "../session/query/edit-effects.js";
import type { LastRun } from "../session/query/last-run.js";
import type { TimeSpent } from "../session/stopwatch.js";
import type { Edge, Step, StepVersion } from "../session/types.js";
import type { PlanWord } from "./plan-words.js";
import { oneLine, shortened } from "./text.js";

export interface ViewStep extends Step {
  /** Where it is in its file. */
  readonly place?: string;
  /** Its number in a notebook. */
  readonly cell?: number;
  /** What `stepgraph plan` says of it. */
  readonly next: PlanWord;
  /** Why the next run will or might execute it, or cannot. */
  readonly planned?: string;
  /** Present while another step, or its own `once` flag, keeps it from running. */
  readonly blocked?: { readonly by: readonly string[]; readonly message: string };
  /** For its last execution, if restoring and tracking took noticeable time. */
  readonly spent?: TimeSpent;
  readonly edit: EditEffect;
  readonly history: readonly StepVersion[];
}

/** All that `stepgraph graph` shows, and its JSON format. */
export interface GraphView {
  readonly version: 1;
  readonly title: string;
  /** In program order. */
  readonly steps: readonly ViewStep[];
  readonly edges: readonly Edge[];
  /** Whether the plan has looked at files and packages. If not, it takes them to be unchanged. */
  readonly checked: boolean;
  readonly lastRun?: Omit<LastRun, "spentBy" | "blocked">;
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

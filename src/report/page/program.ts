// The page's steps and edges, and what follows from them.
import type { PageData, PageEdge, PageStep } from "./data.js";
import { byId } from "./dom.js";

export const data: PageData = JSON.parse(byId("data").textContent ?? "");
export const { steps, edges } = data;
export const positions = [...steps.keys()];

export const stepAt = (index: number) => steps[index] as PageStep;

const incoming = steps.map((): PageEdge[] => []);
const outgoing = steps.map((): PageEdge[] => []);
for (const edge of edges) {
  incoming[edge.to]?.push(edge);
  outgoing[edge.from]?.push(edge);
}
export const edgesInto = (index: number) => incoming[index]?.toSorted((a, b) => a.from - b.from) ?? [];
export const edgesOutOf = (index: number) => outgoing[index]?.toSorted((a, b) => a.to - b.to) ?? [];

/** What these steps last took, with restoring and tracking. */
export const timeOf = (indexes: readonly number[]) => indexes.reduce((sum, at) => sum + stepAt(at).totalMs, 0);

/** The steps that following `next` leads to, in program order and without the starts. */
function reachable(starts: readonly number[], next: (index: number) => readonly number[]): number[] {
  const found = new Set(starts);
  for (const index of found) for (const other of next(index)) found.add(other);
  return [...found].slice(starts.length).sort((a, b) => a - b);
}

export interface EditCost {
  /** Replayed before the edited step can execute. */
  readonly replays: readonly number[];
  /** These execute only if its results turn out different. */
  readonly mightRun: readonly number[];
  /** Replayed only for those. */
  readonly mightReplay: readonly number[];
}

export function editCost(index: number): EditCost {
  const replaysOf = (at: number) => stepAt(at).replays;
  const replays = reachable([index], replaysOf);
  // A step that has never run has no readers on record, but its source shows some.
  const mightRun = reachable([index], (at) => [...stepAt(at).readers, ...edgesOutOf(at).map(({ to }) => to)]);
  return { replays, mightRun, mightReplay: reachable([index, ...replays, ...mightRun], replaysOf) };
}

/** The address of a step within the page, and back. */
export const hashOf = (index: number | undefined) =>
  index === undefined ? "#" : `#${new URLSearchParams({ step: stepAt(index).id })}`;

export function indexOfHash(hash: string): number | undefined {
  const id = new URLSearchParams(hash.slice(1)).get("step");
  return positions.find((at) => stepAt(at).id === id);
}

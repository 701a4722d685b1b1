import type { PageStep } from "./data.js";
import { positions, stepAt } from "./program.js";

/** The steps that a query finds, the best first. */
export function search(query: string): number[] {
  const text = query.trim();
  if (!text) return [];
  const wanted = text.toLowerCase();
  const those = (test: (step: PageStep) => boolean | undefined) => positions.filter((at) => test(stepAt(at)));
  const has = (field: string | undefined) => field?.toLowerCase().includes(wanted);
  const named = [...those(({ id }) => id === text), ...those(({ id }) => id.toLowerCase() === wanted)];

  // A status, or a place such as `cell 12`, finds no step that merely has those words in it.
  const word = wanted === "reused" ? "reuse" : wanted;
  const [, kind, number] = /^(cell|line)? *(\d+)$/.exec(wanted) ?? [];
  const placed = number ? those(({ cell, place }) => cell === Number(number) || place?.endsWith(`:${number}`)) : [];
  const inState = those(({ state, next }) => state === word || next === word);
  if (inState.length > 0) return [...new Set([...named, ...inState])];
  if (kind && placed.length > 0) return placed;

  const rest = [
    those(({ id }) => has(id)),
    those(({ error }) => has(error?.message)),
    those(({ source }) => has(source)),
  ];
  return [...new Set([named, placed, ...rest].flat())];
}

// A file has no lasting ids, and results follow ids. So each step takes the id of the earlier step that it most
// plausibly is. A wrong guess costs an execution, and never a wrong result.
import { diffArrays } from "diff/lib/diff/array.js";
import type { StepDefinition } from "../session/types.js";

export interface Unnamed {
  readonly source: string;
  /** What the file calls it. */
  readonly name?: string;
  /** What to call it otherwise. */
  readonly fallback: string;
}

const NOISE = /^(?:def|class|async|await|const|let|var|function|export|default|new|console|__magic__|lambda)$/;

/** A short name from the code's first words, such as `total`, `import-numpy` or `print-total`. */
export function nameFromCode(code: string): string {
  // Many cells start with their imports, or with a magic.
  const telling = /^(?![\s@#%)}]|\/\/|import\b|from\b)(.+)/m.exec(code) ?? /(\S.*)/.exec(code);
  const line = telling?.[1]?.slice(0, 200) ?? "";
  const bare = line.replace(/\w?("|'|`).*?(?:\1|$)|#.*/g, " ");
  const head = bare.split(/(?<![=!<>])=(?!=)/)[0] ?? "";
  const words = (head.match(/(?<![\p{L}\p{N}_])[\p{L}_$][\p{L}\p{N}_$]*/gu) ?? []).filter((word) => !NOISE.test(word));
  const defines = /^(?:(?:export|default|async)\s+)*(?:def|class|function)\b/.test(bare);
  return (
    words
      .slice(0, defines ? 1 : 2)
      .join("-")
      .replace(/^from-/, "import-")
      .slice(0, 40) || "step"
  );
}

/** The index pairs of a longest common subsequence, or none if the lists are too unlike to find it quickly. */
export function commonPairs(before: readonly string[], after: readonly string[]): [number, number][] {
  const pairs: [number, number][] = [];
  let [from, to] = [0, 0];
  for (const { added, removed, count } of diffArrays([...before], [...after], { maxEditLength: 2000 }) ?? []) {
    for (let n = 0; n < count && !added && !removed; n++) pairs.push([from + n, to + n]);
    if (!added) from += count;
    if (!removed) to += count;
  }
  return pairs;
}

const wordsOf = (source: string) => new Set(source.match(/[\p{L}\p{N}_]+/gu));

function likeness(a: ReadonlySet<string>, b: ReadonlySet<string>): number {
  const shared = [...a].filter((word) => b.has(word)).length;
  return shared / (a.size + b.size - shared || 1);
}

/** A session takes ids of limited length, with no control characters. */
const tamed = (name: string) =>
  Array.from(name.replace(/[\p{Cc}\p{Cs}]/gu, " "))
    .slice(0, 100)
    .join("");

export function assignIds(given: readonly Unnamed[], previous: readonly StepDefinition[]): string[] {
  const steps = given.map(({ source, name, fallback }) => ({
    source,
    name: name && tamed(name),
    fallback: tamed(fallback),
  }));
  const origin: (number | undefined)[] = steps.map(() => undefined);
  const used = new Set<number>();
  const pair = (from: number | undefined, to: number) => {
    if (from === undefined || used.has(from) || origin[to] !== undefined) return;
    origin[to] = from;
    used.add(from);
  };
  const byId = new Map(previous.map((step, index) => [step.id, index]));
  const named = steps.map((step) => (step.name === undefined ? undefined : byId.get(step.name)));

  // The source outranks the name, as some tools number a notebook's cell ids anew on each save.
  for (const [to, from] of named.entries()) if (previous[from ?? -1]?.source === steps[to]?.source) pair(from, to);
  const sources = (list: readonly { source: string }[]) => list.map((step) => step.source);
  for (const [from, to] of commonPairs(sources(previous), sources(steps))) pair(from, to);
  const moved = new Map<string, number[]>();
  for (const [from, { source }] of previous.entries()) {
    if (!used.has(from)) moved.set(source, [...(moved.get(source) ?? []), from]);
  }
  for (const [to, step] of steps.entries()) if (origin[to] === undefined) pair(moved.get(step.source)?.shift(), to);
  for (const [to, from] of named.entries()) pair(from, to);

  // What is left between two matched steps was edited: one for one if as many are left, else by likeness.
  for (let to = 0; to < steps.length; to++) {
    const gone: number[] = [];
    for (let from = (origin[to - 1] ?? -1) + 1; from < previous.length && !used.has(from); from++) gone.push(from);
    const come: number[] = [];
    for (; to < steps.length && origin[to] === undefined; to++) if (steps[to]?.name === undefined) come.push(to);
    if (gone.length === come.length) for (const [at, index] of come.entries()) pair(gone[at], index);
    else if (gone.length * come.length <= 10_000) {
      const old = gone.map((from) => ({ from, words: wordsOf(previous[from]?.source ?? "") }));
      const scores = come.flatMap((index) => {
        const words = wordsOf(steps[index]?.source ?? "");
        return old.map((step) => ({ from: step.from, index, score: likeness(step.words, words) }));
      });
      for (const { from, index, score } of scores.sort((a, b) => b.score - a.score))
        if (score >= 0.3) pair(from, index);
    }
  }

  const ids = origin.map((from) => previous[from ?? -1]?.id);
  const taken = new Set(ids);
  const counts = new Map<string, number>();
  const fresh = (base: string) => {
    let count = counts.get(base) ?? 1;
    while (taken.has(count === 1 ? base : `${base}-${count}`)) count++;
    counts.set(base, count);
    const id = count === 1 ? base : `${base}-${count}`;
    taken.add(id);
    return id;
  };
  for (const [to, { name }] of steps.entries()) if (name !== undefined) ids[to] ??= fresh(name);
  return steps.map((step, to) => ids[to] ?? fresh(step.fallback));
}

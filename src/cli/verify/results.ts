// What a run gave, in a form in which two runs can be compared.
import { createHash } from "node:crypto";
import { createReadStream, existsSync, lstatSync, readFileSync } from "node:fs";
import path from "node:path";
import { diffArrays } from "diff";
import type { Difference } from "../../report/outcome.js";
import type { Step } from "../../session/types.js";

/** A larger file is compared as a whole, by its hash. */
const COMPARED_BY_LINE_BYTES = 4 << 20;
/** What any two processes differ in: the addresses of objects, and what IPython's timing magics print. */
const INCIDENTAL =
  /(?<=\bat )0x[0-9a-f]+|(?<=^(?:CPU times|Wall time): ).*|^.* ± .* per loop \(mean ± std\. dev\..*/gim;

/** One aspect of a step, or one file that it wrote. */
export interface Result {
  readonly id: string;
  readonly what: Difference["what"];
  readonly file?: string;
  readonly lines: readonly string[];
}

export const keyOf = ({ id, what, file }: Result): string => JSON.stringify(file === undefined ? [id, what] : file);

async function contentOf(file: string): Promise<string> {
  const stats = existsSync(file) ? lstatSync(file) : undefined;
  if (!stats?.isFile()) return stats ? "no plain file" : "absent";
  const bytes = stats.size <= COMPARED_BY_LINE_BYTES ? readFileSync(file) : undefined;
  if (bytes && Buffer.from(bytes.toString()).equals(bytes)) return bytes.toString();
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

function textsOf(step: Step): [Difference["what"], string][] {
  if (step.status !== "success" && step.status !== "failed") return [["status", "not run"]];
  // HTML often holds an id that is made anew each time, so a display counts by its text or its image.
  const shown = step.displays.map(({ data }) => {
    const image = Object.entries(data).find(([type]) => /^image\/(?!svg)/.test(type));
    if (image) return `${image[0]} ${createHash("sha256").update(image[1]).digest("hex").slice(0, 16)}`;
    const text = data["text/plain"];
    return text === undefined || /^<IPython\..* object>$/.test(text) ? Object.values(data).join("\n") : text;
  });
  return [
    ["status", step.error ? `${step.status}, ${step.error.type}: ${step.error.message}` : step.status],
    ["stdout", step.stdout],
    ["repr", step.repr ?? ""],
    ["displays", shown.join("\n")],
  ];
}

/** By `keyOf`. What `ignore` matches is left out, and so is the workspace's path in outputs. */
export async function resultsOf(
  steps: readonly Step[],
  written: ReadonlyMap<string, string>,
  workspace: string,
  ignore: readonly RegExp[],
): Promise<Map<string, Result>> {
  const linesOf = (text: string) => ignore.reduce((rest, pattern) => rest.replace(pattern, "…"), text).split("\n");
  const results: Result[] = steps.flatMap((step) =>
    textsOf(step).map(([what, text]) => {
      const neutral = text.replaceAll(workspace, "<workspace>").replace(INCIDENTAL, "…");
      return { id: step.id, what, lines: linesOf(neutral) };
    }),
  );
  for (const [file, id] of written) {
    results.push({ id, what: "file", file, lines: linesOf(await contentOf(path.join(workspace, file))) });
  }
  return new Map(results.map((result) => [keyOf(result), result]));
}

/** Where `other` departs from `base`: 2n + 1 stands for a change of line n, and 2n for lines put in before it. */
function departures(base: readonly string[], other: readonly string[]): Set<number> {
  const changes = diffArrays([...base], [...other], { maxEditLength: 2000 });
  // Too unlike to align, so lines are compared by their number.
  if (!changes) {
    const changed = base.flatMap((line, at) => (line === other[at] ? [] : [2 * at + 1]));
    return new Set([...changed, ...(other.length > base.length ? [2 * base.length] : [])]);
  }
  const places = new Set<number>();
  let line = 0;
  for (const [index, { added, removed, count }] of changes.entries()) {
    const before = changes[index - 1];
    if (added && count > (before?.removed ? before.count : 0)) places.add(2 * line);
    for (let n = 0; n < count && !added; n++, line++) if (removed) places.add(2 * line + 1);
  }
  return places;
}

/** Whether the kept lines differ from the fresh ones only where a second fresh run does too. */
export function differsOnlyWhereRunsDo(kept: Result, fresh: Result, second: Result): boolean {
  const varying = departures(fresh.lines, second.lines);
  const besideVarying = (place: number) => place % 2 === 0 && (varying.has(place - 1) || varying.has(place + 1));
  return [...departures(fresh.lines, kept.lines)].every((place) => varying.has(place) || besideVarying(place));
}

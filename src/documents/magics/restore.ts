import { logicalLines } from "../../../analyzers/syntax/python-lines.js";
import { commonPairs } from "../ids.js";
import { badFile } from "../text.js";
import { type Translation, translate } from "./translate.js";

/** Carries an edit of a cell's translation over to the cell, so that it keeps its magics. */
export function restoreMagics(cell: string, translation: Translation, changed: string, id: string): string {
  const { additions = [] } = translation;
  const [source = "", edited = ""] = [translation.source, changed].map((code) =>
    additions.reduce((rest, addition) => rest.replace(addition, ""), code),
  );
  if (source === edited) return cell;
  if (source === cell && (additions.length === 0 || !edited.includes("__magic__"))) return edited;
  const [written, before, after] = [cell.split("\n"), source.split("\n"), edited.split("\n")];
  const result: string[] = [];
  const restored = new Set<number>();
  const keep = (from: number, text: (original: string) => string) => {
    const line = translation.lines[from] ?? 0;
    if (!restored.has(line)) result.push(text(written[line] ?? ""));
    restored.add(line);
  };
  let [from, to] = [0, 0];
  for (const [nextFrom, nextTo] of [...commonPairs(before, after), [before.length, after.length] as const]) {
    for (const line of after.slice(to, nextTo)) {
      const wrapped = before.slice(from, nextFrom).findIndex((old) => old.includes("__magic__"));
      if (wrapped < 0 || !line.includes("__magic__")) result.push(line);
      else {
        from += wrapped + 1;
        keep(from - 1, (original) => carried(original, before[from - 1] ?? "", line));
      }
    }
    if (nextFrom < before.length) keep(nextFrom, (original) => original);
    [from, to] = [nextFrom + 1, nextTo + 1];
  }
  const text = result.join("\n");
  const plain = (source: string) => source.replace(/__magic__\.(?:stop|start)|[()\s]/g, "");
  if (!text.includes("__magic__") && plain(translate(text, () => `step ${id}`).source) === plain(edited)) return text;
  if (!edited.includes("__magic__")) return edited;
  throw badFile(
    `The change to step ${id} alters what a magic stands for, and cannot be written back. Make it by hand.`,
  );
}

/** Applies to `original` the change from `before`, its translation, to `after`. */
function carried(original: string, before: string, after: string): string {
  const code = original.replace(/^\s*(?:[^%]*%time(?:it)?\s+(?:-\w\s*\d*\s+)*)?/, "");
  const bare = code.slice(0, logicalLines(code)[0]?.end ?? 0);
  const at = before.lastIndexOf(bare);
  const [head, tail] = [before.slice(0, at), before.slice(at + bare.length)];
  if (at < 0 || !after.startsWith(head) || !after.endsWith(tail)) return after;
  const changed = after.slice(head.length, after.length - tail.length);
  return original.slice(0, original.length - code.length) + changed + code.slice(bare.length);
}

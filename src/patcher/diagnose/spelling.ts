/** Without case, underscores, hyphens and spaces. */
export const squeezed = (name: string): string => name.toLowerCase().replace(/[_\s-]/g, "");

/** In lower case. `isAlive` and `is_alive` have the same. */
export const wordsOf = (name: string): string[] =>
  name
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1_$2")
    .toLowerCase()
    .split(/[_\s-]/);

/**
 * Whether one is likely a slip for the other: a letter added, dropped or changed, or two swapped. Only the words that
 * differ count, and not short ones, since `x_test` and `y_test`, or `df1` and `df2`, are different things.
 */
export function isMisspelling(a: string, b: string): boolean {
  if (a === b || a.replace(/\D/g, "") !== b.replace(/\D/g, "")) return false;
  if (squeezed(a) === squeezed(b)) return squeezed(a).length > 1;
  const [first, second] = [wordsOf(a), wordsOf(b)];
  const changed = first.flatMap((word, at) => (word === second[at] ? [] : [[word, second[at] ?? ""]]));
  const [x = "", y = ""] =
    (first.length === second.length && changed.length === 1 && changed[0]) || [a, b].map(squeezed);
  const at = [...x, ""].findIndex((letter, index) => letter !== y[index]);
  const agree = (inX: number, inY: number) => x.slice(at + inX) === y.slice(at + inY);
  const longest = Math.max(x.length, y.length);
  if (x[at] === y[at + 1] && x[at + 1] === y[at] && agree(2, 2)) return longest >= 3;
  return longest >= 4 && (agree(1, 1) || agree(1, 0) || agree(0, 1));
}

/** How much alike two names are: 0 unless they share a word of three letters or more, or differ only by a slip or in their digits. */
function likeness(a: string, b: string): number {
  const longWords = (name: string) => wordsOf(name).flatMap((word) => word.match(/\p{L}{3,}/gu) ?? []);
  const shared = longWords(a).filter((word) => longWords(b).some((one) => one.includes(word) || word.includes(one)));
  const undated = (name: string) => name.replace(/\d/g, "");
  return shared.length + [a === b, undated(a) === undated(b), isMisspelling(a, b)].filter(Boolean).length;
}

/** The candidates that `wanted` may have been meant for, the most alike first. */
export const similarTo = (wanted: string, candidates: readonly string[], nameOf = (one: string) => one): string[] =>
  candidates
    .map((one) => ({ one, score: likeness(nameOf(wanted), nameOf(one)) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ one }) => one);

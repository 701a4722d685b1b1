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

/** Looser: also when one is the other with a word added, as `price` and `unit_price`. */
export function isAlike(a: string, b: string): boolean {
  const [short = "", long = ""] = [a, b].map(squeezed).sort((x, y) => x.length - y.length);
  const extended =
    short.length >= 3 && long.length <= short.length + 8 && (long.startsWith(short) || long.endsWith(short));
  return (a !== b && !/\s/.test(a + b) && extended) || isMisspelling(a, b);
}

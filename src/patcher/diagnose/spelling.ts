/** Insertions, deletions, substitutions and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  let [twoUp, above] = [[] as number[], Array.from({ length: b.length + 1 }, (_, at) => at)];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? (twoUp[j - 2] ?? Infinity) + 1 : Infinity;
      const replaced = (above[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      row.push(Math.min((above[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1, replaced, swapped));
    }
    [twoUp, above] = [above, row];
  }
  return above[b.length] ?? 0;
}

/** Without case, underscores, hyphens and spaces. */
export const squeezed = (word: string): string => word.toLowerCase().replace(/[_\s-]/g, "");
const digitsOf = (word: string): string => word.replace(/\D/g, "");

/** Whether one is likely a slip for the other. `x` and `y`, or `df1` and `df2`, are different things, not slips. */
export function isMisspelling(a: string, b: string): boolean {
  const [first, second] = [squeezed(a), squeezed(b)];
  const longest = Math.max(first.length, second.length);
  if (a === b || longest < 2 || longest > 80 || digitsOf(a) !== digitsOf(b)) return false;
  const allowed = longest >= 9 ? 2 : longest >= 4 ? 1 : 0;
  const swapped = longest === 3 && [...first].sort().join() === [...second].sort().join();
  return Math.abs(first.length - second.length) <= allowed && editDistance(first, second) <= (swapped ? 1 : allowed);
}

/** Looser: also when one is the other with a word added, as `price` and `unit_price`. */
export function isAlike(a: string, b: string): boolean {
  const [short, long] =
    squeezed(a).length < squeezed(b).length ? [squeezed(a), squeezed(b)] : [squeezed(b), squeezed(a)];
  const extended =
    short.length >= 3 && long.length <= short.length + 8 && (long.startsWith(short) || long.endsWith(short));
  return a !== b && !/\s/.test(a + b) && extended ? true : isMisspelling(a, b);
}

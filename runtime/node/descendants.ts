import { parentOf, processIds } from "../linux.js";

/** The processes below this one, where /proc shows them. Some may have left its process group. */
export function descendants(): number[] {
  const parents = processIds().map((pid) => ({ pid, parent: parentOf(pid) }));
  const found = [process.pid];
  for (const above of found) found.push(...parents.filter(({ parent }) => parent === above).map(({ pid }) => pid));
  return found.slice(1);
}

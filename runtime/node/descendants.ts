import { readdirSync, readFileSync } from "node:fs";
import { ifPresent } from "../../src/base/paths.js";

/** The processes below this one, where /proc shows them. Some may have left its process group. */
export function descendants(): number[] {
  const parents = (ifPresent(() => readdirSync("/proc")) ?? [])
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => {
      const status = ifPresent(() => readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "";
      return { pid: Number(pid), parent: Number(status.slice(status.lastIndexOf(")")).split(" ")[2]) };
    });
  const found = [process.pid];
  for (const above of found) found.push(...parents.filter(({ parent }) => parent === above).map(({ pid }) => pid));
  return found.slice(1);
}

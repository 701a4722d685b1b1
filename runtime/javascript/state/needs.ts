import type { Location } from "../../protocol.js";
import { type Copies, Resource } from "./copies.js";
import { isDeclaration } from "./declarations.js";

export interface Needs {
  /** Present or absent. */
  readonly reached: ReadonlySet<Location>;
  /** In the view and not live, each after those it links to. */
  readonly missing: readonly Location[];
}

/**
 * Foresees what a step will ask for, so that it seldom has to be stopped and run again. The reads that count are
 * those that `Access` sees. With `code`, the globals that functions use are followed too.
 */
export function foresee(copies: Copies, wanted: Iterable<Location>, follow: "values" | "code"): Needs {
  const reached = new Set(wanted);
  const missing = new Set<Location>();
  const seen = new Set<Location>();
  const want = (location: Location): void => {
    if (seen.has(location) || isDeclaration(location) || copies.tokenOf(location) === undefined) return;
    seen.add(location);
    reached.add(location);
    const found = copies.at(location);
    const resources = [...(found?.members.values() ?? [])].map(({ value }) => value).filter(Resource.is);
    if (found && !resources.every((resource) => resource.isIntact())) copies.drop(found);
    const copy = copies.at(location);
    const member = copy?.members.get(location);
    if (!copy || !member) {
      for (const link of copies.linksOf(location)) want(link);
      missing.add(location);
      return;
    }
    for (const link of member.digest === null ? copy.links : member.links) reached.add(link);
    if (follow === "values") return;
    for (const name of member.names) reached.add(`name:${name}`);
    if (member.hasCode && !reached.has("builtin:*")) reached.add("builtin:*");
  };
  for (const location of reached) {
    if (location.endsWith(":*")) for (const one of copies.locations(location.slice(0, -2))) reached.add(one);
    else want(location);
  }
  return { reached, missing: [...missing] };
}

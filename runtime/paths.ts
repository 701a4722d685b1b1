import path from "node:path";

/** Whether `inner` is `outer` or lies below it. Both are absolute and normalized. */
export const isWithin = (inner: string, outer: string): boolean =>
  inner === outer || inner.startsWith(outer.endsWith(path.sep) ? outer : outer + path.sep);

/** Those of the paths that lie below no other. */
export const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((inner) => !paths.some((outer) => outer !== inner && isWithin(inner, outer)));

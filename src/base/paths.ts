import { accessSync, constants, readdirSync, realpathSync, statSync } from "node:fs";
import path from "node:path";

/** Whether `inner` is `outer` or lies below it. Both are absolute and normalized. */
export const isWithin = (inner: string, outer: string): boolean =>
  inner === outer || inner.startsWith(outer.endsWith(path.sep) ? outer : outer + path.sep);

/** Those of the paths that lie below no other. */
export const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((inner) => !paths.some((outer) => outer !== inner && isWithin(inner, outer)));

/** The value of a look at the file system, or nothing if the path is absent or closed. */
export function ifPresent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Links are followed. */
export const isFolder = (file: string): boolean => ifPresent(() => statSync(file).isDirectory()) ?? false;

/** The real paths of those that exist. */
export const realPaths = (paths: readonly string[]): string[] =>
  paths.flatMap((file) => ifPresent(() => realpathSync.native(file)) ?? []);

/** The paths of the entries of a folder whose names match. */
export const entriesOf = (folder: string, name: RegExp): string[] =>
  (ifPresent(() => readdirSync(folder)) ?? [])
    .filter((entry) => name.test(entry))
    .map((entry) => path.join(folder, entry));

export const isProgram = (file: string): boolean =>
  ifPresent(() => {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  }) ?? false;

/** Looks a program up on the host's PATH, but never relative to the current folder, where steps may write. */
export const findProgram = (name: string): string | undefined =>
  (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.join(folder, name))
    .find(isProgram);

import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { packagePath } from "../src/base/package-root.js";
import { cacheKey } from "./cache.js";

/** The kernel's modules by dotted name. They are sent to the interpreter, which needs no access to the files. */
export type PythonSources = Readonly<Record<string, { readonly file: string; readonly text: string }>>;

export const BOOT_MODULE = "stepgraph_kernel.process.boot";

/** Each folder, and the name of the package that it is, if it is one. */
const ROOTS = [
  ["analyzers/python", ""],
  ["runtime/python", ""],
  // It lies in the client so that that can be installed alone.
  ["clients/python/src/stepgraph_wire", "stepgraph_wire"],
] as const;

let sources: PythonSources | undefined;

export function pythonSources(): PythonSources {
  sources ??= Object.fromEntries(
    ROOTS.flatMap(([root, prefix]) =>
      readdirSync(packagePath(root), { recursive: true, encoding: "utf8" })
        .filter((name) => name.endsWith(".py"))
        .sort()
        .map((name) => {
          const file = packagePath(root, name);
          const module = path
            .join(prefix, name)
            .replace(/([\\/]__init__)?\.py$/, "")
            .replaceAll(path.sep, ".");
          return [module, { file, text: readFileSync(file, "utf8") }];
        }),
    ),
  );
  return sources;
}

const digests = new WeakMap<PythonSources, string>();

export function digestOf(modules: PythonSources): string {
  const digest = digests.get(modules) ?? cacheKey(modules);
  digests.set(modules, digest);
  return digest;
}

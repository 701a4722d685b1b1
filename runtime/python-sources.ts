import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { packagePath } from "../src/base/package-root.js";

/** The kernel's modules by dotted name. They are sent to the interpreter, which needs no access to the files. */
export type PythonSources = Readonly<Record<string, { readonly file: string; readonly text: string }>>;

export const BOOT_MODULE = "stepgraph_kernel.process.boot";

let sources: PythonSources | undefined;

export function pythonSources(): PythonSources {
  sources ??= Object.fromEntries(
    [packagePath("analyzers", "python"), packagePath("runtime", "python")].filter(existsSync).flatMap((root) =>
      readdirSync(root, { recursive: true, encoding: "utf8" })
        .filter((name) => name.endsWith(".py"))
        .sort()
        .map((name) => {
          const file = path.join(root, name);
          const module = name.replace(/([\\/]__init__)?\.py$/, "").replaceAll(path.sep, ".");
          return [module, { file, text: readFileSync(file, "utf8") }];
        }),
    ),
  );
  return sources;
}

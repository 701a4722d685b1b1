import path from "node:path";
import { fileURLToPath } from "node:url";

const parent = path.dirname(path.dirname(fileURLToPath(import.meta.url)));
// This file runs from dist/analyzers in a build and from analyzers under the test runner.
const root = import.meta.url.endsWith(".ts") ? parent : path.dirname(parent);

/** The absolute path of a file that ships with the package, such as a Python source or a child's entry point. */
export const packagePath = (...parts: string[]): string => path.join(root, ...parts);

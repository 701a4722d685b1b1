import path from "node:path";
import { fileURLToPath } from "node:url";

// This file runs from dist/src/base in a build and from src/base under the test runner.
const root = fileURLToPath(new URL(import.meta.url.endsWith(".ts") ? "../.." : "../../..", import.meta.url));

/** The absolute path of a file that ships with the package, such as a Python source or a child's entry point. */
export const packagePath = (...parts: string[]): string => path.join(root, ...parts);

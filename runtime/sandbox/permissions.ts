// Node's permission model, and the files that a kernel which runs in Node must be able to load.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { StepgraphError } from "../../src/base/errors.js";
import { packagePath } from "../../src/base/package-root.js";
import { outermost, realPaths } from "../../src/base/paths.js";
import type { KernelOptions } from "../kernel.js";
import { safeToShow } from "./mounts.js";

const KERNEL_PACKAGES = { pyodide: ["pyodide", "fflate"], javascript: ["acorn", "eslint-scope", "zod"] };

/** This package's code and the packages that the kernel imports, with theirs, wherever the installer put them. */
export function kernelCode(runtime: keyof typeof KERNEL_PACKAGES): string[] {
  const found = new Set([packagePath("dist"), packagePath("package.json")]);
  const add = (from: string, names: readonly string[]) => {
    for (const name of names) {
      const candidates = createRequire(from).resolve.paths(name) ?? [];
      const folder = candidates.map((modules) => path.join(modules, name)).find(existsSync);
      if (!folder || found.has(folder)) continue;
      found.add(folder);
      const manifest = path.join(realpathSync(folder), "package.json");
      add(manifest, Object.keys(JSON.parse(readFileSync(manifest, "utf8")).dependencies ?? {}));
    }
  };
  add(packagePath("package.json"), KERNEL_PACKAGES[runtime]);
  return [...found];
}

const supports = (flag: string) => process.allowedNodeEnvironmentFlags.has(flag);

/** Denies child processes and native addons, and leaves files to another layer unless `files` is given. */
export function permissionFlags(options: KernelOptions, files?: { readonly code: readonly string[] }): string[] {
  const flags = [supports("--permission") ? "--permission" : "--experimental-permission", "--allow-worker"];
  if (options.allowNetwork && supports("--allow-net")) flags.push("--allow-net");
  if (!files) return [...flags, "--allow-fs-read=*", "--allow-fs-write=*"];
  const given = [options.workspace, ...files.code, ...safeToShow(options.readable, options.workspace)];
  const readable = outermost([...given, ...realPaths(given)]);
  const starred = readable.find((file) => file.includes("*"));
  if (starred) {
    throw new StepgraphError(
      "SANDBOX_UNAVAILABLE",
      `Node's permission model would read the * in ${starred} as a wildcard.`,
    );
  }
  return [...flags, ...readable.map((file) => `--allow-fs-read=${file}`), `--allow-fs-write=${options.workspace}`];
}

// Fails when a folder imports from one that stands below it in LAYERS, or when an example or a
// benchmark reaches past the public entry points.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";

const LAYERS = [
  ["src/base"],
  ["analyzers"],
  ["src/graph"],
  ["runtime"],
  ["src/store"],
  ["src/session"],
  ["src/documents"],
  ["src/models"],
  ["src/patcher"],
  ["src/tools"],
  ["src/agent"],
  ["src/workflow"],
  ["src/bench", "src/report", "src/server", "src/mcp-server", "src/cli", "src/index.ts"],
];
const PUBLIC_ONLY = ["benchmarks", "examples"];
const IMPORT = /(?:\bfrom|\bimport)\s*\(?\s*"(\.[^"]*)"/g;

const layerOf = (file) => LAYERS.findIndex((row) => row.some((at) => file === at || file.startsWith(`${at}/`)));
const sourcesIn = (folder) =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true }) : [])
    .filter((name) => /\.m?[jt]s$/.test(name))
    .map((name) => path.posix.join(folder, ...name.split(path.sep)));
const importsOf = (file) =>
  [...readFileSync(file, "utf8").matchAll(IMPORT)].map(([, target]) =>
    path.posix.join(path.posix.dirname(file), target).replace(/\.js$/, ".ts"),
  );

const faults = [];
for (const file of ["analyzers", "runtime", "src"].flatMap(sourcesIn)) {
  if (layerOf(file) < 0) faults.push(`${file} is in no layer`);
  for (const target of importsOf(file)) {
    if (layerOf(target) > layerOf(file)) faults.push(`${file} imports ${target}, which stands below it`);
  }
}
for (const file of PUBLIC_ONLY.flatMap(sourcesIn)) {
  for (const target of importsOf(file)) {
    if (layerOf(target) >= 0 || target.startsWith("dist/")) faults.push(`${file} imports ${target}; use "stepgraph"`);
  }
}
for (const fault of faults) console.error(fault);
process.exit(faults.length ? 1 : 0);

// Fails when a folder imports from one that stands below it in LAYERS, when files import each other in a circle, or
// when an example or a benchmark reaches past the public entry points.
import { circlesAmong, importsOf, sourcesIn } from "./imports.mjs";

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
  ["src/bench", "src/report", "src/server", "src/cli", "src/index.ts"],
];
const PUBLIC_ONLY = ["benchmarks", "examples"];

const layerOf = (file) => LAYERS.findIndex((row) => row.some((at) => file === at || file.startsWith(`${at}/`)));

const sources = ["analyzers", "runtime", "src"].flatMap(sourcesIn);
const faults = [];
for (const file of sources) {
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
for (const circle of circlesAmong(sources)) {
  faults.push(`These import each other in a circle: ${[...circle, circle[0]].join(" -> ")}`);
}
for (const fault of faults) console.error(fault);
process.exit(faults.length ? 1 : 0);

// After tsc, makes two bundles. One is the graph page's script. The other is `stepgraph run` with what it imports:
// loading those files one by one, with all of zod's locales, is most of the time of a run in which nothing changed.
import { readFileSync } from "node:fs";
import path from "node:path";
import { build } from "rolldown";

const folder = "dist/src/cli/commands";
// The first must stay one class for `instanceof`, and the second finds the package by its own place.
const shared = ["errors.js", "package-root.js"].map((name) => path.resolve("dist/src/base", name));
const isPackage = (id) => !id.startsWith(".") && !path.isAbsolute(id);
const licence = `/*! This file includes zod.\n\n${readFileSync("node_modules/zod/LICENSE", "utf8")}*/`;

await build({
  input: "src/report/page/main.ts",
  output: { file: "dist/src/report/page/script.js", comments: false },
});

await build({
  input: path.join(folder, "run.js"),
  platform: "node",
  external: (id, importer) => (isPackage(id) ? id !== "zod" : shared.includes(path.resolve(importer ?? ".", "..", id))),
  output: {
    dir: folder,
    chunkFileNames: "run.[name].js",
    banner: ({ moduleIds }) => (moduleIds.some((id) => /node_modules[\\/]zod/.test(id)) ? licence : ""),
  },
});

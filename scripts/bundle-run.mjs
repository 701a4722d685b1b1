// After tsc, joins `stepgraph run` and what it imports into few files. Loading them one by one, with all of zod's
// locales, is most of the time of a run in which nothing changed. The command works the same without this step.
import { readFileSync } from "node:fs";
import path from "node:path";
import { build } from "rolldown";

const folder = "dist/src/cli/commands";
// The first must stay one class for `instanceof`, and the second finds the package by its own place.
const shared = ["errors.js", "package-root.js"].map((name) => path.resolve("dist/src/base", name));
const isPackage = (id) => !id.startsWith(".") && !path.isAbsolute(id);
const licence = `/*! This file includes zod.\n\n${readFileSync("node_modules/zod/LICENSE", "utf8")}*/`;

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

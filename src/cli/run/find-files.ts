import { existsSync, readdirSync, realpathSync } from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../base/errors.js";
import { ifPresent, isFolder } from "../../base/paths.js";
import { MARKER } from "../../documents/markers.js";
import { foreignLanguage } from "../../documents/notebook.js";
import { isRunnable, readContent } from "../../documents/read.js";

export interface FoundFiles {
  readonly names: readonly string[];
  /** Some came from a folder, so their order means nothing. */
  readonly fromFolder: boolean;
  /** The folder that holds them all. */
  readonly base: string;
  readonly warnings: readonly string[];
}

const isNotebook = (name: string) => path.extname(name).toLowerCase() === ".ipynb";
const textOf = (name: string) => Buffer.from(readContent(name)).toString();
const holdsPackages = (folder: string) =>
  path.basename(folder) === "node_modules" ||
  ["pyvenv.cfg", "conda-meta"].some((sign) => existsSync(path.join(folder, sign)));

/** Links to folders are not followed. */
function filesBelow(folder: string, skipped: string | undefined): string[] {
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return entries.flatMap((entry) => {
    const name = path.join(folder, entry.name);
    if (!entry.isDirectory()) return isRunnable(name) && !isFolder(name) ? [name] : [];
    return holdsPackages(name) || path.resolve(name) === skipped ? [] : filesBelow(name, skipped);
  });
}

/** A script without cells is usually a module that notebooks import, so it counts only where there are none. */
function filesIn(folder: string, skipped: string | undefined, warnings: string[]): string[] {
  const all = filesBelow(folder, skipped);
  const withCells = all.filter((name) => {
    if (!isNotebook(name)) {
      const pairedWithNotebook = all.includes(name.replace(/\.\w+$/, ".ipynb"));
      return (
        !pairedWithNotebook &&
        textOf(name)
          .split(/\r\n?|\n/)
          .some((line) => MARKER.test(line))
      );
    }
    const language = foreignLanguage(ifPresent(() => JSON.parse(textOf(name))));
    if (language) warnings.push(`${name} is left out: its language is ${language}.`);
    return !language;
  });
  const found =
    withCells.length > 0
      ? withCells
      : all.filter((name) => !isNotebook(name) && !path.relative(folder, name).includes(path.sep));
  if (found.length === 0) throw new StepgraphError("BAD_FILE", `The folder ${folder} holds no notebook or script.`);
  return found;
}

/** The files that the arguments stand for. `output` is the folder of executed notebooks, which are no input. */
export function findFiles(given: readonly string[], output?: string): FoundFiles {
  const warnings: string[] = [];
  const names = new Map<string, string>();
  const real = (name: string) => ifPresent(() => realpathSync(name)) ?? path.resolve(name);
  const twice = given.find((name, index) => given.slice(0, index).map(real).includes(real(name)));
  if (twice) throw new StepgraphError("BAD_ARGUMENT", `${twice} is given twice.`);
  for (const argument of given) {
    const found = isFolder(argument) ? filesIn(argument, output && path.resolve(output), warnings) : [argument];
    for (const name of found) if (!names.has(real(name))) names.set(real(name), name);
  }
  const folders = given.map((name) => path.resolve(isFolder(name) ? name : path.dirname(name)));
  let base = folders[0] ?? process.cwd();
  while (folders.some((folder) => path.relative(base, folder).split(path.sep)[0] === "..")) base = path.dirname(base);
  return { names: [...names.values()], fromFolder: given.some(isFolder), base, warnings };
}

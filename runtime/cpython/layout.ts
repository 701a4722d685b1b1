// The files that an interpreter needs, found by reading its folders: to ask it would run its .pth files unconfined.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { entriesOf, ifPresent, isWithin, realPaths } from "../../src/base/paths.js";
import { installation, type Needs } from "../sandbox/mounts.js";
import type { Interpreter } from "./interpreter.js";

export interface Layout extends Omit<Needs, "scratch"> {
  /** Where `pip install --user` puts packages, if the interpreter would use them. */
  readonly userBase?: string;
}

const read = (file: string) => ifPresent(() => readFileSync(file, "utf8")) ?? "";
const libraries = (prefix: string) => ["lib", "lib64"].flatMap((lib) => entriesOf(path.join(prefix, lib), /^python\d/));
const sitesOf = (prefix: string) =>
  libraries(prefix)
    .flatMap((library) => ["site-packages", "dist-packages"].map((name) => path.join(library, name)))
    .filter(existsSync);

/** As Python does, looks upward for the standard library. */
function prefixAbove(folder: string): string | undefined {
  if (libraries(folder).some((library) => existsSync(path.join(library, "os.py")))) return folder;
  return folder === path.dirname(folder) ? undefined : prefixAbove(path.dirname(folder));
}

/** The source folders of editable installs: the lines of .pth files, and the paths in the finders that they import. */
function editableSources(site: string): string[] {
  const listed = entriesOf(site, /\.pth$/)
    .flatMap((file) => read(file).split("\n"))
    .filter((line) => line.trim() && !/^(#|import[ \t])/.test(line))
    .map((line) => path.resolve(site, line.trimEnd()));
  const mapped = entriesOf(site, /^_+editable.*\.py$/)
    .flatMap((file) => [...read(file).matchAll(/(['"])(\/[^\n]+?)\1/g)].map((match) => match[2] ?? ""))
    .flatMap((file) => [file, `${file}.py`, ...(path.basename(file) === "__init__.py" ? [path.dirname(file)] : [])]);
  return [...listed, ...mapped];
}

export function findLayout(
  { executable, script }: Interpreter,
  env: Readonly<Record<string, string>>,
  workspace: string,
): Layout {
  const bin = path.dirname(executable);
  const venv = [path.dirname(bin), bin].find((folder) => existsSync(path.join(folder, "pyvenv.cfg")));
  const config = venv ? read(path.join(venv, "pyvenv.cfg")) : "";
  const home = /^home\s*=\s*(\/.*?)\s*$/m.exec(config)?.[1];
  const bases = [path.dirname(realpathSync(executable)), home].flatMap(
    (folder) => (folder && prefixAbove(folder)) ?? [],
  );
  const isolated = venv !== undefined && !/^include-system-site-packages\s*=\s*true/im.test(config);
  const userBase = env.PYTHONUSERBASE ?? path.join(homedir(), ".local");
  const userSites = isolated ? [] : sitesOf(userBase);
  const shared = isolated ? [] : bases.flatMap((base) => (base === "/usr" ? [base, "/usr/local"] : base));
  const sitePackages = [...new Set([...(venv ? sitesOf(venv) : []), ...userSites, ...shared.flatMap(sitesOf)])];

  const prefixes = [...bases, ...(venv ? [venv] : [])];
  const inWorkspace = realPaths(prefixes).filter((prefix) => isWithin(prefix, workspace));
  const searched = ["PYTHONPATH", "LD_LIBRARY_PATH"].flatMap((name) => env[name]?.split(":") ?? []);
  const data = [...sitePackages.flatMap(editableSources), ...searched.filter((entry) => path.isAbsolute(entry))];
  return {
    programs: [
      executable,
      ...(script ? [script] : []),
      ...prefixes.flatMap(installation),
      ...inWorkspace,
      ...userSites,
    ],
    // No search path is a reason to show the whole home folder.
    data: data.filter((entry) => !realPaths([entry]).some((real) => isWithin(homedir(), real))),
    userBase: userSites.length ? userBase : undefined,
  };
}

/**
 * The user's own matplotlib font lists, by their place in a home folder, which spare a kernel making one.
 * A list that a step made is never passed on, and one that names fonts in the home folder would be of no use.
 */
export function fontLists(): Record<string, string> {
  const folder = path.join(process.env.XDG_CACHE_HOME || path.join(homedir(), ".cache"), "matplotlib");
  const lists = entriesOf(folder, /^fontlist-.*\.json$/).filter((file) => !read(file).includes(homedir()));
  return Object.fromEntries(lists.map((file) => [`.cache/matplotlib/${path.basename(file)}`, file]));
}

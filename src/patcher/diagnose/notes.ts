// Facts about a failure that the traceback does not give.
import { readdirSync } from "node:fs";
import path from "node:path";
import { ifPresent } from "../../base/paths.js";
import type { Failure } from "./failure.js";
import type { ProgramView } from "./program.js";
import { type Evidence, keysOf } from "./rank.js";
import { isAlike, squeezed } from "./spelling.js";

const MOST_FILES = 5000;
const MOST_LISTED = 5;

/** Breadth first, without hidden folders and installed packages. */
function filesIn(workspace: string): string[] {
  const [folders, files] = [[""], [] as string[]];
  for (const folder of folders) {
    if (files.length + folders.length > MOST_FILES) break;
    for (const entry of ifPresent(() => readdirSync(path.join(workspace, folder), { withFileTypes: true })) ?? []) {
      if (/^(?:\.|(?:node_modules|site-packages|__pycache__)$)/.test(entry.name)) continue;
      (entry.isDirectory() ? folders : files).push(path.posix.join(folder, entry.name));
    }
  }
  return [...files, ...folders.slice(1)];
}

function similarPaths(workspace: string, missing: string): string[] {
  const wanted = path.posix.parse(missing.replaceAll(/\\+/g, "/"));
  const files = filesIn(workspace).map((file) => ({ file, ...path.posix.parse(file) }));
  const undated = (name: string) => name.replace(/\d+/g, "");
  const same = files.filter(({ base }) => base === wanted.base);
  const alike = files.filter(({ name }) => undated(name) === undated(wanted.name) || isAlike(name, wanted.name));
  return [...new Set([...same, ...alike].map(({ file }) => file))];
}

/** The other steps that fail with the same error, which one patch should mend together. */
export const failingAlike = ({ steps }: ProgramView, { step, error }: Failure): string[] =>
  steps
    .filter((other) => other.id !== step && other.status === "failed" && error?.message)
    .filter((other) => other.error?.type === error?.type && other.error?.message === error?.message)
    .map(({ id }) => id);

export function notesOn({ program, failure, flows }: Evidence): string[] {
  const { kind, subject = "" } = failure;
  const workspace = program.session?.info.workspace;
  const sharesStart = (key: string) =>
    key !== subject && key.length >= 4 && squeezed(subject).startsWith(squeezed(key));
  const keys = flows.filter(({ to }) => to === failure.step).flatMap(({ value }) => keysOf(value));
  const isLeftOut = (file: string) =>
    failure.error?.traceback.includes(`${file}", line`) && !program.modules.some(({ id }) => id === file);
  const lists = {
    "Code that cannot be patched, as it is generated, installed, linked, too large or not UTF-8": program.steps
      .flatMap(({ files }) => files.reads)
      .filter(isLeftOut),
    "Similar paths that exist": kind === "missing-file" && subject && workspace ? similarPaths(workspace, subject) : [],
    "Similar keys that exist":
      kind === "missing-key" ? keys.filter((key) => isAlike(key, subject) || sharesStart(key)) : [],
    "Other steps with the same error": failingAlike(program, failure),
  };
  return Object.entries(lists)
    .filter(([, items]) => items.length)
    .map(([label, items]) => `${label}: ${[...new Set(items)].slice(0, MOST_LISTED).join(", ")}`);
}

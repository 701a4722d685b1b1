// Facts about a failure that the traceback does not give.
import { readdirSync } from "node:fs";
import path from "node:path";
import { ifPresent } from "../../base/paths.js";
import type { Incident } from "./incident.js";
import type { Evidence } from "./rank.js";
import { similarTo } from "./spelling.js";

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

/** The other steps that fail with the same error, which one patch should mend together. */
export const failingAlike = ({ program: { steps }, failure: { step, error } }: Incident): string[] =>
  steps
    .filter((other) => other.id !== step && other.status === "failed" && error?.message)
    .filter((other) => other.error?.type === error?.type && other.error?.message === error?.message)
    .map(({ id }) => id);

export function notesOn(evidence: Evidence): string[] {
  const { program, failure, flows } = evidence;
  const { kind, subject = "" } = failure;
  const workspace = program.session?.info.workspace;
  const stemOf = (file: string) => path.win32.parse(file).name;
  const keys = flows
    .filter(({ to }) => to === failure.step)
    .flatMap(({ value }) => [
      ...(value?.keys ?? []),
      ...(value?.columns ?? []).map((one) => one.replace(/: [^:]*$/, "")),
    ]);
  const isLeftOut = (file: string) =>
    failure.error?.traceback.includes(`${file}", line`) && !program.modules.some(({ id }) => id === file);
  const lists = {
    "Code that cannot be patched, as it is generated, installed, linked, too large or not UTF-8": program.steps
      .flatMap(({ files }) => files.reads)
      .filter(isLeftOut),
    "Similar paths that exist":
      kind === "missing-file" && subject && workspace ? similarTo(subject, filesIn(workspace), stemOf) : [],
    "Similar keys that exist": kind === "missing-key" ? similarTo(subject, keys).filter((key) => key !== subject) : [],
    "Other steps with the same error": failingAlike(evidence),
  };
  return Object.entries(lists)
    .filter(([, items]) => items.length)
    .map(([label, items]) => `${label}: ${[...new Set(items)].slice(0, MOST_LISTED).join(", ")}`);
}

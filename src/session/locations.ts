import path from "node:path";
import type { Location } from "../../runtime/protocol.js";

export const kindOf = (location: Location): string => location.slice(0, location.indexOf(":"));
export const subjectOf = (location: Location): string => location.slice(location.indexOf(":") + 1);

export const subjectsOf = (locations: Iterable<Location>, kind: string): string[] =>
  [...locations].filter((one) => kindOf(one) === kind && subjectOf(one) !== "*").map(subjectOf);

/** Read by a step whose results name the workspace's own path, and so differ in a copy of it. */
export const PLACE: Location = "place:workspace";

/** Read by a step that shows on which line of its file a step's line is, as a log record may. */
export const lineLocation = (step: string, line: number): Location => `line:${line}:${step}`;

export const inWorkspace = (location: Location): boolean => /^(file|stat|time|mode|dir|place):/.test(location);
export const inWorld = (location: Location): boolean =>
  /^(outside|output|inherited|installed|runtime|line):/.test(location);

/** The reads that a write to `written` can change. */
export function readsAffectedBy(written: Location): Location[] {
  const reads = [written, `${kindOf(written)}:*`];
  if (kindOf(written) !== "file") return reads;
  const file = subjectOf(written);
  return [...reads, `stat:${file}`, `time:${file}`, `dir:${path.posix.dirname(file)}`];
}

/** Those of a step's reads that a failed step can block. Unobserved file access that succeeded anyway is not one. */
export const blockingReads = (reads: readonly Location[], succeeded: boolean): readonly Location[] =>
  succeeded ? reads.filter((location) => location !== "file:*") : reads;

/** The variable, path or piece of state, without its kind. */
export function nameOf(location: Location): string {
  const subject = subjectOf(location);
  if (subject === "*") return describe(location);
  return kindOf(location) === "def" ? subject.replace(/#.*/s, "") : subject;
}

const EVERY: Readonly<Record<string, string>> = {
  name: "the set of variables",
  file: "the workspace",
  env: "the environment",
  inherited: "the environment",
};

/** A name in angle brackets stands for a part of the interpreter. */
const describePackage = (name: string) =>
  name.startsWith("<") ? `the ${name.slice(1, -1)}` : `the package \`${name}\``;

/** As a sentence names it. */
export function describe(location: Location): string {
  const kind = kindOf(location);
  if (subjectOf(location) === "*") return EVERY[kind] ?? `the state of kind ${kind}`;
  const name = `\`${nameOf(location)}\``;
  if (kind === "name" || kind === "def") return name;
  if (kind === "file" || kind === "stat" || kind === "time" || kind === "outside") return `the file ${name}`;
  if (kind === "output") return `its output ${name}`;
  if (kind === "mode") return `the mode of ${name}`;
  if (kind === "dir") return `the listing of ${name}`;
  if (kind === "env" || kind === "inherited") return `the environment variable ${name}`;
  if (kind === "module") return `the module ${name}`;
  if (kind === "import") return `the import of ${name}`;
  if (kind === "installed") return `the installed package ${name}`;
  if (kind === "kernel") return subjectOf(location);
  if (kind === "package") return `the state of ${describePackage(subjectOf(location))}`;
  if (kind === "runtime") return "the interpreter";
  if (kind === "line") return "a line number that it shows";
  if (kind === "place") return "the workspace's path";
  return `the state of ${name}`;
}

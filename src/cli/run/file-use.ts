// What the last run of a file read and wrote on disk, from which follows the order of several files.
import { statSync } from "node:fs";
import path from "node:path";
import { ifPresent } from "../../base/paths.js";
import { kindOf, subjectOf } from "../../session/locations.js";
import { Store } from "../../store/store.js";
import { isStateFolder } from "../file-session.js";

/** All paths are absolute. */
export interface FileUse {
  /** The paths whose content or existence it read. */
  readonly reads: ReadonlySet<string>;
  readonly listings: ReadonlySet<string>;
  readonly writes: ReadonlySet<string>;
  /** By step, the paths of `reads` and `listings` that are its own. */
  readonly byStep: ReadonlyMap<string, ReadonlySet<string>>;
  /** Those of `reads` that lie outside the workspace, where writes are not recorded by path. */
  readonly outside: readonly string[];
  readonly mayWriteOutside: boolean;
}

export function fileUse({ workspace, stateDir }: { workspace: string; stateDir: string }): FileUse {
  const [reads, listings, writes] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const outside: string[] = [];
  const byStep = new Map<string, Set<string>>();
  let mayWriteOutside = false;
  const store = isStateFolder(stateDir) ? new Store(stateDir, { readOnly: true }) : undefined;
  try {
    for (const [id, state] of store?.stepStates.all() ?? []) {
      const own = new Set<string>();
      byStep.set(id, own);
      for (const trace of store?.traces(id).filter((one) => one.id === state.trace || one.id === state.good) ?? []) {
        for (const location of Object.keys(trace.reads)) {
          const [kind, file] = [kindOf(location), path.resolve(workspace, subjectOf(location))];
          if (!["dir", "file", "stat", "time", "outside"].includes(kind)) continue;
          (kind === "dir" ? listings : reads).add(file);
          own.add(file);
          if (kind === "outside") outside.push(file);
        }
        for (const location of Object.keys(trace.writes)) {
          if (kindOf(location) === "file") writes.add(path.resolve(workspace, subjectOf(location)));
        }
        mayWriteOutside ||= trace.effects.includes("outside-write") || trace.effects.includes("process");
      }
    }
  } finally {
    store?.close();
  }
  return { reads, listings, writes, byStep, outside, mayWriteOutside };
}

/** Whether `reader` reads a file that `writer` writes and that it does not write itself. */
export const readsFrom = (reader: FileUse, writer: FileUse): boolean =>
  [...writer.writes].some(
    (file) => !reader.writes.has(file) && (reader.reads.has(file) || reader.listings.has(path.dirname(file))),
  );

/** The steps of a file that may have read what `writer` writes. */
export function stepsReading({ byStep, listings }: FileUse, writer: FileUse): string[] {
  const folders = [...writer.writes].map((file) => path.dirname(file)).filter((folder) => listings.has(folder));
  const paths = [...writer.writes, ...folders];
  return [...byStep].flatMap(([id, own]) => (paths.some((file) => own.has(file)) ? [id] : []));
}

export const writeSameFile = (a: FileUse, b: FileUse): boolean => [...a.writes].some((file) => b.writes.has(file));

/** When each path outside the workspace that was read last changed, on the clock of `Date.now`. */
export const outsideChanges = ({ outside }: FileUse): number[] =>
  outside.flatMap((file) => ifPresent(() => statSync(file).ctimeMs) ?? []);

// The changes that a step has made to files so far, kept in memory so that they can be made again.
import { contentOf, sameContentAndMode } from "../../store/file-version.js";
import { readStart, sha256 } from "../../store/io.js";
import type { Store } from "../../store/store.js";
import type { Secrets } from "../secrets.js";
import type { FileChange } from "./attribution.js";
import type { StepFiles } from "./step-files.js";
import type { Workspace } from "./workspace.js";

const MOST_BYTES = 128 << 20;

export type FileSnapshot = ReadonlyMap<string, FileChange & { readonly data?: Uint8Array }>;

/** Undefined if the changes are too large, or could not be undone. */
export function takeSnapshot(files: StepFiles, { disk }: Workspace): FileSnapshot | undefined {
  const own = files.changesSoFar();
  const changes = [...(own ?? [])];
  const bytes = changes.reduce((sum, [, { after }]) => sum + (contentOf(after)?.size ?? 0), 0);
  if (!own || bytes > MOST_BYTES) return undefined;
  const withData = (file: string, change: FileChange) => {
    const content = contentOf(change.after);
    return content ? { ...change, data: readStart(disk.absolute(file), content.size) } : change;
  };
  return new Map(changes.map(([file, change]) => [file, withData(file, change)]));
}

/** Repeats the changes, attributing them to the step of `files`. If it returns false, only some may have been made. */
export function applySnapshot(
  snapshot: FileSnapshot,
  files: StepFiles,
  { workspace, store, secrets }: { readonly workspace: Workspace; readonly store: Store; readonly secrets: Secrets },
): boolean {
  if (snapshot.size === 0) return true;
  for (const [file, { before, data }] of snapshot) {
    if (!sameContentAndMode(before, workspace.disk.inspect(file)) || (data && secrets.within(data))) return false;
  }
  for (const { data } of snapshot.values()) if (data) store.files.put(sha256(data), data);
  files.hear({ kind: "write", paths: [...snapshot.keys()], watched: true });
  const replacements = [...snapshot].map(([file, { before, after }]) => [file, { from: before, to: after }] as const);
  return workspace.restorer.replace(new Map(replacements)).size === 0;
}

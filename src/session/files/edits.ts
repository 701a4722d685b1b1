// Edits of source files in the workspace that belong to a change of the program, and are undone with it.
import { readFileSync, realpathSync } from "node:fs";
import path from "node:path";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { ifPresent } from "../../base/paths.js";
import { replaceFile } from "../../base/replace-file.js";
import type { FileEdit } from "../../store/records.js";

/** Whether the file holds the text that the edit starts from, and is not reached through a link. */
export function applies(workspace: string, { path: name, before }: FileEdit): boolean {
  const file = path.join(realpathSync(workspace), name);
  return ifPresent(() => realpathSync(file) === file && readFileSync(file, "utf8") === before) ?? false;
}

function replace(workspace: string, { path: name, after }: FileEdit): void {
  try {
    replaceFile(path.join(workspace, name), after);
  } catch (cause) {
    throw new StepgraphError("BAD_FILE", `Cannot write ${name}: ${messageOf(cause)}`, { cause });
  }
}

export const reversed = ({ path, before, after }: FileEdit): FileEdit => ({ path, before: after, after: before });

/** All or nothing. Throws `FILE_CHANGED` if a file no longer holds the text that its edit starts from. */
export function editFiles(workspace: string, edits: readonly FileEdit[]): void {
  const changed = edits.find((edit) => !applies(workspace, edit));
  if (changed)
    throw new StepgraphError("FILE_CHANGED", `${changed.path} has changed since it was read. Nothing was written.`);
  for (const [index, edit] of edits.entries()) {
    try {
      replace(workspace, edit);
    } catch (error) {
      for (const done of edits.slice(0, index)) replace(workspace, reversed(done));
      throw error;
    }
  }
}

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

/** A new name beside the file, under which its next content is written first. */
export const draftOf = (file: string): string =>
  path.join(path.dirname(file), `.stepgraph-${randomBytes(6).toString("hex")}.tmp`);

/** Writes a file in one move, so that a crash or a full disk leaves it as it was. It keeps its permissions. */
export function replaceFile(file: string, content: string | Uint8Array): void {
  const mode = fs.statSync(file, { throwIfNoEntry: false })?.mode;
  const draft = draftOf(file);
  try {
    // The file may be private, so its draft is too until it has the same permissions.
    fs.writeFileSync(draft, content, { flag: "wx", mode: mode === undefined ? 0o666 : 0o600, flush: true });
    if (mode !== undefined) fs.chmodSync(draft, mode);
    fs.renameSync(draft, file);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
}

import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { StepgraphError } from "../base/errors.js";
import { quote } from "./errors.js";

export interface PackedFile {
  /** Relative, with `/`. */
  readonly name: string;
  /** Absent for a folder. */
  readonly content?: Uint8Array;
}

/** Leaves links out: a step may have aimed one at any file of the machine. */
export function packFolder(root: string, maxBytes: number): PackedFile[] {
  const files: PackedFile[] = [];
  let bytes = 0;
  const visit = (folder: string) => {
    for (const entry of readdirSync(path.join(root, folder))) {
      const name = path.posix.join(folder, entry);
      const stats = lstatSync(path.join(root, name));
      if (stats.isDirectory()) {
        files.push({ name });
        visit(name);
      } else if (stats.isFile()) {
        bytes += stats.size;
        if (bytes > maxBytes)
          throw new StepgraphError("LIMIT", `The agent's state exceeds maxMessageBytes, ${maxBytes}.`);
        files.push({ name, content: readFileSync(path.join(root, name)) });
      }
    }
  };
  visit("");
  return files;
}

/** Replaces `root`, and only once all of the new content is there. */
export function unpackFolder(files: readonly PackedFile[], root: string): void {
  const fresh = `${path.resolve(root)}.new`;
  rmSync(fresh, { recursive: true, force: true });
  mkdirSync(fresh, { recursive: true, mode: 0o700 });
  for (const { name, content } of files) {
    const target = path.resolve(fresh, name);
    if (!target.startsWith(fresh + path.sep)) {
      throw new StepgraphError("WORKER_MISMATCH", `A message names the file ${quote(name)}, outside its folder.`);
    }
    mkdirSync(content ? path.dirname(target) : target, { recursive: true });
    if (content) writeFileSync(target, content);
  }
  rmSync(root, { recursive: true, force: true });
  renameSync(fresh, root);
}

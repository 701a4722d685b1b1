// The folders that a session is given, or makes for itself.
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { messageOf, StepgraphError } from "../base/errors.js";
import { trashFolder, trashLog } from "./files/trash-folder.js";

export class Folders {
  readonly #temporary = new Map<"state" | "workspace", string>();

  /** The real path of a folder, made if need be. An omitted one is new and temporary. */
  resolve(what: "state" | "workspace", given: string | undefined): string {
    try {
      if (given !== undefined) fs.mkdirSync(given, { recursive: true });
      const folder = fs.realpathSync.native(given ?? fs.mkdtempSync(path.join(tmpdir(), `stepgraph-${what}-`)));
      if (given === undefined) this.#temporary.set(what, folder);
      return folder;
    } catch (cause) {
      const message = `Cannot use ${given ?? tmpdir()} as the ${what} folder: ${messageOf(cause)}`;
      throw new StepgraphError("BAD_ARGUMENT", message, { cause });
    }
  }

  /** What was displaced from a workspace that stays may be the user's work, so that trash stays too. */
  removeTemporary(): void {
    for (const folder of this.#temporary.values()) {
      const trash = trashFolder(folder);
      const keepsTrash = !this.#temporary.has("workspace") && namesIn(trash).length > 0;
      const doomed = keepsTrash ? namesIn(folder).map((name) => path.join(folder, name)) : [folder];
      for (const one of doomed) if (one !== trash && one !== trashLog(folder)) removeTree(one);
    }
  }
}

const namesIn = (folder: string) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []);

/** Also one in which a step has made folders read-only. */
export function removeTree(root: string): void {
  try {
    fs.rmSync(root, { recursive: true, force: true });
  } catch {
    const folders = [root];
    for (const folder of folders) {
      fs.chmodSync(folder, 0o700);
      const inner = fs.readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
      for (const { name } of inner) folders.push(path.join(folder, name));
    }
    fs.rmSync(root, { recursive: true, force: true });
  }
}

// Where an agent keeps things. Only a workspace that the user chose is stored as an absolute path,
// so a state folder can be moved.
import { existsSync } from "node:fs";
import path from "node:path";
import { Journal } from "../../tools/journal.js";
import { digest } from "../../tools/text.js";

/** Any id as a folder's name that no other id shares, also where file names ignore case. */
export function folderName(id: string): string {
  if (/^[a-z0-9][a-z0-9_-]{0,63}$/.test(id)) return id;
  return `${id.replace(/[^A-Za-z0-9]+/g, "_").slice(0, 32)}.${digest(id)}`;
}

export const conversationFolder = (stateDir: string, id: string) =>
  path.join(stateDir, "conversations", folderName(id));

/** The session's state folder of the latest or the named conversation. `undefined` if `stateDir` has none. */
export function agentSessionFolder(stateDir: string, conversation?: string): string | undefined {
  if (!existsSync(Journal.fileIn(stateDir))) return undefined;
  const journal = new Journal(stateDir);
  try {
    const folders = journal.runs("agent", conversation).map((run) => conversationFolder(stateDir, run.scope));
    return folders.map((folder) => path.join(folder, "session")).findLast((folder) => existsSync(folder));
  } finally {
    journal.close();
  }
}

/** Where the commands keep an agent's state unless told otherwise. */
export const defaultStateDir = (workspace: string) => path.resolve(workspace, ".stepgraph", "agent");

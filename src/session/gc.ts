import fs from "node:fs";
import path from "node:path";
import { collect, storedBytes } from "../store/gc.js";
import { releaseRoom } from "../store/room.js";
import { Store } from "../store/store.js";
import { lstat } from "./files/disk.js";
import { listTrash, trashFolder, trashLog } from "./files/trash-folder.js";
import { removeTree } from "./folders.js";

/** What needs no database goes first, since on a full disk that cannot be opened until there is room. */
export function collectStateFolder(stateDir: string, maxBytes: number, emptyTrash: boolean) {
  const isStateFolder = fs.existsSync(path.join(stateDir, "state.db"));
  if (isStateFolder) releaseRoom(stateDir);
  let trashBytes = 0;
  const removeTrash = () => {
    if (!emptyTrash) return;
    for (const { trash } of listTrash(stateDir)) trashBytes += Number(lstat(trash)?.size ?? 0);
    for (const one of [trashFolder(stateDir), trashLog(stateDir)]) removeTree(one);
  };
  const open = () => new Store(stateDir, { mustExist: true });
  let store: Store;
  try {
    store = open();
  } catch (error) {
    // A folder that is in use keeps its trash.
    if (!/^(DISK_FULL|STORAGE)$/.test((error as { code: string }).code)) throw error;
    removeTrash();
    store = open();
  }
  try {
    const before = storedBytes(store);
    removeTrash();
    collect(store, maxBytes, true);
    return { freedBytes: trashBytes + before - storedBytes(store), keptBytes: storedBytes(store) };
  } finally {
    store.close();
  }
}

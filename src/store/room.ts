// A state folder keeps a little of its disk in reserve, so that an undo and `gc` still work when the disk is full.
import fs from "node:fs";
import path from "node:path";
import { ifPresent } from "../base/paths.js";
import { storageError } from "./sqlite.js";

const RESERVE_BYTES = 256 * 1024;
/** The free space is not looked up for anything smaller. */
const SMALL_BYTES = 1 << 20;

const reserveOf = (stateDir: string) => path.join(stateDir, "reserve");

/** Takes what it can get. */
export function reserveRoom(stateDir: string): void {
  ifPresent(() => fs.writeFileSync(reserveOf(stateDir), Buffer.alloc(RESERVE_BYTES), { flag: "wx" }));
}

export const releaseRoom = (stateDir: string): void => fs.rmSync(reserveOf(stateDir), { force: true });

/** If the disk is full, gives up the reserve and tries once more. */
export function withRoom<T>(stateDir: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (storageError(error, stateDir).code !== "DISK_FULL") throw error;
  }
  releaseRoom(stateDir);
  try {
    return work();
  } catch (error) {
    throw storageError(error, stateDir);
  }
}

/** Whether there is room for an optional copy: at least as much space again must stay free. */
export function hasRoomFor(stateDir: string, bytes: number): boolean {
  const stats = bytes < SMALL_BYTES ? undefined : ifPresent(() => fs.statfsSync(stateDir));
  return !stats || stats.bavail * stats.bsize > 2 * bytes;
}

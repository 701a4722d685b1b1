// Reads the user's files. Closing any descriptor of a file drops all the POSIX locks that the process has on it, which
// could corrupt a SQLite database that the host application has open. So the descriptor of a locked file stays open.
import fs from "node:fs";
import { holdsLock } from "../../runtime/linux.js";

export const SQLITE_HEADER = "SQLite format 3\0";

const PIECE_BYTES = 1 << 20;

/** By inode. */
const kept = new Map<bigint, number>();

function mayBeLocked(file: string, descriptor: number): boolean {
  const head = Buffer.alloc(SQLITE_HEADER.length);
  return (
    file.endsWith("-shm") ||
    head.toString("latin1", 0, fs.readSync(descriptor, head, 0, head.length, 0)) === SQLITE_HEADER
  );
}

/** Closes the descriptors that are no longer needed. */
export function releaseDescriptors(): void {
  for (const [inode, descriptor] of kept) {
    if (holdsLock(inode)) continue;
    kept.delete(inode);
    fs.closeSync(descriptor);
  }
}

/** `use` must read by position, since the descriptor may have been used before. */
export function reading<T>(file: string, use: (descriptor: number, isLocked: boolean) => T): T {
  const known = kept.size > 0 ? kept.get(fs.statSync(file, { bigint: true }).ino) : undefined;
  if (known !== undefined) return use(known, true);
  const descriptor = fs.openSync(file, "r");
  let isLocked = false;
  try {
    const { ino } = fs.fstatSync(descriptor, { bigint: true });
    isLocked = mayBeLocked(file, descriptor) && holdsLock(ino);
    if (isLocked) kept.set(ino, descriptor);
    return use(descriptor, isLocked);
  } finally {
    if (!isLocked) fs.closeSync(descriptor);
  }
}

/** Gives `take` the file's bytes, up to `limit`, in pieces that last only until it returns. */
export function eachPiece(descriptor: number, take: (piece: Buffer) => void, limit = Infinity): number {
  const buffer = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size + 1, PIECE_BYTES));
  for (let at = 0; ; ) {
    const count = fs.readSync(descriptor, buffer, 0, Math.min(buffer.length, limit - at), at);
    if (count === 0) return at;
    take(buffer.subarray(0, count));
    at += count;
  }
}

/** Whether the file may be read only through this module. */
export const isLockedByHost = (file: string): boolean => reading(file, (_, isLocked) => isLocked);

export function copyFile(source: string, target: string): void {
  reading(source, (descriptor, isLocked) => {
    if (!isLocked) return fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE);
    fs.writeFileSync(target, "");
    eachPiece(descriptor, (piece) => fs.appendFileSync(target, piece));
  });
}

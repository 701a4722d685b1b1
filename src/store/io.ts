// Node hashes, reads and writes at most 2 GiB in one call, and a saved value may be larger.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { eachPiece, reading } from "./reading.js";

const PIECE_BYTES = 1 << 30;

export function sha256(data: string | Uint8Array): string {
  const hash = createHash("sha256");
  if (typeof data === "string") return hash.update(data).digest("hex");
  for (let at = 0; at < data.length; at += PIECE_BYTES) hash.update(data.subarray(at, at + PIECE_BYTES));
  return hash.digest("hex");
}

export const bufferOf = (data: Uint8Array): Buffer => Buffer.from(data.buffer, data.byteOffset, data.length);

export function withFile<T>(file: string, flags: string, use: (descriptor: number) => T): T {
  const descriptor = fs.openSync(file, flags);
  try {
    return use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Fewer bytes if the file ends first. */
export function readAt(descriptor: number, position: number, size: number): Buffer {
  const data = Buffer.allocUnsafe(size);
  let filled = 0;
  while (filled < size) {
    const piece = data.subarray(filled, filled + PIECE_BYTES);
    const count = fs.readSync(descriptor, piece, 0, piece.length, position + filled);
    if (count === 0) break;
    filled += count;
  }
  return data.subarray(0, filled);
}

export function writeAt(descriptor: number, position: number, data: Uint8Array): void {
  for (let done = 0; done < data.length; ) {
    const piece = data.subarray(done, done + PIECE_BYTES);
    done += fs.writeSync(descriptor, piece, 0, piece.length, position + done);
  }
}

/** Of the first `limit` bytes at most. The size is of what was hashed, even if the file grows meanwhile. */
export function hashFile(file: string, limit = Infinity): { hash: string; size: number } {
  const hash = createHash("sha256");
  const size = reading(file, (descriptor) => eachPiece(descriptor, (piece) => hash.update(piece), limit));
  return { hash: hash.digest("hex"), size };
}

/** Up to `size` bytes from the start of a file. */
export const readStart = (file: string, size: number): Buffer =>
  reading(file, (descriptor) => readAt(descriptor, 0, size));

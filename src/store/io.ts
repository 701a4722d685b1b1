// Node hashes, reads and writes at most 2 GiB in one call, and a saved value may be larger.
import { createHash } from "node:crypto";
import fs from "node:fs";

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

/** The size is of what was hashed, even if the file grows meanwhile. */
export function hashFile(file: string): { hash: string; size: number } {
  let size = 0;
  const hash = createHash("sha256");
  withFile(file, "r", (descriptor) => {
    const buffer = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size + 1, 1 << 20));
    for (let n = fs.readSync(descriptor, buffer); n > 0; n = fs.readSync(descriptor, buffer)) {
      hash.update(buffer.subarray(0, n));
      size += n;
    }
  });
  return { hash: hash.digest("hex"), size };
}

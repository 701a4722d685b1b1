// Blocking reads and writes of frames, for the inside of a Node kernel.
import fs from "node:fs";
import { encodeFrame, type Frame, type FrameKind, parseFrame } from "../frames.js";
import { FRAMES_FD } from "./shared.js";

// Bound now, since a step may patch the module.
const { readSync, writeSync } = fs;
const MAX_TRANSFER = 1 << 30;

function transfer(
  move: (fd: number, bytes: Uint8Array, at: number, length: number, position: null) => number,
  bytes: Uint8Array,
): void {
  for (let at = 0; at < bytes.length; ) {
    try {
      const moved = move(FRAMES_FD, bytes, at, Math.min(bytes.length - at, MAX_TRANSFER), null);
      if (moved === 0) throw new Error("The host closed the connection.");
      at += moved;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== "EAGAIN" && code !== "EINTR") throw error;
    }
  }
}

export const writeBytes = (bytes: Uint8Array): void => transfer(writeSync, bytes);

export function writeFrame(kind: FrameKind, body: unknown, parts?: readonly Uint8Array[]): void {
  for (const buffer of encodeFrame(kind, body, parts)) writeBytes(buffer);
}

export function readFrame(): Frame {
  const parser = parseFrame();
  for (let next = parser.next(); ; ) {
    if (next.done) return next.value;
    const bytes = Buffer.allocUnsafe(next.value);
    transfer(readSync, bytes);
    next = parser.next(bytes);
  }
}

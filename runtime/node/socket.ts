// Blocking reads and writes of frames, for the inside of a Node kernel.
import { Buffer } from "node:buffer";
import fs from "node:fs";
import { encodeFrame, type Frame, type FrameKind, parseFrame } from "../frames.js";
import { FRAMES_FD } from "./shared.js";

// Bound now, since a step may patch them.
const { readSync, writeSync } = fs;
const { min } = Math;
const MAX_TRANSFER = 1 << 30;

type Move = (fd: number, bytes: Uint8Array, at: number, length: number, position: null) => number;

/** Moves at least one byte, and says how many. */
function transfer(move: Move, bytes: Uint8Array, at: number): number {
  for (;;) {
    try {
      const moved = move(FRAMES_FD, bytes, at, min(bytes.length - at, MAX_TRANSFER), null);
      if (moved === 0) throw new Error("The host closed the connection.");
      return moved;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== "EAGAIN" && code !== "EINTR") throw error;
    }
  }
}

/** Fills the start of `bytes` with what has arrived, and says how much that is. */
export const readBytes = (bytes: Uint8Array): number => transfer(readSync, bytes, 0);

export function writeBytes(bytes: Uint8Array): number {
  for (let at = 0; at < bytes.length; ) at += transfer(writeSync, bytes, at);
  return bytes.length;
}

export function writeFrame(kind: FrameKind, body: unknown, parts?: readonly Uint8Array[]): void {
  for (const buffer of encodeFrame(kind, body, parts)) writeBytes(buffer);
}

export function readFrame(): Frame {
  const parser = parseFrame();
  for (let next = parser.next(); ; ) {
    if (next.done) return next.value;
    const bytes = Buffer.allocUnsafe(next.value);
    for (let at = 0; at < bytes.length; ) at += transfer(readSync, bytes, at);
    next = parser.next(bytes);
  }
}

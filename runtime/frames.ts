// The framing of the kernel protocol. runtime/python/stepgraph_kernel/process/frames.py is its twin.
// A frame is a header (kind: u8, sections: u32, bytes that follow: u64), the length of each section (u64),
// and the sections: JSON first, then the binary parts. Numbers are little-endian.
import { Buffer } from "node:buffer";

// Bound now, since a JavaScript step may patch or shadow them.
const { parse, stringify } = JSON;
const { allocUnsafe } = Buffer;

/** `started` and `finished` are notices with kinds of their own, so that a supervisor need not parse JSON. */
export const FRAME_KINDS = [
  "boot",
  "request",
  "answer",
  "interrupt",
  "ready",
  "reply",
  "notice",
  "started",
  "finished",
  "call",
  "packages",
  "failure",
  "died",
  "cache",
  "trace",
  "traceAnswer",
  "order",
  "lost",
  "saved",
] as const;
export type FrameKind = (typeof FRAME_KINDS)[number];

export interface Frame {
  readonly kind: FrameKind;
  readonly body: unknown;
  readonly parts: readonly Uint8Array[];
}

/** A kernel writes this before its first frame. What comes earlier is noise, such as a login banner. */
export const GREETING = "\0stepgraph kernel\0";

const HEADER_BYTES = 13;
const MAX_SECTIONS = 1 << 24;
/** Parts smaller than this are cheaper to copy than to write on their own. */
const SMALL_BYTES = 1 << 16;

/** The buffers to write, in order. Large parts are not copied. */
export function encodeFrame(kind: FrameKind, body: unknown, parts: readonly Uint8Array[] = []): Uint8Array[] {
  const sections = [Buffer.from(stringify(body ?? null)), ...parts];
  const head = allocUnsafe(HEADER_BYTES + 8 * sections.length);
  let size = 8 * sections.length;
  sections.forEach((section, index) => {
    head.writeBigUInt64LE(BigInt(section.byteLength), HEADER_BYTES + 8 * index);
    size += section.byteLength;
  });
  head.writeUInt8(FRAME_KINDS.indexOf(kind), 0);
  head.writeUInt32LE(sections.length, 1);
  head.writeBigUInt64LE(BigInt(size), 5);
  return size < SMALL_BYTES ? [Buffer.concat([head, ...sections])] : [head, ...sections];
}

/** Parses one frame, yielding the number of bytes it needs next. Throws if they are no frame. */
export function* parseFrame(): Generator<number, Frame, Buffer> {
  const header = yield HEADER_BYTES;
  const kind = FRAME_KINDS[header.readUInt8(0)];
  const count = header.readUInt32LE(1);
  if (!kind || count < 1 || count > MAX_SECTIONS) throw new Error("its header is malformed");
  const table = yield 8 * count;
  const lengths: number[] = [];
  for (let at = 0; at < table.length; at += 8) lengths.push(Number(table.readBigUInt64LE(at)));
  if (lengths.reduce((sum, length) => sum + length, table.length) !== Number(header.readBigUInt64LE(5))) {
    throw new Error("its lengths do not add up");
  }
  const sections: Buffer[] = [];
  for (const length of lengths) sections.push(yield length);
  return { kind, body: parse(`${sections[0]}`), parts: sections.slice(1) };
}

/** Turns a stream's chunks into frames, copying each byte at most once. */
export class FrameReader {
  #parser = parseFrame();
  #wanted = this.#parser.next().value as number;
  #partial: Buffer | undefined;
  #filled = 0;

  *push(chunk: Buffer): Generator<Frame> {
    let at = 0;
    while (at < chunk.length || this.#wanted === 0) {
      let piece: Buffer;
      if (!this.#partial && chunk.length - at >= this.#wanted) {
        piece = chunk.subarray(at, at + this.#wanted);
        at += this.#wanted;
      } else {
        this.#partial ??= allocUnsafe(this.#wanted);
        const copied = chunk.copy(this.#partial, this.#filled, at);
        at += copied;
        this.#filled += copied;
        if (this.#filled < this.#wanted) return;
        piece = this.#partial;
        this.#partial = undefined;
        this.#filled = 0;
      }
      const next = this.#parser.next(piece);
      if (next.done) this.#parser = parseFrame();
      this.#wanted = next.done ? (this.#parser.next().value as number) : next.value;
      if (next.done) yield next.value;
    }
  }
}

// CPython decodes a step's stdout with `surrogateescape`: a byte that is no part of a UTF-8 character becomes the lone
// surrogate U+DC00 + byte.
import { Buffer } from "node:buffer";

const ESCAPES = /([\udc80-\udcff]+)/gu;

/** The bytes that were printed. Latin-1 writes the low byte of each escape. */
export const toBytes = (raw: string): Buffer =>
  Buffer.concat(raw.split(ESCAPES).map((part, at) => Buffer.from(part, at % 2 ? "latin1" : "utf8")));

/** Ordinary text of the same length, with U+FFFD for each such byte. */
export const toPlainText = (raw: string): string => raw.replace(ESCAPES, (run) => "\ufffd".repeat(run.length));

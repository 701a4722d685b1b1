import { createHash } from "node:crypto";
import { toWire } from "../../runtime/values.js";
import { whole } from "../base/text.js";

export const oneLine = (text: string, limit: number): string => {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > limit ? `${whole(line.slice(0, limit - 1))}…` : line;
};

export const listed = (names: readonly string[], limit = 20): string =>
  names.slice(0, limit).join(", ") + (names.length > limit ? ` and ${names.length - limit} more` : "");

/** A short fingerprint of plain data. */
export const digest = (value: unknown): string =>
  createHash("sha256")
    .update(JSON.stringify(toWire(value)))
    .digest("hex")
    .slice(0, 20);

/** JSON for people and models to read, also of values that JSON lacks. */
export const jsonText = (value: unknown, indent?: number): string =>
  JSON.stringify(
    value ?? null,
    (_, item: unknown) => {
      if (typeof item === "bigint" || (typeof item === "number" && !Number.isFinite(item))) return String(item);
      if (item instanceof Uint8Array) return `<${item.length} bytes>`;
      return item instanceof Set || item instanceof Map ? [...item] : item;
    },
    indent,
  );

/** Throws a message fit for a model unless `find` occurs exactly once. Its `\n` stands for the text's own line ends. */
export function replaceOnce(text: string, find: string, replace: string, where: string): string {
  const ending = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  const fitted = (piece: string) => piece.replace(/\r?\n/g, ending);
  const [wanted, replacement] = text.includes(fitted(find)) ? [fitted(find), fitted(replace)] : [find, replace];
  const at = text.indexOf(wanted);
  if (at < 0) throw new Error(`The text to find does not occur in ${where}. It must match exactly, spaces too.`);
  if (text.includes(wanted, at + 1)) {
    throw new Error(`The text to find occurs more than once in ${where}. Give more of the text around it.`);
  }
  return text.slice(0, at) + replacement + text.slice(at + wanted.length);
}

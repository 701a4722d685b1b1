import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { styleText } from "node:util";
import { messageOf, StepgraphError } from "../base/errors.js";
import { oneLine } from "../report/text.js";

const COLOURS = { run: "cyan", failed: "red", differs: "red", blocked: "yellow", warning: "yellow" } as const;

/** A line of progress or of a plan: a word in a column of its own, and then text. */
export function row(word: string, text: string, stream: NodeJS.WriteStream = process.stderr): string {
  const padded = word.padEnd(9);
  const coloured = stream.isTTY && stream.hasColors();
  return `${coloured ? styleText(COLOURS[word as keyof typeof COLOURS] ?? "dim", padded) : padded} ${oneLine(text)}\n`;
}

export const printJson = (value: unknown, indent = 2): void => {
  const replacer = (_: string, item: unknown) => (typeof item === "bigint" ? String(item) : item);
  process.stdout.write(`${JSON.stringify(value, replacer, indent)}\n`);
};

const unwritable = (file: string, why: string, cause?: unknown) =>
  new StepgraphError("BAD_ARGUMENT", `Cannot write ${file}: ${why}`, { cause });

/** Fails before a long run, and not after it. A report never replaces one of the `inputs`. */
export function checkWritable(file: string, inputs: readonly string[]): void {
  const stats = existsSync(file) ? statSync(file) : undefined;
  const isSame = (other: string) => statSync(other).ino === stats?.ino && statSync(other).dev === stats.dev;
  if (inputs.some(isSame)) throw unwritable(file, "it is one of the input files.");
  if (stats?.isDirectory()) throw unwritable(file, "it is a folder.");
  let nearest = path.resolve(file);
  while (!existsSync(nearest)) nearest = path.dirname(nearest);
  if (!stats && !statSync(nearest).isDirectory()) throw unwritable(file, `${nearest} is not a folder.`);
  try {
    accessSync(nearest, constants.W_OK);
  } catch (cause) {
    throw unwritable(file, messageOf(cause), cause);
  }
}

export function writeReport(file: string, text: string, append = false): void {
  try {
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: append ? "a" : "w" });
  } catch (cause) {
    throw unwritable(file, messageOf(cause), cause);
  }
}

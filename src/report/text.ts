// Steps print whatever they like. Each format gets it through one of these, so that it stays text.
import { stripVTControlCharacters } from "node:util";

export { counted, duration, overhead } from "./units.js";

/** Without colour codes, and with what XML and terminals cannot hold replaced. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n\r]|[\p{Cs}\ufffe\uffff]/gu, "\ufffd");

export const oneLine = (text: string): string => printable(text).replace(/\s+/g, " ").trim();

export function shortened(text: string, length: number): string {
  const characters = Array.from(text.slice(0, 2 * length + 2));
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

export const markup = (text: string): string =>
  printable(text).replace(/[&<>"'\r]/g, (character) => `&#${character.charCodeAt(0)};`);

/** As a terminal leaves it: after a carriage return or a backspace, new text covers the old, as in a progress bar. */
export function overprinted(text: string): string {
  const settle = (line: string) => {
    const cells: string[] = [];
    let column = 0;
    for (const character of line) {
      if (character === "\r") column = 0;
      else if (character === "\b") column = Math.max(0, column - 1);
      else cells[column++] = character;
    }
    return cells.join("");
  };
  const lines = stripVTControlCharacters(text).split("\n");
  return printable(lines.map((line) => (line.includes("\r") || line.includes("\b") ? settle(line) : line)).join("\n"));
}

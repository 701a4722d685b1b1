// Steps print whatever they like. Each format gets it through one of these, so that it stays text.
import { stripVTControlCharacters } from "node:util";
import type { TimeSpent } from "../session/stopwatch.js";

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

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** Such as `2.0 s restoring and 300 ms tracking`, without a part that is next to nothing. */
export function overhead({ restoringMs, trackingMs }: Omit<TimeSpent, "codeMs">): string {
  const parts = Object.entries({ restoring: restoringMs, tracking: trackingMs });
  const notable = parts.filter(([, ms]) => ms >= (restoringMs + trackingMs) / 20);
  return notable.map(([word, ms]) => `${duration(ms)} ${word}`).join(" and ");
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

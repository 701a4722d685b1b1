// A diagnosis as text, for people and for models. It leaves out the sources, which the reader has or is given apart.

import { cutInline } from "../../base/text.js";
import type { ValueSummary } from "../../session/types.js";
import type { Frame } from "./failure.js";
import { Module } from "./modules.js";
import type { Diagnosis, Suspect } from "./types.js";

export const SUSPECTS_SHOWN = 3;
const VALUES_SHOWN = 6;
const FRAMES_SHOWN = 4;

function summaryText({ type, preview, length, shape, columns, keys }: ValueSummary): string {
  const size = shape ? ` (${shape.join(" × ")})` : length === undefined ? "" : ` (length ${length})`;
  const list = (label: string, items?: readonly string[]) =>
    items?.length ? `; ${label} ${cutInline(items.join(", "), 300)}` : "";
  const unseen = keys?.some((key) => !preview.includes(key)) ? keys : undefined;
  return `${type}${size}${list("columns", columns)}${list("keys", unseen)} = ${cutInline(preview.replace(/\s*\n\s*/g, " | ").replace(/ {2,}/g, " "), 240)}`;
}

export const suspectText = ({ step, file, reasons }: Suspect): string =>
  `${file ?? `step ${step}`}: ${reasons.join("; ")}`;

export function diagnosisText(
  { failure, suspects, values }: Pick<Diagnosis, "failure" | "suspects" | "values">,
  frames: readonly Frame[],
  notes: readonly string[],
): string {
  const { step, error, kind } = failure;
  const what = step !== undefined ? `Step ${step} failed` : kind === "check" ? "A check failed" : "Requested change";
  const section = (title: string, lines: string[]) =>
    lines.length ? [title, ...lines.map((line) => `  ${line}`)] : [];
  return [
    `${what}: ${cutInline(failure.message, error ? 600 : 4000)}`,
    ...frames.slice(-FRAMES_SHOWN).map(({ code, line }) => {
      return `  at ${code instanceof Module ? "" : "step "}${code.id}, line ${line}: ${cutInline(code.lineText(line), 160)}`;
    }),
    ...notes,
    ...section(
      "Likely at fault:",
      suspects.slice(0, SUSPECTS_SHOWN).map((one, at) => `${at + 1}. ${suspectText(one)}`),
    ),
    ...section(
      "Values:",
      values.slice(0, VALUES_SHOWN).map((one) => `${one.name}, after step ${one.step}: ${summaryText(one.summary)}`),
    ),
  ].join("\n");
}

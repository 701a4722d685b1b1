// A diagnosis as text, for people and for models.
import type { Language } from "../../analyzers/analysis.js";
import { fenced } from "../models/fences.js";
import type { ValueSummary } from "../session/types.js";
import type { Diagnosis } from "./diagnose.js";
import type { Program } from "./program.js";
import { SUSPECTS_THAT_COUNT } from "./rank.js";

const VALUES_SHOWN = 6;
const FRAMES_SHOWN = 4;

/** Keeps the head and the tail. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const half = Math.floor((limit - 3) / 2);
  return `${text.slice(0, half)} … ${text.slice(-half)}`.replace(/\p{Cs}/gu, "");
}

function summaryText({ type, preview, length, shape, columns, keys }: ValueSummary): string {
  const size = shape ? ` (${shape.join(" × ")})` : length === undefined ? "" : ` (length ${length})`;
  const list = (label: string, items?: readonly string[]) =>
    items?.length ? `; ${label} ${clip(items.join(", "), 300)}` : "";
  const unseen = keys?.some((key) => !preview.includes(key)) ? keys : undefined;
  return `${type}${size}${list("columns", columns)}${list("keys", unseen)} = ${clip(preview.replace(/\s*\n\s*/g, " | ").replace(/ {2,}/g, " "), 240)}`;
}

/** Leaves out the steps' sources, which the reader has or is given apart. */
export function diagnosisText({ failure, suspects, values }: Omit<Diagnosis, "text">, program: Program): string {
  const { step, error, kind } = failure;
  const message = clip(failure.message, error ? 600 : 4000);
  const lines = [
    step !== undefined
      ? `Step ${step} failed: ${message}`
      : kind === "check"
        ? `A check failed: ${message}`
        : `Requested change: ${message}`,
  ];
  const places = (error?.frames ?? []).map((frame) => {
    const code = program.steps.find(({ id }) => id === frame.step)?.source.split("\n")[frame.line - 1] ?? "";
    return `  at step ${frame.step}, line ${frame.line}: ${clip(code.trim(), 160)}`;
  });
  lines.push(...[...new Set(places)].slice(-FRAMES_SHOWN));
  if (suspects.length) lines.push("Likely at fault:");
  for (const [index, { step: id, reasons }] of suspects.slice(0, SUSPECTS_THAT_COUNT).entries()) {
    lines.push(`  ${index + 1}. step ${id}: ${reasons.join("; ")}`);
  }
  if (values.length) lines.push("Values:");
  for (const { name, step: writer, summary } of values.slice(0, VALUES_SHOWN)) {
    lines.push(`  ${name}, after step ${writer}: ${summaryText(summary)}`);
  }
  return lines.join("\n");
}

/** The slice in program order. If it does not fit in `budget` characters, the least suspect steps are left out. */
export function sliceText({ slice, suspects, failure }: Diagnosis, language: Language, budget: number): string {
  const sources = new Map(slice.map(({ id, source }) => [id, source]));
  const byWorth = new Set([suspects[0]?.step, failure.step, ...suspects.map(({ step }) => step), ...sources.keys()]);
  const shown = new Map<string, string>();
  let left = budget;
  for (const id of byWorth) {
    const source = id === undefined ? undefined : sources.get(id);
    if (id === undefined || source === undefined) continue;
    // A step that holds a long literal is worth seeing in part.
    const text = clip(source, shown.size ? Math.max(400, Math.floor(budget / 4)) : Math.floor(budget * 0.7));
    if (text.length + id.length + 30 > left) continue;
    left -= text.length + id.length + 30;
    const isCheck = slice.find((step) => step.id === id)?.check;
    const notes = [isCheck && "a check, which must not change", text !== source && "shortened"].filter(Boolean);
    shown.set(id, `Step ${id}${notes.length ? ` (${notes.join("; ")})` : ""}:\n${fenced(text, language)}`);
  }
  const omitted = slice.length - shown.size;
  return [
    ...slice.flatMap(({ id }) => shown.get(id) ?? []),
    ...(omitted ? [`(${omitted} more steps are not shown.)`] : []),
  ].join("\n\n");
}

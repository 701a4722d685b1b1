// What a model is told.
import type { Language } from "../../../analyzers/analysis.js";
import { cutInline } from "../../base/text.js";
import { fenced } from "../../models/fences.js";
import type { Model, ModelRequest } from "../../models/types.js";
import type { Code } from "../diagnose/code.js";
import { Module } from "../diagnose/modules.js";
import type { Diagnosis } from "../diagnose/types.js";

const NAMES = { python: "Python", javascript: "JavaScript" };
const MOST_SOURCE_CHARS = 24_000;
const TRIES_SHOWN = 6;

const instructions = (language: Language) => `You repair a ${NAMES[language]} program that is a list of steps. \
The steps run in order and share their variables.
Make the smallest change that removes the cause. It may be in an earlier step than the one that failed, or in a module.
Where several steps have the same mistake, mend them all in one reply.
Do not change a check or the input data, hide an error or write in an expected result.

To rewrite the code named at the end of the message, reply with only its complete new code in one fenced code block.
For any other change, reply with only JSON: {"why": "one sentence", "edits": [...]}, where each edit is one of
{"op": "replace", "step": "ID", "source": "the whole new code"}
{"op": "replace-text", "step": "ID", "find": "text that occurs once", "replace": "new text"}
{"op": "insert", "step": "NEW_ID", "before": "ID", "source": "code"}
{"op": "remove", "step": "ID"}
The ID of a module is its path. To see code that was left out or shortened, reply with only {"show": ["ID", ...]}.`;

export interface Question {
  readonly diagnosis: Diagnosis;
  readonly language: Language;
  /** The modules, and then the steps in order. */
  readonly codes: readonly Code[];
  readonly request: string | undefined;
  /** The ids that the model asked to see. */
  readonly wanted: readonly string[];
  /** What did not work: a diff, or the reply that could not be read, and what came of it. */
  readonly tried: readonly { readonly diff?: string; readonly reply?: string; readonly message: string }[];
  /** Which of several candidates this is, from 0. */
  readonly variant: number;
}

/** What bears on the failure, or for a request all of the program. What does not fit in `budget` characters is named. */
function programText(
  { diagnosis: { slice, suspects, failure }, codes, language, request, wanted }: Question,
  budget: number,
): string {
  const byId = new Map(codes.map((code) => [code.id, code]));
  const suspected = suspects.map(({ step, file }) => file ?? step);
  const related = [suspected[0], failure.step, ...suspected, ...slice.map(({ id }) => id)];
  const fits = codes.reduce((sum, { id, source }) => sum + source.length + id.length + 30, 0) <= budget;
  const shown = new Map<string, string>();
  let left = budget;
  for (const id of new Set([...wanted.toReversed(), ...related, ...(request === undefined ? [] : byId.keys())])) {
    const code = byId.get(id ?? "");
    if (!code) continue;
    // Code that holds a long literal is worth seeing in part.
    const limit = fits ? budget : !shown.size || wanted.includes(code.id) ? budget * 0.7 : Math.max(400, budget / 4);
    const text = cutInline(code.source, Math.floor(limit));
    if (text.length + code.id.length + 30 > left) continue;
    left -= text.length + code.id.length + 30;
    const hasCheck = slice.some((step) => step.id === id && step.check);
    const notes = [hasCheck && "its checks must not change", text !== code.source && "shortened"].filter(Boolean);
    shown.set(
      code.id,
      `${code instanceof Module ? "Module" : "Step"} ${id}${notes.length ? ` (${notes.join("; ")})` : ""}:\n${fenced(text, language)}`,
    );
  }
  const omitted = codes.filter(({ id }) => !shown.has(id));
  const listed = omitted
    .slice(0, 100)
    .map(({ id, binds }) => (binds.length ? `${id} (sets ${binds.slice(0, 3).join(", ")})` : id));
  const rest = `Left out (${omitted.length}), and shown if you ask: ${cutInline(listed.join(", "), budget / 8)}`;
  return [...codes.flatMap(({ id }) => shown.get(id) ?? []), ...(omitted.length ? [rest] : [])].join("\n\n");
}

/** Each request stands alone, so its size does not grow with the number of attempts. */
export function requestFor(model: Model, question: Question): ModelRequest {
  const { diagnosis, language, request, tried, variant } = question;
  const [first] = diagnosis.suspects;
  const history = tried.slice(-TRIES_SHOWN).map(({ diff, reply, message }) => {
    return `${fenced(cutInline(diff || reply || "(nothing)", 800), diff ? "diff" : "text")}\n${cutInline(message, 500)}`;
  });
  const sections = [
    // Characters against tokens: the program gets about a third of the window.
    programText(question, Math.min(MOST_SOURCE_CHARS, model.contextWindow)),
    diagnosis.text,
    request && diagnosis.failure.kind !== "request" && `The user says: ${request}`,
    history.length > 0 && `Already tried, so do not repeat these:\n${history.join("\n")}`,
    variant > 0 && `This is proposal ${variant + 1} of several. Give another repair than the most obvious one.`,
    first
      ? `Reply with the corrected code of ${first.file ? `module ${first.file}` : `step ${first.step}`}, or with JSON edits.`
      : "Reply with JSON edits.",
  ];
  return {
    system: instructions(language),
    messages: [{ role: "user", content: sections.filter(Boolean).join("\n\n") }],
  };
}

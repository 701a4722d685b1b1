// What a model is told, and how its reply becomes a patch.
import type { Language } from "../../analyzers/analysis.js";
import { isRecord, parseJson } from "../models/content.js";
import { fenced, fencedBlocks } from "../models/fences.js";
import { findJson } from "../models/structured.js";
import type { Model, ModelReply, ModelRequest } from "../models/types.js";
import type { Diagnosis } from "./diagnose.js";
import { badPatch, checkedPatch, type Patch } from "./patch.js";
import { clip, sliceText } from "./render.js";
import { boundIn } from "./source.js";

const NAMES = { python: "Python", javascript: "JavaScript" };
const CODE_LABELS = /^(?:|py|python\d?|ipython|js|javascript|mjs|node)$/;
const MAX_SLICE_CHARS = 24_000;
const TRIES_SHOWN = 6;

const instructions = (language: Language) => `You repair a ${NAMES[language]} program that is a list of steps. \
The steps run in order and share their variables.
Make the smallest change that removes the cause. It is often in an earlier step than the one that failed.
Do not change a check, hide an error or write in an expected result.

To rewrite the step named at the end of the message, reply with only its complete new code in one fenced code block.
For any other change, reply with only JSON: {"why": "one sentence", "edits": [...]}, where each edit is one of
{"op": "replace", "step": "ID", "source": "the whole new code"}
{"op": "replace-text", "step": "ID", "find": "text that occurs once", "replace": "new text"}
{"op": "insert", "step": "NEW_ID", "before": "ID", "source": "code"}
{"op": "remove", "step": "ID"}`;

export interface Question {
  readonly diagnosis: Diagnosis;
  readonly language: Language;
  readonly request: string | undefined;
  /** What was tried before: a diff, or the reply that could not be read, and what came of it. */
  readonly tried: readonly { readonly diff?: string; readonly reply?: string; readonly message: string }[];
  /** Which of several candidates this is, from 0. */
  readonly variant: number;
}

/** Each request stands alone, so its size does not grow with the number of attempts. */
export function requestFor(model: Model, { diagnosis, language, request, tried, variant }: Question): ModelRequest {
  const first = diagnosis.suspects[0]?.step;
  const history = tried.slice(-TRIES_SHOWN).map(({ diff, reply, message }) => {
    return `${fenced(clip(diff || reply || "(nothing)", 800), diff ? "diff" : "text")}\n${clip(message, 500)}`;
  });
  const sections = [
    // Characters against tokens: the slice gets about a third of the window.
    sliceText(diagnosis, language, Math.min(MAX_SLICE_CHARS, model.contextWindow)),
    diagnosis.text,
    request && diagnosis.failure.kind !== "request" && `The user says: ${request}`,
    history.length > 0 && `Already tried, so do not repeat these:\n${history.join("\n")}`,
    variant > 0 && `This is proposal ${variant + 1} of several. Give another repair than the most obvious one.`,
    first === undefined
      ? "Reply with JSON edits."
      : `Reply with the corrected code of step ${first}, or with JSON edits.`,
  ];
  const content = sections.filter(Boolean).join("\n\n");
  return { system: instructions(language), messages: [{ role: "user", content }] };
}

/** The step ranked first, unless the code sets none of that step's variables and is plainly a version of another. */
function targetOf(code: string, { suspects, slice }: Diagnosis, language: Language): string | undefined {
  const sets = boundIn(code, language);
  const shared = ({ step }: { readonly step: string }) =>
    [...boundIn(slice.find(({ id }) => id === step)?.source ?? "", language)].some((name) => sets.has(name));
  return (suspects.find(shared) ?? suspects[0])?.step;
}

/** Small models repeat the steps around the one they change. Left in, those would run twice. */
function withoutEchoes(code: string, { slice, suspects }: Diagnosis): string {
  const first = slice.findIndex(({ id }) => id === suspects[0]?.step);
  const echoes = (steps: Diagnosis["slice"]) =>
    steps.map(({ source }) => source.trim()).filter((text) => text && !slice[first]?.source.includes(text));
  let rest = code.trimEnd();
  for (const text of echoes(slice.slice(0, Math.max(0, first)))) {
    const after = rest.slice(text.length);
    if (rest.startsWith(text) && /^\n+\S/.test(after)) rest = after.trimStart();
  }
  for (const text of echoes(slice.slice(first + 1)).reverse()) {
    if (rest.endsWith(`\n${text}`)) rest = rest.slice(0, -text.length).trimEnd();
  }
  return rest;
}

/** Throws `BAD_PATCH` with a reason that the model can act on. */
export function readReply({ text, stopReason }: ModelReply, diagnosis: Diagnosis, language: Language): Patch {
  // Some local servers leave a model's reasoning in its text.
  const answer = text.replace(/^\s*<think>[\s\S]*?<\/think>/, "").trim();
  const blocks = fencedBlocks(answer);
  const looksLikePatch = (candidate: string) => /^\s*(?:\{\s*"(?:why|edits|op)"|\[\s*\{\s*"op")/.test(candidate);
  const json = [answer, ...blocks.map(({ code }) => code)].find(looksLikePatch);
  const code = blocks.filter((block) => CODE_LABELS.test(block.info));
  const cutOff = badPatch("The reply was cut off. Send a shorter one, such as a replace-text edit.");

  if (json !== undefined || !code.length) {
    const data = parseJson(json ?? "") ?? findJson(answer);
    if (json !== undefined && data === undefined)
      throw stopReason === "length" ? cutOff : badPatch("The JSON does not parse.");
    if (!isRecord(data) && !Array.isArray(data)) throw badPatch("The reply holds neither a code block nor JSON edits.");
    return checkedPatch(Array.isArray(data) ? { edits: data } : "op" in data ? { edits: [data] } : data);
  }
  const labelled = code.some(({ info }) => info) ? code.filter(({ info }) => info) : code;
  const changed = labelled.filter((one) => !diagnosis.slice.some(({ source }) => source.trim() === one.code.trim()));
  const [block, ...more] = changed.length ? changed : labelled.slice(0, 1);
  if (!block || more.length) throw badPatch("The reply holds several code blocks. Send one, or JSON edits.");
  if (!block.closed && stopReason === "length") throw cutOff;
  if (!block.code.trim()) throw badPatch("The code block is empty.");
  const source = withoutEchoes(block.code, diagnosis);
  const step = targetOf(source, diagnosis, language);
  if (step === undefined) throw badPatch("Every step involved is a check, so a code block can replace none of them.");
  const ending = /\n*$/.exec(diagnosis.slice.find(({ id }) => id === step)?.source ?? "")?.[0];
  return { edits: [{ op: "replace", step, source: source + ending }] };
}

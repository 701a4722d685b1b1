// How a model's reply becomes a patch.
import type { Language } from "../../../analyzers/analysis.js";
import { globalsBoundBy } from "../../../analyzers/syntax/names.js";
import { spliced } from "../../documents/text.js";
import { isRecord, parseJson } from "../../models/content.js";
import { fencedBlocks } from "../../models/fences.js";
import { findJson } from "../../models/structured.js";
import type { ModelReply } from "../../models/types.js";
import { Code } from "../diagnose/code.js";
import { isDefinition } from "../diagnose/trace.js";
import type { Diagnosis } from "../diagnose/types.js";
import { badPatch, checkedPatch, type Patch } from "../patch.js";
import { replacing } from "./rewrite.js";

const CODE_LABELS = /^(?:|py|python\d?|ipython|js|javascript|mjs|node)$/;

/** The suspect ranked first, unless the code sets none of its variables and is plainly a version of another. */
function targetOf(block: Code, { suspects, slice, modules }: Diagnosis): Code | undefined {
  const { binds, language } = block;
  const codes = suspects
    .flatMap(({ step, file }) => [...modules, ...slice].find(({ id }) => id === (file ?? step)) ?? [])
    .map(({ id, source }) => new Code(id, source, language));
  return codes.find((code) => code.binds.some((name) => binds.includes(name))) ?? codes[0];
}

/** A block that only defines some of a module's functions anew replaces those, and not the whole module. */
function withDefinitions(module: Code, block: Code): string | undefined {
  const nameOf = (node: Code["tree"]) => (isDefinition(node) ? globalsBoundBy(node)[0] : undefined);
  const replacements = block.statements.flatMap((node) => {
    const old = module.statements.find((one) => nameOf(one) && nameOf(one) === nameOf(node));
    return old ? replacing(old, node.text) : [];
  });
  return replacements.length === block.statements.length ? spliced(module.source, replacements) : undefined;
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

/** Some local servers leave a model's reasoning in its text. */
const answerIn = ({ text }: ModelReply): string => text.replace(/^\s*<think>[\s\S]*?<\/think>/, "").trim();

/** The ids of the code that the model wants to see, if that is all it replied. */
export function requestedIn(reply: ModelReply): string[] {
  const data = findJson(answerIn(reply));
  return isRecord(data) && "show" in data && !data.edits ? [data.show].flat().map(String) : [];
}

/** Throws `BAD_PATCH` with a reason that the model can act on. */
export function readReply(reply: ModelReply, diagnosis: Diagnosis, language: Language): Patch {
  const [answer, stopReason] = [answerIn(reply), reply.stopReason];
  const blocks = fencedBlocks(answer);
  const looksLikePatch = (candidate: string) => /^\s*(?:\{\s*"(?:why|edits|op|show)"|\[\s*\{\s*"op")/.test(candidate);
  const json = [answer, ...blocks.map(({ code }) => code)].find(looksLikePatch);
  const code = blocks.filter((block) => CODE_LABELS.test(block.info));
  const cutOff = badPatch("The reply was cut off. Send a shorter one, such as a replace-text edit.");

  if (json !== undefined || !code.length) {
    const data = parseJson(json ?? "") ?? findJson(answer);
    if (json !== undefined && data === undefined)
      throw stopReason === "length" ? cutOff : badPatch("The JSON does not parse.");
    if (!isRecord(data) && !Array.isArray(data)) throw badPatch("The reply holds neither a code block nor JSON edits.");
    const fields = Array.isArray(data) ? { edits: data } : "op" in data ? { edits: [data] } : data;
    if ("show" in fields && !fields.edits) throw badPatch("All of that which exists has been shown. Send a patch.");
    return checkedPatch(fields);
  }
  const labelled = code.some(({ info }) => info) ? code.filter(({ info }) => info) : code;
  const changed = labelled.filter((one) => !diagnosis.slice.some(({ source }) => source.trim() === one.code.trim()));
  const [block, ...more] = changed.length ? changed : labelled.slice(0, 1);
  if (!block || more.length) throw badPatch("The reply holds several code blocks. Send one, or JSON edits.");
  if (!block.closed && stopReason === "length") throw cutOff;
  if (!block.code.trim()) throw badPatch("The code block is empty.");
  const given = new Code("", withoutEchoes(block.code, diagnosis), language);
  const target = targetOf(given, diagnosis);
  if (!target) throw badPatch("Every step involved is a check, so a code block can replace none of them.");
  const isModule = diagnosis.modules.some(({ id }) => id === target.id);
  const ending = target.source.slice(target.source.trimEnd().length).replace(/[^\n]/g, "");
  const source = (isModule && withDefinitions(target, given)) || given.source + ending;
  return { edits: [{ op: "replace", step: target.id, source }] };
}

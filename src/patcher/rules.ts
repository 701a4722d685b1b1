// The repairs that are certain enough to need no model.
import type { Language } from "../../analyzers/analysis.js";
import type { StepDefinition } from "../session/types.js";
import type { Failure } from "./failure.js";
import { BUILTINS, nodeImportFor, pythonImportFor } from "./known-names.js";
import type { Patch } from "./patch.js";
import type { Program } from "./program.js";
import type { Protection } from "./protection.js";
import { boundBy, boundIn, isImport, linesBehind, logicalLines, mask, variablesAt, variablesIn } from "./source.js";
import { isMisspelling } from "./spelling.js";

/** Adds the line to the step's leading imports, or else above its first statement but below any docstring. */
function withImport(source: string, line: string, language: Language): string {
  const lines = logicalLines(source, language);
  const leads = lines.findIndex((one) => !isImport(one) && !/^\([~\n]*\);?\s*$/.test(one.code));
  const lastLead = (leads < 0 ? lines : lines.slice(0, leads)).at(-1);
  return source
    .split("\n")
    .toSpliced(lastLead?.last ?? (source.startsWith("#!") ? 1 : 0), 0, line)
    .join("\n");
}

function missingImport(
  program: Program,
  site: StepDefinition,
  name: string,
  protection: Protection,
): Patch | undefined {
  const code = mask(site.source, program.language);
  const use = variablesAt(code).find((found) => found.name === name);
  const lines = program.steps.flatMap(({ source }) =>
    source.includes(name) ? logicalLines(source, program.language) : [],
  );
  const binders = lines.filter((line) => boundBy(line).includes(name));
  // A program that has its own `time` or `string` does not mean the module.
  if (!use || !binders.every(isImport)) return undefined;
  const used = code.slice(use.index + name.length);
  const known =
    program.language === "python"
      ? pythonImportFor(name, used)
      : nodeImportFor(name, used, program.steps.map(({ source }) => mask(source, "javascript")).join("\n"));
  const line = binders[0]?.text.trim() ?? known;
  if (!line) return undefined;

  const why = `\`${name}\` was never imported`;
  // A check may not change, and a cell magic must stay at the top of its cell.
  if (!protection.checks.includes(site.id) && !code.startsWith("__magic__")) {
    return { why, edits: [{ op: "replace", step: site.id, source: withImport(site.source, line, program.language) }] };
  }
  let step = `import-${name}`;
  while (program.steps.some(({ id }) => id === step)) step += "_";
  return { why, edits: [{ op: "insert", step, before: site.id, source: line }] };
}

function rename({ source }: StepDefinition, from: string, to: string, language: Language): string {
  const code = mask(source, language);
  const isLabel = (index: number) => {
    const label = language === "python" ? /^\s*=(?!=)/ : /^\s*:/;
    return label.test(code.slice(index + from.length)) && /[(,{]\s*$/.test(code.slice(0, index));
  };
  return variablesAt(code)
    .filter(({ name, index }) => name === from && !isLabel(index))
    .reduceRight((text, { index }) => text.slice(0, index) + to + text.slice(index + from.length), source);
}

function misspeltName(
  program: Program,
  failure: Failure,
  site: StepDefinition,
  name: string,
  protection: Protection,
): Patch | undefined {
  const { language, steps } = program;
  const bindsIt = ({ source }: StepDefinition) => source.includes(name) && boundIn(source, language).has(name);
  // The name is real, and only set too late or not on every path.
  if (steps.some(bindsIt)) return undefined;
  const earlier = steps
    .slice(
      0,
      steps.findIndex(({ id }) => id === failure.step),
    )
    .filter(({ status }) => status === "success");
  const line = failure.error?.frames.at(-1)?.line ?? Infinity;
  const heads = linesBehind(logicalLines(site.source, language), line).filter(({ code }) =>
    /\b(?:def|function|lambda|for)\b|=>/.test(code),
  );
  const known = new Set([
    ...earlier.flatMap(({ writes }) => writes),
    ...logicalLines(site.source, language)
      .filter(({ last }) => last < line)
      .flatMap(boundBy),
    ...heads
      .flatMap(
        ({ code }) =>
          code.match(
            /(?<=\b(?:def|function)\b[^(]*\().*|(?<=\blambda\b)[^:]*|(?<=\bfor\b).*?(?=\b(?:in|of)\b)|[\w\s,]*(?=\)?\s*=>)/g,
          ) ?? [],
      )
      .flatMap(variablesIn),
    ...BUILTINS[language],
  ]);
  const [match, ...others] = [...known].filter((other) => isMisspelling(other, name));
  if (!match || others.length) return undefined;

  const users = (word: string) => steps.filter(({ source }) => variablesIn(mask(source, language)).includes(word));
  const [definer, ...readers] = users(match);
  // Where a check or several steps want the name and none uses its twin, the slip is in the definition.
  const settled = users(name).length > 1 || protection.covers(site.id, line);
  const atDefinition = definer && !readers.length && settled && boundIn(definer.source, language).has(match);
  const [step, from, to] = atDefinition ? [definer, match, name] : [site, name, match];
  return {
    why: `\`${from}\` is a misspelling of \`${to}\``,
    edits: [{ op: "replace", step: step.id, source: rename(step, from, to, language) }],
  };
}

export function rulePatch(program: Program, failure: Failure, protection: Protection): Patch | undefined {
  const { kind, subject, error } = failure;
  const site = program.steps.find(({ id }) => id === (error?.frames.at(-1)?.step ?? failure.step));
  if (kind !== "missing-name" || !subject || !site) return undefined;
  return missingImport(program, site, subject, protection) ?? misspeltName(program, failure, site, subject, protection);
}

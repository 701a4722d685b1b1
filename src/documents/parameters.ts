// Values for a file's variables from outside. A file that assigns a default would overwrite a session input at
// once, so there the value takes the default's place in the step's source.

import { variablesIn } from "../../analyzers/syntax/names.js";
import { loadParser, parseSource } from "../../analyzers/syntax/tree.js";
import { StepgraphError } from "../base/errors.js";
import type { Step, StepDefinition } from "../session/types.js";
import { definitionsOf } from "./open.js";
import { spliced } from "./text.js";
import type { Document, Span, Statement } from "./types.js";

export interface Parameter {
  readonly name: string;
  /** As JSON text, which tells `1.0` from `1` and keeps every digit. */
  readonly json: string;
}

export interface Parameterized {
  readonly steps: readonly StepDefinition[];
  /** For `session.set`. */
  readonly inputs: ReadonlyMap<string, unknown>;
  /** For each parameter that the file mentions, the step that binds it; none if it is an input. */
  readonly boundBy: ReadonlyMap<string, string | undefined>;
}

const TOKENS = /"(?:[^"\\]|\\.)*"|[\w.+-]+/g;
const PYTHON_WORDS: Readonly<Record<string, string>> = { true: "True", false: "False", null: "None" };

/** Reads `NAME=VALUE`. The value is JSON, in which Python's `True`, `False` and `None` may stand, or else text. */
export function parseParameter(argument: string): Parameter {
  const [, name, text] = /^([\p{ID_Start}_][\p{ID_Continue}]*)=(.*)$/su.exec(argument) ?? [];
  if (name === undefined || text === undefined) {
    throw new StepgraphError("BAD_ARGUMENT", `--param takes NAME=VALUE with a variable's name, not "${argument}".`);
  }
  const json = text.replace(
    TOKENS,
    (token) => Object.entries(PYTHON_WORDS).find(([, word]) => word === token)?.[0] ?? token,
  );
  try {
    JSON.parse(json);
    return { name, json: json.replace(/[\r\n]/g, " ").trim() };
  } catch {
    return { name, json: JSON.stringify(text) };
  }
}

const pythonLiteral = (json: string) =>
  json.replace(TOKENS, (token) =>
    token[0] === '"' ? JSON.stringify(JSON.parse(token)) : (PYTHON_WORDS[token] ?? token),
  );

/** Whether Python gets the same value by way of a JavaScript one, which has no `1.0` and puts keys like "2" first. */
const survives = (json: string) =>
  (json.match(TOKENS) ?? []).every((token) =>
    /^-?\d+$/.test(token) ? Number.isSafeInteger(Number(token)) : !Number.isInteger(Number(token)),
  ) && !/"\d+"\s*:/.test(json);

const mentions = (code: string, name: string): number =>
  code.match(new RegExp(`(?<![\\p{ID_Continue}])${name}(?![\\p{ID_Continue}])`, "gu"))?.length ?? 0;

function pythonAssignments(source: string): Statement[] {
  return parseSource(source, "python").namedChildren.map(({ start, end, type, children: [first] }) => {
    const [target, value] = [first?.child("left"), first?.child("right")];
    if (first?.type !== "assignment" || target?.type !== "identifier" || !value || value.type === "assignment") {
      return { start, end, defines: type.endsWith("_definition") || first?.type === "string" };
    }
    return { start, end, assigns: [{ name: target.text, start: value.start, end: value.end }] };
  });
}

/** The value in the first assignment to `name`, unless the program has used the name by then. */
function findDefault(
  sources: readonly string[],
  name: string,
  language: Document["language"],
  statementsOf: (source: string) => Statement[],
) {
  const uses = (code: string) =>
    mentions(code, name) && variablesIn(parseSource(code, language)).some(({ text }) => text === name);
  for (const [index, source] of sources.entries()) {
    for (const { start, end, defines, assigns } of mentions(source, name) ? statementsOf(source) : []) {
      const value = assigns?.find((assignment) => assignment.name === name);
      const code = (span: Span) => source.slice(span.start, span.end);
      // In `limit = globals().get("limit", 3)` the file asks for an input. In `mode = "mode"` it does not.
      if (value && (!mentions(code(value), name) || /^r?["'`]/.test(code(value)))) return { index, value };
      if (value || (!defines && uses(code({ start, end })))) return undefined;
    }
  }
  return undefined;
}

export async function withParameters(document: Document, parameters: readonly Parameter[]): Promise<Parameterized> {
  const python = document.language === "python";
  if (parameters.length) await loadParser(document.language);
  const statementsOf = python ? pythonAssignments : (await import("./javascript-script.js")).javaScriptAssignments;
  const steps = definitionsOf(document);
  const tagged = document.steps.findIndex((step) => step.tags.includes("parameters"));
  const injected = document.steps.findIndex((step) => step.tags.includes("injected-parameters"));
  const assignments: string[] = [];
  const first: StepDefinition[] = [];
  const inputs = new Map<string, unknown>();
  const boundBy = new Map<string, string | undefined>();
  for (const [name, json] of new Map(parameters.map((parameter) => [parameter.name, parameter.json]))) {
    if (!steps.some((step) => mentions(step.source, name))) continue;
    const literal = python ? pythonLiteral(json) : json;
    const injectedStep = steps[injected];
    if (injectedStep) {
      // As papermill does, this drops all that an earlier run injected.
      assignments.push(`${name} = ${literal}`);
      boundBy.set(name, injectedStep.id);
      continue;
    }
    const inCell = mentions(steps[tagged]?.source ?? "", name) > 0;
    const sources = steps.map((step, index) => (inCell && index !== tagged ? "" : step.source));
    const found = findDefault(sources, name, document.language, statementsOf);
    const index = found?.index ?? (inCell ? tagged : -1);
    const step = steps[index];
    if (step) {
      // A value of several lines leaves as many, so that later lines keep their numbers.
      const breaks = found ? step.source.slice(found.value.start, found.value.end).replace(/[^\n]/g, "") : "";
      const source = found
        ? spliced(step.source, [{ ...found.value, text: breaks ? `(${literal}${breaks})` : literal }])
        : `${step.source}\n${name} = ${literal}`;
      steps[index] = { ...step, source };
      boundBy.set(name, step.id);
    } else if (python && !survives(json)) {
      first.push({ id: `--param ${name}`, source: `${name} = ${literal}` });
      boundBy.set(name, `--param ${name}`);
    } else {
      inputs.set(name, JSON.parse(json));
      boundBy.set(name, undefined);
    }
  }
  const replaced = assignments.length > 0 && steps[injected];
  if (replaced) steps[injected] = { ...replaced, source: `# Parameters\n${assignments.join("\n")}\n` };
  return { steps: [...first, ...steps], inputs, boundBy };
}

/** After a run that succeeded: a warning for each parameter whose value no step read. */
export function unusedParameters({ boundBy }: Parameterized, steps: readonly Step[]): string[] {
  return [...boundBy].flatMap(([name, id]) => {
    const origin = steps.findIndex((step) => step.id === id);
    if (mentions(steps[origin]?.source ?? "", name) > 1) return [];
    const next = steps.slice(origin + 1).find((step) => step.reads.includes(name) || step.writes.includes(name));
    if (next?.reads.includes(name)) return [];
    return [
      `--param ${name} had no effect: ${next ? `step ${next.id} assigns it before any step reads it` : "no step read it"}.`,
    ];
  });
}

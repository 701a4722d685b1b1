// Asks the kernel what its installed packages have in place of a name, a keyword or a value that the code asked for.
import { readFileSync } from "node:fs";
import { IMPORT } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { packagePath } from "../../base/package-root.js";
import { cutInline } from "../../base/text.js";
import { parseJson } from "../../models/content.js";
import { argumentsOf, CALL, type Code, calleeOf, MEMBER, nodesIn } from "../diagnose/code.js";
import type { Incident } from "../diagnose/incident.js";
import { codesOf, ignoreUnavailable } from "../diagnose/program.js";
import { similarTo } from "../diagnose/spelling.js";

interface Question {
  /** Statements that bind the names which the other fields use. */
  readonly imports: readonly string[];
  /** A failed import: the names that the program wants of the module, each with the attributes used on it. */
  readonly import?: { readonly module: string; readonly names: Record<string, string[]> };
  readonly attribute?: { readonly owner?: string; readonly type?: string; readonly name?: string };
  readonly call?: { readonly callee?: string; readonly type?: string; readonly name?: string };
  /** Where the error says that the valid values are listed. */
  readonly listedIn?: string;
}

interface Answer {
  readonly versions?: readonly string[];
  /** The dotted path that each name has now. Absent if the package is not installed. */
  readonly moved?: Readonly<Record<string, string | null>>;
  /** `home` is the module that has the attribute now, and `aliases` are the program's names for it. */
  readonly attribute?: { isModule: boolean; names: string[]; home: string | null; aliases: string[] };
  /** `parameters` gives the type of each one's default. */
  readonly call?: { signature: string; parameters: Record<string, string>; keywordOnly: string[] };
  readonly choices?: readonly string[];
}

/** The place of a failure, and what the packages say of it. */
export interface Inspection extends Answer {
  readonly code: Code;
  readonly statement: SyntaxNode;
  /** The attribute that is missing, and the call that was refused. */
  readonly member?: SyntaxNode;
  readonly refused?: SyntaxNode;
}

const TIMEOUT_MS = 60_000;
const dotted = (node: SyntaxNode | undefined) => (/^[\w.]+$/.test(node?.text ?? "") ? node?.text : undefined);

/** What an import takes from which module. `import a.b as c` counts as `from a import b as c`. */
export function importedBy(statement: SyntaxNode): { module: string; name: string; alias: string }[] {
  return statement.children
    .filter(({ field }) => field === "name")
    .map((item) => {
      const parts = [statement.child("module_name")?.text ?? [], (item.child("name") ?? item).text.split(".")].flat();
      const alias = item.child("alias")?.text ?? item.text;
      return { module: parts.slice(0, -1).join("."), name: parts.at(-1) ?? "", alias };
    });
}

export const usesOf = (codes: readonly Code[], name: string): SyntaxNode[] =>
  codes.flatMap((code) => code.occurrencesOf(name)).filter((use) => !use.inside(IMPORT));

function failedImport(codes: readonly Code[], statement: SyntaxNode): Question["import"] {
  const module = importedBy(statement)[0]?.module;
  if (!module || module.startsWith(".")) return undefined;
  const wanted = codes
    .flatMap((code) => code.find(IMPORT))
    .flatMap(importedBy)
    .filter((item) => item.module === module);
  const membersOf = (alias: string) =>
    usesOf(codes, alias).flatMap(({ parent }) => parent?.child("attribute")?.text ?? []);
  return { module, names: Object.fromEntries(wanted.map(({ name, alias }) => [name, [...new Set(membersOf(alias))]])) };
}

/** The call that the error names, by its function or by one of its keywords, or else the only one. */
function refusedCall(statement: SyntaxNode, message: string): SyntaxNode | undefined {
  const calls = nodesIn(statement, CALL);
  const isNamed = (call: SyntaxNode) => new RegExp(`\\b${/\w*$/.exec(calleeOf(call))?.[0] || "$^"}[(.]`).test(message);
  const hasKeyword = (call: SyntaxNode) =>
    argumentsOf(call).some((one) => message.includes(`'${one.child("name")?.text}'`));
  return calls.find(hasKeyword) ?? calls.find(isNamed) ?? (calls.length === 1 ? calls[0] : undefined);
}

/** `undefined` unless a Python session failed at a known line. */
export async function inspectLibraries(
  { program, failure, frames }: Incident,
  signal?: AbortSignal,
): Promise<Inspection | undefined> {
  const { session, steps, language } = program;
  const { kind, subject, error } = failure;
  const frame = frames.at(-1);
  const statement = frame?.code.statementsAt(frame.line).at(-1);
  if (!session || language !== "python" || !error || !frame || !statement) return undefined;
  const { code } = frame;
  const member =
    kind === "missing-attribute"
      ? nodesIn(statement, MEMBER).find((one) => one.child("attribute")?.text === subject)
      : undefined;
  const refused =
    member || /^(?:check|syntax|missing-(?:name|key|file))$/.test(kind)
      ? undefined
      : refusedCall(statement, error.message);
  const above = steps.slice(0, steps.findIndex(({ id }) => id === failure.step) + 1).map((step) => step.code);
  const question: Question = {
    imports: [...above, code]
      .flatMap((one) => one.find(IMPORT))
      .filter((one) => !one.inside(/function|if_statement/) || one.source === code.source)
      .map(({ text }) => text),
    import:
      kind === "missing-module" && IMPORT.test(statement.type) ? failedImport(codesOf(program), statement) : undefined,
    attribute: member && {
      owner: dotted(member.child("object")),
      type: /^'(\w+)' object/.exec(error.message)?.[1],
      name: subject,
    },
    call: refused && {
      callee: dotted(refused.child("function")),
      type: /^(\w+)\.\w+\(\)/.exec(error.message)?.[1],
      name: /\w*$/.exec(calleeOf(refused))?.[0],
    },
    listedIn: /\bin `+([\w.]+)`/.exec(error.message)?.[1],
  };
  const place = { code, statement, member, refused };
  if (!question.imports.length && !member) return place;

  const roots = [question.attribute?.owner, question.call?.callee].map((path) => path?.split(".")[0]);
  const variables = session.variables().filter((name) => roots.includes(name));
  const script = readFileSync(packagePath("src", "patcher", "repair", "inspect_libraries.py"), "utf8");
  const given = `__import__("json").loads(${JSON.stringify(JSON.stringify(question))}), {${variables.map((name) => `"${name}": ${name}`)}}`;
  const source = `__tools__ = {}\nexec(${JSON.stringify(script)}, __tools__)\nprint("\\n" + __tools__["inspect_libraries"](${given}))`;
  const result = await session.peek(source, { signal, timeoutMs: TIMEOUT_MS }).catch(ignoreUnavailable);
  signal?.throwIfAborted();
  return { ...(parseJson(result?.stdout.trimEnd().split("\n").at(-1) ?? "") as Answer | undefined), ...place };
}

/** What a model, or a person, would otherwise have to look up. */
export function libraryNotes(inspection: Inspection | undefined, subject = ""): string[] {
  const { versions, call, attribute, moved, choices } = inspection ?? {};
  const similar = similarTo(subject, attribute?.names ?? []);
  return [
    versions?.[1] && `Installed: ${versions.join(", ")}`,
    call && `The installed signature: ${call.signature}`,
    similar.length && `Similar attributes that exist: ${similar.slice(0, 12).join(", ")}`,
    choices && `Valid values: ${choices.join(", ")}`,
    ...Object.entries(moved ?? {}).map(([name, path]) =>
      path ? `\`${name}\` is ${path}` : `\`${name}\` has no certain counterpart in the package`,
    ),
  ].flatMap((note) => (note ? cutInline(note, 700) : []));
}

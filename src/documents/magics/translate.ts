// The commonest magics as plain Python, for an interpreter without IPython. The user's code stays code, so that analysis sees what it reads and writes;
// `__magic__` is the kernel's module stepgraph_kernel.step.magics.

import { isCompound, isExpression, logicalLines, pythonStatements } from "../../../analyzers/syntax/python-lines.js";
import { StepgraphError } from "../../base/errors.js";
import { badFile, lineEnd, lineStart } from "../text.js";
import { shellArguments } from "./shell-command.js";

export interface Translation {
  readonly source: string;
  /** For each line of `source`, the line of the cell that it came from, counting from 0. */
  readonly lines: readonly number[];
  /** Text that was put into `source` for the sake of other cells. */
  readonly additions?: readonly string[];
  readonly warnings?: readonly string[];
}

/** Code, and the line of the cell that it starts on. All lines of an `added` chunk count as that one. */
interface Chunk {
  readonly code: string;
  readonly line: number;
  readonly added?: boolean;
  readonly warning?: string;
}

/** Names a line of the cell, for an error. */
type Place = (line: number) => string;

/** These change only how things look, or only show something. */
const COSMETIC = new Set([
  ...["%config", "%xmode", "%precision", "%colors", "%pprint", "%autosave", "%pdb", "%tb", "%gui", "%aimport"],
  ...["%lsmagic", "%watermark", "%%html", "%%HTML", "%%javascript", "%%js", "%%latex", "%%markdown", "%%svg"],
]);
/** Figures are always captured, and a changed module is always loaded again. */
const NEEDLESS = new Set(["matplotlib", "load_ext", "reload_ext", "autoreload"]);
const MAGIC = /^(\s*)((?:[\p{L}\p{N}_.,()[\]\t ]+=[ \t]*)?)(!!?|%%?(?=[A-Za-z_]))(.*)$/su;
const HELP = /^(\s*)(?:\?\??([\w.]+)|([\w.]+)\?\??)\s*$/;

const SPECIAL = new RegExp(`${MAGIC.source}|${HELP.source}`, "su");

const quoted = JSON.stringify;

export function untranslated(text: string): Translation {
  return { source: text, lines: text.split("\n").map((_, line) => line) };
}

function unknown(magic: string, where: string): StepgraphError {
  const advice = "Install it in the interpreter that runs the file: pip install ipython";
  return new StepgraphError("UNKNOWN_MAGIC", `The magic ${magic} in ${where} needs IPython. ${advice}`);
}

const passedOver = (magic: string, where: string) => `${magic} in ${where} is passed over, as it needs IPython.`;

export function translate(cell: string, place: Place): Translation {
  if (!/[%!?]/.test(cell)) return untranslated(dedented(cell));
  const chunks = cellChunks(dedented(cell), 0, place);
  const lines = chunks.flatMap(({ code, line, added }) => code.split("\n").map((_, at) => line + (added ? 0 : at)));
  const warnings = chunks.flatMap(({ warning }) => warning ?? []);
  return { source: chunks.map((chunk) => chunk.code).join("\n"), lines, warnings };
}

/** IPython takes the first line's indent off every line. */
export function dedented(cell: string): string {
  const indent = /^(?:[ \t]*\n)*([ \t]*)([^\n]?)/.exec(cell);
  return indent?.[1] && indent[2] !== "#" ? cell.replace(new RegExp(`^${indent[1]}`, "gm"), "") : cell;
}

function cellChunks(cell: string, first: number, place: Place): Chunk[] {
  const match = /^((?:[ \t]*(?:#.*)?\n)*)%%(\w+)(.*)(?:\n([\s\S]*))?$/.exec(cell);
  if (!match) return lineChunks(cell, first, place);
  const [, lead = "", name, rest = "", body] = match;
  const line = first + lead.split("\n").length - 1;
  const before = lead ? [{ code: lead.slice(0, -1), line: first }] : [];
  const last = first + cell.split("\n").length - 1;
  const inner = () => (body === undefined ? [] : cellChunks(body, line + 1, place));
  if (name === "time") return [...before, { code: "__magic__.start()", line }, ...stopAfter(inner(), last)];
  if (name === "timeit") {
    const { runs, code } = timeitOptions(rest);
    return [...before, ...timedFunction("", [...(code ? [{ code, line }] : []), ...inner()], runs, line, last)];
  }
  if (COSMETIC.has(`%%${name}`))
    return [...before, { code: "pass", line, warning: passedOver(`%%${name}`, place(line)) }];
  if (name !== "writefile" && name !== "file") throw unknown(`%%${name}`, place(line));
  const [, append, target = ""] = /^\s*(?:(-a|--append)\s+)?(.*?)\s*$/.exec(rest) ?? [];
  if (!target) throw badFile(`%%${name} in ${place(line)} needs a file name.`);
  const file = shellArguments(target.replace(/^(["'])(.*)\1$/, "$2"));
  const content = (body ?? "").replace(/\n$/, "").split("\n");
  const call = `__magic__.writefile(__magic__.expand(${file}), ${append ? '"a"' : '"w"'},`;
  return [...before, { code: `${[call, ...content.map((text) => quoted(`${text}\n`))].join("\n")})`, line }];
}

/** One chunk for each logical line. */
function lineChunks(cell: string, first: number, place: Place): Chunk[] {
  const chunks: Chunk[] = [];
  const ends = new Map(logicalLines(cell, SPECIAL).map(({ start, end }) => [lineStart(cell, start), end]));
  for (let at = 0, line = first; at <= cell.length; ) {
    let end = lineEnd(cell, at);
    const special = SPECIAL.test(cell.slice(at, end));
    if (special) while (cell[end - 1] === "\\" && end < cell.length) end = lineEnd(cell, end + 1);
    else end = lineEnd(cell, ends.get(at) ?? at);
    const code = cell.slice(at, end);
    const count = code.split("\n").length;
    if (special) {
      chunks.push(...lineMagic(code.replaceAll("\\\n", " "), line, place));
      if (count > 1) chunks.push({ code: "\n".repeat(count - 2), line: line + 1 });
    } else chunks.push({ code, line });
    line += count;
    at = end + 1;
  }
  return chunks;
}

function lineMagic(text: string, line: number, place: Place): Chunk[] {
  const help = HELP.exec(text);
  if (help) return [{ code: `${help[1]}help(${help[2] ?? help[3]})`, line }];
  const [, indent = "", target = "", sign, rest = ""] = MAGIC.exec(text) ?? [];
  const one = (code: string) => [{ code: indent + target + code, line }];
  if (sign === "!" || sign === "!!") {
    return one(`__magic__.${target || sign === "!!" ? "capture" : "shell"}(__magic__.expand(${shellArguments(rest)}))`);
  }
  const [, name = "", argument = ""] = /^(\w+)\s*(.*)$/s.exec(rest) ?? [];
  if (sign === "%%") throw new StepgraphError("UNKNOWN_MAGIC", `%%${name} in ${place(line)} must start its cell.`);
  if (NEEDLESS.has(name)) return one(target ? "None" : "pass");
  if (COSMETIC.has(`%${name}`) && !target) {
    return [{ code: `${indent}pass`, line, warning: passedOver(`%${name}`, place(line)) }];
  }
  if (name === "pip") return one(`__magic__.pip(${quoted(argument)})`);
  if (name !== "time" && name !== "timeit") throw unknown(`%${name}`, place(line));

  const options = name === "timeit" ? timeitOptions(argument) : { runs: "", code: argument };
  const inner = MAGIC.test(options.code) ? (lineMagic(options.code, line, place)[0]?.code ?? "") : options.code;
  const code = inner.slice(0, logicalLines(inner)[0]?.end ?? 0) || "pass";
  if (name === "timeit") {
    if (isExpression(code)) return one(`__magic__.timeit(lambda: (${code})${options.runs})`);
    return timedFunction(indent, [{ code, line }], options.runs, line, line);
  }
  if (isExpression(code)) return one(`__magic__.stop(__magic__.start() or (${code}))`);
  if (!isCompound(code)) return one(`__magic__.start(); ${code.replace(/;$/, "")}; __magic__.stop()`);
  // A compound statement cannot share its line.
  return [{ code: `${indent}__magic__.start()\n${indent}${code}\n${indent}__magic__.stop()`, line, added: true }];
}

function timeitOptions(argument: string): { runs: string; code: string } {
  const [, flags = "", code = ""] = /^\s*((?:-(?:[nrp]\s*\d+|[tcqo]+)(?:\s+|$))*)(.*)$/s.exec(argument) ?? [];
  const count = (flag: string) => Number(new RegExp(`-${flag}\\s*(\\d+)`).exec(flags)?.[1] ?? 1);
  const keep = flags.includes("o") ? ", keep=True" : "";
  return { runs: (/-[nr]/.test(flags) ? `, ${count("n")}, ${count("r")}` : "") + keep, code };
}

/** What `%timeit` times runs in a function, so its assignments do not last. */
function timedFunction(indent: string, body: readonly Chunk[], runs: string, line: number, last: number): Chunk[] {
  return [
    { code: `${indent}def __timed__():`, line },
    ...body.map((chunk) => ({ ...chunk, code: chunk.code.replace(chunk.added ? /^/gm : /^(?=.)/, `${indent}    `) })),
    { code: `${indent}__magic__.timeit(__timed__${runs}); del __timed__`, line: last },
  ];
}

/** Stops the clock at the end of a cell, whose trailing expression must stay one. */
function stopAfter(chunks: readonly Chunk[], last: number): Chunk[] {
  const at = chunks.findLastIndex(({ code }) => !/^\s*(?:#|$)/.test(code));
  const chunk = chunks[at];
  const span = chunk && !/^\s/.test(chunk.code) ? pythonStatements(chunk.code).at(-1) : undefined;
  if (chunk && span) {
    const [before, code, after] = [
      chunk.code.slice(0, span.start),
      chunk.code.slice(span.start, span.end),
      chunk.code.slice(span.end),
    ];
    if (isExpression(code)) return chunks.with(at, { ...chunk, code: `${before}__magic__.stop((${code}))${after}` });
  }
  return [...chunks, { code: "__magic__.stop()", line: last }];
}

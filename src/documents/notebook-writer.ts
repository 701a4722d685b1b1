import { createHash } from "node:crypto";
import { type ArrayExpression, type Expression, type Node, parseExpressionAt } from "acorn";
import { listOutputs, mergeWidget } from "../session/outputs.js";
import type { Output, Step, StepDefinition, WidgetState } from "../session/types.js";
import { field, isObject, type Json, type Notebook } from "./json.js";
import { tagsOf } from "./markers.js";
import { lineStart, newlineOf, spliced } from "./text.js";
import type { Piece, Placed } from "./types.js";

/** A step, with its outputs if it has run. */
export type ShownStep = StepDefinition &
  Partial<Pick<Step, "stdout" | "stderr" | "repr" | "displays" | "error" | "outputs" | "widgets">>;

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** nbformat allows 64 letters, digits, `-` and `_`. The id is added to `taken`. */
export function cellId(wanted: string, taken: Set<unknown>): string {
  let id = wanted;
  while (!/^[\w-]{1,64}$/.test(id) || taken.has(id)) id = createHash("sha256").update(id).digest("hex").slice(0, 8);
  taken.add(id);
  return id;
}

export function codeCell(step: StepDefinition, text: string, id?: string): Json {
  const tags = tagsOf(step);
  const metadata = tags.length ? { tags } : {};
  return { cell_type: "code", execution_count: null, ...(id && { id }), metadata, outputs: [], source: linesOf(text) };
}

function bundle(data: Readonly<Record<string, string>>): Json {
  const entries = Object.entries(data).map(([type, content]) => {
    if (!/^application\/(.*\+)?json$/.test(type))
      return [type, /^text\/|\+xml$/.test(type) ? linesOf(content) : content];
    try {
      return [type, JSON.parse(content)];
    } catch {
      return [type, content];
    }
  });
  return Object.fromEntries(entries);
}

function nbformatOutput(output: Output, count: number): Json {
  if (output.type === "stream") return { name: output.stream, output_type: "stream", text: linesOf(output.text) };
  if (output.type === "error") {
    const { type, message, traceback } = output.error;
    return { ename: type, evalue: message, output_type: "error", traceback: traceback.trimEnd().split("\n") };
  }
  const [data, metadata] = [bundle(output.data), output.metadata ?? {}];
  if (output.type === "display") return { data, metadata, output_type: "display_data" };
  return { data, execution_count: count, metadata, output_type: "execute_result" };
}

/** The cell as Jupyter would save it after running it as its `count`th. */
export function withOutputs(cell: Json, step: ShownStep, count: number): Json {
  const outputs = (step.outputs ?? listOutputs(step)).map((output) => nbformatOutput(output, count));
  return { ...cell, execution_count: count, outputs };
}

/** A notebook's `metadata.widgets`: the state that the steps left each widget in. */
function widgetMetadata(steps: readonly ShownStep[]): Json | undefined {
  const widgets = new Map<string, WidgetState>();
  for (const [id, change] of steps.flatMap((step) => Object.entries(step.widgets ?? {}))) {
    widgets.set(id, mergeWidget(widgets.get(id), change));
  }
  const models = [...widgets].flatMap(([id, { state, buffers }]) => {
    const model = {
      model_module: state._model_module,
      model_module_version: state._model_module_version,
      model_name: state._model_name,
      state,
      ...(buffers.length > 0 && { buffers: buffers.map((buffer) => ({ ...buffer, encoding: "base64" })) }),
    };
    return "_model_name" in state ? [[id, model]] : [];
  });
  const saved = { state: Object.fromEntries(models), version_major: 2, version_minor: 0 };
  return models.length > 0 ? { "application/vnd.jupyter.widget-state+json": saved } : undefined;
}

export function notebookText(
  cells: readonly Json[],
  language: string,
  steps: readonly ShownStep[],
  own?: unknown,
): string {
  const kernelspec =
    language === "python"
      ? { display_name: "Python 3", language, name: "python3" }
      : { display_name: "JavaScript", language, name: language };
  const given = isObject(own) ? own : { kernelspec, language_info: { name: language } };
  const metadata = { ...given, widgets: widgetMetadata(steps) };
  return `${JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 5 }, null, 1)}\n`;
}

function member(object: Node | null | undefined, key: string): Expression | undefined {
  const node = object as Expression | null | undefined;
  if (node?.type !== "ObjectExpression") return undefined;
  const found = node.properties.findLast((item) => item.type === "Property" && field(item.key, "value") === key);
  return found?.type === "Property" ? found.value : undefined;
}

/** Works on the text and not on parsed JSON, which would respell numbers and escapes, and reorder keys. */
export function rewriteNotebook(text: string, notebook: Notebook, pieces: readonly Piece[], steps: readonly Placed[]) {
  const list = member(parseExpressionAt(text, 0, { ecmaVersion: "latest" }), "cells") as ArrayExpression;
  const nodes = list.elements as Expression[];
  const unit = /[\r\n]([ \t]+)"/.exec(text)?.[1] ?? "";
  const newline = unit ? newlineOf(text) : "";
  const indentAt = (at: number) => /^[ \t]*/.exec(text.slice(lineStart(text, at), at))?.[0] ?? "";
  const json = (value: unknown, indent: string) => JSON.stringify(value, null, unit).replaceAll("\n", newline + indent);
  const taken = new Set(notebook.cells.map((cell) => cell.id));
  const cellOf = (placed: Placed) => (pieces[placed.piece ?? -1]?.cell ?? 0) - 1;

  const written = (placed: Placed): string => {
    const node = nodes[cellOf(placed)];
    const source = member(node, "source");
    if (!node || !source) {
      const id = Number(notebook.nbformat_minor) >= 5 ? cellId(placed.step.id, taken) : undefined;
      return json(codeCell(placed.step, placed.text, id), unit + unit);
    }
    const value = source.type === "ArrayExpression" ? linesOf(placed.text) : placed.text;
    const same = placed.text === pieces[placed.piece ?? -1]?.text;
    const changed = same ? text.slice(source.start, source.end) : json(value, indentAt(source.start));
    return text.slice(node.start, source.start) + changed + text.slice(source.end, node.end);
  };

  const wereSteps = new Set(pieces.map((piece) => (piece.cell ?? 0) - 1));
  const slots = nodes.map((node, index) => (wereSteps.has(index) ? [] : [text.slice(node.start, node.end)]));
  // A new cell follows the step before it. One that comes first goes just above the first step that stays.
  const first = steps.find((placed) => placed.stays);
  let slot = first ? (slots[cellOf(first)] as string[]) : [];
  if (!first) slots.push(slot);
  for (const placed of steps) {
    if (placed.stays) slot = slots[cellOf(placed)] as string[];
    slot.push(written(placed));
  }
  const usual = `,${newline}${unit}${unit}`;
  const gapBefore = (index: number) => (nodes[index] ? text.slice(nodes[index - 1]?.end, nodes[index].start) : usual);
  const body = slots
    .map((cells, index) => ({ cells, index }))
    .filter(({ cells }) => cells.length > 0)
    .map(({ cells, index }, at) => (at > 0 ? gapBefore(index) : "") + cells.join(usual))
    .join("");
  const [start, end] = [nodes[0]?.start, nodes.at(-1)?.end];
  if (start !== undefined && end !== undefined) return spliced(text, [{ start, end, text: body }]);
  const filled = body && newline + unit + unit + body + newline + unit;
  return body ? spliced(text, [{ start: list.start + 1, end: list.end - 1, text: filled }]) : text;
}

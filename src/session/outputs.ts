import { toPlainText } from "../base/raw-text.js";
import type { Trace } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Secrets } from "./secrets.js";
import type { Display, Output, Reason, SessionOptions, StepError, WidgetState } from "./types.js";

/** An output, as a reference to where its content is: a stream up to an offset, or one of `displays`. */
export type OrderEntry =
  | { readonly stream: "stdout" | "stderr"; readonly end: number }
  | { readonly display: number; readonly result?: true }
  | { readonly resultText: string }
  | { readonly error: StepError };

/** What a step shows, stored beside its trace and loaded only when asked for. */
export interface Outputs {
  readonly stdout: string;
  readonly stderr: string;
  readonly repr?: string;
  readonly value?: unknown;
  readonly displays: readonly Display[];
  readonly error?: StepError;
  readonly reason?: Reason;
  /** Absent in what version 0.1 stored. */
  readonly order?: readonly OrderEntry[];
  /** The last content that the step gave to each display id, which earlier steps' displays take too. */
  readonly updates?: readonly Display[];
  readonly widgets?: Readonly<Record<string, WidgetState>>;
}

export const NO_OUTPUTS: Outputs = { stdout: "", stderr: "", displays: [] };

interface OutputParts {
  readonly store: Store;
  readonly secrets: Secrets;
  readonly settings: Pick<SessionOptions, "document">;
}

export function loadOutputs({ store, secrets, settings }: OutputParts, trace: Trace | undefined): Outputs {
  const json = trace && store.outputs(trace);
  const outputs = json ? (secrets.reveal(json) as Outputs) : NO_OUTPUTS;
  return settings.document?.rawStdout ? outputs : { ...outputs, stdout: toPlainText(outputs.stdout) };
}

/** The outputs as one list, without the updates of later steps. */
export function listOutputs(outputs: Partial<Outputs>): Output[] {
  const { stdout = "", stderr = "", displays = [], repr, error } = outputs;
  const texts = { stdout, stderr };
  const order = outputs.order ?? usualOrder(texts, displays, repr);
  const at = { stdout: 0, stderr: 0 };
  const list = order.flatMap((entry): Output[] => {
    if ("error" in entry) return [{ type: "error", error: entry.error }];
    if ("stream" in entry) {
      const text = texts[entry.stream].slice(at[entry.stream], entry.end);
      at[entry.stream] = entry.end;
      return text ? [{ type: "stream", stream: entry.stream, text }] : [];
    }
    if ("resultText" in entry) return [{ type: "result", data: { "text/plain": entry.resultText } }];
    const display = displays[entry.display];
    return display ? [{ type: entry.result ? "result" : "display", ...display }] : [];
  });
  const lacksResult = repr !== undefined && !list.some(({ type }) => type === "result");
  if (lacksResult) list.push({ type: "result", data: { "text/plain": repr } });
  return error ? [...list, { type: "error", error }] : list;
}

/** For outputs whose order was not recorded. The trailing expression's rich form is among the displays. */
function usualOrder(texts: Record<"stdout" | "stderr", string>, displays: readonly Display[], repr?: string) {
  const result = displays.findLastIndex(({ data }) => repr !== undefined && data["text/plain"] === repr);
  return [
    ...(["stdout", "stderr"] as const).map((stream) => ({ stream, end: texts[stream].length })),
    ...displays.map((_, display) => ({ display, ...(display === result && { result: true as const }) })),
  ] as OrderEntry[];
}

/** The outputs with each display replaced by the last of the `updates` that has its id. */
export function withUpdates(outputs: Outputs, updates: readonly Display[]): Outputs {
  const latest = new Map(updates.map((update) => [update.id, update]));
  return { ...outputs, displays: outputs.displays.map((display) => latest.get(display.id) ?? display) };
}

export function mergeWidget(earlier: WidgetState | undefined, later: WidgetState): WidgetState {
  const buffers = [...(earlier?.buffers ?? []), ...later.buffers];
  return {
    state: { ...earlier?.state, ...later.state },
    buffers: [...new Map(buffers.map((buffer) => [JSON.stringify(buffer.path), buffer])).values()],
  };
}

/** Text of which only the head and the tail are kept past a limit. */
export class BoundedText {
  readonly #limit: number;
  #head = "";
  #tail = "";
  #length = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Of all that was appended. */
  get length(): number {
    return this.#length;
  }

  /** Where an offset into all that was appended lies in the text that is kept. */
  offsetOf(offset: number): number {
    if (this.#length <= this.#limit || offset <= this.#head.length) return offset;
    const [tailLength, fromEnd] = [Math.floor(this.#limit / 2), this.#length - offset];
    if (fromEnd >= tailLength) return this.#head.length;
    return this.#head.length + this.#note().length + tailLength - fromEnd;
  }

  /** Returns the part of `text` that is still within the limit. */
  append(text: string): string {
    const within = text.slice(0, Math.max(0, this.#limit - this.#length));
    const room = Math.max(0, Math.ceil(this.#limit / 2) - this.#head.length);
    this.#length += text.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    if (this.#tail.length > this.#limit) this.#tail = this.#keptTail();
    return within;
  }

  toString(): string {
    if (this.#length <= this.#limit) return this.#head + this.#tail;
    return this.#head + this.#note() + this.#keptTail();
  }

  #note(): string {
    return `\n[${this.#length - this.#limit} characters left out: over limits.outputChars]\n`;
  }

  #keptTail(): string {
    return this.#tail.slice(this.#tail.length - Math.floor(this.#limit / 2));
  }
}

export function bounded(text: string, limit: number): string {
  const buffer = new BoundedText(limit);
  buffer.append(text);
  return buffer.toString();
}

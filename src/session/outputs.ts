import type { Trace } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Secrets } from "./secrets.js";
import type { Display, Reason, StepError } from "./types.js";

/** What a step shows, stored beside its trace and loaded only when asked for. */
export interface Outputs {
  readonly stdout: string;
  readonly stderr: string;
  readonly repr?: string;
  readonly value?: unknown;
  readonly displays: readonly Display[];
  readonly error?: StepError;
  readonly reason?: Reason;
}

export const NO_OUTPUTS: Outputs = { stdout: "", stderr: "", displays: [] };

export function loadOutputs(
  { store, secrets }: { readonly store: Store; readonly secrets: Secrets },
  trace: Trace | undefined,
): Outputs {
  const json = trace && store.outputs(trace);
  return json ? (secrets.reveal(json) as Outputs) : NO_OUTPUTS;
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
    const note = `[${this.#length - this.#limit} characters left out: over limits.outputChars]`;
    return `${this.#head}\n${note}\n${this.#keptTail()}`;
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

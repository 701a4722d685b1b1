import type { Notice } from "../../../runtime/protocol.js";
import { BoundedText, mergeWidget, type OrderEntry, type Outputs } from "../outputs.js";
import type { Display, WidgetState } from "../types.js";

/** Displays may take this many times `limits.outputChars`, since images are large. */
const DISPLAY_FACTOR = 16;
/** A step's outputs are stored as one JSON string, and V8's strings end at 2^29 characters. */
const MOST_DISPLAY_CHARS = 2 ** 28;

export type OutputNotice = Exclude<Notice, { kind: "started" | "finished" | "blob" | "checkpoint" }>;
export type Logged = Pick<Outputs, "stdout" | "stderr" | "displays" | "order" | "updates" | "widgets">;

const sizeOf = (value: unknown) => JSON.stringify(value).length + 100;

/** Gathers what one execution shows, as a Jupyter front end does: in order, with clearing and updates applied. */
export class OutputLog {
  /** Some displays did not fit. */
  droppedDisplays = false;
  readonly #limit: number;
  #streams: Record<"stdout" | "stderr", BoundedText>;
  #displays: Display[] = [];
  #order: OrderEntry[] = [];
  readonly #updates = new Map<string, Display>();
  readonly #widgets = new Map<string, WidgetState>();
  #displayChars = 0;
  #clearsOnNextOutput = false;

  constructor(limit: number) {
    this.#limit = limit;
    this.#streams = { stdout: new BoundedText(limit), stderr: new BoundedText(limit) };
  }

  get stdoutWasCut(): boolean {
    return this.#streams.stdout.length > this.#limit;
  }

  /** Returns the part of `text` that is within the limit. */
  write(stream: "stdout" | "stderr", text: string): string {
    if (text === "") return "";
    this.#beforeOutput();
    const within = this.#streams[stream].append(text);
    const last = this.#order.at(-1);
    if (last && "stream" in last && last.stream === stream) this.#order.pop();
    this.#order.push({ stream, end: this.#streams[stream].length });
    return within;
  }

  /** False if the display is left out. */
  show(display: Display, isResult: boolean): boolean {
    this.#beforeOutput();
    if (!this.#fits(display)) return false;
    // A result is among the displays only if there is more to it than text.
    if (isResult && display.id === undefined && Object.keys(display.data).every((type) => type === "text/plain")) {
      this.#order.push({ resultText: display.data["text/plain"] ?? "" });
      return false;
    }
    this.update(display);
    this.#order.push({ display: this.#displays.push(display) - 1, ...(isResult && { result: true }) });
    return true;
  }

  update(display: Display): void {
    if (display.id !== undefined) this.#updates.set(display.id, display);
  }

  take(notice: Exclude<OutputNotice, { kind: "output" | "display" }>): void {
    if (notice.kind === "update") this.update(notice.display);
    else if (notice.kind === "clear" && notice.wait) this.#clearsOnNextOutput = true;
    else if (notice.kind === "clear") this.#clear();
    else if (notice.kind === "widget") this.#widgets.set(notice.id, mergeWidget(this.#widgets.get(notice.id), notice));
    else if (this.#fits(notice.error)) {
      this.#beforeOutput();
      this.#order.push({ error: notice.error });
    }
  }

  result(): Logged {
    const order = this.#order.map((entry) =>
      "stream" in entry ? { ...entry, end: this.#streams[entry.stream].offsetOf(entry.end) } : entry,
    );
    const latest = (display: Display) => (display.id === undefined ? undefined : this.#updates.get(display.id));
    return {
      stdout: this.#streams.stdout.toString(),
      stderr: this.#streams.stderr.toString(),
      displays: this.#displays.map((display) => latest(display) ?? display),
      order,
      ...(this.#updates.size > 0 && { updates: [...this.#updates.values()] }),
      ...(this.#widgets.size > 0 && { widgets: Object.fromEntries(this.#widgets) }),
    };
  }

  #fits(item: unknown): boolean {
    this.#displayChars += sizeOf(item);
    const fits = this.#displayChars <= Math.min(this.#limit * DISPLAY_FACTOR, MOST_DISPLAY_CHARS);
    this.droppedDisplays ||= !fits;
    return fits;
  }

  #beforeOutput(): void {
    if (this.#clearsOnNextOutput) this.#clear();
  }

  #clear(): void {
    this.#streams = { stdout: new BoundedText(this.#limit), stderr: new BoundedText(this.#limit) };
    this.#displays = [];
    this.#order = [];
    this.#displayChars = 0;
    this.#clearsOnNextOutput = false;
  }
}

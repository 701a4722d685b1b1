import { toBytes } from "../base/raw-text.js";
import { placeOf, withFileLines } from "../documents/places.js";
import { tracebackOf } from "../report/outcome.js";
import { counted, duration, overhead } from "../report/text.js";
import { END_STEP } from "../session/execute/program-end.js";
import { fileNotices } from "../session/files/notice.js";
import { Stopwatch, type TimeSpent } from "../session/stopwatch.js";
import type { Display, RunReport, SessionEvent, Step } from "../session/types.js";
import type { FileSession } from "./file-session.js";
import { row } from "./output.js";

type Stream = "stdout" | "stderr";
export type Write = (stream: Stream, text: string) => void;

export const writeNow: Write = (stream, text) => void process[stream].write(toBytes(text));

interface Options {
  readonly outputs: boolean;
  readonly quiet: boolean;
  readonly write: Write;
}

/** Past this, what a step has printed is no longer remembered. It is more than a step's result can hold. */
const REMEMBERED_CHARS = 128 << 20;
/** A terminal cannot erase output, so a file that clears or updates its displays is shown only after it has run. */
const REWRITES_OUTPUT = /\b(?:clear_output|display_id)\b/;

const imageIn = ({ data }: Display) => Object.keys(data).find((type) => type.startsWith("image/"));
const textOf = (display: Display) =>
  imageIn(display) || !display.data["text/plain"] ? "" : `${display.data["text/plain"]}\n`;

/** A time is worth a line from here on. */
const NOTABLE_MS = 1000;
const hasOverhead = ({ restoringMs, trackingMs }: TimeSpent) => restoringMs + trackingMs >= NOTABLE_MS;

const listed = (ids: readonly string[]) =>
  ids.length > 6 ? `${counted(ids.length, "step")}, from ${ids[0]} to ${ids.at(-1)}` : ids.join(", ");

/**
 * Shows a run as it goes. Each step's output appears once and in program order, whether the step is executed,
 * replayed or reused, so that stdout is what a fresh run prints. All else goes to stderr.
 */
export class Progress {
  readonly #opened: FileSession;
  readonly #options: Options;
  readonly #ids: readonly string[];
  readonly #streams: boolean;
  readonly #positions: ReadonlyMap<string, number>;
  /** The steps before this one have been shown in full. */
  #next = 0;
  #reused: string[] = [];
  /** What has been printed for the step at `#next`, and what its present attempt has given: a step may start over. */
  #live: { printed: Record<Stream, string>; given: Record<Stream, string> } | undefined;
  #midLine = false;
  readonly #executed = new Set<string>();
  readonly #warned = new Set<string>();
  readonly #watch = new Stopwatch();

  constructor(opened: FileSession, options: Options) {
    this.#opened = opened;
    this.#options = options;
    this.#ids = [...opened.program.steps, ...(opened.options.document?.ends ? [END_STEP] : [])].map(({ id }) => id);
    this.#positions = new Map(this.#ids.map((id, index) => [id, index]));
    this.#streams = !opened.program.steps.some(({ source }) => REWRITES_OUTPUT.test(source));
  }

  readonly listener = (event: SessionEvent): void => {
    this.#watch.listener(event);
    if (event.type === "warning") this.warn(event.message);
    else if (event.type === "step-start") {
      const at = this.#positions.get(event.id) ?? 0;
      const replay = event.reason.kind === "replay";
      this.#executed.add(event.id);
      if (this.#streams) this.#showUpTo(at);
      if (at < this.#next && !replay) [this.#next, this.#live] = [at, undefined];
      if (at === this.#next && this.#streams) {
        this.#live = { printed: this.#live?.printed ?? { stdout: "", stderr: "" }, given: { stdout: "", stderr: "" } };
      }
      this.note(replay ? "replay" : "run", `${this.#named(event.id)}: ${event.reason.message}`);
    } else if (event.type === "output" && this.#positions.get(event.id) === this.#next) {
      this.#stream(event.stream, event.text);
    } else if (event.type === "display" && this.#positions.get(event.id) === this.#next && !event.result) {
      this.#stream("stdout", textOf(event.display));
    } else if (event.type === "step-end") {
      const spent = this.#watch.steps.get(event.id) as TimeSpent;
      const took = `${event.id} took ${duration(event.durationMs)}`;
      if (hasOverhead(spent)) this.note("", `${took}, plus ${overhead(spent)}`);
      else if (event.durationMs >= NOTABLE_MS) this.note("", took);
    }
  };

  finish(report: RunReport): void {
    const spent = this.#watch.total();
    this.#showUpTo(this.#positions.size);
    this.#flushReused();
    const why = (id: string) => report.reasons[id]?.message ?? "";
    for (const reason of new Set(report.blocked.map(why))) {
      this.#say(row("blocked", `${listed(report.blocked.filter((id) => why(id) === reason))}: ${reason}`));
    }
    for (const warning of report.warnings) this.warn(warning);
    for (const notice of fileNotices(report)) this.warn(notice);
    if (hasOverhead(spent)) this.note("time", `${duration(spent.codeMs)} in steps, plus ${overhead(spent)}`);
  }

  warn(message: string): void {
    if (!this.#warned.has(message)) this.#say(row("warning", message));
    this.#warned.add(message);
  }

  note(word: string, text: string): void {
    this.#flushReused();
    if (!this.#options.quiet) this.#say(row(word, text));
  }

  #named(id: string): string {
    const place = placeOf(this.#opened.document, id);
    return place ? `${id} (${place})` : id;
  }

  #showUpTo(end: number): void {
    const { session, document } = this.#opened;
    for (; this.#next < end; this.#next++) {
      const step = session.getStep(this.#ids[this.#next] as string);
      const live = this.#live;
      this.#live = undefined;
      if (step.status !== "success" && step.status !== "failed") continue;
      if (!this.#executed.has(step.id)) this.#reused.push(step.id);
      this.#showOutputs(step, live?.given);
      const traceback = withFileLines(tracebackOf(step, document), document);
      if (step.status === "failed") this.#say(row("failed", this.#named(step.id)) + traceback);
      else if (step.error) this.note("expected", `${step.error.type}: ${step.error.message}`);
    }
  }

  #showOutputs(step: Step, given: Record<Stream, string> = { stdout: "", stderr: "" }): void {
    const pieces = step.outputs.flatMap((output): [Stream, string][] => {
      if (output.type === "stream") return [[output.stream, output.text]];
      if (output.type === "error") return output.error === step.error ? [] : [["stderr", output.error.traceback]];
      return output.type === "display" ? [["stdout", textOf(output)]] : [];
    });
    // What has been streamed is the start of each stream's text, unless that was too long to keep whole.
    const shown = (stream: Stream) => {
      const whole = pieces.map(([name, text]) => (name === stream ? text : "")).join("");
      return whole.startsWith(given[stream]) ? given[stream].length : Infinity;
    };
    const skip = { stdout: shown("stdout"), stderr: shown("stderr") };
    for (const [stream, text] of pieces) {
      this.#print(stream, text.slice(skip[stream]));
      skip[stream] = Math.max(0, skip[stream] - text.length);
    }
    for (const image of step.displays.flatMap((display) => imageIn(display) ?? [])) {
      this.note("figure", `${step.id} shows an image (${image})`);
    }
    for (const output of step.outputs) {
      if (output.type === "result") this.#print("stdout", `${output.data["text/plain"] ?? ""}\n`);
    }
  }

  #stream(stream: Stream, text: string): void {
    if (!this.#live) return;
    const { printed, given } = this.#live;
    const ahead = printed[stream].length - given[stream].length;
    const already = ahead > 0 ? printed[stream].substr(given[stream].length, text.length) : "";
    if (given[stream].length < REMEMBERED_CHARS) given[stream] += text;
    const repeats = text.startsWith(already);
    this.#print(stream, repeats ? text.slice(already.length) : text);
    if (!repeats || text.length >= ahead) printed[stream] = given[stream];
  }

  #print(stream: Stream, text: string): void {
    if (text === "" || !this.#options.outputs) return;
    this.#flushReused();
    this.#options.write(stream, withFileLines(text, this.#opened.document));
    if (stream === "stderr" || process.stdout.isTTY) this.#midLine = !text.endsWith("\n");
  }

  #flushReused(): void {
    const ids = this.#reused;
    this.#reused = [];
    if (ids.length > 0) this.note("reused", listed(ids));
  }

  #say(text: string): void {
    this.#flushReused();
    this.#options.write("stderr", this.#midLine ? `\n${text}` : text);
    this.#midLine = false;
  }
}

import { placeOf } from "../documents/open.js";
import { tracebackOf } from "../report/outcome.js";
import { counted, duration } from "../report/text.js";
import type { RunReport, SessionEvent, Step } from "../session/types.js";
import type { FileSession } from "./file-session.js";
import { row } from "./output.js";

type Stream = "stdout" | "stderr";

/** A step's time is worth a line from here on. */
const NOTABLE_MS = 1000;

const listed = (ids: readonly string[]) =>
  ids.length > 6 ? `${counted(ids.length, "step")}, from ${ids[0]} to ${ids.at(-1)}` : ids.join(", ");

/**
 * Shows a run as it goes. Each step's output appears once and in program order, whether the step is executed,
 * replayed or reused, so that stdout is what a fresh run prints. All else goes to stderr.
 */
export class Progress {
  readonly #opened: FileSession;
  readonly #options: { readonly outputs: boolean; readonly quiet: boolean };
  readonly #positions: ReadonlyMap<string, number>;
  /** The steps before this one have been shown in full. */
  #next = 0;
  #reused: string[] = [];
  /** What has been printed for the step at `#next`, and what its present attempt has given: a step may start over. */
  #live: { printed: Record<Stream, string>; given: Record<Stream, string> } | undefined;
  #midLine = false;
  readonly #warned = new Set<string>();

  constructor(opened: FileSession, options: { readonly outputs: boolean; readonly quiet: boolean }) {
    this.#opened = opened;
    this.#options = options;
    this.#positions = new Map(opened.program.steps.map(({ id }, index) => [id, index]));
  }

  readonly listener = (event: SessionEvent): void => {
    if (event.type === "warning") this.warn(event.message);
    else if (event.type === "step-start") {
      const at = this.#positions.get(event.id) ?? 0;
      const replay = event.reason.kind === "replay";
      this.#showUpTo(at);
      if (at < this.#next && !replay) [this.#next, this.#live] = [at, undefined];
      if (at === this.#next) {
        this.#live = { printed: this.#live?.printed ?? { stdout: "", stderr: "" }, given: { stdout: "", stderr: "" } };
      }
      this.note(replay ? "replay" : "run", `${this.#named(event.id)}: ${event.reason.message}`);
    } else if (event.type === "output" && this.#positions.get(event.id) === this.#next) {
      this.#stream(event.stream, event.text);
    } else if (event.type === "step-end" && event.durationMs >= NOTABLE_MS) {
      this.note("", `${event.id} took ${duration(event.durationMs)}`);
    }
  };

  finish(report: RunReport): void {
    this.#showUpTo(this.#positions.size);
    this.#flushReused();
    const why = (id: string) => report.reasons[id]?.message ?? "";
    for (const reason of new Set(report.blocked.map(why))) {
      this.#say(row("blocked", `${listed(report.blocked.filter((id) => why(id) === reason))}: ${reason}`));
    }
    for (const warning of report.warnings) this.warn(warning);
    for (const { message } of report.displacedFiles) this.warn(message);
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
    const { session, program, document } = this.#opened;
    for (; this.#next < end; this.#next++) {
      const step = session.getStep(program.steps[this.#next]?.id as string);
      const live = this.#live;
      this.#live = undefined;
      if (step.status !== "success" && step.status !== "failed") continue;
      if (!live) this.#reused.push(step.id);
      this.#showOutputs(step, live?.given);
      if (step.status === "failed") this.#say(row("failed", this.#named(step.id)) + tracebackOf(step, document));
      else if (step.error) this.note("expected", `${step.error.type}: ${step.error.message}`);
    }
  }

  #showOutputs(step: Step, given: Record<Stream, string> = { stdout: "", stderr: "" }): void {
    // Of a very long output only the head is streamed, and the tail comes with the result.
    for (const stream of ["stdout", "stderr"] as const) {
      if (step[stream].startsWith(given[stream])) this.#print(stream, step[stream].slice(given[stream].length));
    }
    for (const { data } of step.displays) {
      const [text, image] = [data["text/plain"], Object.keys(data).find((type) => type.startsWith("image/"))];
      if (image) this.note("figure", `${step.id} shows an image (${image})`);
      else if (text !== undefined && text !== step.repr) this.#print("stdout", `${text}\n`);
    }
    if (step.repr !== undefined) this.#print("stdout", `${step.repr}\n`);
  }

  #stream(stream: Stream, text: string): void {
    if (!this.#live) return;
    const { printed, given } = this.#live;
    const ahead = printed[stream].length - given[stream].length;
    const already = ahead > 0 ? printed[stream].substr(given[stream].length, text.length) : "";
    given[stream] += text;
    const repeats = text.startsWith(already);
    this.#print(stream, repeats ? text.slice(already.length) : text);
    if (!repeats || text.length >= ahead) printed[stream] = given[stream];
  }

  #print(stream: Stream, text: string): void {
    if (text === "" || !this.#options.outputs) return;
    this.#flushReused();
    process[stream].write(text);
    if (stream === "stderr" || process.stdout.isTTY) this.#midLine = !text.endsWith("\n");
  }

  #flushReused(): void {
    const ids = this.#reused;
    this.#reused = [];
    if (ids.length > 0) this.note("reused", listed(ids));
  }

  #say(text: string): void {
    this.#flushReused();
    process.stderr.write(this.#midLine ? `\n${text}` : text);
    this.#midLine = false;
  }
}

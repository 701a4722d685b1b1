import type { Session } from "../../session/session.js";
import type { RunReport, SessionEvent, Step } from "../../session/types.js";
import { outputText, statusText } from "../step-text.js";
import { digest } from "../text.js";
import type { CallNotes, ToolContext } from "../tool.js";

export const resultDigest = (step: Step): string =>
  digest([statusText(step), outputText(step, Infinity), step.displays, step.error?.message]).slice(0, 10);

/** Fingerprints of the results of the step at `index` and of those after it. None for an index below 0. */
export const resultsFrom = (session: Session, index: number): [id: string, result: string][] =>
  (index < 0 ? [] : session.definitions().slice(index)).map(({ id }) => [id, resultDigest(session.getStep(id))]);

/** Makes the runs of one call, and keeps track of what executed in them, also across a crash. */
export class RunWatch {
  readonly reports: RunReport[] = [];
  readonly #session: Session;
  readonly #context: ToolContext;
  readonly #notes: CallNotes;
  /** The steps that executed, each with whether it only rebuilt state. */
  readonly #started: Map<string, boolean>;

  constructor(session: Session, context: ToolContext, notes: CallNotes) {
    this.#session = session;
    this.#context = context;
    this.#notes = notes;
    this.#started = new Map(notes.get<[string, boolean][]>("started"));
  }

  get report(): RunReport {
    return this.reports.at(-1) as RunReport;
  }

  get executed(): string[] {
    return [...this.#started.keys()];
  }

  /** Whether the step executed for a new result, and not only to rebuild state. */
  ran(id: string): boolean {
    return this.#started.get(id) === false;
  }

  /** Those that are in the program. */
  executedSteps(): Step[] {
    const ids = this.#session.definitions().map(({ id }) => id);
    return ids.filter((id) => this.#started.has(id)).map((id) => this.#session.getStep(id));
  }

  /** `asked` steps are not held. `forced` executes whatever its state, unless it already has in this call. */
  async run(asked: readonly string[], forced?: string): Promise<RunReport> {
    const { signal } = this.#context;
    const force = forced !== undefined && !this.#notes.get("ended") ? [forced] : [];
    const report = await this.listening(
      () => this.#session.run({ signal, retryFailed: false, force, asked }),
      asked[0],
    );
    this.reports.push(report);
    return report;
  }

  async listening<T>(work: () => Promise<T>, target?: string): Promise<T> {
    const stopListening = this.#session.on((event) => this.#hear(event, target));
    return work().finally(stopListening);
  }

  /** The step is about to be tried anew. */
  restart(id: string): void {
    this.#started.delete(id);
    this.#notes.set("ended", false);
  }

  saveCounts(): void {
    const runnable = new Set(
      this.reports.flatMap(({ reused, executed, failed }) => [...reused, ...executed, ...failed]),
    );
    this.#notes.set("executions", { actual: this.#started.size, withRestarts: runnable.size });
  }

  #hear(event: SessionEvent, target: string | undefined): void {
    const { signal, onProgress } = this.#context;
    if (event.type === "step-start") onProgress?.(`Step ${event.id} is running.`);
    if (event.type === "output") onProgress?.(event.text);
    if (event.type === "step-start" && !this.ran(event.id)) {
      this.#notes.set("started", [...this.#started.set(event.id, event.reason.kind === "replay")]);
    }
    if (event.type === "step-end" && event.id === target && !signal?.aborted) this.#notes.set("ended", true);
  }
}

// Runs several files so that one that reads another's output comes after it. That is known from their last runs.
// Where a run shows something new, the reader runs again, which executes only the steps that read the output.
import { type FileUse, outsideChanges, readsFrom, stepsReading, writeSameFile } from "./file-use.js";

/** A file that is `missing-input` failed for want of a file, which another may yet write. */
export type Ending = "ok" | "failed" | "missing-input";

interface Ended {
  readonly ending: Ending;
  readonly executed: readonly string[];
}

export interface ScheduleOptions {
  readonly jobs: number;
  /** After a failure, start no other file, none that reads the failed one's output, or all. */
  readonly afterFailure: "stop" | "skip-readers" | "go-on";
  readonly signal: AbortSignal;
  use(name: string): FileUse;
  /** Hears which file is likely to start next. */
  expect?(name: string): unknown;
  /** A file that runs again gets the steps that must execute, since they ran while their input was being written. */
  run(name: string, again?: { readonly force: readonly string[] }): Promise<Ended>;
}

interface Job {
  readonly name: string;
  use: FileUse;
  runs: number;
  last?: Ended & { startedAt: number; endedAt: number };
}

export class Schedule {
  readonly #jobs: readonly Job[];
  readonly #options: ScheduleOptions;
  readonly #waiting: Set<Job>;
  readonly #running = new Map<Job, Promise<void>>();
  #error: { cause: unknown } | undefined;

  constructor(names: readonly string[], options: ScheduleOptions) {
    this.#options = options;
    this.#jobs = names.map((name) => ({ name, use: options.use(name), runs: 0 }));
    this.#waiting = new Set(this.#jobs);
  }

  /** Resolves to the names, with each file after those that it reads from, and otherwise as given. */
  async complete(): Promise<string[]> {
    for (;;) {
      for (let job = this.#next(); job; job = this.#next()) this.#start(job);
      if (this.#running.size === 0) break;
      const [upcoming] = this.#waiting;
      if (upcoming) this.#options.expect?.(upcoming.name);
      await Promise.race(this.#running.values());
      for (const job of this.#jobs) if (!this.#running.has(job) && this.#ranTooEarly(job)) this.#waiting.add(job);
    }
    if (this.#error) throw this.#error.cause;
    const ordered = new Set<Job>();
    while (ordered.size < this.#jobs.length) {
      const left = this.#jobs.filter((job) => !ordered.has(job));
      ordered.add(left.find((job) => !left.some((other) => this.#follows(job, other))) ?? (left[0] as Job));
    }
    return Array.from(ordered, ({ name }) => name);
  }

  #next(): Job | undefined {
    const { jobs, signal, afterFailure } = this.#options;
    if (this.#running.size >= jobs || signal.aborted || this.#error) return undefined;
    const failed = this.#jobs.filter((job) => job.last && job.last.ending !== "ok" && !this.#isUnfinished(job));
    if (afterFailure === "stop" && failed.some(({ last }) => last?.ending === "failed")) return undefined;
    const mayRun = (job: Job) => afterFailure === "go-on" || !failed.some((other) => this.#needs(job, other));
    const waiting = this.#jobs.filter((job) => this.#waiting.has(job) && mayRun(job));
    const ahead = [...waiting, ...this.#running.keys()];
    const free = waiting.find((job) => !ahead.some((other) => this.#follows(job, other)));
    // Files that wait for each other run in the order given.
    return free ?? (this.#running.size === 0 ? waiting[0] : undefined);
  }

  #isUnfinished(job: Job): boolean {
    return this.#waiting.has(job) || this.#running.has(job);
  }

  #start(job: Job): void {
    const run = async () => {
      const startedAt = Date.now();
      const result = await this.#options.run(job.name, job.runs++ > 0 ? { force: this.#racedSteps(job) } : undefined);
      job.last = { ...result, startedAt, endedAt: Date.now() };
      job.use = this.#options.use(job.name);
    };
    this.#waiting.delete(job);
    const running = run().catch((cause) => {
      this.#error ??= { cause };
    });
    this.#running.set(
      job,
      running.finally(() => this.#running.delete(job)),
    );
  }

  #racedSteps({ last, use }: Job): string[] {
    const beside = this.#jobs.filter(
      (other) => last && other.last && other.last.startedAt < last.endedAt && other.last.endedAt >= last.startedAt,
    );
    const readers = beside.flatMap((other) => (readsFrom(use, other.use) ? stepsReading(use, other.use) : []));
    return last?.executed.filter((id) => readers.includes(id)) ?? [];
  }

  /**
   * Whether `job` must run after `other`, ignoring chains through other files. Two that write one path keep the order
   * given.
   */
  #follows(job: Job, other: Job): boolean {
    if (job === other) return false;
    if (writeSameFile(job.use, other.use)) return this.#jobs.indexOf(other) < this.#jobs.indexOf(job);
    return readsFrom(job.use, other.use);
  }

  /** Like `#follows`, but also through other files. */
  #needs(job: Job, other: Job): boolean {
    const found = new Set([job]);
    for (const one of found) for (const earlier of this.#jobs) if (this.#follows(one, earlier)) found.add(earlier);
    return job !== other && found.has(other);
  }

  /** Whether another file may have changed its input since it started. In a circle, no order would be right. */
  #ranTooEarly(job: Job): boolean {
    const { last, use } = job;
    if (!last || job.runs >= this.#jobs.length) return false;
    return this.#jobs.some((other) => {
      if (other === job || !other.last || other.last.endedAt <= last.startedAt) return false;
      if (readsFrom(use, other.use)) return !this.#needs(other, job);
      if (other.last.executed.length === 0 || !other.use.mayWriteOutside) return false;
      // A file that changed during the job may have been written by the job itself, if that writes outside the
      // workspace.
      const since = Math.max(other.last.startedAt, use.mayWriteOutside ? last.endedAt : last.startedAt);
      const wroteOnce = job.runs === 1 || !use.mayWriteOutside;
      return wroteOnce && outsideChanges(use).some((time) => time > since);
    });
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, StepgraphError } from "../../base/errors.js";
import { digest } from "../codec.js";
import { checkNumbers, quote } from "../errors.js";
import type { BrokerOptions, Job } from "./types.js";

export type Settings = Required<BrokerOptions>;

export function settingsOf(options: BrokerOptions): Settings {
  const { prefix = "stepgraph", connectTimeoutMs = 10_000, stalledMs = 30_000, maxMessageBytes = 2 ** 24 } = options;
  checkNumbers(1, { connectTimeoutMs, stalledMs, maxMessageBytes });
  if (!/^[\w.-]{1,100}$/.test(prefix)) {
    throw new StepgraphError("BAD_ARGUMENT", `A prefix takes letters, digits, "_", "." and "-", not ${quote(prefix)}.`);
  }
  return { prefix, connectTimeoutMs, stalledMs, maxMessageBytes };
}

/** A name that every broker accepts, and that no other workflow's name leads to. */
export function queueName(workflow: string): string {
  if (/^[a-z\d-]{1,60}$/i.test(workflow)) return workflow;
  return `${workflow.replace(/[^a-z\d]+/gi, "-").slice(0, 60)}-${digest(workflow)}`;
}

/** Imports optional peer dependencies. */
export async function loadClient<T>(packages: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    if ((cause as { code?: string }).code !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new StepgraphError("MISSING_PACKAGE", `This transport needs: npm install ${packages}`, { cause });
  }
}

/** Clients wrap the error that says what happened, often several times. */
function rootCause(error: unknown): string {
  const inner = error instanceof Error && ((error as AggregateError).errors?.at(-1) ?? error.cause);
  return inner ? rootCause(inner) : messageOf(error);
}

export function unreachable(broker: string, cause: unknown): StepgraphError {
  if (cause instanceof StepgraphError && cause.code !== "TIMEOUT") return cause;
  return new StepgraphError("BROKER_UNREACHABLE", `Cannot reach ${broker}: ${rootCause(cause)}`, { cause });
}

/** For where no queue does the retrying. Gives the last attempt's result. */
export async function withRetries<T extends { readonly failed: boolean }>(
  { retries, retryDelayMs }: Pick<Job, "retries" | "retryDelayMs">,
  signal: AbortSignal,
  attempt: (number: number) => Promise<T>,
): Promise<T> {
  for (let number = 1; ; number++) {
    const result = await attempt(number);
    if (!result.failed || number > retries) return result;
    await sleep(Math.min(retryDelayMs * 2 ** (number - 1), 2 ** 31 - 1), null, { signal }).catch(() => {});
    if (signal.aborted) return result;
  }
}

/** The jobs whose replies a caller waits for. */
export class PendingJobs {
  readonly #jobs = new Map<string, { job: Job; resolve(body: string): void; reject(error: unknown): void }>();

  /** Calls `withdraw` if the signal aborts first. */
  wait(job: Job, signal: AbortSignal, withdraw: () => void): Promise<string> {
    const abort = () => {
      withdraw();
      this.reject(job.id, signal.reason);
    };
    return new Promise<string>((resolve, reject) => {
      this.#jobs.set(job.id, { job, resolve, reject });
      signal.addEventListener("abort", abort);
    }).finally(() => signal.removeEventListener("abort", abort));
  }

  has(id: string): boolean {
    return this.#jobs.has(id);
  }

  jobs(): Job[] {
    return [...this.#jobs.values()].map(({ job }) => job);
  }

  /** Only the first reply counts, which is what turns deliveries at least once into exactly one result. */
  resolve(id: string, body: string): void {
    this.#jobs.get(id)?.resolve(body);
    this.#jobs.delete(id);
  }

  reject(id: string, error: unknown): void {
    this.#jobs.get(id)?.reject(error);
    this.#jobs.delete(id);
  }

  rejectAll(error: unknown): void {
    for (const id of this.#jobs.keys()) this.reject(id, error);
  }
}

/** Requests that nobody waits for, which closing gives a while to get through. */
export class BackgroundRequests {
  readonly #open = new Set<Promise<unknown>>();

  add(request: Promise<unknown>): void {
    const settled = request.catch(() => {}).finally(() => this.#open.delete(settled));
    this.#open.add(settled);
  }

  async finish(timeoutMs: number): Promise<void> {
    await waitAtMost(timeoutMs, Promise.all(this.#open));
  }
}

/** Waits for tidying up that a dead broker would hold up for ever, and ignores its failure. */
export async function waitAtMost(timeoutMs: number, work: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([work, sleep(timeoutMs, null, timer)]).catch(() => {});
  timer.abort();
}

/** Why a worker's node is aborted. */
export const withdrawn = () => new StepgraphError("CANCELLED", "The caller withdrew the job.");

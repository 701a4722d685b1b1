/**
 * Rejects with the signal's reason as soon as it aborts, whether or not the work heeds it.
 * Work given as a function is not started if the signal has aborted already.
 */
export function untilAborted<T>(
  work: Promise<T> | (() => T | Promise<T>),
  signal: AbortSignal | undefined,
): Promise<T> {
  const start = async () => {
    if (typeof work !== "function") return work;
    signal?.throwIfAborted();
    return work();
  };
  if (!signal) return start();
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    start()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Lets a fixed number of jobs run at once, and the others in the order of asking. */
export class Semaphore {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  /** The signal ends only the wait. A job that has started must heed it for itself. */
  async use<T>(job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#wait(signal);
    try {
      return await job();
    } finally {
      this.#release();
    }
  }

  async #wait(signal: AbortSignal | undefined): Promise<void> {
    let grant = () => {};
    const granted = new Promise<void>((resolve) => (grant = resolve));
    this.#waiting.add(grant);
    await untilAborted(granted, signal).catch((error: unknown) => {
      // A permit that was granted just as the signal aborted goes to the next in line.
      if (!this.#waiting.delete(grant)) this.#release();
      throw error;
    });
  }

  #release(): void {
    const [next] = this.#waiting;
    if (!next) this.#free++;
    else if (this.#waiting.delete(next)) next();
  }
}

/** Runs the jobs that share a key one after another, in the order of asking. */
export class Queues<Key> {
  readonly #tails = new Map<Key, Promise<unknown>>();

  /** The signal ends only the wait. A job that has started must heed it for itself. */
  run<T>(key: Key, job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const before = this.#tails.get(key);
    const result = (before ? untilAborted(before, signal) : Promise.resolve()).then(job);
    const tail = Promise.allSettled([before, result]).then(() => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
    });
    this.#tails.set(key, tail);
    return result;
  }
}

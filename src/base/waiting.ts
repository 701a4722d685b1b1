/** Rejects with the signal's reason as soon as it aborts, whether or not the work heeds it. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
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

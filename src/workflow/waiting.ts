import { setMaxListeners } from "node:events";
import { StepgraphError } from "../base/errors.js";

/** Settles as `work` does, or rejects with the signal's reason without waiting for it. */
export function unlessAborted<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    (async () => work())()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Gives `work` a controller that aborts with `parent`, and with a `TIMEOUT` error that names `what`. */
export async function within<T>(
  { parent, timeoutMs, what }: { parent?: AbortSignal; timeoutMs?: number; what?: string },
  work: (controller: AbortController) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  // Every branch that runs side by side listens.
  setMaxListeners(0, controller.signal);
  const follow = () => controller.abort(parent?.reason);
  if (parent?.aborted) follow();
  parent?.addEventListener("abort", follow);
  const expire = () => controller.abort(new StepgraphError("TIMEOUT", `${what} timed out after ${timeoutMs} ms.`));
  const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
  try {
    return await work(controller);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener("abort", follow);
  }
}

/** Lets a fixed number of callers work at once, and the others in the order in which they came. */
export class Slots {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.add(resolve));
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) this.#waiting.delete(next);
      else this.#free++;
      next?.();
    }
  }
}

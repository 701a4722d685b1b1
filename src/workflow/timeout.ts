import { setMaxListeners } from "node:events";
import { StepgraphError } from "../base/errors.js";

/** Gives `work` a controller that aborts with `parent`, and with a `TIMEOUT` error that names `what`. */
export async function withTimeout<T>(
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

// Work that a step starts and does not wait for. It gets a short time to end, and is cancelled after that, since
// whatever it did later would belong to no step.
import { performance } from "node:perf_hooks";
import process from "node:process";
import timers from "node:timers";
import promises from "node:timers/promises";
import type { Access } from "../state/access.js";
import { GLOBAL } from "./globals.js";
import { type HookState, intercept, type StateTracker } from "./hook-state.js";

const { setImmediate, setTimeout, clearImmediate, clearTimeout } = timers;
const { getActiveResourcesInfo } = process;
const now = performance.now.bind(performance);
const RealPromise = Promise;

/** How long file operations, and each timer that a held promise may be waiting for, are waited for. */
const PATIENCE_MS = 10_000;
const POLL_MS = 2;
const HANDLES = "state:servers and child processes";
const REQUEST = /Req|(Write|Connect|Shutdown|Query)Wrap$/;
const HANDLE = /^(TCP|UDP|Pipe|Process|FSEvent|StatWatcher)/;
const CHILD = /^Process/;

interface Timer {
  readonly delay: number;
  readonly repeats: boolean;
  due: number;
  isPending(): boolean;
  cancel(): void;
}

export const nextTurn = (): Promise<void> => new RealPromise((resolve) => void setImmediate(resolve));

const count = (pattern: RegExp): number => getActiveResourcesInfo().filter((name) => pattern.test(name)).length;
const isDestroyed = (handle: unknown): boolean => (handle as { _destroyed?: boolean })._destroyed === true;

export interface Wait {
  readonly graceMs: number;
  /** The values of the step's variables. A timer among them is meant to be cleared later. */
  readonly held: ReadonlySet<unknown>;
  /** Whether a promise that the step keeps is unsettled. */
  hasUnsettled(): boolean;
  isOver(): boolean;
}

export class Background implements StateTracker {
  readonly #hookState: HookState;
  readonly #timers = new Map<unknown, Timer>();
  readonly #ownHandles = count(HANDLE);
  #before = { handles: 0, children: 0 };
  #tracked = 0;

  constructor(hookState: HookState) {
    this.#hookState = hookState;
    for (const name of ["setTimeout", "setInterval", "setImmediate"] as const) {
      intercept(timers, name, ([callback, ...rest], invoke) => {
        if (!hookState.access || typeof callback !== "function") return invoke();
        const delay = name === "setImmediate" ? 0 : Number(rest[0]) || 0;
        const fire = (...args: unknown[]): void => {
          timer.due = now() + delay;
          hookState.channel.interruptible(() => callback.apply(handle, args));
        };
        const handle = invoke([fire, ...rest]) as NodeJS.Timeout;
        const timer = this.#track(handle, {
          delay,
          repeats: name === "setInterval",
          isPending: () => !isDestroyed(handle) && handle.hasRef(),
          cancel: () => (name === "setImmediate" ? clearImmediate(handle as never) : clearTimeout(handle)),
        });
        return handle;
      });
      Object.assign(GLOBAL, { [name]: timers[name] });
    }
    intercept(promises, "setTimeout", ([delay], invoke) => this.#guard(invoke(), delay, false));
    intercept(promises, "setImmediate", (_, invoke) => this.#guard(invoke(), 0, false));
    intercept(promises, "setInterval", ([delay], invoke) => {
      const ticks = invoke() as object;
      intercept(ticks, "next", (_, next) => this.#guard(next(), delay, true));
      return ticks;
    });
  }

  begin(): void {
    this.#before = { handles: count(HANDLE), children: count(CHILD) };
  }

  /** Waits for the step's timers and I/O. */
  async wait({ graceMs, held, hasUnsettled, isOver }: Wait): Promise<void> {
    const start = now();
    const isBusy = (): boolean => {
      const waited = now() - start;
      const isAwaited = hasUnsettled();
      for (const [handle, { delay, due, repeats, isPending }] of this.#timers) {
        if (!isPending()) continue;
        if (waited <= graceMs && due <= start + graceMs && !held.has(handle)) return true;
        if (isAwaited && delay <= PATIENCE_MS && (!repeats || waited < PATIENCE_MS)) return true;
      }
      if ((isAwaited || waited < PATIENCE_MS) && count(REQUEST) > 0) return true;
      if (isAwaited) return waited < PATIENCE_MS && count(HANDLE) > this.#before.handles;
      return waited < graceMs && count(CHILD) > this.#before.children;
    };
    await nextTurn();
    while (!isOver() && this.#hookState.hook(isBusy)) await new RealPromise((resolve) => setTimeout(resolve, POLL_MS));
  }

  /** Gives the number of timers that would have kept Node running. */
  cancel(): number {
    return this.#hookState.aside(() => {
      const all = [...this.#timers.values()];
      const pending = all.filter((timer) => timer.isPending());
      for (const timer of all) timer.cancel();
      this.#timers.clear();
      return pending.length;
    });
  }

  end(access: Access): void {
    this.cancel();
    if (count(REQUEST) > 0) this.#hookState.spoiled = "a step left I/O under way";
    if (count(HANDLE) <= this.#before.handles) return;
    const why = "a step left a server, a connection or a child process running";
    // A weak reference cannot be seen into, so the step's values are rebuilt by replay.
    const value = new WeakRef(this);
    this.#hookState.cannotUndo(HANDLES, value, why, () => count(HANDLE) > this.#ownHandles);
    access.read(HANDLES);
    access.writes.set(HANDLES, { tag: "handles", value });
  }

  #track(handle: unknown, timer: Omit<Timer, "due">): Timer {
    const tracked = { ...timer, due: now() + timer.delay };
    // A long run of timers must not pile up.
    if (++this.#tracked % 4096 === 0) {
      for (const key of this.#timers.keys()) if (isDestroyed(key)) this.#timers.delete(key);
    }
    this.#hookState.aside(() => this.#timers.set(handle, tracked));
    return tracked;
  }

  /** The same promise, except that it never settles once cancelled. */
  #guard(promise: unknown, delay: unknown, repeats: boolean): unknown {
    if (!this.#hookState.access) return promise;
    const key = {};
    this.#track(key, { delay: Number(delay) || 0, repeats, isPending: () => true, cancel: () => {} });
    return new RealPromise((resolve, reject) => {
      const unlessCancelled = (settle: (value: unknown) => void) => (value: unknown) => {
        if (this.#timers.delete(key)) settle(value);
      };
      (promise as Promise<unknown>).then(unlessCancelled(resolve), unlessCancelled(reject));
    });
  }
}

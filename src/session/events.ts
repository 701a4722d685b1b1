import type { SessionEvent } from "./types.js";

/** What a session tells its listeners, and the warnings that wait for the next report. */
export class Events {
  readonly #listeners = new Set<(event: SessionEvent) => void>();
  readonly #given = new Set<string>();
  readonly #watchers = new Set<(event: SessionEvent) => void>();
  /** Events that have not been sent yet, each run of them behind what it waits for. */
  readonly #held: { isDue: boolean; readonly events: SessionEvent[] }[] = [];
  #warnings: string[] = [];
  #executing: string | undefined;

  /** The step whose code is running. */
  get executing(): string | undefined {
    return this.#executing;
  }

  /** Returns the function that stops listening. */
  on(listener: (event: SessionEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  emit(event: SessionEvent): void {
    if (event.type === "step-start") this.#executing = event.id;
    for (const watcher of this.#watchers) watcher(event);
    const last = this.#held.at(-1);
    if (last) last.events.push(event);
    else this.#send(event);
  }

  /** Like `on`, but it hears of each event when that happens, even while events are held. */
  watch(watcher: (event: SessionEvent) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** The events from now on keep their order, and are sent once `ready` has resolved. */
  holdUntil(ready: Promise<void>): void {
    const run = { isDue: false, events: [] };
    this.#held.push(run);
    void ready.then(() => {
      run.isDue = true;
      for (let first = this.#held[0]; first?.isDue; first = this.#held[0]) {
        for (const event of first.events) this.#send(event);
        this.#held.shift();
      }
    });
  }

  #send(event: SessionEvent): void {
    for (const listener of this.#listeners) {
      try {
        listener(event);
      } catch (error) {
        // A listener's fault must not leave a step half recorded.
        this.#warnings.push(`A listener threw: ${String(error)}`);
      }
    }
  }

  /** The kernel has answered. No event says so, since the step may yet have to start again. */
  executionEnded(): void {
    this.#executing = undefined;
  }

  warn(message: string): void {
    if (this.#warnings.includes(message)) return;
    this.#warnings.push(message);
    this.emit({ type: "warning", message });
  }

  /** For the whole session, and not once in each report. */
  warnOnce(message: string): void {
    if (!this.#given.has(message)) this.warn(message);
    this.#given.add(message);
  }

  takeWarnings(): string[] {
    const warnings = this.#warnings;
    this.#warnings = [];
    return warnings;
  }
}

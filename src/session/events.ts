import type { SessionEvent } from "./types.js";

/** What a session tells its listeners, and the warnings that wait for the next report. */
export class Events {
  readonly #listeners = new Set<(event: SessionEvent) => void>();
  readonly #given = new Set<string>();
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

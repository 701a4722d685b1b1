import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";

/** The paths of a batch with this prefix were only opened in a way that allows writing. */
const MAYBE = "maybe:";
/** Release 0.1.0 journalled the whole workspace under this key, without knowing what the step would write. */
const WHOLE_WORKSPACE = "below:.";

const BEAT_MS = 1000;
/** No step outlives its host's last beat by this much. */
const AFTERLIFE_MS = 10_000;

/** The paths that the running step is about to change, with what they held, so that even a crash can be undone. */
export class Journal {
  readonly before = new Map<string, Version>();
  /** Those that it was seen to write, and not merely to open. */
  readonly sure = new Set<string>();
  readonly #store: Store;
  #batches = 0;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  get isEmpty(): boolean {
    return this.#batches === 0;
  }

  /**
   * Loads the journal of a step that crashed. Returns the latest time at which it can have been running, and the paths
   * whose changes cannot be attributed to it.
   */
  load(): { deadBy: number; unattributed: (readonly [string, Version])[] } {
    const unattributed: (readonly [string, Version])[] = [];
    for (const [key, batch] of this.#store.journal.all()) {
      this.#batches++;
      if (key === WHOLE_WORKSPACE) unattributed.push(...batch);
      else this.#note(batch, !key.startsWith(MAYBE));
    }
    return { deadBy: this.#store.lastBeatMs + AFTERLIFE_MS, unattributed };
  }

  /** `look` gives what a path holds, and saves it. It is not asked twice about one path. */
  add(files: readonly string[], sure: boolean, look: (file: string) => Version): void {
    const news = files.filter((file) => !this.before.has(file) || (sure && !this.sure.has(file)));
    if (news.length === 0) return;
    if (this.isEmpty) this.#store.reserveRoom();
    const batch = this.#store.transaction(() => {
      const batch = news.map((file) => [file, this.before.get(file) ?? look(file)] as const);
      this.#store.journal.set(`${sure ? "" : MAYBE}${this.#batches++}`, batch);
      return batch;
    });
    this.#note(batch, sure);
    if (this.#heartbeat) return;
    this.#store.beat();
    this.#heartbeat = setInterval(() => this.#store.beat(), BEAT_MS).unref();
  }

  clear(): void {
    if (!this.isEmpty) this.#store.withRoom(() => this.#store.journal.clear());
  }

  dispose(): void {
    clearInterval(this.#heartbeat);
  }

  #note(batch: readonly (readonly [string, Version])[], sure: boolean): void {
    for (const [file, version] of batch) {
      this.before.set(file, version);
      if (sure) this.sure.add(file);
    }
  }
}

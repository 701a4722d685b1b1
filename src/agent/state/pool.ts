import { messageOf } from "../../base/errors.js";
import { Queues, Semaphore } from "../../base/waiting.js";
import type { Session } from "../../session/session.js";
import { mayHaveBackgroundWork } from "../../tools/steps/background.js";

interface Slot {
  readonly session: Promise<Session>;
  busy: boolean;
  /** A step may have left a server or a process running, which would end with the kernel. */
  hasBackgroundWork?: boolean;
  timer?: NodeJS.Timeout;
}

/** Node runs a timer with a longer delay at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * At most `size` open sessions, each lent for one job at a time. A run holds none while its model thinks,
 * so any number of conversations go forward together. A session with background work is closed only to make room,
 * and only if all idle ones have some; the step tools then tell its model.
 */
export class SessionPool {
  readonly #size: number;
  readonly #idleMs: number;
  /** The least recently used comes first. */
  readonly #slots = new Map<string, Slot>();
  readonly #turns = new Queues<string>();
  readonly #permits: Semaphore;
  #closing: Promise<unknown> = Promise.resolve();

  constructor(size: number, idleMs: number) {
    this.#size = size;
    this.#permits = new Semaphore(size);
    this.#idleMs = idleMs;
  }

  use<T>(key: string, open: () => Promise<Session>, job: (session: Session) => Promise<T>, signal?: AbortSignal) {
    const lend = async () => {
      const slot = this.#slots.get(key) ?? this.#open(open);
      clearTimeout(slot.timer);
      slot.busy = true;
      this.#slots.delete(key);
      this.#slots.set(key, slot);
      try {
        const session = await slot.session.catch((error: unknown) => {
          this.#slots.delete(key);
          throw error;
        });
        return await job(session).finally(() => {
          slot.hasBackgroundWork = mayHaveBackgroundWork(session);
        });
      } finally {
        slot.busy = false;
        if (this.#slots.has(key) && !slot.hasBackgroundWork && this.#idleMs <= LONGEST_TIMER_MS) {
          slot.timer = setTimeout(() => this.#shut(key), this.#idleMs).unref();
        }
      }
    };
    return this.#turns.run(key, () => this.#permits.use(lend, signal), signal);
  }

  /** Closes a key's session once its jobs are done. */
  evict(key: string): Promise<unknown> {
    return this.#turns.run(key, () => this.#shut(key));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#slots.keys()].map((key) => this.evict(key)));
    await this.#closing;
  }

  #open(open: () => Promise<Session>): Slot {
    // The caller holds one of `size` permits, so a full pool has an idle slot.
    const idle = [...this.#slots].filter(([, slot]) => !slot.busy);
    const [key] = idle.find(([, slot]) => !slot.hasBackgroundWork) ?? idle[0] ?? [];
    if (key !== undefined && this.#slots.size >= this.#size) this.#shut(key);
    return { session: this.#closing.then(open), busy: true };
  }

  #shut(key: string): Promise<unknown> {
    const slot = this.#slots.get(key);
    this.#slots.delete(key);
    clearTimeout(slot?.timer);
    // Steps and results are durable already, and this is no fault of the conversation that needs the room.
    const closed = slot?.session
      .then((session) => session.close())
      .catch((error) => process.emitWarning(`A session did not close cleanly: ${messageOf(error)}`));
    this.#closing = this.#closing.then(() => closed);
    return this.#closing;
  }
}

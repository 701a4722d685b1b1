/** Hands out keys in turn, passing over those that are rate limited or were rejected. No keys count as one absent key. */
export class KeyRing {
  readonly #slots: { readonly key: string | undefined; readyAt: number; rejected: boolean }[];
  #turn = 0;

  constructor(keys: readonly string[]) {
    this.#slots = (keys.length ? keys : [undefined]).map((key) => ({ key, readyAt: 0, rejected: false }));
  }

  /** The next key that is ready, or else the one that will be ready first. */
  take(): { readonly key: string | undefined; readonly waitMs: number } {
    const now = Date.now();
    const inTurn = [...this.#slots.slice(this.#turn), ...this.#slots.slice(0, this.#turn)];
    const slot = inTurn
      .filter(({ rejected }) => !rejected)
      .reduce((best, next) => (Math.max(next.readyAt, now) < Math.max(best.readyAt, now) ? next : best));
    this.#turn = (this.#slots.indexOf(slot) + 1) % this.#slots.length;
    return { key: slot.key, waitMs: Math.max(0, slot.readyAt - now) };
  }

  rest(key: string | undefined, ms: number): void {
    for (const slot of this.#slots) if (slot.key === key) slot.readyAt = Math.max(slot.readyAt, Date.now() + ms);
  }

  /** Drops the key and returns true, unless it is the last one. */
  reject(key: string | undefined): boolean {
    if (!this.#slots.some((slot) => slot.key !== key && !slot.rejected)) return false;
    for (const slot of this.#slots) if (slot.key === key) slot.rejected = true;
    return true;
  }
}

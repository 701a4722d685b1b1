/** Node 20 holds the sources of `AbortSignal.any` weakly, and a timeout that has been collected never fires. */
const sources = new WeakMap<AbortSignal, readonly AbortSignal[]>();

/** Aborts with the first of the signals that does. */
export function anySignal(...signals: readonly (AbortSignal | undefined)[]): AbortSignal {
  const given = signals.filter((signal) => signal !== undefined);
  const joined = AbortSignal.any(given);
  sources.set(joined, given);
  return joined;
}

// Times and counts in words. The graph page's script shares them with the command, so this file imports nothing.

export interface Overhead {
  readonly restoringMs: number;
  readonly trackingMs: number;
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** Such as `2.0 s restoring and 300 ms tracking`, without a part that is next to nothing. */
export function overhead({ restoringMs, trackingMs }: Overhead): string {
  const parts = Object.entries({ restoring: restoringMs, tracking: trackingMs });
  const notable = parts.filter(([, ms]) => ms >= (restoringMs + trackingMs) / 20);
  return notable.map(([word, ms]) => `${duration(ms)} ${word}`).join(" and ");
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

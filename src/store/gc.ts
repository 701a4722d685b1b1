import { contentOf } from "./file-version.js";
import { actsOutside, countsAsExecuted, type Trace } from "./records.js";
import type { Store } from "./store.js";

export const storedBytes = (store: Store): number => store.values.bytes + store.files.bytes;

/**
 * Drops saved values and files until they fit in `maxBytes`: those of no trace, then those of traces that no step
 * shows (all of them if `dropOld`), then the current ones, oldest first. All of these can be recomputed.
 * The earlier content of a user's file cannot, and always stays. So does the current result of a step that may execute
 * only once or has acted on the outside.
 */
export function collect(store: Store, maxBytes: number, dropOld: boolean): void {
  const stepStates = [...store.stepStates.all().values()];
  const shown = new Set(stepStates.map(({ trace }) => trace));
  const lastGood = new Set(stepStates.map(({ good }) => good));
  const managed = [...store.managed.all().values()];
  const journalled = [...store.journal.all().values()].flat().map(([, version]) => version);
  const pinned = new Set([...managed.map(({ base }) => base), ...journalled].map((one) => contentOf(one)?.hash));
  const sizes = { values: store.values.sizes(), files: store.files.sizes() };
  const keep = { values: new Set<string>(), files: new Set<string>() };

  const onceSteps = new Set(store.rows().flatMap(({ id, once }) => (once ? [id] : [])));
  const isOnlyCopy = (trace: Trace) =>
    (shown.has(trace.id) || lastGood.has(trace.id)) && (onceSteps.has(trace.step) || actsOutside(trace));

  let bytes = 0;
  const byWorth = (a: Trace, b: Trace) =>
    Number(isOnlyCopy(b)) - Number(isOnlyCopy(a)) || Number(shown.has(b.id)) - Number(shown.has(a.id)) || b.id - a.id;
  for (const trace of store.allTraces().sort(byWorth)) {
    if (dropOld && !shown.has(trace.id) && !isOnlyCopy(trace)) {
      // These say that a `once` step has executed, and what the readers of a failed step wait for.
      const [latest, evidence] = [store.traces(trace.step)[0], store.traces(trace.step).find(countsAsExecuted)];
      if (trace !== latest && trace !== evidence && !lastGood.has(trace.id)) store.deleteTrace(trace);
      continue;
    }
    for (const version of Object.values(trace.writes)) {
      const file = version && !version.token ? contentOf(version)?.hash : undefined;
      const kind = file ? "files" : "values";
      const hashes = new Set((file ? [file] : (version?.blobs ?? [])).filter((hash) => !keep[kind].has(hash)));
      const more = [...hashes].reduce((sum, hash) => sum + (sizes[kind].get(hash) ?? 0), 0);
      if (bytes + more > maxBytes && !isOnlyCopy(trace)) continue;
      bytes += more;
      for (const hash of hashes) keep[kind].add(hash);
    }
  }
  store.transaction(() => {
    for (const hash of sizes.values.keys()) if (!keep.values.has(hash)) store.values.delete(hash);
    for (const hash of sizes.files.keys()) if (!keep.files.has(hash) && !pinned.has(hash)) store.files.delete(hash);
  });
  store.shrink();
}

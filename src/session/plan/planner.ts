// What to do with the next step. Everything here is a function of plain data. It knows no language, and leaves
// what is particular to a kind of location to locations.ts.
import type { Analysis, Location } from "../../../runtime/protocol.js";
import { actsOutside, countsAsExecuted, type Trace } from "../../store/records.js";
import { blockingReads, describe, nameOf, readsAffectedBy } from "../locations.js";
import type { Reason } from "../types.js";
import type { ProgramStep, Records } from "./program.js";

/** The state just before a step. */
export interface State {
  fingerprint(location: Location): string | null;
  /** The last step that wrote what a read of `location` sees; none if an input did. */
  writer(location: Location): string | undefined;
  /** Whether replacing the value there does something of its own. */
  finalizes(location: Location): boolean;
  readonly tainted: ReadonlyMap<Location, readonly string[]>;
}

export interface Policy {
  readonly forced: boolean;
  readonly whyForced?: string;
  readonly retryFailed: boolean;
  /** It has already executed in this run, which may pass a step again on its way back from a replay. */
  readonly fresh: boolean;
}

export type Action =
  | { readonly kind: "reuse"; readonly trace: Trace }
  | { readonly kind: "keep-failure"; readonly trace: Trace }
  | { readonly kind: "execute"; readonly reason: Reason }
  | { readonly kind: "block"; readonly reason: BlockedReason };

export type BlockedReason = Extract<Reason, { kind: "blocked" }>;

export function decide(step: ProgramStep, records: Records, state: State, policy: Policy): Action {
  const { traces } = records;
  // Compare what the step saw, not who wrote it: a step that ran again and produced the same value leaves its
  // readers alone. What an older execution did to the outside has been overwritten since, so it does not count.
  const match = traces.find(
    (trace, age) =>
      trace.source === step.hash &&
      (age === 0 || !(trace.failure || actsOutside(trace))) &&
      firstChanged(trace, state) === undefined,
  );
  // What a failed step should have written is no reason to execute its reader, only to find it blocked.
  const known = match ?? traces.find((trace) => isOnlyWaiting(step, trace, state));
  const blocked =
    known && blockedReason(blockingReads(Object.keys(known.reads), known === match && !known.failure), state.tainted);
  if (blocked) return { kind: "block", reason: blocked };

  const reason = match ? reasonDespite(match, step, policy) : reasonWithout(step, records, state);
  if (match && !reason) return { kind: match.failure ? "keep-failure" : "reuse", trace: match };
  if (policy.forced && !policy.fresh) return { kind: "execute", reason: forcedReason(policy) };
  if (step.once && traces.some(countsAsExecuted)) {
    const message = `it may execute only once, but ${reason?.message}; force it to execute it again`;
    return { kind: "block", reason: { kind: "blocked", by: [step.id], message } };
  }
  return { kind: "execute", reason: reason as Reason };
}

const forcedReason = ({ whyForced }: Policy): Reason => ({ kind: "forced", message: whyForced ?? "it was forced" });

function firstChanged(trace: Trace, state: State): Location | undefined {
  for (const location in trace.reads) if (state.fingerprint(location) !== trace.reads[location]) return location;
  // Also stale if it rebinds a variable that now holds something with a finalizer, such as an open file.
  return trace.failure ? undefined : trace.analysis.writes.find((one) => state.finalizes(one) && !(one in trace.reads));
}

/** Whether the trace differs from the state only in what is tainted. A `once` step may not execute to find out. */
function isOnlyWaiting(step: ProgramStep, { source, reads }: Trace, state: State): boolean {
  if (source !== step.hash || state.tainted.size === 0) return false;
  const doubtful = new Set([...state.tainted.keys()].flatMap(readsAffectedBy));
  const holds = (location: Location) => doubtful.has(location) || state.fingerprint(location) === reads[location];
  return step.once || Object.keys(reads).every(holds);
}

/** Why a step executes although a trace matches. */
function reasonDespite(match: Trace, step: ProgramStep, policy: Policy): Reason | undefined {
  if (policy.fresh) return undefined;
  if (policy.forced) return forcedReason(policy);
  if (match.failure && (policy.retryFailed || match.unrepeatable)) {
    return { kind: "retry", message: match.unrepeatable ?? "it failed last time" };
  }
  if (match.failure) return undefined;
  if (step.volatile) return { kind: "volatile", message: "it is volatile" };
  return match.unrepeatable ? { kind: "unsure", message: match.unrepeatable } : undefined;
}

function reasonWithout(step: ProgramStep, { traces, shown }: Records, state: State): Reason {
  const last = shown ?? traces[0];
  if (!last) return { kind: "new", message: "it is new" };
  const changed = last.source === step.hash ? firstChanged(last, state) : undefined;
  if (changed === undefined) return { kind: "edited", message: "it was edited" };

  const name = nameOf(changed);
  const writer = state.writer(changed);
  if (writer !== undefined) {
    return { kind: "input-changed", name, step: writer, message: `${describe(changed)} changed in step ${writer}` };
  }
  const how = state.fingerprint(changed) === null ? "is no longer set" : "changed";
  return { kind: "input-changed", name, message: `${describe(changed)} ${how}` };
}

/** Whether reading these would see what a failed or blocked step should have written. */
export function blockedReason(
  reads: readonly Location[],
  tainted: ReadonlyMap<Location, readonly string[]>,
): BlockedReason | undefined {
  if (tainted.size === 0) return undefined;
  const read = new Set(reads);
  const hits = [...tainted].filter(([location]) => readsAffectedBy(location).some((one) => read.has(one)));
  if (!hits[0]) return undefined;
  const by = [...new Set(hits.flatMap(([, steps]) => steps))];
  const steps = `${by.length > 1 ? "steps" : "step"} ${by.join(", ")}`;
  return { kind: "blocked", by, message: `it reads ${describe(hits[0][0])}, which waits for ${steps}` };
}

/** What later steps may not read while this one has no result. */
export function taintedBy(lastGood: Trace | undefined, analysis: Analysis | undefined, failed?: Trace): Location[] {
  const written = Object.entries(lastGood?.writes ?? {}).filter(([, version]) => !version?.incidental);
  const all = [
    ...(analysis?.writes ?? []),
    ...(analysis?.assigns ?? []),
    ...(failed?.failure?.changed ?? []),
    ...written.map(([location]) => location),
  ];
  return [...new Set(all)];
}

/** Why a step may not be executed merely to rebuild state, if it may not. */
export function replayRefusal(step: ProgramStep, trace: Trace, replayEffects: boolean): string | undefined {
  if (step.once) return `step ${step.id} may execute only once; force it to execute it again`;
  if (replayEffects || !actsOutside(trace)) return undefined;
  return `step ${step.id} acted on the outside (${trace.effects.join(", ")}); force it, or set replayEffects`;
}

// Turns what a kernel reported, and what happened on disk, into a stored trace.
import { randomUUID } from "node:crypto";
import type { Location, Ran } from "../../../runtime/protocol.js";
import { ifPresent } from "../../base/paths.js";
import { contentOf } from "../../store/file-version.js";
import { bufferOf, readStart } from "../../store/io.js";
import { actsOutside, sha256, type Trace, type Version } from "../../store/records.js";
import type { FileChange } from "../files/attribution.js";
import { fileLocation } from "../files/managed.js";
import { describe, inWorkspace, inWorld, kindOf, PLACE } from "../locations.js";
import { bounded, NO_OUTPUTS, type Outputs } from "../outputs.js";
import type { Using } from "../parts.js";
import type { ProgramStep } from "../plan/program.js";
import { stateAt } from "../state.js";
import type { Reason, StepError } from "../types.js";
import type { ExecutionAttempt, Stop } from "./attempt.js";

/** Larger files and blobs are not searched for the workspace's path. They are data, and rarely hold it. */
const SEARCHED_BYTES = 1 << 20;

export type RecordingParts = Using<
  "settings" | "store" | "program" | "timeline" | "workspace" | "world" | "secrets" | "events"
>;

export interface Execution {
  readonly step: ProgramStep;
  readonly reason: Reason;
  readonly attempt: ExecutionAttempt;
  readonly ran: Ran;
  /** For a replay, the trace that it should repeat. */
  readonly repeats?: Trace;
}

interface Recorded {
  readonly trace: Trace;
  /** A replay wrote something else than the execution that it repeats. */
  readonly diverged: boolean;
}

/** All that the step read of the kernel and the workspace. */
export const readsOf = ({ attempt, ran }: Execution): Location[] => [
  ...new Set(attempt.files.reads(ran.reads.filter((location) => !inWorld(location)))),
];

/** A step whose files cannot be undone has acted on the outside. */
const withFileEffects = ({ ran, ...execution }: Execution): Execution => ({
  ...execution,
  ran: execution.attempt.files.irreversible
    ? { ...ran, effects: [...new Set([...ran.effects, "outside-write" as const])] }
    : ran,
});

/** Stands for an execution until its real trace is stored, so that a `once` step is not repeated after a crash. */
export function recordStart({ store }: Using<"store">, step: ProgramStep): Trace {
  const record = {
    ...{ step: step.id, source: step.hash, reads: {}, writes: {}, effects: [], durationMs: 0 },
    analysis: { reads: [], writes: [], mutates: [] },
    failure: { changed: [], unseen: true },
    unrepeatable: "it was cut short last time",
  };
  const error = { type: "KernelDied", message: "The step was cut short.", traceback: "", frames: [] };
  return store.addTrace(record, JSON.stringify({ ...NO_OUTPUTS, error }));
}

export async function recordSuccess(parts: RecordingParts, given: Execution): Promise<Recorded> {
  const execution = withFileEffects(given);
  const { step, attempt, ran, repeats } = execution;
  const { workspace } = parts;
  const outputs = await conceal(parts, execution, ran.error);
  const isUnique = () =>
    step.once === true || [ran, ...parts.timeline.entries.map(({ trace }) => trace)].some((one) => one?.effects.length);
  const files = attempt.files.conclude(step.id, readsOf(execution), isUnique);
  const { changes } = files;
  const { irreversible } = attempt.files;
  if (irreversible) parts.events.warn(`Step ${step.id} ${irreversible}, so what it did to files will not be undone.`);
  const locations = [...readsOf(execution), ...files.reads, ...outputs.reads];
  if (outputs.json.includes(workspace.disk.root) || savesWorkspacePath(parts, execution, changes))
    locations.push(PLACE);

  const cut = parts.settings.document && attempt.outputs.stdoutWasCut ? "its output is too long to keep" : undefined;

  try {
    for (const [file, { before, after }] of changes) workspace.adopt(file, before, after);
    const reads = fingerprints(parts, locations, ran);
    const unrepeatable = files.unrepeatable ?? ran.unrepeatable ?? attempt.files.changedInput(locations);
    const writes = writesOf(parts, { ...execution, ran: { ...ran, unrepeatable } }, reads, changes);
    const diverged = repeats !== undefined && !sameWrites(repeats.writes, writes);
    const record = {
      ...{ step: step.id, source: step.hash, reads, writes, analysis: ran.analysis, effects: ran.effects },
      unrepeatable: unrepeatable ?? cut,
      exited: ran.exited,
      durationMs: ran.durationMs,
    };
    // A faithful replay leaves the step showing what it showed.
    const json = (repeats && !diverged && parts.store.outputs(repeats)) || outputs.json;
    const trace = store(parts, record, json, repeats, () => {
      saveContents(parts, writes, attempt, changes);
      for (const file of changes.keys()) workspace.managed.persist(file);
      attempt.files.release();
    });
    return { trace, diverged };
  } catch (error) {
    for (const file of changes.keys()) workspace.managed.revert(file);
    throw error;
  }
}

export async function recordFailure(parts: Omit<RecordingParts, "events">, given: Execution): Promise<Recorded> {
  const execution = withFileEffects(given);
  const { step, attempt, ran } = execution;
  const outputs = await conceal(parts, execution, errorOf(attempt.stop, ran.error));
  const files = attempt.files.rollBack(
    `step ${step.id} ${attempt.stop?.type === "Cancelled" ? "was cancelled" : "failed"}`,
  );
  const kernelChanges = ran.copies.flatMap(({ members }) => members.filter(({ incidental }) => !incidental));
  const record = {
    ...{ step: step.id, source: step.hash, writes: {}, analysis: ran.analysis, effects: ran.effects },
    reads: fingerprints(parts, [...readsOf(execution), ...outputs.reads], ran),
    failure: {
      changed: [...ran.changed, ...kernelChanges.map(({ location }) => location), ...files.map(fileLocation)],
      unseen: attempt.died || undefined,
      lacked: attempt.lacked,
    },
    unrepeatable: attempt.stop?.type === "Cancelled" ? "it was cancelled last time" : undefined,
    durationMs: ran.durationMs,
  };
  return { trace: store(parts, record, outputs.json), diverged: false };
}

/** The outputs as they are stored, and the variables whose values they show. */
async function conceal(
  parts: Using<"secrets" | "world" | "settings">,
  execution: Execution,
  error: StepError | undefined,
) {
  const { secrets, world } = parts;
  const { attempt, ran } = execution;
  const outputs = secrets.conceal(outputsOf(parts, execution, error));
  // A dead kernel cannot say which of them the step read.
  const unseen = attempt.died ? ["inherited:*"] : [];
  secrets.expose([...Object.keys(ran.probes), ...outputs.reads, ...unseen]);
  const unprobed = outputs.reads.filter((one) => !(one in ran.probes) && world.fingerprint(one) === undefined);
  if (unprobed.length) await world.look(unprobed);
  return outputs;
}

/** The error to show, given why the host stopped the code, if it did, and what the code raised. */
export function errorOf(stop: Stop | undefined, error: StepError | undefined): StepError {
  const { type, message } = stop ?? error ?? { type: "Error", message: "The kernel gave no cause." };
  if (error && !stop) return error;
  // The frames show where the step was when it was interrupted; the interrupt itself is of no interest.
  const where = error?.traceback.replace(/[^\n]*\n?$/, "") ?? "";
  return { type, message, traceback: `${where}${type}: ${message}\n`, frames: error?.frames ?? [] };
}

function outputsOf(
  parts: Using<"settings">,
  { attempt, ran, reason }: Execution,
  error: StepError | undefined,
): Outputs {
  const cut = (text: string) => bounded(text, parts.settings.limits.outputChars);
  return {
    ...attempt.outputs.result(),
    repr: ran.repr === undefined || attempt.stop ? undefined : cut(ran.repr),
    value: attempt.stop ? undefined : ran.value,
    error: error && { ...error, message: cut(error.message), traceback: cut(error.traceback) },
    reason,
  };
}

function store(
  parts: Using<"store" | "program">,
  record: Omit<Trace, "id">,
  outputs: string,
  repeats?: Trace,
  alongside?: () => void,
): Trace {
  const inputs = JSON.stringify(record.reads);
  // Of two executions on the same inputs only the later can ever be reused. A failure outdates no good result,
  // which says what the step's readers wait for, and no record of having acted on the outside.
  const supersedes = (old: Trace) =>
    old === repeats ||
    (old.failure
      ? !actsOutside(old) || actsOutside(record)
      : !record.failure && old.source === record.source && JSON.stringify(old.reads) === inputs);
  return parts.store.addTrace(record, outputs, supersedes, (trace) => {
    alongside?.();
    parts.program.show(trace);
  });
}

function fingerprints(
  parts: Using<"program" | "timeline" | "workspace" | "world">,
  locations: readonly Location[],
  ran: Ran,
): Trace["reads"] {
  parts.world.note(ran.probes);
  const state = stateAt(parts, parts.timeline);
  const all = [...new Set([...locations, ...Object.keys(ran.probes).filter(inWorld)])];
  // Variables first: when several reads have changed, the first one is given as the reason.
  const rank = (location: Location) => `${kindOf(location) === "name" ? 0 : 1}${location}`;
  all.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  return Object.fromEntries(all.map((location) => [location, state.fingerprint(location)]));
}

function writesOf(
  parts: Using<"secrets">,
  { step, ran, attempt, repeats }: Execution,
  reads: Trace["reads"],
  changes: ReadonlyMap<string, FileChange>,
): Trace["writes"] {
  const writes: Record<Location, Version | null> = {};
  const owned = (location: Location) => !inWorkspace(location) && !inWorld(location);
  // The same code on the same inputs makes the same value, unless it also draws on something unseen.
  const repeatable = ran.effects.length === 0 && !ran.unrepeatable && !step.volatile;
  // Which absent locations a step is seen to read depends on what its process has loaded.
  const present = Object.entries(reads).filter(([, fingerprint]) => fingerprint !== null);
  let history: string | undefined;
  for (const location of ran.removed.filter(owned)) writes[location] = null;
  for (const { token, members, links, blobs, unsaved, unsavedFor, finalizes } of ran.copies) {
    const isSecret = parts.secrets.anyExposed && blobs?.some((hash) => holdsSecret(parts, attempt.blobs.get(hash)));
    for (const { location, fingerprint, incidental } of members.filter((member) => owned(member.location))) {
      if (fingerprint === null) history ??= repeatable ? sha256(JSON.stringify([step.hash, present])) : randomUUID();
      const repeated = repeatable ? repeats?.writes[location]?.fingerprint : undefined;
      const together =
        unsavedFor && unsavedFor !== location && `it is saved together with ${describe(unsavedFor)}, and `;
      const why = together ? together + unsaved : unsaved;
      writes[location] = {
        fingerprint: fingerprint ?? repeated ?? sha256(history + location).slice(0, 32),
        ...{ token, links, incidental, finalizes, blobs: isSecret ? undefined : blobs },
        unsaved: isSecret ? "it holds the value of an environment variable, which is never stored" : why,
      };
    }
  }
  for (const [file, { after }] of changes) writes[fileLocation(file)] = after;
  return writes;
}

const holdsSecret = (parts: Using<"secrets">, data: Uint8Array | undefined) =>
  data !== undefined && parts.secrets.within(data);

function saveContents(
  parts: Using<"settings" | "store" | "workspace">,
  writes: Trace["writes"],
  attempt: ExecutionAttempt,
  changes: ReadonlyMap<string, FileChange>,
): void {
  for (const hash of new Set(Object.values(writes).flatMap((version) => version?.blobs ?? []))) {
    const data = attempt.blobs.get(hash);
    if (data) parts.store.values.put(hash, data);
  }
  for (const [file, { after }] of changes) {
    const size = contentOf(after)?.size;
    if (size !== undefined && size <= parts.settings.limits.savedFileBytes) parts.workspace.save(file, after);
  }
}

function savesWorkspacePath(
  { workspace: { disk }, store: { values } }: Using<"store" | "workspace">,
  { attempt: { blobs }, ran }: Execution,
  changes: ReadonlyMap<string, FileChange>,
): boolean {
  const holds = (size: number | undefined, read: () => Uint8Array | undefined) =>
    (size ?? Infinity) <= SEARCHED_BYTES && bufferOf(read() ?? new Uint8Array()).includes(disk.root);
  // A kernel does not send what the store already has.
  const inBlob = (hash: string) =>
    holds(blobs.sizeOf(hash) ?? values.sizeOf(hash), () => blobs.get(hash) ?? values.get(hash));
  return (
    ran.copies.some((copy) => copy.blobs?.some(inBlob)) ||
    [...changes].some(([file, { after }]) =>
      holds(contentOf(after)?.size, () => ifPresent(() => readStart(disk.absolute(file), contentOf(after)?.size ?? 0))),
    )
  );
}

function sameWrites(a: Trace["writes"], b: Trace["writes"]): boolean {
  const locations = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...locations].every((one) => one in a && one in b && a[one]?.fingerprint === b[one]?.fingerprint);
}

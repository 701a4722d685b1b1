import {
  type Analysis,
  type Location,
  type Ran,
  REPLAYED_FROM_THE_TOP,
  type Reply,
} from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import { actsOutside, type Trace } from "../../store/records.js";
import type { Checkpoint } from "../kernel/checkpoints.js";
import { withHashes } from "../kernel/saves.js";
import { blockingReads, describe, subjectsOf } from "../locations.js";
import type { Using } from "../parts.js";
import { type BlockedReason, blockedReason } from "../plan/planner.js";
import type { ProgramStep } from "../plan/program.js";
import { IMPORTED } from "../plan/replay-forecast.js";
import type { Reason } from "../types.js";
import { type AttemptParts, ExecutionAttempt } from "./attempt.js";
import { type RecordingParts, readsOf, recordFailure, recordStart, recordSuccess } from "./recording.js";

/** A kernel that asks for the same locations this often is not helped by restoring them. */
const MOST_RESTORES = 4;
/** Far more than a step that learns something from each start needs. */
const MOST_RETRIES = 50;

export type Outcome =
  | { readonly kind: "recorded"; readonly trace: Trace; readonly diverged: boolean }
  | { readonly kind: "blocked"; readonly reason: BlockedReason; readonly analysis: Analysis; readonly ran: boolean }
  /** Nothing ran: only replaying their writers brings these back. */
  | { readonly kind: "needs-replay"; readonly locations: readonly Location[] }
  /** Nothing ran, and the kernel cannot say what would help. */
  | { readonly kind: "start-over"; readonly why: string }
  /** Nothing is recorded. */
  | { readonly kind: "cancelled"; readonly ran: boolean };

type Retry = Extract<Reply<"execute">, { kind: "retry" }>;
type KernelNeed = Extract<Reply<"execute">, { kind: "missing" | "retry" | "restart" }>;

export interface ExecuteRequest {
  readonly step: ProgramStep;
  readonly reason: Reason;
  readonly signal: AbortSignal;
  /** For a replay, the trace that it should repeat. */
  readonly repeats?: Trace;
}

interface RequestWithReads extends ExecuteRequest {
  /** What earlier attempts turned out to need. Each attempt may add to it. */
  readonly alsoReads: Location[];
}

export type ExecutorParts = AttemptParts & RecordingParts & Using<"sync">;

/** Executes the steps of one run. It remembers what each turned out to need, since a replay may bring it back there. */
export class Executor {
  readonly #parts: ExecutorParts;
  readonly #alsoReads = new Map<string, Location[]>();

  constructor(parts: ExecutorParts) {
    this.#parts = parts;
  }

  /** Executes a step at the timeline's cursor, after bringing the workspace and the kernel to that state. */
  execute(request: ExecuteRequest): Promise<Outcome> {
    const { id, hash } = request.step;
    const [last] = this.#parts.store.traces(id);
    const alsoReads = this.#alsoReads.get(id) ?? [...(last?.source === hash ? (last.failure?.lacked ?? []) : [])];
    this.#alsoReads.set(id, alsoReads);
    return attemptUntilDone(this.#parts, { ...request, alsoReads });
  }
}

async function attemptUntilDone(parts: ExecutorParts, request: RequestWithReads): Promise<Outcome> {
  const { step, signal, alsoReads } = request;
  // A step that turned out to be blocked must not execute again each time that the run passes it.
  const reason = blockedReason(alsoReads, parts.timeline.tainted);
  if (reason) return { kind: "blocked", reason, analysis: await parts.link.analyze(step.source), ran: false };
  let restarted = false;
  const tried = new Set<Checkpoint>();
  const asked = new Map<string, number>();
  for (let retries = 0; retries < MOST_RETRIES; ) {
    if (signal.aborted) return { kind: "cancelled", ran: false };
    const lostFiles = parts.sync.syncFiles();
    if (lostFiles.length) return { kind: "needs-replay", locations: lostFiles };

    const reply = await attemptOnce(parts, request);
    if (reply.kind === "missing" || reply.kind === "restart") {
      const likelyReads = Object.keys(parts.program.shownTrace(step.id)?.reads ?? {});
      if (await parts.link.goBack(reply, likelyReads, tried)) continue;
    }
    if (reply.kind === "missing") {
      const count = (asked.get(reply.locations.join()) ?? 0) + 1;
      asked.set(reply.locations.join(), count);
      const lost = count > MOST_RESTORES ? reply.locations : await parts.link.restore(reply.locations);
      if (lost.length) return { kind: "needs-replay", locations: lost };
    } else if (reply.kind === "retry") {
      alsoReads.push(...reply.locations);
      // The step has run since the last restart, and may have spoilt that process too.
      restarted = false;
      retries++;
      asked.clear();
    } else if (reply.kind !== "restart") return reply;
    else if (restarted) return startOver(alsoReads, reply.why);
    else {
      restarted = true;
      await parts.link.restart(reply.why);
    }
  }
  return startOver(alsoReads, `step ${step.id} keeps turning out to need more`);
}

function startOver(alsoReads: Location[], why: string): Outcome {
  alsoReads.push(REPLAYED_FROM_THE_TOP, "name:*");
  return { kind: "start-over", why };
}

/** An outcome, or what the kernel wants done before it is asked again. */
async function attemptOnce(
  parts: AttemptParts & RecordingParts,
  request: RequestWithReads,
): Promise<Outcome | KernelNeed> {
  const { step, reason, signal, alsoReads } = request;
  await parts.link.kernel();
  const attempt = new ExecutionAttempt(parts, step, reason);
  const start = step.once ? recordStart(parts, step) : undefined;
  let accountedFor = false;
  try {
    let reply =
      (await attempt.send(alsoReads, signal, request.repeats && packagesChangedBy(request.repeats))) ??
      (await bareFailure(parts, step, attempt));
    await parts.link.saves.hashed();
    if (reply.kind === "retry" && actsOutside(reply)) reply = await afterActing(parts, request, attempt, reply);
    if (reply.kind === "ran") {
      const outcome = await conclude(parts, request, attempt, reply);
      accountedFor = outcome.kind === "recorded" || !(attempt.died || actsOutside(reply));
      return outcome;
    }
    attempt.files.rollBack(`step ${step.id} had to start again`);
    accountedFor = true;
    if (reply.kind !== "blocked") return reply;
    const blocked = blockedReason(reply.locations, parts.timeline.tainted);
    if (!blocked) throw new StepgraphError("KERNEL_PROTOCOL", `The kernel blocked step ${step.id} without a cause.`);
    return { kind: "blocked", reason: blocked, analysis: reply.analysis, ran: false };
  } catch (error) {
    await parts.link.stop();
    tryToRollBack(attempt, step);
    throw error;
  } finally {
    attempt.dispose();
    if (start && (accountedFor || attempt.startedAt === undefined)) parts.store.deleteTrace(start);
  }
}

function packagesChangedBy({ writes }: Trace): string[] {
  return subjectsOf(Object.keys(writes), "package").filter((name) => writes[`package:${name}`]?.token !== IMPORTED);
}

function tryToRollBack(attempt: ExecutionAttempt, step: ProgramStep): void {
  try {
    attempt.files.rollBack(`step ${step.id} could not be recorded`);
  } catch {
    // The journal stays, and the next run tries again.
  }
}

/** A failure of which only the source tells what it concerns, as when the kernel has died. */
async function bareFailure(parts: Using<"link">, step: ProgramStep, attempt: ExecutionAttempt): Promise<Ran> {
  const durationMs = performance.now() - (attempt.startedAt ?? performance.now());
  const analysis = await parts.link.analyze(step.source);
  const nothing = { probes: {}, copies: [], removed: [], changed: [], effects: [] };
  return { kind: "ran", failed: true, analysis, reads: analysis.reads, durationMs, ...nothing };
}

/** Starting the step again repeats what it did to the outside, which a `once` step may not. */
async function afterActing(
  parts: Using<"link" | "events">,
  { step, alsoReads }: RequestWithReads,
  attempt: ExecutionAttempt,
  retry: Retry,
) {
  const needs = retry.locations.map(describe).join(", ");
  const why = `had acted on the outside (${retry.effects.join(", ")}) when it turned out to need ${needs}`;
  if (!step.once) {
    parts.events.warn(`Step ${step.id} started again: it ${why}.`);
    return retry;
  }
  attempt.cutShort(
    [...alsoReads, ...retry.locations],
    `The step ${why}. It may execute only once; force it to start again.`,
  );
  return { ...(await bareFailure(parts, step, attempt)), effects: retry.effects };
}

async function conclude(
  parts: RecordingParts,
  request: RequestWithReads,
  attempt: ExecutionAttempt,
  ran: Ran,
): Promise<Outcome> {
  const { step, repeats } = request;
  const execution = { ...request, attempt, ran };
  const cancelled = attempt.stop?.type === "Cancelled";
  // A replay that is cancelled leaves its step as good as it was.
  if (repeats && cancelled) {
    attempt.files.rollBack(`step ${step.id} was cancelled`);
    return { kind: "cancelled", ran: attempt.startedAt !== undefined };
  }
  // Which files a step reads is known only once it has run.
  const failed = ran.failed || attempt.stop !== undefined;
  const reads = blockingReads(readsOf(execution), !failed);
  const blocked = !cancelled && blockedReason(reads, parts.timeline.tainted);
  if (blocked) {
    request.alsoReads.push(...reads.filter((read) => blockedReason([read], parts.timeline.tainted)));
    attempt.files.rollBack(`step ${step.id} turned out to be blocked`);
    return { kind: "blocked", reason: blocked, analysis: ran.analysis, ran: true };
  }
  const record = failed ? recordFailure : recordSuccess;
  const { save } = attempt;
  if (save) parts.secrets.expose(Object.keys(ran.probes));
  // What cannot be made again is stored with its trace, and what may hold a secret is searched first.
  if (save && (step.once || actsOutside(ran) || parts.secrets.anyExposed)) {
    await save.done;
    execution.ran = { ...ran, copies: withHashes(ran.copies, await save.hashes) };
  }
  const recorded = await record(parts, execution);
  if (save && !failed) {
    save.keep(recorded.trace, (hash) => attempt.blobs.get(hash));
    // `step-end` says that the result is stored.
    parts.events.holdUntil(save.done);
  }
  const listsAllReads =
    !attempt.died && !attempt.lacked && !ran.unrepeatable && (failed || !recorded.trace.unrepeatable);
  if (listsAllReads) attempt.heads.conclude(recorded.trace);
  if (actsOutside(recorded.trace)) await parts.world.lookAgain();
  return { kind: "recorded", ...recorded };
}

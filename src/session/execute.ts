import { StepgraphError } from "../../analyzers/errors.js";
import type { Analysis, Location, Ran } from "../../runtime/protocol.js";
import type { Trace } from "../store/records.js";
import { Attempt } from "./attempt.js";
import type { Engine } from "./engine.js";
import { actsOutside, type BlockedReason, blockedReason } from "./planner.js";
import type { ProgramStep } from "./program.js";
import { readsOf, recordFailure, recordSuccess } from "./recording.js";
import type { Reason } from "./types.js";

/** Far more rounds of restoring than the longest chain of functions that call each other needs. */
const MOST_ROUNDS = 10_000;

export type Outcome =
  | { readonly kind: "recorded"; readonly trace: Trace; readonly diverged: boolean }
  | { readonly kind: "blocked"; readonly reason: BlockedReason; readonly analysis: Analysis; readonly ran: boolean }
  /** Nothing ran: only replaying their writers brings these back. */
  | { readonly kind: "needs-replay"; readonly locations: readonly Location[] }
  | { readonly kind: "cancelled" };

export interface Order {
  readonly step: ProgramStep;
  readonly reason: Reason;
  readonly signal: AbortSignal;
  /** For a replay, the trace that it should repeat. */
  readonly repeats?: Trace;
  /** What earlier attempts turned out to need. It grows, and is kept across replays. */
  readonly alsoReads: Location[];
}

/** Executes a step at the timeline's cursor, after bringing the workspace and the kernel to that state. */
export async function execute(engine: Engine, order: Order): Promise<Outcome> {
  const { step, reason, signal, alsoReads } = order;
  let restarted = false;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    if (signal.aborted) return { kind: "cancelled" };
    const lostFiles = engine.syncFiles();
    if (lostFiles.length) return { kind: "needs-replay", locations: lostFiles };

    await engine.link.kernel();
    const attempt = new Attempt(engine, step, reason);
    try {
      const reply = (await attempt.send(alsoReads, signal)) ?? (await afterDeath(engine, step, attempt));
      if (reply.kind === "ran") return await conclude(engine, order, attempt, reply);
      attempt.files.rollBack(`step ${step.id} had changed it, and had to start again`);
      if (reply.kind === "blocked") {
        const blocked = blockedReason(reply.locations, engine.timeline.tainted);
        if (blocked) return { kind: "blocked", reason: blocked, analysis: reply.analysis, ran: false };
      } else if (reply.kind === "missing") {
        const lost = await engine.link.restore(reply.locations);
        if (lost.length) return { kind: "needs-replay", locations: lost };
      } else if (reply.kind === "retry") alsoReads.push(...reply.locations);
      else if (restarted) break;
      else {
        restarted = true;
        await restart(engine, reply.why);
      }
    } catch (error) {
      await engine.link.stop();
      tryToRollBack(attempt, step);
      throw error;
    }
  }
  throw new StepgraphError("KERNEL_PROTOCOL", `The kernel cannot reach the state before step ${step.id}.`);
}

export async function restart(engine: Engine, why: string): Promise<void> {
  engine.warn(`A new kernel was started: ${why}.`);
  await engine.link.stop();
}

function tryToRollBack(attempt: Attempt, step: ProgramStep): void {
  try {
    attempt.files.rollBack(`step ${step.id} had changed it, and could not be recorded`);
  } catch {
    // The journal stays, and the next run tries again.
  }
}

/** A dead kernel reports nothing, so a new one is asked what the source alone says. */
async function afterDeath(engine: Engine, step: ProgramStep, attempt: Attempt): Promise<Ran> {
  const durationMs = performance.now() - (attempt.startedAt ?? performance.now());
  await engine.link.stop();
  // It may have read any of them.
  engine.secrets.expose(["inherited:*"]);
  const kernel = await engine.link.kernel();
  const analysis = await kernel
    .request("analyze", { source: step.source })
    .catch(() => ({ reads: [], writes: [], mutates: [] }));
  const nothing = { probes: {}, copies: [], removed: [], changed: [], effects: [] };
  return { kind: "ran", failed: true, analysis, reads: analysis.reads, durationMs, ...nothing };
}

async function conclude(engine: Engine, order: Order, attempt: Attempt, ran: Ran): Promise<Outcome> {
  const execution = { ...order, attempt, ran };
  // Which files a step reads is known only once it has run.
  const blocked = blockedReason(readsOf(engine, execution), engine.timeline.tainted);
  if (blocked) {
    attempt.files.rollBack(`step ${order.step.id} had changed it, and turned out to be blocked`);
    return { kind: "blocked", reason: blocked, analysis: ran.analysis, ran: true };
  }
  const recorded =
    ran.failed || attempt.stop
      ? { trace: recordFailure(engine, execution), diverged: false }
      : recordSuccess(engine, execution);
  if (actsOutside(ran)) await engine.world.lookAgain();
  return { kind: "recorded", ...recorded };
}

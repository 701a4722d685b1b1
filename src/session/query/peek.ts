// Runs code against the present state, and keeps nothing of what it did.
import type { Location, Ran } from "../../../runtime/protocol.js";
import { StepgraphError } from "../../base/errors.js";
import { Events } from "../events.js";
import { type AttemptParts, ExecutionAttempt } from "../execute/attempt.js";
import { errorOf } from "../execute/recording.js";
import type { Rebuild } from "../execute/run.js";
import type { Checkpoint } from "../kernel/checkpoints.js";
import { bounded } from "../outputs.js";
import type { Using } from "../parts.js";
import type { PeekOptions, PeekResult } from "../types.js";

/** Stands in tracebacks where a step's id would. */
const ID = "(peek)";

/** Far more rounds of restoring than the longest chain of functions that call each other needs. */
const MOST_ROUNDS = 10_000;

export async function peek(
  parts: Omit<AttemptParts, "events"> & Using<"sync">,
  rebuild: Rebuild,
  source: string,
  { signal, timeoutMs = parts.settings.timeoutMs }: PeekOptions & { readonly signal: AbortSignal },
): Promise<PeekResult> {
  const { link, program, sync } = parts;
  // No listener hears of a peek.
  const quiet = { ...parts, events: new Events(), settings: { ...parts.settings, timeoutMs } };
  const alsoReads: Location[] = [];
  let result: PeekResult | undefined;

  /** Returns the locations that only a replay can bring back. */
  const tryOnce = async (): Promise<readonly Location[]> => {
    const tried = new Set<Checkpoint>();
    for (let round = 0; round < MOST_ROUNDS && !signal.aborted; round++) {
      const attempt = new ExecutionAttempt(
        quiet,
        { kind: "peek", id: ID, source },
        { kind: "new", message: "it is a peek" },
      );
      const reply = await attempt.send(alsoReads, signal).finally(() => undo(attempt));
      if (reply === undefined || reply.kind === "ran") {
        result = resultOf(attempt, reply, parts.settings.limits.outputChars);
        return [];
      }
      if ((reply.kind === "missing" || reply.kind === "restart") && (await link.goBack(reply, [], tried))) continue;
      if (reply.kind === "retry") alsoReads.push(...reply.locations);
      else if (reply.kind === "restart") await link.restart(reply.why);
      else {
        const lost = await link.restore(reply.locations);
        if (lost.length) return lost;
      }
    }
    if (signal.aborted) return [];
    throw new StepgraphError("NOT_REPLAYABLE", "Cannot rebuild the state that this code reads.");
  };

  sync.recover();
  if ((await tryOnce()).length) {
    const attempt = async () => {
      const lostFiles = sync.syncFiles();
      return lostFiles.length ? lostFiles : tryOnce();
    };
    try {
      await rebuild({ index: program.steps.length, attempt }, signal);
    } catch (error) {
      if (error !== signal.reason) throw error;
    }
  }
  return result ?? CANCELLED;
}

const CANCELLED: PeekResult = {
  ...{ stdout: "", stderr: "", displays: [] },
  error: errorOf({ type: "Cancelled", message: "The run was cancelled." }, undefined),
};

function undo(attempt: ExecutionAttempt): void {
  try {
    attempt.files.discard();
  } finally {
    attempt.dispose();
  }
}

function resultOf({ outputs, stop }: ExecutionAttempt, ran: Ran | undefined, limit: number): PeekResult {
  const { stdout, stderr, displays } = outputs.result();
  const error = stop || ran?.error ? errorOf(stop, ran?.error) : undefined;
  return {
    ...{ stdout, stderr, displays },
    repr: ran?.repr === undefined || error ? undefined : bounded(ran.repr, limit),
    error: error && { ...error, message: bounded(error.message, limit), traceback: bounded(error.traceback, limit) },
  };
}

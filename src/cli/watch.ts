import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Session } from "../session/session.js";

const POLL_MS = 200;

function attempt<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Stands for the files' present contents. */
const contentsOf = (files: readonly string[]): string =>
  JSON.stringify(files.map((file) => attempt(() => readFileSync(file, "latin1"))));

/** Stands for the steps that a change from outside has made stale; empty if there are none. */
async function staleness(sessions: readonly Session[]): Promise<string> {
  const plans = await Promise.all(sessions.map((session) => session.plan()));
  const reasons = plans.flatMap(({ willRun, reasons }) => willRun.map((id) => reasons[id]));
  return reasons
    .flatMap((reason) => (reason?.kind === "input-changed" && !reason.step ? reason.message : []))
    .join("\n");
}

/** A failed or volatile step is in every plan, so the plan does not tell when its files change. */
function restlessFiles(sessions: readonly Session[]): string[] {
  return sessions.flatMap((session) =>
    session
      .steps()
      .filter((step) => step.status === "failed" || step.volatile)
      .flatMap((step) => step.files.reads.map((file) => path.join(session.info.workspace, file))),
  );
}

/**
 * Calls `round` now, and again whenever one of the files or anything that a step read has changed. It polls, as
 * editors save by replacing a file, and as inputs may be anywhere.
 */
export async function watch(
  files: readonly string[],
  round: () => Promise<readonly Session[]>,
  signal: AbortSignal,
  onWaiting: () => void,
): Promise<void> {
  let caughtUp = false;
  while (!signal.aborted) {
    let contents = contentsOf(files);
    const sessions = await round();
    if (signal.aborted) return;
    const stale = await staleness(sessions);
    // An input that changed during the round gets one more. One that changes with every round must not loop.
    caughtUp = stale !== "" && !caughtUp;
    if (caughtUp) continue;
    const restless = restlessFiles(sessions);
    const times = () => restless.map((file) => attempt(() => statSync(file).ctimeMs)).join();
    const before = times();
    onWaiting();
    for (let planAt = 0; !signal.aborted && contentsOf(files) === contents && times() === before; ) {
      await sleep(POLL_MS);
      if (performance.now() < planAt) continue;
      const started = performance.now();
      if ((await staleness(sessions)) !== stale) break;
      // Planning may scan the workspace, so it gets a twentieth of the time at most.
      planAt = performance.now() + 20 * (performance.now() - started);
    }
    // A file that is half saved would lose its later steps for a round.
    for (let last = ""; last !== contents; contents = contentsOf(files)) {
      last = contents;
      await sleep(POLL_MS / 4);
    }
  }
}

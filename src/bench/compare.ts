// Runs the programs that a model's replies led to, once selectively and once with a restart for each.
import { isDeepStrictEqual } from "node:util";
import type { Session } from "../session/session.js";
import type { SessionOptions } from "../session/types.js";
import type { StepList } from "./solvers.js";
import type { Task } from "./task.js";
import { withSession } from "./workspace.js";

export interface Effort {
  readonly steps: number;
  /** In the steps' own code. */
  readonly stepMs: number;
  /** With starting kernels, and saving and restoring values. */
  readonly totalMs: number;
}

export interface Comparison {
  readonly programs: number;
  /** Those in which every step had the same status and output both ways. */
  readonly agreed: number;
  readonly selective: Effort;
  readonly restart: Effort;
}

export async function compare(
  programs: readonly StepList[],
  { files, kernel, signal }: { files: Task["files"]; kernel: SessionOptions; signal: AbortSignal },
): Promise<Comparison> {
  /** Each list of programs gets a session of its own. */
  async function replay(lists: readonly (readonly StepList[])[]) {
    const started = performance.now();
    const outputs: unknown[] = [];
    let [steps, stepMs] = [0, 0];
    const runAll = async (session: Session, list: readonly StepList[]) => {
      session.on((event) => {
        if (event.type !== "step-end") return;
        steps++;
        stepMs += event.durationMs;
      });
      for (const program of list) {
        await session.setSteps(program);
        await session.run({ signal, retryFailed: false });
        signal.throwIfAborted();
        outputs.push(session.steps().map(({ status, stdout, repr }) => status === "success" && { stdout, repr }));
      }
    };
    for (const list of lists) await withSession(files, kernel, (session) => runAll(session, list));
    return { outputs, effort: { steps, stepMs, totalMs: performance.now() - started } };
  }

  const selective = await replay(programs.length > 0 ? [programs] : []);
  // With one program the two ways are the same work.
  const restart = programs.length > 1 ? await replay(programs.map((program) => [program])) : selective;
  const agreed = selective.outputs.filter((output, at) => isDeepStrictEqual(output, restart.outputs[at])).length;
  return { programs: programs.length, agreed, selective: selective.effort, restart: restart.effort };
}

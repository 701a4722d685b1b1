// Takes a run from its start, or from where it paused, to its report.
import { StepgraphError } from "../../base/errors.js";
import { plain } from "../../tools/tool.js";
import { Halt, outOfTime } from "../guards.js";
import type { AgentReport } from "../report.js";
import { markFailed, SpanScope } from "../spans.js";
import { LONGEST_TIMER_MS } from "../state/pool.js";
import type { Run } from "../state/run.js";
import { ROOT } from "../state/thread-state.js";
import type { Role } from "../team/role.js";
import { converse, runStages, stagesOf } from "./loop.js";
import { modelAttributes } from "./model-attributes.js";
import { openThread } from "./open-thread.js";
import type { Thread } from "./thread.js";

/** Throws only for misuse and broken infrastructure. The run can then be resumed too. */
export async function execute(run: Run, role: Role, resumed: boolean, signal: AbortSignal): Promise<AgentReport> {
  const cancel = () => run.abort(new Halt("cancelled", "cancelled", "The run was cancelled."));
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  const limit = role.options.guards?.maxDurationMs ?? Infinity;
  const left = Math.max(0, limit - run.durationMs);
  const timer =
    left <= LONGEST_TIMER_MS ? setTimeout(() => run.abort(new Halt("stopped", ...outOfTime(limit))), left) : undefined;
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    ...modelAttributes(role.options.model),
    "gen_ai.agent.name": role.name,
    "gen_ai.conversation.id": run.conversation.id,
    "stepgraph.run.id": run.id,
  };
  try {
    return await new SpanScope().span(`invoke_agent ${role.name}`, attributes, async (span, spans) => {
      const report = await work(openThread({ run, role, path: ROOT, task: run.input.text, spans }), resumed);
      span.setAttribute("stepgraph.run.status", report.status);
      if (report.status === "failed") markFailed(span, report.reason?.code, report.reason?.message);
      return report;
    });
  } catch (error) {
    run.journal.settle(run.id, "failed");
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
  }
}

async function work(thread: Thread, resumed: boolean): Promise<AgentReport> {
  const { run, context } = thread;
  run.journal.settle(run.id, "running");
  thread.emit({ type: "run-start", resumed });
  try {
    await converse(thread);
  } catch (error) {
    const cause = run.signal.aborted ? run.signal.reason : error;
    if (!(cause instanceof Halt)) throw cause;
    run.halt = cause;
    // A reply that came as the run was being stopped has been paid for.
    if (context.reply) thread.model.charge("reply", context.reply.usage);
  }
  run.saveDuration();
  await runStages(thread, stagesOf(thread, "end"));
  const { report } = context;
  if (!report) throw new StepgraphError("BAD_ARGUMENT", "The `result` stage must set `report`.");
  // The run may well be resumed by another process, which needs the session.
  if (run.halt) await run.host.closeSession(run.conversation);
  run.journal.settle(run.id, report.status, { ...report, output: plain(report.output) });
  thread.emit({ type: "result", report });
  return report;
}

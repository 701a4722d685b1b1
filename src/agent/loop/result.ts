import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { Session } from "../../session/session.js";
import { figuresOf, filesOf } from "../../tools/artifacts.js";
import { exportProgram, hasResult, resultSteps } from "../../tools/export.js";
import type { AgentReport, Artifact, ToolCallRecord } from "../report.js";
import { folderName } from "../state/layout.js";
import type { Run } from "../state/run.js";
import type { CallEntry } from "./calls.js";
import { recordedCalls } from "./step-calls.js";
import type { Thread } from "./thread.js";

export async function buildReport(thread: Thread): Promise<AgentReport> {
  const { run, role, state, context } = thread;
  const { checkpoint } = state;
  const { journal, conversation, halt } = run;
  const work = run.hasSession
    ? await run.host.readSession(conversation, (session) => saveWork(run, session))
    : undefined;
  for (const artifact of work?.artifacts ?? []) thread.emit({ type: "artifact", artifact });
  const counts = journal.entries<AgentReport["executions"]>(run.id, "note:executions").map(({ value }) => value);
  const total = (name: keyof AgentReport["executions"]) => counts.reduce((sum, count) => sum + count[name], 0);
  const { turns, usage } = state.spending;
  return {
    id: run.id,
    conversation: conversation.id,
    status: halt?.status ?? "completed",
    reason: halt && { code: halt.code, message: halt.message },
    answer: checkpoint.done ? checkpoint.answer : context.text || checkpoint.answer,
    output: checkpoint.done ? (context.output ?? checkpoint.output) : undefined,
    startedAt: run.startedAt,
    durationMs: Math.round(run.durationMs),
    turns,
    usage,
    toolCalls: toolCalls(run),
    approvals: journal.approvals.of(run.id),
    artifacts: work?.artifacts ?? [],
    steps: work?.steps ?? [],
    executions: { actual: total("actual"), withRestarts: total("withRestarts") },
    script: work?.script ?? "",
    paths: {
      journal: journal.file,
      workspace: conversation.workspace,
      session: conversation.sessionFolder,
      ...work?.paths,
      plan: role.planner && path.join(conversation.folder, "task_plan.md"),
    },
  };
}

function toolCalls({ journal, id }: Run): ToolCallRecord[] {
  return journal.entries<CallEntry>(id, "tool").flatMap(({ value }) => {
    const { outcome, idempotent, durationMs = 0, ...call } = value;
    // A call that is merely paused will be taken up again.
    return !outcome && idempotent ? [] : [{ ...call, status: outcome?.status ?? "interrupted", durationMs }];
  });
}

/** Saves the figures and the program in the run's folder, where later runs do not change them. */
async function saveWork(run: Run, session: Session) {
  const folder = path.join(run.conversation.folder, "runs", folderName(run.id));
  rmSync(folder, { recursive: true, force: true });
  const save = (name: string, content: string | Buffer) => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(path.join(folder, name), content);
    return path.join(folder, name);
  };
  const steps = session.steps().filter((step) => hasResult(session, step));
  const artifacts = new Map<string, Artifact>();
  for (const step of steps) {
    for (const file of filesOf(step, session.info.workspace))
      artifacts.set(file.path, { kind: "file", ...file, step: step.id });
    for (const [at, { mediaType, extension, content }] of figuresOf(step).entries()) {
      const name = `${folderName(step.id)}-${at + 1}.${extension}`;
      const file = save(name, content);
      artifacts.set(file, { kind: "figure", name, path: file, mediaType, bytes: content.length, step: step.id });
    }
  }
  const exported = (format: "script" | "notebook") =>
    exportProgram(session, resultSteps(steps), format, (step) => recordedCalls(run, step));
  const script = await exported("script");
  const paths = script && {
    script: save(session.info.language === "python" ? "program.py" : "program.mjs", script),
    notebook: save("program.ipynb", await exported("notebook")),
  };
  const definitions = steps.map(({ id, source }) => ({ id, source }));
  return { steps: definitions, artifacts: [...artifacts.values()], script, paths: paths || {} };
}

/** A recorded report, with its paths as they are now that the state folder holds `journalFile`. */
export function relocated(report: AgentReport, journalFile: string): AgentReport {
  const [from, to] = [report.paths.journal, journalFile].map((file) => path.dirname(file) + path.sep) as [
    string,
    string,
  ];
  const moved = (file: string) => (file?.startsWith(from) ? to + file.slice(from.length) : file);
  const paths = Object.fromEntries(Object.entries(report.paths).map(([name, file]) => [name, moved(file)]));
  const artifacts = report.artifacts.map((artifact) => ({ ...artifact, path: moved(artifact.path) }));
  return { ...report, artifacts, paths: paths as unknown as AgentReport["paths"] };
}

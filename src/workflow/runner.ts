// Starts, resumes and ends one workflow's runs, and holds what they share: the journal and the channels.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { messageOf, StepgraphError } from "../base/errors.js";
import { untilAborted } from "../base/waiting.js";
import { Journal, type JournalRun, type RunStatus } from "../tools/journal.js";
import { decode, encode } from "./codec.js";
import { NodeFailure, runWorkflow } from "./engine.js";
import { checkNumbers, quote, WorkflowError } from "./errors.js";
import { checkName, checkNodes, type Definition } from "./nodes.js";
import { stopwatch, sumWork } from "./reports.js";
import { RunJournal } from "./run-journal.js";
import { type Invocation, needsStateDir, Paused } from "./scope.js";
import { withTimeout } from "./timeout.js";
import type { Channel, Transport } from "./transports/types.js";
import type { NodeReport, RunState, WorkflowEvent, WorkflowReport, WorkflowRunOptions, WorkflowTask } from "./types.js";

const KIND = "workflow";

type Request = { readonly input: unknown; readonly metadata: Readonly<Record<string, unknown>> };
type Stored = JournalRun<Request, Pick<RunState, "result" | "reason">>;

export class Runner {
  readonly #workflow: Definition;
  readonly #channels = new Map<Definition, Channel>();
  readonly #tasks = new Map<AbortController, Promise<unknown>>();
  #journal: Journal | undefined;
  #closing: Promise<void> | undefined;

  constructor(workflow: Definition) {
    this.#workflow = workflow;
  }

  check(): void {
    this.#checkOpen();
    checkNodes([{ kind: "workflow", definition: this.#workflow, name: this.#workflow.name, options: {} }]);
  }

  journal(): Journal {
    const { stateDir } = this.#workflow.options;
    if (stateDir === undefined) throw needsStateDir();
    this.#checkOpen();
    this.#journal ??= new Journal(stateDir);
    return this.#journal;
  }

  channelOf(workflow: Definition): Channel {
    const channel = this.#channels.get(workflow) ?? (workflow.options.transport as Transport).open(workflow.name);
    this.#channels.set(workflow, channel);
    return channel;
  }

  stored(id: string): Stored {
    const run: Stored | undefined = this.journal().run(id);
    if (run?.kind === KIND && run.scope === this.#workflow.name) return run;
    throw new StepgraphError("UNKNOWN_RUN", `Workflow ${quote(this.#workflow.name)} has no run ${quote(id)}.`);
  }

  runs(): Stored[] {
    return this.journal().runs(KIND, this.#workflow.name);
  }

  delete(id: string): void {
    new RunJournal(this.journal(), this.stored(id).id).delete();
  }

  /** Throws for misuse. Whatever goes wrong once the run has started is in the task's result. */
  start(input: unknown, options: WorkflowRunOptions, emit: (event: WorkflowEvent) => void = () => {}): WorkflowTask {
    const { id = randomUUID(), timeoutMs, signal } = options;
    this.check();
    checkName(id, "a run");
    checkNumbers(1, { timeoutMs });
    const durable = this.#workflow.options.stateDir !== undefined;
    const { request, runJournal, settle } = durable
      ? this.#claim(id, input, options.metadata)
      : { request: { input, metadata: options.metadata ?? {} }, runJournal: undefined, settle: undefined };
    const invocation = this.#invocation(id, { journal: runJournal, dryRun: false, emit });

    const cancelling = new AbortController();
    const cancel = (cause?: unknown) =>
      cancelling.abort(new StepgraphError("CANCELLED", `Run ${quote(id)} was cancelled.`, { cause }));
    const onAbort = () => cancel(signal?.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);

    const clock = stopwatch();
    const top: NodeReport[] = [];
    let report: WorkflowReport | undefined;
    const end = (status: RunStatus, output: NonNullable<Stored["output"]>) => {
      signal?.removeEventListener("abort", onAbort);
      this.#tasks.delete(cancelling);
      const work = sumWork(top);
      const unlisted = invocation.waitingFor.filter((ticket) => !work.approvals.some(({ id }) => id === ticket.id));
      const approvals = [...work.approvals, ...unlisted];
      const { reason } = output;
      report = { id, status, ...(reason && { reason }), ...clock(), ...work, approvals, nodes: invocation.reports };
      settle?.(status, output);
      return report;
    };
    const limit = { parent: cancelling.signal, timeoutMs, what: `Run ${quote(id)}` };
    const outcome = withTimeout(limit, async ({ signal }) => {
      let result: unknown;
      try {
        result = await this.#enter(invocation, request, signal, top);
        if (runJournal) encode(result, "The result");
      } catch (thrown) {
        const { status, code, message, cause } = explain(signal.aborted ? signal.reason : thrown, invocation, signal);
        throw new WorkflowError(code, message, end(status, { reason: { code, message } }), { cause });
      }
      end("completed", { result });
      return result;
    });
    // A task whose result nobody asks for is no unhandled rejection.
    const over = outcome.catch(() => {});
    if (!report) this.#tasks.set(cancelling, over);

    return {
      id,
      get done() {
        return report !== undefined;
      },
      get report() {
        return report;
      },
      async result({ timeoutMs } = {}) {
        checkNumbers(0, { timeoutMs });
        const wait = { timeoutMs, what: `The wait for run ${quote(id)}, which goes on,` };
        return withTimeout(wait, ({ signal }) => untilAborted(() => outcome, signal));
      },
      cancel() {
        cancel();
        return report === undefined;
      },
    };
  }

  async inspect(id: string): Promise<RunState> {
    this.check();
    const run = this.stored(id);
    const runJournal = new RunJournal(this.journal(), id);
    const invocation = this.#invocation(id, { journal: runJournal, dryRun: true, emit() {} });
    await withTimeout({}, ({ signal }) => this.#enter(invocation, run.input, signal, [])).catch((error) => {
      // A failure that comes from the journal's own entries, such as a handover to no node, is the run's `reason`.
      if (!(error instanceof Paused) && (run.status !== "failed" || error?.code === "WORKFLOW_CHANGED")) throw error;
    });
    const { waitingFor, next, reports } = invocation;
    const finished = reports.filter(({ status }) => status === "completed");
    return { id, status: this.statusOf(run), ...run.output, waitingFor, finished, next };
  }

  statusOf({ id, status }: Stored): RunState["status"] {
    if (status !== "running") return status;
    try {
      new RunJournal(this.journal(), id).lock()();
      return "interrupted";
    } catch (error) {
      if ((error as StepgraphError).code === "STATE_LOCKED") return "running";
      throw error;
    }
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      const reason = new StepgraphError("CANCELLED", `Workflow ${quote(this.#workflow.name)} was closed.`);
      for (const cancelling of this.#tasks.keys()) cancelling.abort(reason);
      await Promise.all(this.#tasks.values());
      await Promise.all([...this.#channels.values()].map((channel) => channel.close()));
      this.#journal?.close();
    })();
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.#closing) throw new StepgraphError("WORKFLOW_CLOSED", `Workflow ${quote(this.#workflow.name)} is closed.`);
  }

  /** Records a new durable run, or takes up the one that has this id. */
  #claim(id: string, input: unknown, metadata: Request["metadata"] | undefined) {
    const journal = this.journal();
    const given = decode<Request>(encode({ input, metadata: metadata ?? {} }, "The run's input"));
    const run = journal.start({ id, kind: KIND, scope: this.#workflow.name, input: given });
    const same = isDeepStrictEqual(run.input, metadata ? given : { ...given, metadata: run.input?.metadata });
    if (run.kind !== KIND || run.scope !== this.#workflow.name || !same) {
      throw new StepgraphError("DUPLICATE_RUN", `The id ${quote(id)} belongs to a run with another workflow or input.`);
    }
    const runJournal = new RunJournal(journal, id);
    const unlock = runJournal.lock();
    // Going over a completed run again, even if that is cancelled, leaves it completed.
    const wasCompleted = run.status === "completed";
    if (!wasCompleted) journal.settle(id, "running");
    const settle = (status: RunStatus, output: Stored["output"]) => {
      try {
        if (!wasCompleted) journal.settle(id, status, output);
      } finally {
        unlock(status === "completed");
      }
    };
    return { request: run.input, runJournal, settle };
  }

  #invocation(id: string, mode: Pick<Invocation, "journal" | "dryRun" | "emit">): Invocation {
    const channelOf = (workflow: Definition) => this.channelOf(workflow);
    return { id, workflow: this.#workflow.name, reports: [], waitingFor: [], next: [], channelOf, ...mode };
  }

  #enter(invocation: Invocation, { input, metadata }: Request, signal: AbortSignal, siblings: NodeReport[]) {
    const context = { runId: invocation.id, turn: 0, history: [], members: [], metadata, signal };
    return runWorkflow(this.#workflow, input, { invocation, context, key: "", path: [], hooks: [], siblings });
  }
}

function explain(error: unknown, { id, waitingFor }: Invocation, signal: AbortSignal) {
  if (error instanceof Paused) {
    const tickets = waitingFor.map((ticket) => `${ticket.id} (${ticket.tool})`).join(", ");
    const message = `Run ${quote(id)} waits for approval of ${tickets}. Answer with approve(), then resume().`;
    return { status: "waiting" as const, code: "APPROVAL_NEEDED", message, cause: undefined };
  }
  const code = error instanceof StepgraphError ? error.code : "CALLBACK_FAILED";
  const cause = error instanceof NodeFailure || signal.aborted ? (error as Error).cause : error;
  const status: RunStatus = signal.aborted ? (code === "TIMEOUT" ? "stopped" : "cancelled") : "failed";
  return { status, code, message: messageOf(error), cause };
}

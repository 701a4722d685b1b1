import { randomUUID } from "node:crypto";
import { StepgraphError } from "../base/errors.js";
import { anySignal } from "../base/signals.js";
import { Queues } from "../base/waiting.js";
import type { ApprovalAnswer, ApprovalTicket } from "../tools/approvals.js";
import type { JournalRun } from "../tools/journal.js";
import { checkAgentOptions, checkRunOptions } from "./check-options.js";
import { Conversation, type ConversationSummary } from "./conversation.js";
import { type AgentEvent, type EventType, Listeners, streamOf } from "./events.js";
import { Host } from "./host.js";
import type { Memory } from "./memory.js";
import type { AgentOptions, AgentRunOptions, ResumeOptions, Task } from "./options.js";
import type { AgentReport } from "./report.js";
import { relocated } from "./result.js";
import { Role } from "./role.js";
import { Run } from "./run.js";
import { SUPERSEDED, supersede } from "./supersede.js";
import { type RunInput, takeIn, toTask } from "./task.js";

interface Sitting {
  readonly id: string;
  readonly conversation: Conversation;
  readonly controller: AbortController;
}

/** Works on tasks with a model, for any number of conversations at once. */
export class Agent<Output = unknown> {
  /** @internal */
  readonly options: AgentOptions<Output>;
  readonly #role: Role;
  readonly #listeners = new Listeners();
  readonly #workspaces = new Queues<string>();
  readonly #sittings = new Map<Sitting, Promise<unknown>>();
  #opened?: Host;
  #closing?: Promise<void>;

  /** Starts nothing: the state folder, kernels and MCP servers are opened when first needed. */
  constructor(options: AgentOptions<Output>) {
    checkAgentOptions(options);
    this.options = options;
    this.#role = new Role(options);
  }

  /** A new agent with these options in place of this one's. */
  with(changes: Partial<AgentOptions<Output>>): Agent<Output> {
    return new Agent({ ...this.options, ...changes });
  }

  /**
   * A guard, an approval, a cancellation or a failing model ends the run with a `status`, and does not throw.
   * A run that is cancelled while it still waits for its workspace has no report, and rejects with the signal's reason.
   */
  async run(task: string | Task, options: AgentRunOptions = {}): Promise<AgentReport<Output>> {
    checkRunOptions(options);
    const given = toTask(task);
    const id = options.id ?? randomUUID();
    const known = this.#record(id);
    if (known && (known.input.text !== given.text || known.scope !== (options.conversation ?? known.scope))) {
      throw new StepgraphError("BAD_ARGUMENT", `Run ${id} exists already, with another task or conversation.`);
    }
    const name = known?.scope ?? options.conversation ?? id;
    const conversation = Conversation.plan(this.#host.journal, name, options, this.options.workspace);
    return this.#sit(id, conversation, options, () => {
      const { allowTools, denyTools } = options;
      return { ...takeIn(given, conversation.workspace, this.options.model), allowTools, denyTools };
    });
  }

  /** The run's events, ending with `result`. Leaving the loop early cancels the run. */
  stream(task: string | Task, options: AgentRunOptions = {}): AsyncGenerator<AgentEvent, void> {
    return streamOf((push, left) => {
      const onEvent = (event: AgentEvent) => {
        push(event);
        return options.onEvent?.(event);
      };
      return this.run(task, { ...options, onEvent, signal: anySignal(left, options.signal) });
    });
  }

  /** Goes on with a run that did not complete, also one from another process. For a completed run, gives its report. */
  async resume(id: string, options: ResumeOptions = {}): Promise<AgentReport<Output>> {
    const known = this.#record(id);
    if (!known)
      throw new StepgraphError("UNKNOWN_RUN", `There is no run ${JSON.stringify(id)} in ${this.#host.stateDir}.`);
    return this.run(known.input.text, { ...options, id });
  }

  /** The tickets that await an answer. */
  approvals(): ApprovalTicket[] {
    return this.#host.journal.approvals.pending();
  }

  /** Records the answer. `resume(ticket.run)` then goes on. */
  approve(ticket: string, answer: ApprovalAnswer = { approved: true }): ApprovalTicket {
    return this.#host.journal.approvals.answer(ticket, answer);
  }

  /** The one whose latest run began last comes last. */
  conversations(): ConversationSummary[] {
    return Conversation.list(this.#host.journal);
  }

  /** Cancels its runs and deletes its records, steps and notes, and its workspace if the agent made that. */
  async deleteConversation(id: string): Promise<boolean> {
    const host = this.#host;
    await this.#cancel((sitting) => sitting.conversation.id === id);
    const conversation = Conversation.find(host.journal, id);
    if (!conversation) return false;
    await this.#workspaces.run(conversation.workspace, async () => {
      const unlock = conversation.lock();
      await host.forget(conversation).finally(unlock);
    });
    return true;
  }

  get memory(): Memory {
    return this.#host.memory;
  }

  /** Listens to all runs, for one type of event or for `"*"`. Gives a function that stops the listening. */
  on<Type extends EventType>(
    type: Type,
    listener: (event: Type extends "*" ? AgentEvent : Extract<AgentEvent, { type: Type }>) => void,
  ): () => void {
    return this.#listeners.add(type, listener as (event: AgentEvent) => void);
  }

  /** Cancels the runs under way, and closes the kernels and the MCP servers. */
  close(): Promise<void> {
    this.#closing ??= this.#cancel(() => true).then(() => this.#opened?.close());
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #host(): Host {
    if (this.#closing) throw new StepgraphError("AGENT_CLOSED", "The agent is closed.");
    this.#opened ??= new Host(this.#role);
    return this.#opened;
  }

  #record(id: string): JournalRun<RunInput, AgentReport> | undefined {
    const record = this.#host.journal.run<RunInput, AgentReport>(id);
    if (record && record.kind !== "agent") throw new StepgraphError("BAD_ARGUMENT", `Run ${id} is a ${record.kind}'s.`);
    return record;
  }

  async #cancel(which: (sitting: Sitting) => boolean): Promise<void> {
    const chosen = [...this.#sittings].filter(([sitting]) => which(sitting));
    for (const [{ controller }] of chosen) controller.abort();
    await Promise.allSettled(chosen.map(([, work]) => work));
  }

  async #sit(id: string, conversation: Conversation, options: ResumeOptions, input: () => RunInput) {
    const host = this.#host;
    const { journal } = host;
    const sitting = { id, conversation, controller: new AbortController() };
    const signal = anySignal(sitting.controller.signal, options.signal);
    const listeners = new Listeners(this.#listeners);
    if (options.onEvent) listeners.add("*", options.onEvent);

    const work = async (): Promise<AgentReport> => {
      let record = journal.run<RunInput, AgentReport>(id);
      if (record?.status === "completed" && record.output) {
        const report = relocated(record.output, journal.file);
        const about = { run: id, conversation: conversation.id, agent: this.#role.name, turn: report.turns };
        listeners.emit({ type: "result", report, ...about });
        return report;
      }
      if (journal.entry(id, SUPERSEDED)) {
        throw new StepgraphError(
          "RUN_SUPERSEDED",
          `Run ${id} cannot go on: its conversation has had another task since.`,
        );
      }
      const resumed = record !== undefined;
      if (!record) {
        const given = input();
        const previous = journal.runs("agent", conversation.id).at(-1);
        if (previous) await supersede(host, conversation, previous);
        record = journal.start({ id, kind: "agent", scope: conversation.id, input: given });
      }
      return new Run(host, conversation, record, listeners).execute(resumed, signal);
    };
    const locked = async () => {
      const unlock = conversation.lock();
      return work().finally(unlock);
    };
    // Two runs in one workspace would take each other's files for their own steps' work.
    const done = this.#workspaces.run(conversation.workspace, locked, signal);
    this.#sittings.set(sitting, done);
    return (await done.finally(() => this.#sittings.delete(sitting))) as AgentReport<Output>;
  }
}

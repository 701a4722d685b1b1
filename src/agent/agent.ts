import { randomUUID } from "node:crypto";
import { StepgraphError } from "../base/errors.js";
import { anySignal } from "../base/signals.js";
import { Queues } from "../base/waiting.js";
import type { ApprovalAnswer, ApprovalTicket } from "../tools/approvals.js";
import type { JournalRun } from "../tools/journal.js";
import { checkAgentOptions, checkRunOptions } from "./check-options.js";
import { type AgentEvent, type EventType, Listeners, streamOf } from "./events.js";
import { execute } from "./loop/execute.js";
import { relocated } from "./loop/result.js";
import { arrange } from "./loop/stages.js";
import { SUPERSEDED, supersede } from "./loop/supersede.js";
import type { AgentOptions, AgentRunOptions, ResumeOptions, Task } from "./options.js";
import type { AgentReport } from "./report.js";
import { Conversation, type ConversationSummary } from "./state/conversation.js";
import { Host } from "./state/host.js";
import type { Memory } from "./state/memory.js";
import { Run } from "./state/run.js";
import { importTask, type RunInput, toTask } from "./state/task.js";
import { Role } from "./team/role.js";

interface ActiveRun {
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
  readonly #active = new Map<ActiveRun, Promise<unknown>>();
  #opened?: Host;
  #closing?: Promise<void>;

  /** Starts nothing: the state folder, kernels and MCP servers are opened when first needed. */
  constructor(options: AgentOptions<Output>) {
    checkAgentOptions(options);
    this.options = options;
    this.#role = new Role(options);
    // A misplaced stage is reported now, and not in the middle of a run.
    for (const role of this.#role.team) arrange(role);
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
    return this.#start(id, conversation, options, () => {
      const { allowTools, denyTools } = options;
      return { ...importTask(given, conversation.workspace, this.options.model), allowTools, denyTools };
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
    await this.#cancel((active) => active.conversation.id === id);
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
    this.#closing ??= this.#cancel(() => true).then(async () => {
      await Promise.all([this.#opened?.close(), this.#role.close()]);
    });
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #host(): Host {
    if (this.#closing) throw new StepgraphError("AGENT_CLOSED", "The agent is closed.");
    this.#opened ??= new Host(this.options, {
      skillFolders: this.#role.team.flatMap((role) => role.skills.map((skill) => skill.folder)),
      tools: (host, conversation) => this.#role.teamTools(host, conversation),
    });
    return this.#opened;
  }

  #record(id: string): JournalRun<RunInput, AgentReport> | undefined {
    const record = this.#host.journal.run<RunInput, AgentReport>(id);
    if (record && record.kind !== "agent") throw new StepgraphError("BAD_ARGUMENT", `Run ${id} is a ${record.kind}'s.`);
    return record;
  }

  async #cancel(which: (active: ActiveRun) => boolean): Promise<void> {
    const chosen = [...this.#active].filter(([active]) => which(active));
    for (const [{ controller }] of chosen) controller.abort();
    await Promise.allSettled(chosen.map(([, work]) => work));
  }

  async #start(id: string, conversation: Conversation, options: ResumeOptions, input: () => RunInput) {
    const host = this.#host;
    const { journal } = host;
    const active = { id, conversation, controller: new AbortController() };
    const signal = anySignal(active.controller.signal, options.signal);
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
      return execute(new Run(host, conversation, record, listeners), this.#role, resumed, signal);
    };
    const locked = async () => {
      const unlock = conversation.lock();
      return work().finally(unlock);
    };
    // Two runs in one workspace would take each other's files for their own steps' work.
    const done = this.#workspaces.run(conversation.workspace, locked, signal);
    this.#active.set(active, done);
    return (await done.finally(() => this.#active.delete(active))) as AgentReport<Output>;
  }
}

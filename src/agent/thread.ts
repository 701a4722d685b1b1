import type { Context } from "@opentelemetry/api";
import { messageOf, StepgraphError } from "../base/errors.js";
import { untilAborted } from "../base/waiting.js";
import { ModelError } from "../models/errors.js";
import type { InputPart, ModelReply, ModelRequest, ToolCallPart, Usage } from "../models/types.js";
import { estimateTokens } from "../models/usage.js";
import type { Session } from "../session/session.js";
import { definitionOf, type Outcome, type ToolContext } from "../tools/tool.js";
import { type EventBody, inSpan } from "./events.js";
import { Halt, type Spending } from "./guards.js";
import { converse } from "./loop.js";
import { systemPrompt } from "./prompt.js";
import type { AgentReport, RunUsage } from "./report.js";
import type { Role } from "./role.js";
import type { Run } from "./run.js";
import type { StageContext } from "./stage.js";
import { type Toolbox, toolboxOf } from "./toolbox.js";
import { type Exchange, messagesOf, Transcript } from "./transcript.js";

/** Where a thread stands between two turns. */
export interface Checkpoint {
  /** The turn under way or to come. */
  readonly turn: number;
  readonly rejections: number;
  /** The model's last words. */
  readonly answer: string;
  readonly output?: unknown;
  readonly done: boolean;
  /** How many of the model's tokens go to one that is estimated. */
  readonly scale: number;
  /** A smaller window than was thought, learnt from a refused prompt. */
  readonly window?: number;
}

export const ROOT = "main";

/** One agent's exchange with its model. A run has a main thread, and one more for each piece of work handed on. */
export class Thread implements StageContext {
  readonly run: Run;
  readonly role: Role;
  /** The prefix of its keys in the journal, and so of those of the threads that it starts. */
  readonly path: string;
  readonly task: string;
  readonly parent?: Thread;
  readonly transcript: Transcript;
  readonly #started = performance.now();
  checkpoint: Checkpoint;
  trace: Context;
  #toolbox?: Promise<Toolbox>;
  #fixed?: Promise<Pick<ModelRequest, "system" | "tools">>;

  input: InputPart[] = [];
  request: StageContext["request"] = { messages: [] };
  reply?: ModelReply;
  text = "";
  calls: ToolCallPart[] = [];
  results: (Outcome | undefined)[] = [];
  feedback?: string;
  output?: unknown;
  done = false;
  report?: AgentReport;

  constructor(run: Run, role: Role, path: string, task: string, trace: Context, parent?: Thread) {
    this.run = run;
    this.role = role;
    this.path = path;
    this.task = task;
    this.trace = trace;
    this.parent = parent;
    const { journal, conversation } = run;
    this.transcript = parent
      ? new Transcript(journal, run.id, `${path}/`)
      : new Transcript(journal, conversation.owner);
    const fresh = { turn: 0, rejections: 0, answer: "", done: false, scale: 1 };
    this.checkpoint = journal.entry<Checkpoint>(run.id, path)?.value ?? fresh;
  }

  get runId(): string {
    return this.run.id;
  }

  get conversation(): string {
    return this.run.conversation.id;
  }

  get turn(): number {
    return this.checkpoint.turn;
  }

  get signal(): AbortSignal {
    return this.run.signal;
  }

  get usage(): RunUsage {
    return this.spending.usage;
  }

  get spending(): Spending {
    const durationMs = this.parent ? performance.now() - this.#started : this.run.durationMs;
    return { ...this.run.ledger.under(this.path), durationMs };
  }

  get window(): number {
    const { context, model } = this.role.options;
    return Math.min(context?.window ?? model.contextWindow, this.checkpoint.window ?? Infinity);
  }

  /** Names something of this turn in the journal. */
  key(name: string): string {
    return `${this.path}/${this.turn}/${name}`;
  }

  /** Does the work once in this turn, however often the turn is taken up. */
  once<T>(name: string, work: () => T | Promise<T>): Promise<T> {
    return this.run.journal.once(this.run.id, this.key(name), "value", work);
  }

  /** Moves the thread on, together with the exchange that took it there. */
  commit(changes: Partial<Checkpoint>, exchange?: Exchange): void {
    const { journal, id } = this.run;
    const checkpoint = { ...this.checkpoint, ...changes };
    journal.transaction(() => {
      if (exchange) this.transcript.append(exchange);
      journal.record(id, this.path, "checkpoint", checkpoint);
      this.run.saveDuration();
    });
    this.checkpoint = checkpoint;
  }

  emit(body: EventBody): void {
    const { runId: run, conversation, turn } = this;
    this.run.listeners.emit({ ...body, run, conversation, agent: this.role.name, turn });
  }

  stop(code: string, message: string): never {
    throw new Halt("stopped", code, message, this.path);
  }

  charge(name: string, usage: Usage): void {
    if (this.run.ledger.charge(this.key(`${name}#usage`), usage)) this.emit({ type: "usage", usage });
  }

  toolbox(): Promise<Toolbox> {
    this.#toolbox ??= toolboxOf(this);
    return this.#toolbox;
  }

  /** The part of the prompt that no turn changes. */
  fixedPrompt(): Promise<Pick<ModelRequest, "system" | "tools">> {
    this.#fixed ??= this.toolbox().then(async ({ offered }) => {
      const tools = this.role.options.toolCalling === false ? [] : [...offered.values()].map(definitionOf);
      return { system: (await systemPrompt(this)) || undefined, tools: tools.length ? tools : undefined };
    });
    return this.#fixed;
  }

  /** Gives the size, in tokens, that the prompt would have with some exchanges. */
  async measure(): Promise<(exchanges: readonly Exchange[]) => number> {
    const fixed = await this.fixedPrompt();
    const estimate = (prompt: ModelRequest) => Math.ceil(estimateTokens(prompt) * this.checkpoint.scale);
    const count = this.role.options.context?.countTokens ?? estimate;
    return (exchanges) => count({ ...fixed, messages: messagesOf(exchanges) });
  }

  withSession<T>(job: (session: Session) => T | Promise<T>, context?: ToolContext): Promise<T> {
    return this.run.host.withSession(this, job, context);
  }

  /** A failure ends the run as `failed`, from where it can be resumed. */
  generate(request: ModelRequest): Promise<ModelReply> {
    const { model } = this.role.options;
    const { signal } = this;
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": model.provider,
      "gen_ai.request.model": model.name,
    };
    return inSpan(this.trace, `chat ${model.name}`, attributes, async (span) => {
      try {
        const reply = await untilAborted(model.generate({ ...request, signal }), signal);
        span.setAttribute("gen_ai.usage.input_tokens", reply.usage.inputTokens);
        span.setAttribute("gen_ai.usage.output_tokens", reply.usage.outputTokens);
        return reply;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ModelError && error.usage) this.charge(`failed/${Date.now()}`, error.usage);
        throw new Halt("failed", error instanceof StepgraphError ? error.code : "MODEL_ERROR", messageOf(error));
      }
    });
  }

  /** Hands a task to another role, in a thread at `path`. Asking again takes that thread up where it was. */
  async ask(path: string, role: Role, task: string): Promise<Checkpoint & { stopped?: Halt }> {
    const child = new Thread(this.run, role, path, task, this.trace, this);
    const attributes = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": role.name };
    try {
      await inSpan(this.trace, `invoke_agent ${role.name}`, attributes, (_, inside) => {
        child.trace = inside;
        return converse(child);
      });
      return child.checkpoint;
    } catch (error) {
      const endsOnlyThreads = error instanceof Halt && (error.thread ?? ROOT) !== ROOT;
      if (endsOnlyThreads) return { ...child.checkpoint, stopped: error };
      // On its way up the error may pass a tool, which would hand it to a model as a mere failure.
      this.run.abort(error);
      throw error;
    }
  }
}

import { EventEmitter, on } from "node:events";
import { StepgraphError } from "../base/errors.js";
import type { ApprovalAnswer, ApprovalTicket } from "../tools/approvals.js";
import type { Dag } from "./dag.js";
import { checkNumbers, listed, quote } from "./errors.js";
import { type Body, bodyOf, branchNode, checkFunction, checkName, type Definition, makeNode } from "./nodes.js";
import type { Registry } from "./registry.js";
import { answer, failedReply } from "./remote.js";
import { Runner } from "./runner.js";
import type {
  Awaitable,
  Branch,
  Data,
  Hook,
  NodeOptions,
  Runnable,
  RunState,
  Selector,
  WorkflowContext,
  WorkflowEvent,
  WorkflowRunOptions,
  WorkflowSettings,
  WorkflowTask,
} from "./types.js";

const STRATEGIES = ["sequential", "round-robin", "graph", "selector"];

export interface WorkflowOptions extends WorkflowSettings {
  /** Resolves the names that stand in place of nodes, and the nodes of a DAG. A nested workflow inherits it. */
  readonly registry?: Registry;
}

export interface ConcurrentOptions extends NodeOptions {
  /** How many parts run at once. Default 8. */
  readonly concurrency?: number;
}

export interface LoopOptions extends NodeOptions {
  /** Asked after each iteration, with its output and the number done. */
  readonly until?: (data: Data, iterations: number) => Awaitable<boolean>;
  /** After this many the loop ends with the latest data. */
  readonly maxIterations?: number;
}

export interface DagOptions extends ConcurrentOptions {
  /** Default 50. */
  readonly maxNodes?: number;
}

export interface ServeOptions {
  /** How many nodes this process runs at once. Default 4. */
  readonly concurrency?: number;
  /** For the agent nodes whose steps run on CPython, in place of their own setting. */
  readonly sandbox?: "required" | "off";
  /** Starts those agents' CPython, in place of bubblewrap. */
  readonly launcher?: readonly string[];
  /** Told of trouble with the broker, from which the worker goes on by itself. */
  readonly onError?: (error: Error) => void;
}

/** Functions, agents and other workflows that take turns on some data. */
export class Workflow {
  readonly name: string;
  /** @internal */
  readonly definition: Definition;
  readonly #runner: Runner;
  #serving: Promise<void> | undefined;

  constructor(name: string, options: WorkflowOptions = {}) {
    checkName(name, "a workflow");
    checkNumbers(1, { maxTurns: options.maxTurns });
    if (options.strategy !== undefined && !STRATEGIES.includes(options.strategy)) {
      const unknown = `There is no strategy ${quote(options.strategy)}`;
      throw new StepgraphError("BAD_ARGUMENT", `${unknown}. Use one of ${listed(STRATEGIES)}.`);
    }
    if (options.transport !== undefined && typeof options.transport?.open !== "function") {
      throw new StepgraphError("BAD_ARGUMENT", "A transport comes from redisTransport() or kafkaTransport().");
    }
    this.name = name;
    this.definition = { name, options: { ...options }, nodes: new Map() };
    this.#runner = new Runner(this.definition);
  }

  node<Input = Data>(name: string, runnable: Runnable<Input>, options: NodeOptions<Input> = {}): this {
    return this.#add(name, bodyOf(name, runnable), options);
  }

  /** Gives each branch the same input. The output has theirs, by name. */
  parallel(name: string, branches: Readonly<Record<string, Branch>>, options: ConcurrentOptions = {}): this {
    const { concurrency } = options;
    checkNumbers(1, { concurrency });
    return this.#add(name, { kind: "parallel", branches: branchesOf(name, branches), concurrency }, options);
  }

  /** Runs `body` on each item of a list. The output lists theirs, in the same order. */
  map(name: string, body: Branch, options: ConcurrentOptions = {}): this {
    const { concurrency } = options;
    checkNumbers(1, { concurrency });
    return this.#add(name, { kind: "map", body: branchNode(name, body), concurrency }, options);
  }

  /** Runs the branch that `choose` names. For `false` with no branch of that name, the data passes through. */
  conditional(
    name: string,
    choose: (data: Data, context: WorkflowContext) => Awaitable<string | boolean>,
    branches: Readonly<Record<string, Branch>>,
    options: NodeOptions = {},
  ): this {
    checkFunction(choose, `The condition of ${quote(name)}`);
    return this.#add(name, { kind: "conditional", choose, branches: branchesOf(name, branches) }, options);
  }

  /** Runs `body` at least once, and then again on its own output. */
  loop(name: string, body: Branch, options: LoopOptions): this {
    const { until, maxIterations } = options ?? {};
    checkNumbers(1, { maxIterations });
    if (maxIterations === undefined) checkFunction(until, `Without maxIterations, the "until" of ${quote(name)}`);
    return this.#add(name, { kind: "loop", body: branchNode(name, body), until, maxIterations }, options);
  }

  /** Runs registered nodes as a plan says, which is validated first. The output has theirs, by id. */
  dag(name: string, plan: Dag | ((data: Data, context: WorkflowContext) => unknown), options: DagOptions = {}): this {
    const { concurrency, maxNodes } = options;
    checkNumbers(1, { concurrency, maxNodes });
    return this.#add(name, { kind: "dag", plan, concurrency, maxNodes }, options);
  }

  /** For the `selector` strategy: picks the one node that runs. */
  selector(select: Selector): this {
    checkFunction(select, "A selector");
    this.definition.selector = select;
    return this;
  }

  /** Sets the option of this name, as do the next two. */
  onRequest(hook: Hook): this {
    return this.#hook("onRequest", hook);
  }

  onResponse(hook: Hook): this {
    return this.#hook("onResponse", hook);
  }

  onStep(hook: (event: WorkflowEvent) => unknown): this {
    return this.#hook("onStep", hook);
  }

  /** Throws `BAD_WORKFLOW`, listing every missing reference and other fault. Each run begins with this. */
  check(): void {
    this.#runner.check();
  }

  /** Rejects with a `WorkflowError` if the run ends without a result. */
  async run(input?: unknown, options: WorkflowRunOptions = {}): Promise<Data> {
    return this.submit(input, options).result();
  }

  submit(input?: unknown, options: WorkflowRunOptions = {}): WorkflowTask {
    return this.#runner.start(input, options);
  }

  /** An event for each node that finishes. Throws as `run` rejects. Leaving the loop early cancels the run. */
  async *stream(input?: unknown, options: WorkflowRunOptions = {}): AsyncGenerator<WorkflowEvent, void, undefined> {
    const emitter = new EventEmitter();
    const events = on(emitter, "event", { close: ["end"] });
    let last: WorkflowEvent | undefined;
    const task = this.#runner.start(input, options, (event) => {
      // Held back until the run is on record as completed.
      if (event.final) last = event;
      else emitter.emit("event", event);
    });
    const over = task.result().then(
      () => emitter.emit("end"),
      () => emitter.emit("end"),
    );
    try {
      for await (const [event] of events) yield event;
      await task.result();
      if (last) yield last;
    } finally {
      task.cancel();
      await over;
    }
  }

  /** Goes on with a durable run that was killed, failed, was cancelled or waited. */
  async resume(id: string, options: Pick<WorkflowRunOptions, "timeoutMs" | "signal"> = {}): Promise<Data> {
    return this.run(this.#runner.stored(id).input.input, { ...options, id });
  }

  /** What a durable run waits for, and what resuming it would do. Runs no node, hook or other callback. */
  inspect(id: string): Promise<RunState> {
    return this.#runner.inspect(id);
  }

  /** The durable runs, oldest first. */
  runs(): (Pick<RunState, "id" | "status"> & { readonly startedAt: string })[] {
    return this.#runner
      .runs()
      .map((run) => ({ id: run.id, status: this.#runner.statusOf(run), startedAt: run.startedAt }));
  }

  /** Deletes a durable run that is not running: its entries, its tickets and its files. */
  deleteRun(id: string): void {
    this.#runner.delete(id);
  }

  /** Answers a ticket. The run goes on when it is resumed. */
  approve(ticketId: string, answer: ApprovalAnswer = { approved: true }): ApprovalTicket {
    return this.#runner.journal().approvals.answer(ticketId, answer);
  }

  /** Makes this process a worker, until `close`. Resolves once it takes jobs. */
  async serve({ concurrency = 4, sandbox, launcher, onError = () => {} }: ServeOptions = {}): Promise<void> {
    const { transport } = this.definition.options;
    this.check();
    checkNumbers(1, { concurrency });
    if (!transport) throw new StepgraphError("BAD_WORKFLOW", `Workflow ${quote(this.name)} has no transport to serve.`);
    if (this.#serving) throw new StepgraphError("BAD_ARGUMENT", `Workflow ${quote(this.name)} is served here already.`);
    const handle = (body: string, attempt: number, signal: AbortSignal) =>
      answer(this.definition, body, { attempt, signal, sandbox, launcher, maxBytes: transport.maxMessageBytes });
    this.#serving = this.#runner.channelOf(this.definition).serve({ concurrency, handle, failedReply, onError });
    await this.#serving.catch((error) => {
      this.#serving = undefined;
      throw error;
    });
  }

  /** Cancels this process's runs, lets the jobs that it serves finish, and lets go of the transport and the journal. */
  async close(): Promise<void> {
    if (this.#serving) await this.#serving.catch(() => {});
    await this.#runner.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #hook(name: "onRequest" | "onResponse" | "onStep", hook: unknown): this {
    checkFunction(hook, name);
    if (this.definition.options[name]) {
      throw new StepgraphError("BAD_ARGUMENT", `Workflow ${quote(this.name)} already has an ${name} hook.`);
    }
    Object.assign(this.definition.options, { [name]: hook });
    return this;
  }

  #add(name: string, body: Body, options: NodeOptions): this {
    if (this.definition.nodes.has(name)) {
      throw new StepgraphError("DUPLICATE_NODE", `Workflow ${quote(this.name)} already has a node ${quote(name)}.`);
    }
    this.definition.nodes.set(name, makeNode(name, body, options));
    return this;
  }
}

function branchesOf(name: string, branches: Readonly<Record<string, Branch>>) {
  const entries = Object.entries(branches ?? {});
  if (entries.length === 0) throw new StepgraphError("BAD_ARGUMENT", `Node ${quote(name)} needs at least one branch.`);
  return new Map(entries.map(([key, branch]) => [key, branchNode(key, branch)]));
}

// The host's end of the protocol. Nothing that a kernel sends gets past this file without being validated.
import * as z from "zod";
import { messageOf, StepgraphError } from "../src/base/errors.js";
import { type Death, death, deathFromExit, describeDeath } from "./death.js";
import type { Frame } from "./frames.js";
import type { BlobReceiver, IncomingBlobs, Kernel, RequestHandlers, SandboxLevel } from "./kernel.js";
import type { KernelProcess } from "./process.js";
import { call, fileCall, type Method, notice, type Reply, type Requests, replies, saved } from "./protocol.js";

export interface ConnectionOptions {
  /** Names the kernel in the error of a failed start. */
  readonly name: string;
  readonly sandbox: SandboxLevel;
  readonly memoryMb?: number;
  /** Its supervisor takes orders about workers and checkpoints. */
  readonly forks?: boolean;
  readonly valuesFolder?: string;
  /** Answers a Pyodide kernel that asks for packages by name. */
  readonly fetchPackages?: (names: readonly string[], signal: AbortSignal) => Promise<Omit<Frame, "kind">>;
}

interface Pending {
  /** Absent while the kernel starts. */
  readonly method?: Method;
  readonly handlers: RequestHandlers;
  /** The kernel is waiting for an answer, and so may send nothing but output. */
  calling?: boolean;
  download?: AbortController;
  toCache?: Uint8Array;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** Long enough for a launcher to fetch an image. */
const START_MS = 300_000;

/** How long a supervisor has to report that it has killed its worker. */
const KILL_MS = 5000;

const checkpointNumbers = z.array(z.number().int());
const packageNames = z.array(z.string().max(200)).max(1000);

const protocolError = (what: string) => new StepgraphError("KERNEL_PROTOCOL", `The kernel ${what}`);

function validate<T>(schema: z.ZodType<T>, { kind, body }: Frame): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw protocolError(`sent an invalid ${kind}:\n${z.prettifyError(result.error).slice(0, 2000)}`);
}

export class Connection implements Kernel {
  readonly sandbox: SandboxLevel;
  /** Resolves, with what the kernel gives the host to cache, when it can take requests. */
  readonly ready: Promise<Uint8Array | undefined>;
  readonly #process: KernelProcess;
  readonly #options: ConnectionOptions;
  #pending: Pending | undefined;
  #finishedSteps = 0;
  readonly #incoming = new Map<number, BlobReceiver & { end(): void }>();
  #incomingCount = 0;
  readonly #lostCheckpoints = new Set<number>();
  /** The worker has died, and only resuming a checkpoint gives another. */
  #workerDeath: StepgraphError | undefined;
  #ended: { readonly error: unknown } | undefined;

  constructor(process: KernelProcess, options: ConnectionOptions) {
    this.sandbox = options.sandbox;
    this.#process = process;
    this.#options = options;
    const silence = () =>
      new StepgraphError("KERNEL_START", `The kernel (${options.name}) did not start in ${START_MS / 1000} s.`);
    const timer = setTimeout(() => this.#end(silence()), START_MS);
    this.ready = this.#expect<Uint8Array | undefined>(undefined, {}).finally(() => clearTimeout(timer));
    process.listener = {
      frame: (frame) => {
        try {
          this.#dispatch(frame);
        } catch (error) {
          this.#end(error);
        }
      },
      malformed: (why) => this.#end(protocolError(`sent something that is no message: ${why}.`)),
    };
    void process.exited.then((exit) => this.#died(deathFromExit(exit)));
  }

  get alive(): boolean {
    return !this.#ended && !this.#workerDeath;
  }

  get valuesFolder(): string | undefined {
    return this.#options.valuesFolder;
  }

  get pid(): number | undefined {
    return this.sandbox === "launcher" ? undefined : this.#process.pid;
  }

  async request<M extends Method>(method: M, params: Requests[M], handlers: RequestHandlers = {}): Promise<Reply<M>> {
    if (this.#ended) {
      await this.#process.exited;
      throw this.#ended.error;
    }
    if (this.#pending) throw new StepgraphError("KERNEL_PROTOCOL", "A kernel serves one request at a time.");
    if (method === "resume") this.#process.send("order", { resume: (params as Requests["resume"]).number });
    else if (this.#workerDeath) throw this.#workerDeath;
    else this.#process.send("request", { method, params }, handlers.parts);
    return this.#expect(method, handlers);
  }

  interrupt(): void {
    if (!this.#pending || this.#ended) return;
    this.#pending.download?.abort(new Error("interrupted"));
    // In a Node kernel it travels apart from requests, and so must say which step it is for.
    this.#process.send("interrupt", this.#finishedSteps + 1);
  }

  killWorker(): void {
    const pending = this.#pending;
    const { forks } = this.#options;
    if (forks) this.#process.send("order", { kill: true });
    setTimeout(() => pending && this.#pending === pending && void this.kill(), forks ? KILL_MS : 0).unref();
  }

  mayHaveCheckpoint(number: number): boolean {
    return !this.#ended && !this.#lostCheckpoints.has(number);
  }

  dropCheckpoint(number: number): void {
    if (!this.#ended) this.#process.send("order", { drop: number });
  }

  receiveBlobs(receiver: BlobReceiver): IncomingBlobs {
    const number = ++this.#incomingCount;
    const done = new Promise<void>((resolve) => {
      const end = () => {
        this.#incoming.delete(number);
        this.#holdWhileBusy();
        resolve();
      };
      this.#incoming.set(number, { ...receiver, end });
    });
    return { number, done, cancel: () => this.#incoming.get(number)?.end() };
  }

  async kill(): Promise<void> {
    this.#end(new StepgraphError("KERNEL_DIED", "The kernel was killed by the host."));
    await this.#process.exited;
  }

  #expect<T>(method: Method | undefined, handlers: RequestHandlers): Promise<T> {
    this.#process.hold(true);
    return new Promise<T>((resolve, reject) => {
      this.#pending = { method, handlers, resolve, reject };
    });
  }

  #resolve(pending: Pending, value: unknown): void {
    this.#pending = undefined;
    this.#holdWhileBusy();
    pending.resolve(value);
  }

  #holdWhileBusy(): void {
    this.#process.hold(this.#pending !== undefined || this.#incoming.size > 0);
  }

  #dispatch(frame: Frame): void {
    const pending = this.#pending;
    const { kind, parts } = frame;
    const open = pending?.method && !pending.calling ? pending.method : undefined;
    if (kind === "died") {
      this.#died(validate(death, frame));
    } else if (kind === "saved") {
      const { number, hashes, hash } = validate(saved, frame);
      if (hashes) this.#incoming.get(number)?.hashed(hashes);
      else if (hash && parts[0]) this.#incoming.get(number)?.receive(hash, parts[0]);
      else this.#incoming.get(number)?.end();
    } else if (kind === "lost") {
      for (const number of validate(checkpointNumbers, frame)) this.#lostCheckpoints.add(number);
    } else if (kind === "failure") {
      throw protocolError(`failed:\n${validate(z.string(), frame)}`);
    } else if (kind === "trace") {
      // The tracer speaks whenever one of the kernel's processes touches a file, also during another call.
      Promise.resolve(pending?.handlers.onCall?.(validate(fileCall, frame))).then(
        () => this.#process.send("traceAnswer", null),
        (error) => this.#end(error),
      );
    } else if (pending && !pending.method && kind === "cache") {
      pending.toCache = parts[0];
    } else if (pending && !pending.method && kind === "ready") {
      this.#resolve(pending, pending.toCache);
    } else if (pending?.method && (kind === "notice" || kind === "started" || kind === "finished")) {
      const message = validate(notice, frame);
      if (parts.length !== (message.kind === "blob" ? 1 : 0)) {
        throw protocolError(`sent a ${message.kind} notice with ${parts.length} parts.`);
      }
      if (message.kind === "finished") this.#finishedSteps++;
      pending.handlers.onNotice?.(message, parts);
    } else if (pending && open && kind === "reply") {
      const reply = validate<unknown>(replies[open], frame);
      if (open === "resume" && (reply as Reply<"resume">).kind !== "refused") this.#workerDeath = undefined;
      this.#resolve(pending, reply);
    } else if (pending && open && kind === "call") {
      const message = validate(call, frame);
      void this.#answer(pending, async () => ({ body: await pending.handlers.onCall?.(message), parts: [] }));
    } else if (pending && open && kind === "packages" && this.#options.fetchPackages) {
      const { fetchPackages } = this.#options;
      const names = validate(packageNames, frame);
      const download = new AbortController();
      pending.download = download;
      void this.#answer(pending, () => fetchPackages(names, download.signal));
    } else {
      throw protocolError(`sent a ${kind} message out of turn.`);
    }
  }

  async #answer(pending: Pending, produce: () => Promise<Omit<Frame, "kind">>): Promise<void> {
    pending.calling = true;
    try {
      const { body, parts } = await produce();
      pending.calling = false;
      if (!this.#ended && this.#pending === pending) this.#process.send("answer", body, parts);
    } catch (error) {
      this.#end(error);
    }
  }

  #died(how: Death): void {
    const { name, memoryMb } = this.#options;
    const cause = describeDeath(how, memoryMb);
    const pending = this.#pending;
    const error =
      pending && !pending.method
        ? new StepgraphError("KERNEL_START", `The kernel (${name}) did not start. It ${cause}`)
        : new StepgraphError("KERNEL_DIED", `The kernel ${cause}`);
    // The death may have crossed an order to resume, whose reply is then still to come.
    if (!how.survivor || pending?.method === "resume") {
      this.#end(error);
      return;
    }
    if (how.survivor === "checkpoints") this.#workerDeath = error;
    this.#pending = undefined;
    this.#holdWhileBusy();
    pending?.reject(error);
  }

  /** The open request rejects only once every process is gone, so that none can write during a rollback. */
  #end(error: unknown): void {
    if (this.#ended) return;
    const known = error instanceof StepgraphError && error.code.startsWith("KERNEL_");
    const later = known ? error : new StepgraphError("KERNEL_DIED", `The kernel was killed: ${messageOf(error)}`);
    this.#ended = { error: later };
    this.#process.listener = undefined;
    const pending = this.#pending;
    pending?.download?.abort();
    for (const { end } of this.#incoming.values()) end();
    void this.#process.end().then(() => pending?.reject(error));
  }
}

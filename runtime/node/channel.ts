// How a kernel that runs in Node talks to the host.
import { syncBuiltinESMExports } from "node:module";
import { getSystemErrorName } from "node:util";
import vm from "node:vm";
import threads, { parentPort } from "node:worker_threads";
import type { Frame, FrameKind } from "../frames.js";
import type { Call, Method, Notice } from "../protocol.js";
import { Break, Flag, tryBreak } from "./shared.js";
import { readFrame, writeFrame } from "./socket.js";

// Bound now, since a step may patch or shadow them.
const { compareExchange, exchange, load, store, wait } = Atomics;
const { AbortController } = globalThis;

/** What runtime/javascript/server.ts returns from `createServer(channel)`. */
export interface Server {
  /** Gives the reply. An exception ends the kernel with `KERNEL_PROTOCOL`. No timer fires between requests. */
  handle(method: Method, params: unknown, parts: readonly Uint8Array[]): unknown | Promise<unknown>;
}

/** The host interrupted the step. */
export class Interrupted extends Error {
  override readonly name = "Interrupted";

  constructor() {
    super("The step was interrupted.");
  }
}

/** The permission model must allow the kernel's own Worker, but a further one could be started without the model. */
export function forbidWorkersIfConfined(): void {
  if (!process.permission) return;
  Object.assign(threads, {
    Worker: function Worker() {
      throw Object.assign(new Error("A confined step cannot start a Worker."), { code: "ERR_ACCESS_DENIED" });
    },
  });
  syncBuiltinESMExports();
}

/** No method is ever cut short by an interrupt, which is delivered once the exchange is whole. */
export class Channel {
  readonly flags: Int32Array;
  #finishedSteps = 0;
  #step = new AbortController();
  readonly #trampoline = new vm.Script("action()", { filename: "stepgraph:interruptible" });
  #context: vm.Context | undefined;

  constructor(flags: Int32Array) {
    this.flags = flags;
    parentPort?.on("message", () => {
      if (this.#interrupted) this.#step.abort(new Interrupted());
    });
  }

  /** New at each `started` notice. An interrupt aborts it with `Interrupted`, once the event loop turns. */
  get signal(): AbortSignal {
    return this.#step.signal;
  }

  get #interrupted(): boolean {
    return load(this.flags, Flag.running) !== 0 && load(this.flags, Flag.interrupt) !== 0;
  }

  notify(notice: Notice, parts?: readonly Uint8Array[]): void {
    if (notice.kind === "started") this.#step = new AbortController();
    if (notice.kind === "started" || notice.kind === "finished") this.setRunning(notice.kind === "started");
    this.send("notice", notice, parts);
  }

  /** Blocks until the host answers. */
  call(call: Call): unknown {
    return this.exchange("call", call).body;
  }

  /**
   * Runs synchronous code so that an interrupt stops it, even in an endless loop, and throws `Interrupted`.
   * The code cannot catch that, and its `finally` blocks do not run.
   */
  interruptible<T>(action: () => T): T {
    if (load(this.flags, Flag.break) !== Break.forbidden) return action();
    this.#context ??= vm.createContext({});
    this.#context.action = () => {
      try {
        this.#allowBreak();
        return action();
      } finally {
        this.#forbidBreak();
      }
    };
    try {
      return this.#trampoline.runInContext(this.#context, { breakOnSigint: true, displayErrors: false });
    } catch (error) {
      const broken = exchange(this.flags, Flag.break, Break.forbidden) === Break.underWay;
      throw broken ? new Interrupted() : error;
    }
  }

  /** `process.chdir`, which a Worker lacks. */
  chdir(folder: string): void {
    this.#unbroken(() => {
      store(this.flags, Flag.chdir, 0);
      parentPort?.postMessage(folder);
      // The previous answer's notification may come late and wake this wait, so only the flag's value ends it.
      while (wait(this.flags, Flag.chdir, 0) === "ok");
    });
    const errno = load(this.flags, Flag.chdir);
    if (errno > 0) return;
    const code = getSystemErrorName(errno);
    throw Object.assign(new Error(`${code}: cannot change to the folder '${folder}'`), {
      code,
      errno,
      syscall: "chdir",
    });
  }

  setRunning(running: boolean): void {
    if (!running) this.#finishedSteps++;
    store(this.flags, Flag.interrupt, 0);
    store(this.flags, Flag.running, running ? this.#finishedSteps + 1 : 0);
  }

  send(kind: FrameKind, body: unknown, parts?: readonly Uint8Array[]): void {
    this.#unbroken(() => {
      store(this.flags, Flag.writing, 1);
      try {
        writeFrame(kind, body, parts);
      } finally {
        store(this.flags, Flag.writing, 0);
      }
    });
  }

  exchange(kind: FrameKind, body: unknown): Frame {
    return this.#unbroken(() => {
      this.send(kind, body);
      return readFrame();
    });
  }

  #unbroken<T>(action: () => T): T {
    const wasAllowed = this.#forbidBreak();
    try {
      return action();
    } finally {
      if (wasAllowed) this.#allowBreak();
    }
  }

  #allowBreak(): void {
    store(this.flags, Flag.break, Break.allowed);
    if (!this.#interrupted) return;
    tryBreak(this.flags);
    this.#awaitBreak();
  }

  #forbidBreak(): boolean {
    const before = compareExchange(this.flags, Flag.break, Break.allowed, Break.forbidden);
    this.#awaitBreak();
    return before === Break.allowed;
  }

  /** A break that is under way must land here, not in the code that follows. */
  #awaitBreak(): void {
    while (load(this.flags, Flag.break) === Break.underWay) {
      wait(this.flags, Flag.break, Break.underWay, 10);
    }
  }
}

// A kernel's child process as a source and sink of frames: its start, its end, and why it ended.
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { messageOf } from "../src/base/errors.js";
import { encodeFrame, type Frame, type FrameKind, FrameReader, GREETING } from "./frames.js";

export interface Command {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly cwd: string;
}

export interface Exit {
  readonly status: number | null;
  readonly signal: string | null;
  /** Set if the command could not be run at all. */
  readonly error?: Error;
  /** The last of what the process wrote outside frames. */
  readonly diagnostics: string;
}

export interface ProcessListener {
  frame(frame: Frame): void;
  malformed(why: string): void;
}

const DIAGNOSTIC_CHARACTERS = 8000;
/** How long a supervisor has to end its descendants before its process group is killed. */
const GRACE_MS = 5000;
/** How long the pipes may stay open after the exit, held by a process that got away. */
const DRAIN_MS = 500;

/**
 * Standard input is the lifeline: a supervisor ends everything when it closes, as it does when the host dies.
 * Frames travel on stdio, which any launcher passes through, or on a socket at descriptor 3. A tracer that is a
 * process of its own has one at descriptor 4.
 */
export class KernelProcess {
  readonly exited: Promise<Exit>;
  listener: ProcessListener | undefined;
  readonly #child: ChildProcess;
  readonly #streams: readonly Socket[];
  readonly #lifeline: Socket | undefined;
  readonly #requests: Socket | undefined;
  readonly #reader = new FrameReader();
  /** What has come so far, until the greeting is found in it. */
  #preamble: Buffer | undefined = Buffer.alloc(0);
  #diagnostics = "";
  #ending = false;

  constructor({ argv: [file = "", ...args], env, cwd }: Command, framesOn: "stdio" | "socket" | "sockets") {
    this.#child = spawn(file, args, {
      cwd,
      env,
      stdio: Array({ stdio: 3, socket: 4, sockets: 5 }[framesOn]).fill("pipe"),
      // In a group of its own, the kernel does not get the terminal's Ctrl-C, and can be killed as a whole.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.#streams = (this.#child.stdio ?? []) as unknown as Socket[];
    const [stdin, stdout, , socket, tracer] = this.#streams;
    const fromTracer = new FrameReader();
    this.#lifeline = stdin;
    this.#requests = socket ?? stdin;
    for (const stream of this.#streams) {
      // A broken pipe means that the process is ending, and its exit says why.
      stream.on("error", () => {});
      if (stream === (socket ?? stdout)) stream.on("data", (chunk: Buffer) => this.#receive(chunk));
      else if (stream === tracer) stream.on("data", (chunk: Buffer) => this.#deliver(fromTracer, chunk));
      else if (stream !== stdin) stream.on("data", (chunk: Buffer) => this.#note(chunk));
    }
    this.exited = this.#watch();
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Writes bytes that are no frame, for a process that cannot read frames yet. */
  write(bytes: Uint8Array | string): void {
    this.#requests?.write(bytes);
  }

  send(kind: FrameKind, body: unknown, parts?: readonly Uint8Array[]): void {
    const buffers = encodeFrame(kind, body, parts);
    const stream =
      kind === "interrupt" ? this.#lifeline : (kind === "traceAnswer" && this.#streams[4]) || this.#requests;
    for (const buffer of buffers) stream?.write(buffer);
  }

  /** Whether this process keeps the host's event loop alive. */
  hold(held: boolean): void {
    for (const handle of [this.#child, ...this.#streams]) {
      if (held || this.#ending) handle.ref();
      else handle.unref();
    }
  }

  end(): Promise<Exit> {
    if (!this.#ending) {
      this.#ending = true;
      this.hold(true);
      this.#lifeline?.destroy();
      const timer = setTimeout(() => this.#killGroup(), GRACE_MS);
      void this.exited.then(() => clearTimeout(timer));
    }
    return this.exited;
  }

  #watch(): Promise<Exit> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const finish = (error?: Error) => {
        clearTimeout(timer);
        this.#ending = true;
        for (const stream of this.#streams) stream.destroy();
        if (this.#preamble) this.#note(this.#preamble);
        this.#preamble = undefined;
        const { exitCode: status, signalCode: signal } = this.#child;
        resolve({ status, signal, error, diagnostics: this.#diagnostics.trim() });
      };
      this.#child.on("error", finish);
      this.#child.once("close", () => finish());
      this.#child.once("exit", () => {
        this.#killGroup();
        timer = setTimeout(() => setImmediate(finish), DRAIN_MS);
      });
    });
  }

  #killGroup(): void {
    const { pid } = this.#child;
    if (pid === undefined) return;
    try {
      process.kill(-pid, "SIGKILL");
    } catch {
      // The group is gone, or this system has none.
      this.#child.kill("SIGKILL");
    }
  }

  #note(chunk: Buffer): void {
    this.#diagnostics = (this.#diagnostics + chunk.toString()).slice(-DIAGNOSTIC_CHARACTERS);
  }

  #receive(chunk: Buffer): void {
    let data = chunk;
    if (this.#preamble) {
      const seen = Buffer.concat([this.#preamble, chunk]);
      const at = seen.indexOf(GREETING);
      this.#preamble = at < 0 ? seen.subarray(-DIAGNOSTIC_CHARACTERS) : undefined;
      if (at < 0) return;
      data = seen.subarray(at + GREETING.length);
    }
    this.#deliver(this.#reader, data);
  }

  #deliver(reader: FrameReader, data: Buffer): void {
    if (!this.listener) return;
    try {
      for (const frame of reader.push(data)) this.listener?.frame(frame);
    } catch (error) {
      this.listener?.malformed(messageOf(error));
    }
  }
}

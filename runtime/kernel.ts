import type { Call, Method, Notice, Reply, Requests } from "./protocol.js";

export type Runtime = "pyodide" | "cpython" | "javascript";

/** What confines a kernel: bubblewrap, Node's permission model, whatever the user's launcher does, or nothing. */
export type SandboxLevel = "bubblewrap" | "permissions" | "launcher" | "none";

export interface KernelOptions {
  readonly runtime: Runtime;
  /** For `cpython`: an interpreter's path or name, or a virtual environment's folder. Default `python3`. */
  readonly python?: string;
  /** Absolute and free of links. The kernel sees it at this same path. */
  readonly workspace: string;
  /** Folders to keep out of the kernel's sight even if they lie in the workspace, such as the state folder. */
  readonly hidden: readonly string[];
  /** Files and folders outside the workspace that a confined kernel may read. */
  readonly readable: readonly string[];
  /** All that the kernel sees of any environment, beside the few fixed variables it needs to be repeatable. */
  readonly env: Readonly<Record<string, string>>;
  readonly sandbox: "auto" | "required" | "off";
  readonly allowNetwork: boolean;
  readonly memoryMb?: number;
  /** Whether to see the kernel's files through its system calls, where that can be done. */
  readonly traceFiles?: boolean;
  /** A command that passes stdio through, to which the CPython command line is appended. */
  readonly launcher?: readonly string[];
  /** The folder of the saved values, which a CPython kernel may read, but not change. */
  readonly valuesFolder?: string;
  /** Where Pyodide's packages are downloaded from. */
  readonly packageBaseUrl?: string;
}

export interface RequestHandlers {
  readonly parts?: readonly Uint8Array[];
  onNotice?(notice: Notice, parts: readonly Uint8Array[]): void;
  /** Gives the answer. If it throws, the kernel is killed and the request rejects with that error. */
  onCall?(call: Call): unknown | Promise<unknown>;
}

/** By placeholder. */
export type Hashes = Readonly<Record<string, string>>;

export interface BlobReceiver {
  /** Before any blob. */
  hashed(hashes: Hashes): void;
  receive(hash: string, data: Uint8Array): void;
}

export interface IncomingBlobs {
  readonly number: number;
  /** Resolves when no more will come. */
  readonly done: Promise<void>;
  cancel(): void;
}

/** One child process that runs steps. It serves one request at a time. */
export interface Kernel {
  readonly sandbox: SandboxLevel;
  /** Whether it can take any request. One that is not may still have checkpoints to `resume`. */
  readonly alive: boolean;
  /** Where it sees the option `valuesFolder`, if it does. */
  readonly valuesFolder?: string;
  /** Of the process that all of the kernel's descend from. A launcher's may not. */
  readonly pid?: number;
  /**
   * Rejects with a `StepgraphError`: `KERNEL_DIED` names the cause (exit status, signal, memory) when the process
   * ends, and `KERNEL_PROTOCOL` says what was wrong with a message or inside the kernel. Either leaves it dead.
   */
  request<M extends Method>(method: M, params: Requests[M], handlers?: RequestHandlers): Promise<Reply<M>>;
  /** Asks the running step to raise. Harmless when none runs. */
  interrupt(): void;
  /** Ends the process that runs the step, and what that started. Checkpoints stay. */
  killWorker(): void;
  /** False once a checkpoint is known to have gone, as for want of memory. */
  mayHaveCheckpoint(number: number): boolean;
  dropCheckpoint(number: number): void;
  /** For blobs that a kernel sends in the background. Their number is for the answer to its `saving` call. */
  receiveBlobs(receiver: BlobReceiver): IncomingBlobs;
  /** Ends the process and all that it started, without flushing files. Resolves when they are gone. */
  kill(): Promise<void>;
}

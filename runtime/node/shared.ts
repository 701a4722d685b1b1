// What the two threads of a Node kernel share: the supervisor on the main thread, and the kernel in a Worker.

import process from "node:process";

// Bound now, since a step may patch them.
const { compareExchange } = Atomics;
const { kill, pid, platform } = process;

/** The descriptor of the socket that carries frames. */
export const FRAMES_FD = 3;

export interface NodeSettings {
  /** The Worker's script. Its `workerData` is the array of flags. */
  readonly worker: string;
  readonly heapMb?: number;
  /** A limit on the whole process, since buffers lie outside the heap. */
  readonly residentMb?: number;
}

/** The indexes in `flags`. */
export const Flag = {
  /** Holds SIGINT's number while an interrupt is pending. Pyodide reads and clears it. */
  interrupt: 0,
  /** The step's number, counted from 1, between `started` and `finished`; otherwise 0. */
  running: 1,
  /** A `Break`. */
  break: 2,
  /** 1 while a frame is partly written. */
  writing: 3,
  /** The supervisor's answer to a change of folder: 0 until it comes, then 1 or a negative errno. */
  chdir: 4,
  count: 5,
} as const;

export const SIGINT = 2;

/** Whether the Worker's JavaScript may be stopped where it stands. */
export const Break = { forbidden: 0, allowed: 1, underWay: 2 } as const;

/** Stops the Worker's JavaScript if that is allowed now. `node:vm` turns the signal into an exception. */
export function tryBreak(flags: Int32Array): void {
  if (platform === "win32") return;
  if (compareExchange(flags, Flag.break, Break.allowed, Break.underWay) === Break.allowed) {
    kill(pid, "SIGINT");
  }
}

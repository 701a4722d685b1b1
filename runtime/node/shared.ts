// What the two threads of a Node kernel share: the supervisor on the main thread, and the kernel in a Worker.

/** The descriptor of the socket that carries frames. */
export const FRAMES_FD = 3;

export interface NodeSettings {
  /** The module that exports `createServer`. */
  readonly entry: string;
  readonly memoryMb?: number;
}

export interface WorkerData extends NodeSettings {
  readonly flags: Int32Array;
}

/** The indexes in `flags`. */
export const Flag = {
  /** Holds SIGINT's number while an interrupt is pending. Pyodide reads and clears it. */
  interrupt: 0,
  /** 1 between `started` and `finished`. */
  running: 1,
  /** A `Break`. */
  break: 2,
  /** 1 while a frame is partly written. */
  writing: 3,
  count: 4,
} as const;

export const SIGINT = 2;

/** Whether the Worker's JavaScript may be stopped where it stands. */
export const Break = { forbidden: 0, allowed: 1, underWay: 2 } as const;

/** Stops the Worker's JavaScript if that is allowed now. `node:vm` turns the signal into an exception. */
export function tryBreak(flags: Int32Array): void {
  if (process.platform === "win32") return;
  if (Atomics.compareExchange(flags, Flag.break, Break.allowed, Break.underWay) === Break.allowed) {
    process.kill(process.pid, "SIGINT");
  }
}

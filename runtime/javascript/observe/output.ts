// Standard output and error, and the console with its counters, timers and groups.
import { Buffer } from "node:buffer";
import { Console } from "node:console";
import process from "node:process";
import { Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { types } from "node:util";
import type { HookState } from "./hook-state.js";

export type Stream = "stdout" | "stderr";

const GROUP = "state:console.group";
const COUNTS = "state:console.count";
const TIMES = "state:console.time";
export const consoleLocations = [GROUP, COUNTS, TIMES];

const { now } = Date;

export class Output {
  readonly #hookState: HookState;
  readonly #isMuted: () => boolean;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(hookState: HookState, isMuted: () => boolean) {
    this.#hookState = hookState;
    this.#isMuted = isMuted;
    for (const name of ["stdout", "stderr"] as const) {
      const value = this.#createStream(name);
      Object.defineProperty(process, name, { value, enumerable: true, configurable: true });
    }
    this.#takeOverConsole();
  }

  write(stream: Stream, chunk: string | Uint8Array): void {
    this.#hookState.hook(() => {
      const text = typeof chunk === "string" ? chunk : this.#decoders[stream].write(chunk as Buffer);
      if (text && !this.#isMuted()) this.#hookState.notify({ kind: "output", stream, text });
    });
  }

  #createStream(name: Stream): Writable {
    const stream = new Writable({ write: (_chunk, _encoding, done) => done() });
    const reject = stream.write.bind(stream);
    // Past the stream's own buffer, which an interrupt would leave half changed.
    const write = (chunk: unknown, encoding?: unknown, callback?: unknown): boolean => {
      if (typeof chunk !== "string" && !types.isUint8Array(chunk)) return reject(chunk);
      const isEncoded = typeof chunk === "string" && typeof encoding === "string";
      this.write(name, isEncoded ? Buffer.from(chunk, encoding as BufferEncoding) : chunk);
      const done = typeof encoding === "function" ? encoding : callback;
      if (typeof done === "function") process.nextTick(done);
      return true;
    };
    return Object.assign(stream, { write, end: () => stream, fd: name === "stdout" ? 1 : 2 });
  }

  #takeOverConsole(): void {
    const hookState = this.#hookState;
    const depth = () => hookState.hook((access) => access.read(GROUP)?.value as number | undefined) ?? 0;
    const indenting = (stream: NodeJS.WriteStream) => {
      const write = (text: string): boolean => {
        const levels = depth();
        return stream.write(levels ? `${text.slice(0, -1).replace(/^/gm, "  ".repeat(levels))}\n` : text);
      };
      return Object.assign(new Writable(), { write });
    };
    const streams = { stdout: indenting(process.stdout), stderr: indenting(process.stderr) };
    const real = new Console({ ...streams, ignoreErrors: false, colorMode: false });

    const nest = (by: number): void => {
      const value = depth() + by;
      hookState.hook((access) => access.writes.set(GROUP, value > 0 ? { tag: "depth", value } : null));
    };
    /** Gives the entry as it was. */
    const update = (location: string, label: unknown, change: (value?: number) => number | undefined) =>
      hookState.hook((access) => {
        const table = new Map(access.read(location)?.value as Map<string, number> | undefined);
        const before = table.get(`${label}`);
        const after = change(before);
        if (after === undefined) table.delete(`${label}`);
        else table.set(`${label}`, after);
        access.writes.set(location, table.size ? { tag: "table", value: table } : null);
        return before;
      });
    const logTime = (label: unknown, keep: boolean, data: unknown[]): void => {
      hookState.effect("clock");
      const since = update(TIMES, label, (time) => (keep ? time : undefined));
      if (since !== undefined) real.log("%s: %dms", label, now() - since, ...data);
    };
    const group = (...label: unknown[]): void => {
      if (label.length) real.log(...label);
      nest(1);
    };
    const own = {
      group,
      groupCollapsed: group,
      groupEnd: () => nest(-1),
      count: (label = "default") => real.log(`${label}: ${(update(COUNTS, label, (count = 0) => count + 1) ?? 0) + 1}`),
      countReset: (label = "default") => void update(COUNTS, label, () => undefined),
      time(label = "default") {
        hookState.effect("clock");
        update(TIMES, label, (time = now()) => time);
      },
      timeLog: (label = "default", ...data: unknown[]) => logTime(label, true, data),
      timeEnd: (label = "default") => logTime(label, false, []),
    };
    Object.assign(console, Object.fromEntries(Object.entries(real)), own);
  }
}

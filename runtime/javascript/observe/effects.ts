// Notes the uses of the clock, entropy, the network and child processes. None of these can be undone.
import { performance } from "node:perf_hooks";
import process from "node:process";
import type { Effect } from "../../protocol.js";
import { GLOBAL } from "./globals.js";
import { type HookState, intercept } from "./hook-state.js";
import type { Paths } from "./paths.js";

type Exports = Record<string, { prototype: object } & Record<string, unknown>>;

const { apply, construct } = Reflect;

export class Effects {
  readonly #hookState: HookState;
  readonly #paths: Paths;

  constructor(hookState: HookState, paths: Paths) {
    this.#hookState = hookState;
    this.#paths = paths;
    // This one is called in tight loops, where a proxy would be slow.
    const draw = Math.random;
    Math.random = function random() {
      hookState.effect("entropy");
      return draw();
    };
    this.#mark("clock", Date, "now");
    this.#mark("clock", Object.getPrototypeOf(performance), "now");
    this.#mark("clock", process.hrtime, "bigint");
    this.#mark("clock", process, "hrtime", "uptime");
    this.#mark("network", GLOBAL, "fetch");
    const date: DateConstructor = new Proxy(Date, {
      apply(target, self, args) {
        hookState.effect("clock");
        return apply(target, self, args);
      },
      construct(target, args, type): object {
        if (args.length === 0) hookState.effect("clock");
        return construct(target, args, type === date ? target : type);
      },
    });
    Object.assign(GLOBAL, { Date: date });
    Object.assign(Date.prototype, { constructor: date });
  }

  /** Called once for each of Node's modules, before a step gets it. `load` gives another. */
  instrument(name: string, module: unknown, load: (name: string) => unknown): void {
    const exports = module as Exports;
    const prototypeOf = (type: string) => exports[type]?.prototype ?? {};
    const matching = (pattern: RegExp) => Object.keys(exports).filter((key) => pattern.test(key));
    if (name === "crypto") {
      this.#mark("entropy", exports, ...matching(/^(random|generate(Key|Prime))/));
      this.#mark("entropy", Object.getPrototypeOf(exports.webcrypto), "getRandomValues", "randomUUID");
    } else if (name === "net") {
      this.#mark("network", prototypeOf("Socket"), "connect");
      this.#mark("network", prototypeOf("Server"), "listen");
    } else if (/^(https?|http2|tls)$/.test(name)) {
      load("net");
      this.#mark("network", exports, "request", "get", "connect");
    } else if (name === "dgram") {
      this.#mark("network", prototypeOf("Socket"), "send", "bind");
    } else if (/^dns/.test(name)) {
      this.#mark("network", exports, ...matching(/^(lookup|resolve|reverse)/));
    } else if (name === "child_process") {
      this.#spawns(prototypeOf("ChildProcess"), "spawn");
      this.#spawns(exports, "spawnSync", "execSync", "execFileSync");
    } else if (/^(worker_threads|sqlite|wasi)$/.test(name)) {
      for (const key of matching(/^(Worker|DatabaseSync|WASI)$/)) {
        exports[key] = new Proxy(exports[key] as never, {
          construct: (target, args, type) => {
            this.goUnhooked(args, { lasting: true });
            return construct(target, args, type);
          },
        });
      }
    }
  }

  /** Code is about to run that opens files by itself. With `lasting`, it can go on doing so in later steps. */
  goUnhooked(args: readonly unknown[], { lasting = false } = {}): void {
    this.#hookState.hook((access) => this.#paths.goUnhooked(args, lasting, access));
  }

  #spawns(owner: object, ...keys: string[]): void {
    this.#mark("process", owner, ...keys);
    for (const key of keys) {
      intercept(owner, key, (args, invoke) => {
        // A `ChildProcess` is given one object, which holds the command line.
        this.goUnhooked([...args, (args[0] as { args?: unknown } | undefined)?.args]);
        return invoke();
      });
    }
  }

  #mark(effect: Effect, owner: object, ...keys: string[]): void {
    for (const key of keys) {
      intercept(owner, key, (_, invoke) => {
        this.#hookState.effect(effect);
        return invoke();
      });
    }
  }
}

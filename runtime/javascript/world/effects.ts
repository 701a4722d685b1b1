// Notes the uses of the clock, entropy, the network and child processes. None of these can be undone.
import { performance } from "node:perf_hooks";
import process from "node:process";
import type { Effect } from "../../protocol.js";
import { GLOBAL } from "./globals.js";
import type { Process } from "./process.js";
import { intercept, type Stage } from "./stage.js";

type Exports = Record<string, { prototype: object } & Record<string, unknown>>;

const { apply, construct } = Reflect;

export class Effects {
  readonly #stage: Stage;
  readonly #process: Process;

  constructor(stage: Stage, own: Process) {
    this.#stage = stage;
    this.#process = own;
    // This one is called in tight loops, where a proxy would be slow.
    const draw = Math.random;
    Math.random = function random() {
      stage.effect("entropy");
      return draw();
    };
    this.#mark("clock", Date, "now");
    this.#mark("clock", Object.getPrototypeOf(performance), "now");
    this.#mark("clock", process.hrtime, "bigint");
    this.#mark("clock", process, "hrtime", "uptime");
    this.#mark("network", GLOBAL, "fetch");
    const date: DateConstructor = new Proxy(Date, {
      apply(target, self, args) {
        stage.effect("clock");
        return apply(target, self, args);
      },
      construct(target, args, type): object {
        if (args.length === 0) stage.effect("clock");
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
            this.goUnseen();
            return construct(target, args, type);
          },
        });
      }
    }
  }

  /** Code is about to run that reads and writes files by itself. */
  goUnseen(): void {
    this.#stage.hook((access) => {
      this.#process.folder(access);
      this.#stage.call({ kind: "untracked" });
    });
  }

  #spawns(owner: object, ...keys: string[]): void {
    this.#mark("process", owner, ...keys);
    for (const key of keys) {
      intercept(owner, key, (_, invoke) => {
        this.goUnseen();
        return invoke();
      });
    }
  }

  #mark(effect: Effect, owner: object, ...keys: string[]): void {
    for (const key of keys) {
      intercept(owner, key, (_, invoke) => {
        this.#stage.effect(effect);
        return invoke();
      });
    }
  }
}

// Sets up the runtime that steps see.
import path from "node:path";
import process from "node:process";
import { inspect } from "node:util";
import type { Requests } from "../../protocol.js";
import { fromWire, toWire } from "../../values.js";
import { hideKernelFrames } from "../errors.js";
import { HELPER } from "../source/syntax.js";
import { Background } from "./background.js";
import { Descriptors } from "./descriptors.js";
import { Effects } from "./effects.js";
import { hookFiles } from "./files.js";
import { createGlobalThis } from "./global-this.js";
import { GLOBAL, Globals } from "./globals.js";
import { type HookState, intercept, type StateTracker } from "./hook-state.js";
import { Import } from "./import.js";
import { Output } from "./output.js";
import { Patches } from "./patches.js";
import { Paths } from "./paths.js";
import { Process } from "./process.js";
import { Require } from "./require.js";

/** Named from the start, so that an object which several modules export has the same path in every process. */
const COMMON_MODULES = ["events", "fs", "fs/promises", "path", "util", "crypto", "timers/promises"];

/** Installs the hooks that observe what steps do to the runtime. */
export class Hooks {
  readonly hookState: HookState;
  readonly globals: Globals;
  readonly process: Process;
  readonly output: Output;
  readonly patches: Patches;
  readonly background: Background;
  readonly imports: Import;
  readonly trackers: readonly StateTracker[];
  /** The file that steps import from. */
  readonly main: string;
  /** The names that each declaration of the running step binds. */
  statements: readonly (readonly string[])[] = [];
  readonly #require: Require;

  constructor(hookState: HookState, { document, stateless, functions, nesting }: Requests["configure"]) {
    this.hookState = hookState;
    this.main = path.resolve(hookState.workspace, document?.path ?? "step.js");
    // Small buffers would otherwise share one ArrayBuffer, with each other and with the kernel's.
    Buffer.poolSize = 0;
    process.argv = [process.execPath, this.main];
    hideKernelFrames();

    this.globals = new Globals(hookState);
    this.process = new Process(hookState, document?.cwd ?? ".");
    this.output = new Output(hookState, () => this.process.exit !== undefined);
    const descriptors = new Descriptors();
    const paths = new Paths(hookState, this.process, descriptors, document !== undefined);
    const effects = new Effects(hookState, paths);
    hookFiles({ hookState, paths, descriptors, effects, output: this.output });
    this.background = new Background(hookState);
    this.#require = new Require(hookState, { paths, effects }, this.main, stateless);
    this.imports = new Import(hookState, paths, this.#require);
    hookState.functions.importModule = ((specifier: string) => this.imports.load(specifier, this.main)) as never;
    const global = createGlobalThis(hookState, this.globals);
    this.patches = new Patches(hookState, global);
    this.trackers = [this.globals, this.#require, descriptors, this.background, this.patches, paths, this.process];
    this.#hookSourceText();

    const { require } = this.#require;
    const module = { id: ".", filename: this.main, exports: {} };
    const script = { module, exports: module.exports, __filename: this.main, __dirname: path.dirname(this.main) };
    Object.assign(require, { main: document && module });
    const hosts = Object.fromEntries(functions.map((name) => [name, hostFunction(hookState, name, nesting)]));
    const given = { globalThis: global, global, require, ...(document && script), ...hosts };
    for (const [name, value] of Object.entries(given)) {
      Object.defineProperty(GLOBAL, name, { value, writable: true, configurable: true });
    }
    Object.defineProperty(GLOBAL, HELPER, { value: this.#createHelper() });
    this.#nameBuiltins();
  }

  /** Loads a root of built-in objects that a saved value refers to. */
  async provide(root: string): Promise<void> {
    const [, kind, subject = ""] = /^(node|import|package:\w+):(.*)/s.exec(root) ?? [];
    if (kind === undefined) this.globals.builtin(root);
    else if (kind === "node") this.#require.builtin(root);
    else
      await this.imports.load(kind === "import" ? subject : path.resolve(this.hookState.workspace, subject), this.main);
  }

  #createHelper(): object {
    return Object.freeze({
      meta: this.imports.meta(this.main),
      scope: (list: () => unknown[]) => this.#require.onScope(list),
      open: (index: number) => this.globals.open(this.statements[index] ?? []),
      assign: (name: string, value: unknown) =>
        this.hookState.hook(() => this.globals.bind(name, { tag: "var", value })),
    });
  }

  #hookSourceText(): void {
    const { hookState } = this;
    intercept(Function.prototype, "toString", (_, invoke, self) => {
      if (typeof self !== "function") return invoke();
      if (hookState.access && hookState.functions.isFingerprinted(self)) {
        hookState.access.unrepeatable = "it reads a function's source text, whose comments and layout are not tracked";
      }
      return hookState.functions.shownText(self);
    });
  }

  #nameBuiltins(): void {
    const { builtins } = this.hookState;
    builtins.name("(global)", GLOBAL);
    // First, so that what all else inherits from gets its own name.
    for (const type of [Object, Function, Symbol, Error, Uint8Array, Buffer]) builtins.add(type.name, type);
    for (const name of COMMON_MODULES) this.#require.builtin(name);
    this.globals.install();
    this.globals.builtin("process");

    const samples = {
      generator: function* () {},
      asyncGenerator: async function* () {},
      async: async () => {},
      arrayIterator: [].values(),
      mapIterator: new Map().values(),
      setIterator: new Set().values(),
      stringIterator: ""[Symbol.iterator](),
      matchIterator: "".matchAll(/./g),
    };
    for (const [name, sample] of Object.entries(samples)) builtins.add(`(${name})`, Object.getPrototypeOf(sample));
    for (const name of ["stdout", "stderr", "argv"] as const) builtins.add(`process.${name}`, process[name]);
    builtins.add("inspect.defaultOptions", inspect.defaultOptions);
    builtins.add("import.meta", Reflect.get(GLOBAL, HELPER).meta);
  }
}

function hostFunction(hookState: HookState, name: string, nesting: number): (...args: unknown[]) => unknown {
  const call = (...given: unknown[]): unknown => {
    const args = given.map((one) => toWire(one, nesting));
    return hookState.hook(() => {
      const answer = hookState.call({ kind: "function", name, args, named: {} }) as { value?: unknown; error?: string };
      if (answer.error !== undefined) throw new Error(answer.error);
      return fromWire(answer.value);
    });
  };
  return Object.defineProperty(call, "name", { value: name });
}

// Runs a step's code to its end: imports, declarations, body, and what it left going.
import process from "node:process";
import { inspect, types } from "node:util";
import vm from "node:vm";
import { Interrupted } from "../node/channel.js";
import type { Ran, Requests } from "../protocol.js";
import { atLine, describeError } from "./errors.js";
import { nextTurn } from "./observe/background.js";
import type { Hooks } from "./observe/hooks.js";
import { smallJson } from "./present.js";
import type { Import, Rewritten } from "./source/rewrite.js";
import { frameName } from "./source/syntax.js";
import { type Access, Unavailable } from "./state/access.js";

/** How long timers that nothing waits for may go on. A script expects them to run, as they do under `node`. */
const GRACE_MS = { step: 250, document: 5000 };

const RealPromise = Promise;
const { then } = Promise.prototype;
const { isPromise } = types;
const { SourceTextModule } = vm;

export interface Runnable extends Rewritten {
  readonly id: string;
  readonly compiled: vm.Script;
  readonly made: readonly { readonly name: string; readonly value: unknown }[];
}

export type Outcome = Pick<Ran, "error" | "exited" | "repr" | "value"> & { readonly interrupted?: boolean };

export class Evaluator {
  readonly #hooks: Hooks;
  readonly #document: Requests["configure"]["document"];
  /** Ends the running step with an error. */
  #fail: ((error: unknown) => void) | undefined;
  #hasEnded = false;
  #hasFailed = false;

  constructor(hooks: Hooks, document: Requests["configure"]["document"]) {
    this.#hooks = hooks;
    this.#document = document;
    process.on("uncaughtException", (error) => this.#stray(error, !this.#hasEnded));
    process.on("unhandledRejection", (error) => this.#stray(error, false));
  }

  /** The caller has set `hookState.access` to `access`. */
  async evaluate(step: Runnable, access: Access, mayExit = false): Promise<Outcome> {
    const { hookState, background, output } = this.#hooks;
    const { signal } = hookState.channel;
    this.#hasEnded = this.#hasFailed = false;
    let outcome: Outcome;
    try {
      outcome = await new RealPromise<Outcome>((resolve, reject) => {
        this.#fail = (error) => {
          this.#hasFailed = true;
          reject(error);
        };
        signal.addEventListener("abort", () => this.#fail?.(signal.reason));
        this.#run(step, access).then(resolve, reject);
      });
    } catch (error) {
      // An interrupt skips the `finally` of a hook.
      hookState.access = access;
      this.#hasEnded = this.#hasFailed = true;
      outcome = error instanceof Interrupted ? INTERRUPTED : { error: hookState.hook(() => describeError(error)) };
      background.cancel();
      await nextTurn();
    }
    this.#fail = undefined;
    const cancelled = background.cancel();
    if (cancelled && !outcome.error) {
      const timers = cancelled === 1 ? "1 timer was" : `${cancelled} timers were`;
      output.write("stderr", `${timers} cancelled when the step ended. Await what later steps depend on.\n`);
    }
    const { exit } = this.#hooks.process;
    const status = this.#document && !exit && !outcome.error && Number(process.exitCode ?? 0);
    if (status) {
      const message = `The step set process.exitCode to ${status}.`;
      return { error: { type: "Exit", message, traceback: `Exit: ${message}\n`, frames: [] } };
    }
    if (!exit || outcome.interrupted) return outcome;
    return exit.status === 0 && (this.#document || mayExit)
      ? { exited: true }
      : { error: hookState.hook(() => describeError(exit)) };
  }

  async #run(step: Runnable, access: Access): Promise<Outcome> {
    const { hookState, globals, background } = this.#hooks;
    this.#hooks.statements = step.statements;
    hookState.hook(() => {
      for (const [name, kind] of step.declared) globals.declare(name, kind);
      for (const { name, value } of step.made) globals.bind(name, { tag: "var", value });
    });
    for (let at = 0; at < step.imports.length; at++) await this.#import(step.imports[at] as Import, step.id);
    if (this.#hasFailed) return {};

    const options = { displayErrors: false };
    let result: unknown = hookState.channel.interruptible(() => step.compiled.runInThisContext(options));
    if (step.isAsync) result = ((await result) as [unknown] | undefined)?.[0];
    // The step may have been given up meanwhile, and another begun.
    if (hookState.access !== access || this.#hasFailed) return {};
    this.#hasEnded = true;
    const value = step.hasValue ? result : undefined;

    let unsettled = 0;
    const held = hookState.aside(() => {
      const values = new Set(globals.values());
      for (const promise of [...values, value].filter(isPromise)) {
        unsettled++;
        const rejected = (error: unknown): void => {
          unsettled--;
          if (!values.has(promise) && hookState.access === access) this.#stray(error, false);
        };
        then.call(promise, () => unsettled--, rejected);
      }
      return values;
    });
    const graceMs = this.#document ? GRACE_MS.document : GRACE_MS.step;
    const isOver = () => hookState.access !== access || this.#hasFailed;
    await background.wait({ graceMs, held, hasUnsettled: () => unsettled > 0, isOver });
    if (isOver() || value === undefined) return {};
    const repr = hookState.channel.interruptible(() => inspect(value));
    return { repr, value: hookState.hook(() => smallJson(value)) };
  }

  async #import({ specifier, bindings, line }: Import, id: string): Promise<void> {
    const { imports, globals, main } = this.#hooks;
    try {
      const module = await imports.load(specifier, main);
      const namespace = module.namespace as Record<string, unknown>;
      for (const { local, imported } of bindings) {
        if (imported !== undefined && !(imported in namespace)) {
          throw new SyntaxError(`The requested module '${specifier}' does not provide an export named '${imported}'`);
        }
        if (imported === undefined) globals.bind(local, { tag: "const", value: namespace });
        else if (module instanceof SourceTextModule)
          globals.bind(local, { tag: "import", value: [namespace, imported] });
        else globals.bind(local, { tag: "const", value: namespace[imported] });
      }
    } catch (error) {
      throw this.#hooks.hookState.hook(() => atLine(error, id, line)) ?? error;
    }
  }

  /**
   * An error that nothing catches. It ends a step that may be waiting for the code that threw it, and a document,
   * as it would end the program. Otherwise the step's own code has succeeded, and the error is only shown.
   */
  #stray(error: unknown, isFatal: boolean): void {
    const { hookState, output, process } = this.#hooks;
    const endsStep = error instanceof Interrupted || error instanceof Unavailable || process.exit;
    if (isFatal || endsStep || this.#document) this.#fail?.(error);
    else output.write("stderr", `Uncaught ${hookState.hook(() => describeError(error))?.traceback}`);
  }
}

const INTERRUPTED: Outcome = {
  interrupted: true,
  error: { type: "Interrupted", message: "The step was interrupted.", traceback: "", frames: [] },
};

/** The line of an engine's own `SyntaxError`, which heads its stack. */
export function lineOf(error: unknown, id: string): number {
  const stack = `${(error as Error).stack}`;
  return stack.startsWith(frameName(id)) ? Number.parseInt(stack.slice(frameName(id).length + 1), 10) || 1 : 1;
}

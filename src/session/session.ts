import fs from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../analyzers/errors.js";
import type { Runtime } from "../../runtime/kernel.js";
import { valueSummary } from "../../runtime/protocol.js";
import { sandboxLevel } from "../../runtime/start.js";
import { fromWire, toWire } from "../../runtime/values.js";
import { collect, storedBytes } from "../store/gc.js";
import { Store } from "../store/store.js";
import { Engine, kernelOptions, type Settings } from "./engine.js";
import { trashFolder } from "./files/trash.js";
import type { Outlook } from "./forecast.js";
import { subjectsOf } from "./locations.js";
import { check, checkId, checkName, checkOptions, checkSource, folderFor } from "./options.js";
import { inputId, inputName, isInput } from "./program.js";
import * as queries from "./queries.js";
import { readVariable } from "./read.js";
import { Run } from "./run.js";
import type * as types from "./types.js";

const languageOf = (runtime: string) => (runtime === "javascript" ? "javascript" : "python");

/**
 * An ordered list of steps that share one namespace and one workspace. After `run()` the outputs, the variables and
 * the workspace are those of a fresh top-to-bottom run of the successful steps. Overlapping calls take turns.
 */
export class Session {
  readonly info: types.SessionInfo;
  readonly #engine: Engine;
  readonly #temporary: readonly string[];
  readonly #closing = new AbortController();
  #queue: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;
  #ended = false;
  #outlooks: Map<string, Outlook> | undefined;

  private constructor(engine: Engine, info: types.SessionInfo, temporary: readonly string[]) {
    this.#engine = engine;
    this.info = info;
    this.#temporary = temporary;
  }

  static open(options: types.SessionOptions = {}): Promise<Session> {
    return Session.#open(options, []);
  }

  static async #open(options: types.SessionOptions, temporary: string[]): Promise<Session> {
    let store: Store | undefined;
    let engine: Engine | undefined;
    try {
      const limits = checkOptions(options);
      const { readOnly = false } = options;
      const stateDir = readOnly
        ? path.resolve(options.stateDir ?? ".")
        : folderFor(options.stateDir, "state", temporary);
      const workspace = folderFor(options.workspace, "workspace", temporary);
      check(
        path.relative(stateDir, workspace).startsWith(".."),
        "The workspace cannot be the state folder or lie in it.",
      );
      store = new Store(stateDir, { readOnly });
      const stored = store.settings.get("runtime") as Runtime | undefined;
      const runtime = options.runtime ?? (options.python || options.launcher ? "cpython" : (stored ?? "pyodide"));
      const language = languageOf(runtime);
      check(!stored || languageOf(stored) === language, `The steps in ${stateDir} are not written in ${language}.`);
      const document = readOnly && !options.document ? storedDocument(store) : options.document;
      const settings: Settings = { ...options, runtime, workspace, stateDir, limits, document };
      const sandbox = readOnly ? "none" : await sandboxLevel(kernelOptions(settings));
      engine = new Engine(settings, store);
      if (!readOnly) {
        engine.recover();
        await engine.link.kernel();
        store.settings.set("runtime", runtime);
        store.settings.set("document", document?.kind ?? "");
        if (sandbox === "none" && options.sandbox !== "off") {
          engine.warn("Steps run unconfined, with your rights: bubblewrap is missing or does not work here.");
        }
      }
      return new Session(engine, { runtime, language, sandbox, workspace, stateDir }, temporary);
    } catch (error) {
      await engine?.link.stop();
      store?.close();
      removeAll(temporary);
      throw error;
    }
  }

  /**
   * Drops from a closed state folder the results that no step shows any more, and then saved values until they fit
   * in `maxBytes`. All of that can be recomputed. The trash cannot, and stays unless `emptyTrash` is set.
   */
  static async gc(
    stateDir: string,
    { maxBytes = Infinity, emptyTrash = false }: { maxBytes?: number; emptyTrash?: boolean } = {},
  ): Promise<{ freedBytes: number; keptBytes: number }> {
    check(maxBytes >= 0, `maxBytes must be a number of 0 or more, not ${maxBytes}.`);
    const store = new Store(stateDir, { mustExist: true });
    try {
      const before = storedBytes(store);
      collect(store, maxBytes, true);
      if (emptyTrash) removeAll([trashFolder(stateDir)]);
      return { freedBytes: before - storedBytes(store), keptBytes: storedBytes(store) };
    } finally {
      store.close();
    }
  }

  /** Appends a step, or inserts it `before` another. Like every change, this executes nothing. */
  addStep(id: string, source: string, options: types.StepFlags & { readonly before?: string } = {}): Promise<string> {
    return this.#change(({ program, settings }) => {
      checkId(id);
      checkSource(id, source, settings.limits);
      program.add({ ...options, id, source }, options.before);
      return id;
    });
  }

  /** Flags that are not given stay as they are. */
  editStep(id: string, source: string, flags: types.StepFlags = {}): Promise<void> {
    return this.#change(({ program, settings }) => {
      checkSource(id, source, settings.limits);
      program.edit(id, source, flags);
    });
  }

  /** To the end, without `before`. */
  moveStep(id: string, { before }: { readonly before?: string } = {}): Promise<void> {
    return this.#change(({ program }) => program.move(id, before));
  }

  removeStep(id: string): Promise<void> {
    return this.#change(({ program }) => program.remove(id));
  }

  /** Replaces the whole program in one change. A step keeps its results by keeping its id. */
  setSteps(steps: readonly types.StepDefinition[]): Promise<void> {
    return this.#change(({ program, settings }) => {
      for (const { id, source } of steps) {
        checkId(id);
        checkSource(id, source, settings.limits);
      }
      program.replaceAll(steps);
    });
  }

  /** Gives a variable a value before the first step. Changing it makes its readers stale. */
  set(name: string, value: unknown): Promise<void> {
    return this.#change(({ program, settings }) => {
      checkName(name);
      program.setInput(name, JSON.stringify(toWire(value, settings.limits.nesting)));
    });
  }

  unset(name: string): Promise<void> {
    return this.#change(({ program }) => {
      if (program.has(inputId(name))) program.remove(inputId(name));
    });
  }

  inputs(): Record<string, unknown> {
    const inputs = this.#live.program.steps.filter(({ id }) => isInput(id));
    return Object.fromEntries(inputs.map(({ id, source }) => [inputName(id), fromWire(JSON.parse(source))]));
  }

  /** Takes back the last change to the steps or inputs; false if there is none. The next run brings its results back. */
  undo(): Promise<boolean> {
    return this.#write(({ program }) => program.undo());
  }

  /** Every source that a step has had, oldest first. It outlives the step. */
  history(id: string): types.StepVersion[] {
    const versions = this.#live.store.versions(id);
    if (versions.length === 0) this.#live.program.get(id);
    return versions;
  }

  plan(): Promise<types.Plan> {
    return this.#turn(queries.plan);
  }

  run(options: types.RunOptions = {}): Promise<types.RunReport> {
    return this.#write(async (engine) => {
      const signal = options.signal ? AbortSignal.any([options.signal, this.#closing.signal]) : this.#closing.signal;
      const report = await new Run(engine, { ...options, signal }).complete();
      const { storeBytes } = engine.settings.limits;
      // Down to well below the cap, so that the next run does not collect again.
      if (storedBytes(engine.store) > storeBytes) collect(engine.store, storeBytes * 0.8, false);
      return report;
    });
  }

  getStep(id: string): types.Step {
    const engine = this.#live;
    return queries.describeStep(engine, engine.program.get(id), () => {
      if (engine.program.indexOf(id) < engine.program.changedFrom) return undefined;
      this.#outlooks ??= queries.editOutlooks(engine);
      return this.#outlooks.get(id);
    });
  }

  steps(): types.Step[] {
    return this.#live.program.steps.filter(({ id }) => !isInput(id)).map(({ id }) => this.getStep(id));
  }

  /** The data flow seen in each step's last execution. */
  edges(): types.Edge[] {
    return queries.edges(this.#live);
  }

  /** The least program that reproduces a step: it and, in order, the steps that its last execution depended on. */
  slice(id: string): types.StepDefinition[] {
    return queries.slice(this.#live, id);
  }

  /** The names that the last run left bound. */
  variables(): string[] {
    return subjectsOf(this.#live.timeline.order(), "name");
  }

  /** A variable as the last run left it, as a JavaScript value. */
  get(name: string): Promise<unknown> {
    return this.#write(async (engine) => {
      const { program, timeline } = engine;
      const input = program.has(inputId(name)) && program.get(inputId(name));
      const slot = timeline.slots.get(`name:${name}`);
      const rebound = slot && timeline.entries[slot.at]?.step !== inputId(name);
      if (input && !rebound) return fromWire(JSON.parse(input.source));
      return fromWire(await readVariable(engine, { name, form: "value" }, this.#closing.signal));
    });
  }

  /** A short account of a variable of any type; with `before`, as that step saw it. */
  describe(name: string, { before }: { readonly before?: string } = {}): Promise<types.ValueSummary> {
    return this.#write(async (engine) => {
      const summary = await readVariable(engine, { name, form: "summary", before }, this.#closing.signal);
      const parsed = valueSummary.safeParse(summary);
      if (parsed.success) return parsed.data;
      throw new StepgraphError("KERNEL_PROTOCOL", `The kernel's summary of \`${name}\` is malformed.`);
    });
  }

  /** What steps can import, beside the standard library. */
  packages(): Promise<{ name: string; version: string }[]> {
    return this.#turn(async ({ link }) => (await (await link.kernel()).request("packages", {})).packages);
  }

  /** An independent session with the same steps and results, and a copy of the workspace. It executes nothing. */
  fork(options: types.SessionOptions = {}): Promise<Session> {
    return this.#turn(async ({ settings, store, workspace: { disk } }) => {
      const temporary: string[] = [];
      try {
        const workspace = folderFor(options.workspace, "workspace", temporary);
        check(fs.readdirSync(workspace).length === 0, `The workspace of a fork must be empty; ${workspace} is not.`);
        const stateDir = folderFor(options.stateDir, "state", temporary);
        store.copyTo(stateDir);
        disk.copyTo(workspace);
        const moved = (at: string) => rebase(path.resolve(settings.workspace, at), settings.workspace, workspace);
        const document = settings.document && {
          ...settings.document,
          path: moved(path.resolve(settings.document.path)),
        };
        const inherited = { ...settings, document, hidden: settings.hidden?.map(moved), readOnly: false };
        return await Session.#open({ ...inherited, ...options, workspace, stateDir }, temporary);
      } catch (error) {
        removeAll(temporary);
        throw error;
      }
    });
  }

  /** Returns the function that stops listening. */
  on(listener: (event: types.SessionEvent) => void): () => void {
    this.#engine.listeners.add(listener);
    return () => void this.#engine.listeners.delete(listener);
  }

  /** Cancels a run that is under way, ends the kernel and removes the temporary folders. */
  close(): Promise<void> {
    this.#closing.abort();
    this.#closed ??= this.#queue.then(async () => {
      await this.#engine.link.stop();
      this.#engine.store.close();
      this.#ended = true;
      removeAll(this.#temporary);
    });
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #live(): Engine {
    if (this.#ended) throw closedError();
    return this.#engine;
  }

  #turn<T>(work: (engine: Engine) => T | Promise<T>): Promise<T> {
    if (this.#closed) return Promise.reject(closedError());
    const result = this.#queue.then(() => work(this.#engine));
    this.#queue = result.catch(() => undefined);
    return result;
  }

  #write<T>(work: (engine: Engine) => T | Promise<T>): Promise<T> {
    if (!this.#engine.settings.readOnly) return this.#change(work);
    return Promise.reject(new StepgraphError("READ_ONLY", "This session was opened read-only."));
  }

  #change<T>(work: (engine: Engine) => T | Promise<T>): Promise<T> {
    return this.#turn(async (engine) => {
      try {
        return await work(engine);
      } finally {
        this.#outlooks = undefined;
      }
    });
  }
}

const closedError = () => new StepgraphError("SESSION_CLOSED", "This session is closed.");

function removeAll(folders: readonly string[]): void {
  for (const folder of folders) fs.rmSync(folder, { recursive: true, force: true });
}

function rebase(file: string, from: string, to: string): string {
  const relative = path.relative(from, file);
  return relative.startsWith("..") ? file : path.join(to, relative);
}

/** Results depend on the kind of document, which someone who only looks cannot be expected to give. */
function storedDocument(store: Store): types.SessionOptions["document"] {
  const kind = store.settings.get("document") as "script" | "cells" | "notebook" | "" | undefined;
  return kind ? { path: "", kind } : undefined;
}

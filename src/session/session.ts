import type { ZodType } from "zod";
import type { KernelOptions } from "../../runtime/kernel.js";
import { valueSummary } from "../../runtime/protocol.js";
import { fromWire, toWire } from "../../runtime/values.js";
import { StepgraphError } from "../base/errors.js";
import { anySignal } from "../base/signals.js";
import { collect, storedBytes } from "../store/gc.js";
import { type FileEdit, sha256 } from "../store/records.js";
import { type Rebuild, Run } from "./execute/run.js";
import { applies, editFiles, reversed } from "./files/edits.js";
import { enterVariant } from "./files/variants.js";
import { Folders } from "./folders.js";
import { collectStateFolder } from "./gc.js";
import { subjectsOf } from "./locations.js";
import { type Opened, open, openFork } from "./open.js";
import {
  check,
  checkName,
  checkPeekOptions,
  checkRunOptions,
  checkSource,
  checkStep,
  checkStepOptions,
} from "./options.js";
import type { Parts } from "./parts.js";
import type { Prediction } from "./plan/forecast.js";
import type { Hold } from "./plan/holds.js";
import { Inventory } from "./plan/rebuild-cost.js";
import { recordRun } from "./query/last-run.js";
import { peek } from "./query/peek.js";
import * as queries from "./query/queries.js";
import { readValue, readVariable } from "./query/read.js";
import { kernelOptions } from "./settings.js";
import { Stopwatch } from "./stopwatch.js";
import type * as types from "./types.js";

/** How long `close` waits for a call that is under way before it ends the kernel. */
const CLOSING_MS = 5000;

/**
 * An ordered list of steps that share one namespace and one workspace. After `run()` the outputs, the variables and
 * the workspace are those of a fresh top-to-bottom run of the successful steps. Overlapping calls take turns.
 */
export class Session {
  readonly info: types.SessionInfo;
  readonly #parts: Parts;
  readonly #folders: Folders;
  readonly #closing = new AbortController();
  readonly #rebuild: Rebuild = (lookup, signal) =>
    new Run(this.#parts, { signal, retryFailed: false }, lookup).complete();
  #queue: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;
  #ended = false;
  #predictions: Map<string, Prediction> | undefined;

  private constructor({ parts, info, folders }: Opened) {
    this.#parts = parts;
    this.info = info;
    this.#folders = folders;
  }

  static async open(options: types.SessionOptions = {}): Promise<Session> {
    return new Session(await open(options, new Folders()));
  }

  /**
   * Drops from a closed state folder the results that no step shows any more, and then saved values until they fit
   * in `maxBytes`. All of that can be recomputed. The trash cannot, and stays unless `emptyTrash` is set.
   */
  static async gc(
    stateDir: string,
    { maxBytes = Infinity, emptyTrash = false }: { maxBytes?: number; emptyTrash?: boolean } = {},
  ): Promise<{ freedBytes: number; keptBytes: number }> {
    check(typeof stateDir === "string", "gc takes the path of a state folder.");
    check(typeof maxBytes === "number" && maxBytes >= 0, `maxBytes must be a number of 0 or more, not ${maxBytes}.`);
    return collectStateFolder(stateDir, maxBytes, emptyTrash);
  }

  /** Appends a step, or inserts it `before` another. Like every change, this executes nothing. */
  async addStep(
    id: string,
    source: string,
    options: types.StepFlags & { readonly before?: string } = {},
  ): Promise<string> {
    checkStepOptions(options);
    const step = checkStep({ ...options, id, source }, this.#limits);
    const { before } = options;
    await this.#change(({ program }) => program.add(step, before));
    return id;
  }

  /** Flags that are not given stay as they are. */
  async editStep(id: string, source: string, flags: types.StepFlags = {}): Promise<void> {
    checkStepOptions(flags);
    checkSource(id, source, this.#limits);
    const given = { ...flags };
    await this.#change(({ program }) => program.edit(id, source, given));
  }

  /** To the end, without `before`. */
  async moveStep(id: string, options: { readonly before?: string } = {}): Promise<void> {
    checkStepOptions(options);
    const { before } = options;
    await this.#change(({ program }) => program.move(id, before));
  }

  removeStep(id: string): Promise<void> {
    return this.#change(({ program }) => program.remove(id));
  }

  /** Replaces the whole program in one change. A step keeps its results by keeping its id. */
  async setSteps(steps: readonly types.StepDefinition[]): Promise<void> {
    check(Array.isArray(steps), "setSteps takes an array of steps.");
    const checked = steps.map((step) => checkStep(step, this.#limits));
    await this.#change(({ program }) => program.replaceAll(checked));
  }

  /** @internal For the patcher: `setSteps` and edits of workspace modules, as one change that `undo` takes back. */
  async setStepsAndFiles(steps: readonly types.StepDefinition[], files: readonly FileEdit[]): Promise<void> {
    const checked = steps.map((step) => checkStep(step, this.#limits));
    await this.#write(({ program, settings }) => {
      // On record first, so that a file's old text outlives a crash.
      program.replaceAll(checked, files);
      try {
        editFiles(settings.workspace, files);
      } catch (error) {
        program.undo();
        throw error;
      }
    });
  }

  /** Gives a variable a value before the first step. Changing it makes its readers stale. */
  async set(name: string, value: unknown): Promise<void> {
    checkName(name);
    const source = JSON.stringify(toWire(value, this.#limits.nesting));
    await this.#change(({ program }) => program.setInput(name, source));
  }

  unset(name: string): Promise<void> {
    return this.#change(({ program }) => {
      const input = program.input(name);
      if (input) program.remove(input.id);
    });
  }

  inputs(): Record<string, unknown> {
    const { inputs } = this.#live.program;
    return Object.fromEntries(inputs.map(({ name, source }) => [name, fromWire(JSON.parse(source))]));
  }

  /** Takes back the last change to the steps or inputs; false if there is none. The next run brings its results back. */
  undo(): Promise<boolean> {
    return this.#write(({ program, settings: { workspace }, events }) => {
      const change = program.undo();
      for (const edit of change?.files?.map(reversed) ?? []) {
        if (applies(workspace, edit)) editFiles(workspace, [edit]);
        else events.warn(`${edit.path} has changed since it was patched, so the undo left it as it is.`);
      }
      return change !== undefined;
    });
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

  async run(options: types.RunOptions = {}): Promise<types.RunReport> {
    checkRunOptions(options);
    const settings = { ...options, force: options.force?.slice(), signal: this.#untilClosed(options.signal) };
    return this.#write(async (parts) => {
      const watch = new Stopwatch();
      const stopListening = parts.events.watch(watch.listener);
      if (settings.variant !== undefined) {
        parts.sync.recover();
        enterVariant(parts, settings.variant, () => queries.predictEdits(parts));
      }
      const log = await new Run(parts, settings).complete().finally(stopListening);
      const { storeBytes } = this.#limits;
      // Down to well below the cap, so that the next run does not collect again.
      if (storedBytes(parts.store) > storeBytes) collect(parts.store, storeBytes * 0.8, false);
      const report = log.report(parts);
      recordRun(parts, report, watch);
      return report;
    });
  }

  getStep(id: string): types.Step {
    const parts = this.#live;
    return queries.describeStep(parts, parts.program.get(id), () => {
      if (!parts.progress.mayHaveChanged(parts.program.indexOf(id))) return undefined;
      this.#predictions ??= queries.predictEdits(parts);
      return this.#predictions.get(id);
    });
  }

  steps(): types.Step[] {
    return this.#live.program.code.map(({ id }) => this.getStep(id));
  }

  /** The steps as `setSteps` takes them. Unlike `steps`, it loads no outputs. */
  definitions(): types.StepDefinition[] {
    return this.#live.program.code.map(queries.definitionOf);
  }

  /** The data flow seen in each step's last execution. */
  edges(): types.Edge[] {
    return queries.edges(this.#live);
  }

  /** @internal What the graph page shows beyond the public methods. It starts no kernel. */
  outlook(): queries.Outlook {
    return queries.outlook(this.#live);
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
    return this.#write((parts) => readValue(parts, this.#rebuild, name, this.#closing.signal));
  }

  /** @internal As `get`, but as a `PythonValue` where that keeps more of the type. */
  getPythonValue(name: string): Promise<unknown> {
    return this.#write((parts) => readValue(parts, this.#rebuild, name, this.#closing.signal, "python"));
  }

  /** A short account of a variable of any type; with `before`, as that step saw it. */
  describe(name: string, { before }: { readonly before?: string } = {}): Promise<types.ValueSummary> {
    return this.#read(valueSummary, { name, form: "summary", before });
  }

  /**
   * Runs code against the state that the last run left, whatever failed in it. Nothing that the code does to variables
   * or to the workspace is kept, and it is no part of the history. What it raises is in the result.
   */
  async peek(source: string, options: types.PeekOptions = {}): Promise<types.PeekResult> {
    checkPeekOptions(options);
    checkSource("(peek)", source, this.#limits);
    const settings = { ...options, signal: this.#untilClosed(options.signal) };
    return this.#write((parts) => peek(parts, this.#rebuild, source, settings));
  }

  /** What steps can import, beside the standard library. */
  packages(): Promise<{ name: string; version: string }[]> {
    return this.#turn(async ({ link }) => (await (await link.kernel()).request("packages", {})).packages);
  }

  /**
   * @internal For a CPython session that is opened ahead of its use: call it then, with `load` if steps are likely to
   * execute, and again before the first run.
   */
  standBy(load: boolean): Promise<void> {
    return this.#turn(({ link }) => link.standBy(load));
  }

  /** An independent session with the same steps and results, and a copy of the workspace. It executes nothing. */
  fork(options: types.SessionOptions = {}): Promise<Session> {
    return this.#turn(async (parts) => new Session(await openFork(parts, options)));
  }

  /** @internal About how long a new kernel would take to restore or replay all that the last run left. */
  rebuildMs(): number {
    const { cost, timeline } = this.#live;
    return cost.toSupply(new Inventory(), timeline.order());
  }

  /** @internal While the work lasts, runs hold the steps that would repeat an action or overwrite someone's edit. */
  holding<T>(work: () => Promise<T>): Promise<T> {
    return this.#live.holds.during(work);
  }

  /** @internal The steps that the last run held. */
  held(): ReadonlyMap<string, Hold> {
    return this.#live.holds.held;
  }

  /** @internal Text that a layer above keeps in the state folder. */
  note(key: string): string | undefined {
    return this.#live.store.settings.get(`note:${key}`);
  }

  /** @internal */
  setNote(key: string, text: string): void {
    this.#live.store.settings.set(`note:${key}`, text);
  }

  /** @internal How the kernel is confined, for running something else in the same way. */
  get kernelOptions(): KernelOptions {
    return kernelOptions(this.#parts.settings);
  }

  /** @internal Lets `write` give a workspace file this content. What it held goes to the trash if it would be lost. */
  writeOver(file: string, text: string, why: string, write: () => Promise<void>): Promise<types.DisplacedFile[]> {
    return this.#write(async ({ workspace }) => {
      // What was written in this way last time is in the journal of its call.
      const [note, hash] = [`written:${file}`, sha256(text)];
      workspace.keepInTrash(file, why, [this.note(note), hash]);
      await write();
      this.setNote(note, hash);
      return workspace.trash.report();
    });
  }

  /** @internal Removes all steps and ends the kernel, but leaves the files that the steps wrote. */
  async reset(): Promise<void> {
    await this.#write(async ({ sync, workspace, program, link }) => {
      sync.recover();
      workspace.keep();
      program.replaceAll([]);
      await link.stop();
    });
    await this.run();
  }

  /** Returns the function that stops listening. */
  on(listener: (event: types.SessionEvent) => void): () => void {
    check(typeof listener === "function", "on takes one argument, a function that receives every event.");
    return this.#parts.events.on(listener);
  }

  /** Cancels a run that is under way, ends the kernel and removes the temporary folders. */
  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const { link, store } = this.#parts;
    this.#closing.abort(closedError());
    // Saving, loading or converting a value runs the steps' own code, which may never return.
    const killer = setInterval(() => void link.stop(), CLOSING_MS);
    await this.#queue;
    clearInterval(killer);
    await link.stop();
    this.#ended = true;
    store.close();
    this.#folders.removeTemporary();
  }

  #untilClosed(signal: AbortSignal | undefined): AbortSignal {
    return signal ? anySignal(signal, this.#closing.signal) : this.#closing.signal;
  }

  get #limits(): types.Limits {
    return this.#parts.settings.limits;
  }

  get #live(): Parts {
    if (this.#ended) throw closedError();
    return this.#parts;
  }

  #read<T>(schema: ZodType<T>, what: Parameters<typeof readVariable>[2]): Promise<T> {
    return this.#write(async (parts) => {
      const parsed = schema.safeParse(await readVariable(parts, this.#rebuild, what, this.#closing.signal));
      if (parsed.success) return parsed.data;
      throw new StepgraphError("KERNEL_PROTOCOL", `The kernel's summary of \`${what.name}\` is malformed.`);
    });
  }

  #turn<T>(work: (parts: Parts) => T | Promise<T>): Promise<T> {
    if (this.#closed) return Promise.reject(closedError());
    const result = this.#queue.then(() => work(this.#parts));
    this.#queue = result.catch(() => undefined);
    return result;
  }

  #write<T>(work: (parts: Parts) => T | Promise<T>): Promise<T> {
    if (!this.#parts.settings.readOnly) return this.#change(work);
    return Promise.reject(new StepgraphError("READ_ONLY", "This session was opened read-only."));
  }

  #change<T>(work: (parts: Parts) => T | Promise<T>): Promise<T> {
    return this.#turn(async (parts) => {
      try {
        return await work(parts);
      } finally {
        this.#predictions = undefined;
      }
    });
  }
}

const closedError = () => new StepgraphError("SESSION_CLOSED", "This session is closed.");

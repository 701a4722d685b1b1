import fs from "node:fs";
import path from "node:path";
import type { SessionPool } from "../../agent/state/pool.js";
import { StepgraphError } from "../../base/errors.js";
import { Queues } from "../../base/waiting.js";
import { trashFolder } from "../../session/files/trash-folder.js";
import { Session } from "../../session/session.js";
import type { SessionEvent, SessionOptions } from "../../session/types.js";
import { MAX_REQUESTS_PER_SESSION, type ServerLimits } from "../limits.js";
import { Callbacks, type Caller } from "./callbacks.js";
import type { Registry, SessionRecord } from "./registry.js";

/** What all the sessions of a server share. */
export interface Hosting {
  readonly registry: Registry;
  readonly pool: SessionPool;
  readonly limits: ServerLimits;
  /** The kernel and its containment, as the operator chose them. `workspace` is that of the session `default`. */
  readonly options: SessionOptions;
}

export const DEFAULT_SESSION = "default";
const CLOSE_AFTER_MS = 5000;

/** The trash, if it holds anything. What was displaced from the operator's own workspace may be their work. */
export function filledTrash(stateDir: string): string | undefined {
  const trash = trashFolder(stateDir);
  return fs.existsSync(trash) && fs.readdirSync(trash).length > 0 ? trash : undefined;
}

/** A session as its clients know it. It has a kernel only while the pool has room for it. */
export class ServedSession {
  readonly callbacks: Callbacks;
  readonly folders: { readonly workspace: string; readonly stateDir: string };
  readonly #hosting: Hosting;
  readonly #turns = new Queues<"turn">();
  readonly #callers = new Set<Caller>();
  readonly #watchers = new Set<Caller>();
  #record: SessionRecord;
  #serving: { readonly session: Session; readonly caller: Caller } | undefined;
  #ended: StepgraphError | undefined;

  constructor(record: SessionRecord, hosting: Hosting) {
    this.#record = record;
    this.#hosting = hosting;
    this.callbacks = new Callbacks(record.id, hosting.registry);
    const folder = hosting.registry.folderOf(record.id);
    const given = record.id === DEFAULT_SESSION ? hosting.options.workspace : undefined;
    this.folders = { workspace: given ?? path.join(folder, "workspace"), stateDir: path.join(folder, "state") };
  }

  get record(): SessionRecord {
    return this.#record;
  }

  /** Whether its kernel has ever been asked for, without which it holds nothing. */
  get wasUsed(): boolean {
    return this.#callers.size > 0 || fs.existsSync(this.folders.stateDir);
  }

  /** A client may lower the server's limit, and not raise it. */
  get timeoutMs(): number {
    return Math.min(this.#record.settings.timeoutMs ?? Infinity, this.#hosting.options.timeoutMs ?? Infinity);
  }

  /** Gives `job` the open session, after the requests that came before. */
  use<T>(caller: Caller, job: (session: Session) => T | Promise<T>): Promise<T> {
    const { pool, limits } = this.#hosting;
    return this.#inTurn(caller, async () => {
      const busy = `All ${limits.kernels} kernels (--kernels) stayed busy for ${limits.waitMs / 1000} s. Nothing was done.`;
      const timer = setTimeout(() => caller.abort(new StepgraphError("SERVER_BUSY", busy)), limits.waitMs);
      const open = () => {
        clearTimeout(timer);
        return this.#open();
      };
      const serve = async (session: Session) => {
        clearTimeout(timer);
        caller.signal.throwIfAborted();
        this.#serving = { session, caller };
        return job(session);
      };
      try {
        return await pool.use(this.#record.id, open, serve, caller.signal);
      } finally {
        clearTimeout(timer);
        this.#serving = undefined;
      }
    });
  }

  /** For the session's synchronous methods, which need not wait for a run to end. */
  async look<T>(caller: Caller, read: (session: Session) => T): Promise<T> {
    return this.#serving ? read(this.#serving.session) : this.use(caller, read);
  }

  /** Settings that are not given stay. A kernel learns them when it starts, so a change ends the present one. */
  async configure(caller: Caller, changes: SessionRecord["settings"]): Promise<void> {
    const changed = () => ({ ...this.#record, settings: { ...this.#record.settings, ...changes } });
    if (JSON.stringify(changed()) === JSON.stringify(this.#record)) return;
    await this.#inTurn(caller, async () => {
      this.#hosting.registry.save(changed());
      this.#record = changed();
      await this.#hosting.pool.evict(this.#record.id);
    });
  }

  /** Gives the kernel back, unless a request needs it. The next request starts another. */
  async release(caller: Caller): Promise<void> {
    if (this.#callers.size > 0) return;
    await this.#inTurn(caller, () => this.#hosting.pool.evict(this.#record.id));
  }

  /** Sends the watcher every event until its signal aborts. */
  watch(watcher: Caller): void {
    this.#watchers.add(watcher);
    watcher.signal.addEventListener("abort", () => this.#watchers.delete(watcher));
  }

  /** Cancels the requests that are under way or waiting, and gives their number. */
  cancel(reason = new StepgraphError("CANCELLED", "The request was cancelled.")): number {
    for (const caller of this.#callers) caller.abort(reason);
    return this.#callers.size;
  }

  /** Resolves when the kernel has ended and the session's folders are no longer in use. */
  async end(reason: StepgraphError): Promise<void> {
    this.#ended = reason;
    this.cancel(reason);
    for (const watcher of this.#watchers) watcher.abort(reason);
    // Only closing ends a kernel that hangs outside a step. It comes late, so that a cancelled change is taken back first.
    const closer = setTimeout(() => void this.#serving?.session.close().catch(() => undefined), CLOSE_AFTER_MS);
    await this.#turns.run("turn", () => this.#hosting.pool.evict(this.#record.id));
    clearTimeout(closer);
  }

  async #inTurn<T>(caller: Caller, work: () => Promise<T>): Promise<T> {
    if (this.#ended) throw this.#ended;
    if (this.#callers.size >= MAX_REQUESTS_PER_SESSION) {
      throw new StepgraphError("TOO_MANY", `${MAX_REQUESTS_PER_SESSION} requests already wait for this session.`);
    }
    caller.signal.throwIfAborted();
    this.#callers.add(caller);
    try {
      return await this.#turns.run("turn", work, caller.signal);
    } finally {
      this.#callers.delete(caller);
    }
  }

  async #open(): Promise<Session> {
    const { options, registry } = this.#hosting;
    const { functions = [], recorded = [], form } = this.#record.settings;
    const caller = () => this.#serving?.caller;
    const session = await Session.open({
      ...options,
      ...this.folders,
      // The state folder may lie in one that steps can read, such as an editable install.
      hidden: [registry.root],
      timeoutMs: this.timeoutMs,
      pythonArguments: form === "python",
      functions: Object.fromEntries(
        functions.map((name) => [name, this.callbacks.hostFunction(name, recorded.includes(name), caller)]),
      ),
    });
    session.on((event) => this.#announce(event));
    return session;
  }

  #announce(event: SessionEvent): void {
    if (this.#serving?.caller.streams) this.#serving.caller.send("event", event);
    for (const watcher of this.#watchers) watcher.send("event", event);
  }
}

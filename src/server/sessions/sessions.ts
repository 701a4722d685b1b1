import { randomBytes } from "node:crypto";
import { SessionPool } from "../../agent/state/pool.js";
import { StepgraphError } from "../../base/errors.js";
import { checkName } from "../../session/options.js";
import type { SessionOptions } from "../../session/types.js";
import type { ServerLimits } from "../limits.js";
import type { Caller } from "./callbacks.js";
import { Registry, type SessionSettings, sessionId } from "./registry.js";
import { filledTrash, type Hosting, ServedSession } from "./served-session.js";

export const newId = () => randomBytes(12).toString("hex");
const unknownSession = (id: string) =>
  new StepgraphError("UNKNOWN_SESSION", `There is no session ${JSON.stringify(id)}.`);

/** The sessions of one server. */
export class Sessions {
  readonly hosting: Hosting;
  readonly #served = new Map<string, ServedSession>();
  /** Those that are being copied or deleted. No client finds them, and their ids are not free. */
  readonly #inTransit = new Map<string, Promise<unknown>>();

  constructor(stateDir: string, options: SessionOptions, limits: ServerLimits) {
    const registry = new Registry(stateDir);
    // An idle kernel stays until another session needs its place, since it may hold values that cannot be saved.
    this.hosting = { registry, pool: new SessionPool(limits.kernels, Infinity), limits, options };
    for (const record of registry.records()) this.#served.set(record.id, new ServedSession(record, this.hosting));
  }

  get isFull(): boolean {
    return this.#served.size + this.#inTransit.size >= this.hosting.limits.sessions;
  }

  list(): ServedSession[] {
    return [...this.#served.values()];
  }

  get(id: string): ServedSession {
    const served = this.#served.get(id);
    if (!served) throw unknownSession(id);
    return served;
  }

  create(settings: SessionSettings, id = newId()): ServedSession {
    const served = this.#prepare(settings, id);
    this.hosting.registry.save(served.record);
    this.#served.set(id, served);
    return served;
  }

  /** Finds the session with this id, or makes it. */
  async open(caller: Caller, id: string, settings: SessionSettings): Promise<ServedSession> {
    while (this.#inTransit.has(id)) await this.#inTransit.get(id);
    const served = this.#served.get(id);
    if (!served) return this.create(settings, id);
    checkSettings(settings);
    await served.configure(caller, settings);
    return served;
  }

  fork(caller: Caller, id: string): Promise<ServedSession> {
    const { registry } = this.hosting;
    const parent = this.get(id);
    const child = this.#prepare(parent.record.settings, newId());
    return this.#transit(child.record.id, async () => {
      registry.save(child.record, false);
      try {
        await parent.use(caller, async (session) => {
          // Read-only, so that it starts no kernel outside the pool.
          await (await session.fork({ ...child.folders, readOnly: true })).close();
          registry.copyAnswers(id, child.record.id);
        });
      } catch (error) {
        registry.remove(child.record.id);
        throw error;
      }
      registry.save(child.record);
      this.#served.set(child.record.id, child);
      return child;
    });
  }

  delete(id: string): Promise<void> {
    const served = this.get(id);
    const trash = served.folders.workspace === this.hosting.options.workspace && filledTrash(served.folders.stateDir);
    if (trash) {
      const message = `${trash} holds files from the workspace. Restore or remove them before you delete the session.`;
      throw new StepgraphError("BAD_ARGUMENT", message);
    }
    this.#served.delete(id);
    return this.#transit(id, async () => {
      await served.end(unknownSession(id));
      this.hosting.registry.remove(id);
    });
  }

  async close(): Promise<void> {
    const reason = new StepgraphError("SERVER_BUSY", "The server is stopping.");
    await Promise.all([...this.list().map((served) => served.end(reason)), ...this.#inTransit.values()]);
    await this.hosting.pool.close();
    this.hosting.registry.close();
  }

  #prepare(settings: SessionSettings, id: string): ServedSession {
    const issue = sessionId.safeParse(id).error?.issues[0];
    if (issue) throw new StepgraphError("BAD_ARGUMENT", `${issue.message}; got ${JSON.stringify(id)}.`);
    checkSettings(settings);
    if (this.isFull) {
      const { sessions } = this.hosting.limits;
      throw new StepgraphError("TOO_MANY", `The server has its ${sessions} sessions (--max-sessions). Delete one.`);
    }
    return new ServedSession({ id, createdAt: new Date().toISOString(), settings }, this.hosting);
  }

  #transit<T>(id: string, work: () => Promise<T>): Promise<T> {
    const result = work().finally(() => this.#inTransit.delete(id));
    this.#inTransit.set(id, Promise.allSettled([result]));
    return result;
  }
}

function checkSettings({ functions = [] }: SessionSettings): void {
  for (const name of functions) checkName(name);
}

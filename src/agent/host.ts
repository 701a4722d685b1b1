import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { findProgram, isWithin } from "../base/paths.js";
import { Session } from "../session/session.js";
import type { HostFunction, SessionInfo } from "../session/types.js";
import { Journal } from "../tools/journal.js";
import { packagesTool } from "../tools/packages.js";
import { STEP_TIME_LIMIT_MS } from "../tools/step-tools.js";
import { functionName, type Tool, type ToolContext } from "../tools/tool.js";
import type { Conversation } from "./conversation.js";
import { Memory } from "./memory.js";
import { SessionPool } from "./pool.js";
import type { Role } from "./role.js";
import { type Caller, callFromStep } from "./step-calls.js";
import type { Thread } from "./thread.js";
import { callableTools } from "./toolbox.js";

/** What an agent's runs share: the state folder, the journal, the memory and the kernels. */
export class Host {
  readonly role: Role;
  readonly stateDir: string;
  readonly journal: Journal;
  readonly language: SessionInfo["language"];
  readonly #python: string | undefined;
  readonly #pool: SessionPool;
  /** By conversation. */
  readonly #callers = new Map<string, Caller>();
  #memory?: Memory;

  constructor(role: Role) {
    const { stateDir, pool, session, python } = role.options;
    this.role = role;
    this.stateDir = stateDir
      ? path.resolve(stateDir)
      : realpathSync(mkdtempSync(path.join(tmpdir(), "stepgraph-agent-")));
    this.journal = new Journal(this.stateDir);
    this.language = session?.runtime === "javascript" ? "javascript" : "python";
    this.#python = python ?? session?.python ?? (session?.runtime === "cpython" ? "python3" : undefined);
    this.#pool = new SessionPool(pool?.maxKernels ?? 4, pool?.idleMs ?? 60_000);
  }

  get memory(): Memory {
    const { memory } = this.role.options;
    this.#memory ??= new Memory(path.join(this.stateDir, "memory.db"), typeof memory === "object" ? memory : {});
    return this.#memory;
  }

  /** Lends the session to a thread, which hears its events and answers its steps' calls to tools. */
  withSession<T>(thread: Thread, job: (session: Session) => T | Promise<T>, context?: ToolContext): Promise<T> {
    const { run } = thread;
    const { conversation } = run;
    const open = () =>
      this.#open(conversation).catch((error: unknown) => {
        // No model can mend this, so it must not pass for a tool's failure.
        run.abort(error);
        throw error;
      });
    const lend = async (session: Session) => {
      this.#callers.set(conversation.id, { thread, session, context });
      const stopListening = session.on((event) => thread.emit({ type: "step", event }));
      try {
        return await job(session);
      } finally {
        stopListening();
        this.#callers.delete(conversation.id);
      }
    };
    return this.#pool.use(conversation.id, open, lend, run.halt ? undefined : run.signal);
  }

  /** For a job that executes no step. */
  readSession<T>(conversation: Conversation, job: (session: Session) => Promise<T>): Promise<T> {
    return this.#pool.use(conversation.id, () => this.#open(conversation), job);
  }

  async closeSession({ id }: Conversation): Promise<void> {
    await this.#pool.evict(id);
  }

  /** Only where the host can install for the kernel. */
  packagesTool(conversation: Conversation): Tool | undefined {
    const python = this.#python ?? (this.language === "python" ? findProgram("python3") : undefined);
    if (!python || this.role.options.session?.launcher) return undefined;
    const restart = () => {
      this.journal.forget(conversation.owner, "packages");
      return this.closeSession(conversation);
    };
    return packagesTool({ python, folder: packagesFolder(conversation), pure: !this.#python, restart });
  }

  async forget(conversation: Conversation): Promise<void> {
    await this.closeSession(conversation);
    if (existsSync(path.join(this.stateDir, "memory.db"))) this.memory.forget(conversation.id, conversation.owner);
    conversation.delete();
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.close(), this.role.close()]);
    this.#memory?.close();
    this.journal.close();
    if (!this.role.options.stateDir) rmSync(this.stateDir, { recursive: true, force: true });
  }

  async #open(conversation: Conversation): Promise<Session> {
    const { team, options } = this.role;
    const given = options.session ?? {};
    const tools = await Promise.all(team.map((role) => callableTools({ host: this, conversation }, role)));
    const functions = tools.flat().map((tool): [string, HostFunction] => {
      return [functionName(tool), (call) => callFromStep(this.#callers.get(conversation.id) as Caller, tool, call)];
    });
    const packages = this.packagesTool(conversation) ? [packagesFolder(conversation)] : [];
    for (const folder of packages) mkdirSync(folder, { recursive: true });
    const searchPath = [...packages, given.env?.PYTHONPATH].filter(Boolean).join(path.delimiter);
    const skills = team.flatMap((role) => role.skills.map((skill) => skill.folder));
    const stateDir = realpathSync(this.stateDir);
    return Session.open({
      ...given,
      python: this.#python,
      sandbox: given.sandbox ?? (this.#python && !given.launcher ? "required" : "auto"),
      timeoutMs: given.timeoutMs ?? STEP_TIME_LIMIT_MS,
      workspace: conversation.workspace,
      stateDir: conversation.sessionFolder,
      // A step that could reach the journal could approve its own calls.
      hidden: [
        ...(given.hidden ?? []),
        ...(isWithin(realpathSync(conversation.workspace), stateDir) ? [] : [stateDir]),
      ],
      env: { ...given.env, ...(searchPath && { PYTHONPATH: searchPath }) },
      readable: [...new Set([...(given.readable ?? []), ...skills, ...packages])],
      functions: { ...given.functions, ...Object.fromEntries(functions) },
    });
  }
}

const packagesFolder = (conversation: Conversation) => path.join(conversation.folder, "packages");

import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { canRunShell } from "../../../runtime/shell.js";
import { findProgram, isWithin } from "../../base/paths.js";
import { Session } from "../../session/session.js";
import type { HostFunction, SessionEvent, SessionInfo } from "../../session/types.js";
import type { ActionOptions } from "../../tools/actions/tools.js";
import { Journal } from "../../tools/journal.js";
import { packagesTool } from "../../tools/packages.js";
import { STEP_TIME_LIMIT_MS } from "../../tools/step-tools.js";
import { functionName, type Tool } from "../../tools/tool.js";
import type { AgentOptions } from "../options.js";
import type { Conversation } from "./conversation.js";
import { Memory } from "./memory.js";
import { SessionPool } from "./pool.js";

export type HostCall = Parameters<HostFunction>[0];

/** Who has a session for the length of one job. */
export interface Borrower {
  onEvent(event: SessionEvent): void;
  /** Answers a step's call to a tool. */
  onCall(session: Session, tool: Tool, call: HostCall): unknown;
}

interface Loan {
  readonly borrower: Borrower;
  /** Ends the wait for a kernel. */
  readonly signal?: AbortSignal;
  onOpenError(error: unknown): void;
}

/** What the steps of any role in the agent's team may use. */
export interface Equipment {
  readonly skillFolders: readonly string[];
  tools(host: Host, conversation: Conversation): Promise<Tool[]>;
}

/** What an agent's runs share: the state folder, the journal, the memory and the kernels. */
export class Host {
  readonly options: AgentOptions;
  readonly stateDir: string;
  readonly journal: Journal;
  readonly language: SessionInfo["language"];
  readonly #python: string | undefined;
  readonly #equipment: Equipment;
  readonly #pool: SessionPool;
  /** By conversation. */
  readonly #callHandlers = new Map<string, (tool: Tool, call: HostCall) => unknown>();
  #memory?: Memory;

  constructor(options: AgentOptions, equipment: Equipment) {
    const { stateDir, pool, session, python } = options;
    this.options = options;
    this.#equipment = equipment;
    this.stateDir = stateDir
      ? path.resolve(stateDir)
      : realpathSync(mkdtempSync(path.join(tmpdir(), "stepgraph-agent-")));
    this.journal = new Journal(this.stateDir);
    this.language = session?.runtime === "javascript" ? "javascript" : "python";
    this.#python = python ?? session?.python ?? (session?.runtime === "cpython" ? "python3" : undefined);
    this.#pool = new SessionPool(pool?.maxKernels ?? 4, pool?.idleMs ?? 60_000);
  }

  get memory(): Memory {
    const { memory } = this.options;
    this.#memory ??= new Memory(path.join(this.stateDir, "memory.db"), typeof memory === "object" ? memory : {});
    return this.#memory;
  }

  withSession<T>(conversation: Conversation, job: (session: Session) => T | Promise<T>, loan: Loan): Promise<T> {
    const { borrower, signal, onOpenError } = loan;
    const open = () =>
      this.#open(conversation).catch((error: unknown) => {
        onOpenError(error);
        throw error;
      });
    const lend = async (session: Session) => {
      this.#callHandlers.set(conversation.id, (tool, call) => borrower.onCall(session, tool, call));
      const stopListening = session.on(borrower.onEvent);
      try {
        return await job(session);
      } finally {
        stopListening();
        this.#callHandlers.delete(conversation.id);
      }
    };
    return this.#pool.use(conversation.id, open, lend, signal);
  }

  /** For a job that executes no step. */
  readSession<T>(conversation: Conversation, job: (session: Session) => Promise<T>): Promise<T> {
    return this.#pool.use(conversation.id, () => this.#open(conversation), job);
  }

  async closeSession({ id }: Conversation): Promise<void> {
    await this.#pool.evict(id);
  }

  get actionOptions(): ActionOptions {
    const { runtime, sandbox = "auto", launcher, timeoutMs } = this.options.session ?? {};
    const kernel = { runtime: runtime ?? (this.#python || launcher ? "cpython" : "pyodide"), sandbox, launcher };
    return { shell: canRunShell(kernel), timeoutMs };
  }

  /** Only where the host can install for the kernel. */
  packagesTool(conversation: Conversation): Tool | undefined {
    const python = this.#python ?? (this.language === "python" ? findProgram("python3") : undefined);
    if (!python || this.options.session?.launcher) return undefined;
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
    await this.#pool.close();
    this.#memory?.close();
    this.journal.close();
    if (!this.options.stateDir) rmSync(this.stateDir, { recursive: true, force: true });
  }

  async #open(conversation: Conversation): Promise<Session> {
    const given = this.options.session ?? {};
    const tools = await this.#equipment.tools(this, conversation);
    const functions = tools.map((tool): [string, HostFunction] => {
      return [functionName(tool), (call) => this.#callHandlers.get(conversation.id)?.(tool, call)];
    });
    const packages = this.packagesTool(conversation) ? [packagesFolder(conversation)] : [];
    for (const folder of packages) mkdirSync(folder, { recursive: true });
    const searchPath = [...packages, given.env?.PYTHONPATH].filter(Boolean).join(path.delimiter);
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
      readable: [...new Set([...(given.readable ?? []), ...this.#equipment.skillFolders, ...packages])],
      functions: { ...given.functions, ...Object.fromEntries(functions) },
    });
  }
}

const packagesFolder = (conversation: Conversation) => path.join(conversation.folder, "packages");

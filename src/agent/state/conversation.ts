import { existsSync, mkdirSync, rmSync } from "node:fs";
import path from "node:path";
import { StepgraphError } from "../../base/errors.js";
import { storageError, takeLock } from "../../store/sqlite.js";
import type { Journal, JournalRun } from "../../tools/journal.js";
import type { AgentRunOptions } from "../options.js";
import { addRunUsage, NO_USAGE, type RunUsage } from "../report.js";
import { conversationFolder, folderName } from "./layout.js";
import { DEFAULT_SCOPE } from "./memory.js";
import type { RunInput } from "./task.js";

interface Settings {
  /** Absent if the workspace is in the state folder. */
  readonly workspace?: string;
  /** The agent made the workspace, so it goes when the conversation does. */
  readonly ownsWorkspace: boolean;
  readonly memoryScope: string;
}

export interface ConversationSummary {
  readonly id: string;
  readonly runs: readonly { readonly id: string; readonly task: string; readonly status: JournalRun["status"] }[];
  readonly usage: RunUsage;
  readonly updatedAt: string;
}

const ownerOf = (id: string) => `conversation:${id}`;

/** A transcript, a session and a workspace, which runs take up one after another. */
export class Conversation {
  readonly id: string;
  /** Of its entries in the journal. */
  readonly owner: string;
  readonly folder: string;
  readonly workspace: string;
  readonly settings: Settings;
  readonly #journal: Journal;

  private constructor(journal: Journal, id: string, settings: Settings) {
    this.#journal = journal;
    this.id = id;
    this.owner = ownerOf(id);
    this.settings = settings;
    this.folder = conversationFolder(path.dirname(journal.file), id);
    this.workspace = settings.workspace ?? path.join(this.folder, "workspace");
  }

  static find(journal: Journal, id: string): Conversation | undefined {
    const entry = journal.entry<Settings>(ownerOf(id), "settings");
    return entry && new Conversation(journal, id, entry.value);
  }

  /** `shared` is the agent's own `workspace`. Nothing is recorded until `lock`. */
  static plan(journal: Journal, id: string, options: AgentRunOptions, shared: string | undefined): Conversation {
    const existing = Conversation.find(journal, id);
    const chosen = options.workspace && path.resolve(options.workspace);
    if (existing && chosen && existing.workspace !== chosen) {
      throw new StepgraphError("BAD_ARGUMENT", `Conversation ${id} works in ${existing.workspace}, not in ${chosen}.`);
    }
    if (existing) return existing;
    const named = options.conversation !== undefined;
    if (path.resolve(chosen ?? shared ?? journal.file) === path.dirname(journal.file)) {
      throw new StepgraphError(
        "BAD_ARGUMENT",
        "The workspace cannot be the state folder: steps could change the journal.",
      );
    }
    const own = named && !chosen && shared ? path.resolve(shared, folderName(id)) : undefined;
    return new Conversation(journal, id, {
      workspace: chosen ?? own ?? (shared && path.resolve(shared)),
      ownsWorkspace: own !== undefined && !existsSync(own),
      memoryScope: options.memoryScope ?? (named ? ownerOf(id) : DEFAULT_SCOPE),
    });
  }

  static list(journal: Journal): ConversationSummary[] {
    const summaries = new Map<string, ConversationSummary>();
    for (const { id, scope, status, input, updatedAt } of journal.runs<RunInput>("agent")) {
      const { runs = [], usage = NO_USAGE } = summaries.get(scope) ?? {};
      summaries.delete(scope);
      summaries.set(scope, {
        id: scope,
        runs: [...runs, { id, task: input.text, status }],
        usage: journal.entries<RunUsage>(id, "usage").reduce((sum, { value }) => addRunUsage(sum, value), usage),
        updatedAt,
      });
    }
    return [...summaries.values()];
  }

  get sessionFolder(): string {
    return path.join(this.folder, "session");
  }

  /** Keeps other processes out until the function that it gives is called. */
  lock(): () => void {
    try {
      mkdirSync(this.folder, { recursive: true });
      mkdirSync(this.workspace, { recursive: true });
    } catch (error) {
      throw storageError(error, this.workspace);
    }
    const release = takeLock(path.join(this.folder, "lock"), `Conversation ${this.id}`);
    this.#journal.record(this.owner, "settings", "settings", this.settings);
    return release;
  }

  /** The folders go first, so that a deletion that is cut short can be asked for again. */
  delete(): void {
    const journal = this.#journal;
    if (this.settings.ownsWorkspace) rmSync(this.workspace, { recursive: true, force: true });
    rmSync(this.folder, { recursive: true, force: true });
    journal.transaction(() => {
      for (const run of journal.runs("agent", this.id)) journal.forget(run.id);
      journal.forget(this.owner);
    });
  }
}

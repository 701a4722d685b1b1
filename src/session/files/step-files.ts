import { ABSENT, contentOf, sameContentAndMode } from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { Limits } from "../types.js";
import type { Workspace } from "./workspace.js";

export interface FileChange {
  readonly before: Version;
  readonly after: Version;
}

/** In the journal, a key with this prefix says that whatever else appears below the folder is the step's too. */
const BELOW = "below:";

const BEAT_MS = 1000;
/** No step outlives its host's last beat by this much. */
const AFTERLIFE_MS = 10_000;

/** The files that one execution changes. Each is copied and journalled first, so that even a crash can be undone. */
export class StepFiles {
  readonly #workspace: Workspace;
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #before = new Map<string, Version>();
  /** The paths that the step was seen to be about to change. */
  readonly intended = new Set<string>();
  readonly #folders = new Set<string>();
  #batches = 0;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(workspace: Workspace, store: Store, limits: Limits) {
    this.#workspace = workspace;
    this.#store = store;
    this.#limits = limits;
  }

  /** Puts back the files of a step that never ended. */
  static recover(workspace: Workspace, store: Store, limits: Limits): void {
    const files = new StepFiles(workspace, store, limits);
    for (const [key, batch] of store.journal.all()) {
      if (key.startsWith(BELOW)) files.#folders.add(key.slice(BELOW.length));
      for (const [file, version] of batch) files.#before.set(file, version);
      files.#batches++;
    }
    for (const file of files.#before.keys()) workspace.disk.tidy(file);
    const deadBy = store.lastBeatMs + AFTERLIFE_MS;
    files.rollBack("a step that was cut short had changed it", (file) => workspace.disk.modifiedSince(file, deadBy));
  }

  /** Whether the step ran code that reads and writes unseen. */
  get untracked(): boolean {
    return this.#folders.has(".");
  }

  intend(paths: readonly string[], tree: boolean): void {
    const { disk } = this.#workspace;
    for (const file of paths.filter((one) => one !== "." && disk.tracks(one))) {
      const below = tree && !this.#folders.has(file) ? disk.scan(file, true) : undefined;
      const files = [file, ...(below?.keys() ?? [])];
      for (const one of files) this.intended.add(one);
      this.#journal(
        files.map((one) => [one, undefined]),
        Infinity,
        below && file,
      );
    }
    if (tree && paths.includes(".")) this.goUntracked();
  }

  goUntracked(): void {
    if (this.untracked) return;
    const size = ([, version]: [string, Version]) => contentOf(version)?.size ?? 0;
    const smallestFirst = [...this.#workspace.disk.scan(".")].sort((a, b) => size(a) - size(b));
    this.#journal(smallestFirst, this.#limits.baselineBytes, ".");
  }

  changes(): Map<string, FileChange> {
    const { disk } = this.#workspace;
    const now = new Map([...this.#folders].flatMap((folder) => [...disk.scan(folder, folder !== ".")]));
    const changes = new Map<string, FileChange>();
    for (const file of new Set([...this.#before.keys(), ...now.keys()])) {
      const before = this.#before.get(file) ?? ABSENT;
      const after = now.get(file) ?? disk.inspect(file);
      if (sameContentAndMode(before, after)) continue;
      const seen = this.intended.has(file) || [...this.#folders].some((folder) => file.startsWith(`${folder}/`));
      changes.set(file, { before, after: seen ? after : { ...after, unattributed: true } });
    }
    return changes;
  }

  /** Returns the paths that had changed. It leaves alone those that `isUsers` accepts. */
  rollBack(why: string, isUsers: (file: string) => boolean = () => false): string[] {
    if (this.#batches === 0) return [];
    const workspace = this.#workspace;
    const { disk, trash } = workspace;
    const targets = new Map<string, Version>();
    for (const [file, { before, after }] of this.changes()) {
      if (isUsers(file)) {
        trash.notKept(file, "it was not undone: it has been changed since a step was cut short");
        continue;
      }
      if (workspace.canBringBack(file, before)) trash.keep(file, after, why, disk.absolute(file));
      targets.set(file, before);
    }
    for (const file of disk.putBack(targets)) workspace.giveUp(file, targets.get(file) as Version);
    this.release();
    return [...targets.keys()];
  }

  dispose(): void {
    clearInterval(this.#heartbeat);
  }

  /** The changes stand. */
  release(): void {
    if (this.#batches > 0) this.#store.journal.clear();
  }

  /** Each path comes with its version, if a scan has just found that. */
  #journal(
    files: readonly (readonly [string, Version | undefined])[],
    budget: number,
    folder: string | undefined,
  ): void {
    const { disk } = this.#workspace;
    const covered = (file: string) => [...this.#folders].some((at) => at !== "." && file.startsWith(`${at}/`));
    const batch: [string, Version][] = [];
    let left = budget;
    this.#store.transaction(() => {
      for (const [file, found] of files) {
        if (this.#before.has(file)) continue;
        // What an earlier scan did not find has been made by this step since.
        const isNew = covered(file) || (this.untracked && disk.scans(file));
        const version = isNew ? ABSENT : this.#workspace.notice(file, found);
        const size = contentOf(version)?.size ?? 0;
        left -= size;
        if (size <= this.#limits.savedFileBytes && left >= 0) this.#workspace.save(file, version);
        batch.push([file, version]);
      }
      if (batch.length === 0 && folder === undefined) return;
      this.#store.journal.set(folder === undefined ? String(this.#batches) : BELOW + folder, batch);
      this.#batches++;
    });
    this.#store.beat();
    this.#heartbeat ??= setInterval(() => this.#store.beat(), BEAT_MS).unref();
    for (const [file, version] of batch) this.#before.set(file, version);
    if (folder !== undefined) this.#folders.add(folder);
  }
}

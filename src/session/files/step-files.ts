import path from "node:path";
import type { FileCall, Location } from "../../../runtime/protocol.js";
import { ABSENT, contentOf, sameContent } from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { inWorkspace, subjectOf, subjectsOf } from "../locations.js";
import type { Limits } from "../types.js";
import { type Attribution, attribute, type FileChange, inRepository, repositoryVersion } from "./attribution.js";
import { Journal } from "./journal.js";
import { fileLocation } from "./managed.js";
import type { Replacement } from "./restorer.js";
import { isSidecar, logsOf } from "./sharing.js";
import { EDITED, type Workspace } from "./workspace.js";

/** When other writers cannot be observed, a file that changed this long after the step opened it may have had one. */
const PROMPT_WRITE_MS = 500;

/** What a step that succeeded did with files. */
export interface FileResult {
  readonly changes: ReadonlyMap<string, FileChange>;
  /** Beside those that the kernel reported. */
  readonly reads: readonly Location[];
  readonly unrepeatable?: string;
}

/** The files that one execution changes. */
export class StepFiles {
  readonly #workspace: Workspace;
  readonly #firstRunMs: number;
  readonly #limits: Limits;
  readonly #journal: Journal;
  readonly #startedAt = Date.now() + 1;
  #finishedAt = Infinity;
  readonly #openedAt = new Map<string, number>();
  readonly #watched = new Set<string>();
  readonly #shared = new Set<string>();
  /**
   * Paths that someone saved after the session's first run. They are new work, not inputs that the program began with.
   */
  readonly #recent = new Set<string>();
  /** The shared files that were copied to the trash before the step changed them again, as they were then. */
  readonly #rescued = new Map<string, Version>();
  /** Copies of logs that were removed while no other program had their database open, as by its last connection. */
  readonly #closedLogs: { readonly file: string; readonly version: Version; readonly database: string }[] = [];
  #reads: ReadonlySet<Location> | undefined;
  #found: Extract<FileCall, { kind: "found" }>["paths"] = [];
  #left: ReadonlyMap<string, string> | undefined;
  #attribution: Attribution | undefined;
  /** It ran code whose files cannot be seen: native code, or also a child process. */
  #unseen: "code" | "process" | undefined;

  constructor(workspace: Workspace, store: Store, limits: Limits) {
    this.#workspace = workspace;
    this.#limits = limits;
    this.#journal = new Journal(store);
    this.#firstRunMs = store.firstRunMs;
  }

  /** Puts back the files of a step that never ended. */
  static recover(workspace: Workspace, store: Store, limits: Limits): void {
    if (store.journal.all().size === 0) return;
    const files = new StepFiles(workspace, store, limits);
    const { deadBy, unattributed } = files.#journal.load();
    const { disk, managed, restorer } = workspace;
    for (const [file, version] of unattributed) managed.spare(file, version, "it changed after a step was cut short");
    restorer.tidy(files.#journal.before.keys());
    for (const file of files.#journal.before.keys()) if (disk.changedAt(file) > deadBy) files.#shared.add(file);
    files.rollBack("a step was cut short");
  }

  /** What the step did that cannot be undone, as in "the step …". Ask once it has ended. */
  get irreversible(): string | undefined {
    return this.#attribute().irreversible;
  }

  hear(call: FileCall): void {
    const { disk } = this.#workspace;
    const tracked = (paths: readonly string[]) => paths.filter((file) => file !== "." && disk.tracks(file));
    const undoable = (paths: readonly string[]) => tracked(paths).filter((file) => !inRepository(file));
    if (call.kind === "untracked") this.#unseen = call.process ? "process" : (this.#unseen ?? "code");
    else if (call.kind === "left") this.#left = new Map(call.paths);
    else if (call.kind === "found") this.#found = call.paths;
    else if (call.kind === "write") {
      const files = tracked(call.paths);
      this.#journal.add(files, !call.maybe, (file) => this.#preserve(file));
      for (const file of files) this.#openedAt.set(file, Date.now());
      for (const file of call.watched ? files : []) this.#watched.add(file);
    } else if (call.kind === "shared") {
      for (const file of call.unsure ?? []) this.#watched.delete(file);
      for (const file of undoable(call.paths)) this.#shared.add(file);
    } else {
      for (const file of undoable(call.paths)) this.#copyAtRisk(file);
    }
  }

  /** While the step runs. Undefined if some of them could not be undone, or cannot be seen. */
  changesSoFar(): ReadonlyMap<string, FileChange> | undefined {
    const { before, sure } = this.#journal;
    const evidence = { before, sure, watched: this.#watched, shared: this.#shared, inPlace: () => true };
    const { own, others, irreversible } = attribute(this.#workspace, evidence);
    return this.#unseen || others.size > 0 || irreversible ? undefined : own;
  }

  /** The step's own code has ended. */
  finished(): void {
    this.#finishedAt = Date.now();
  }

  /** Of the workspace locations that the kernel reported, those that count. Other locations pass. */
  reads(reported: readonly Location[]): Location[] {
    const { disk } = this.#workspace;
    this.#reads ??= new Set(reported);
    const counts = (file: string) =>
      disk.tracks(file) &&
      // If the step changed the repository, its reads there do not count, or each git command would make the others
      // stale.
      !(inRepository(file) && this.#attribute().changedRepository) &&
      !(file.endsWith("-shm") && this.#workspace.sharing.databaseOf(file));
    const reads = reported.filter((location) => !inWorkspace(location) || counts(subjectOf(location)));
    return this.#unseen === "process" ? [...reads, "file:*"] : reads;
  }

  /** The step has succeeded, and `reads` are what it read. Follow with `adopt`. */
  conclude(id: string, reads: readonly Location[], isUnique: () => boolean): FileResult {
    const { own, others, irreversible } = this.#attribute();
    const unfaithful = this.#acceptStuck(reads);
    this.#letStand();
    this.#spareOthersWork(id, own);
    this.#putRescuedLast();
    if (this.#unseen) this.#workspace.fingerprints.forgetScan();
    const unique = own.size > 0 && isUnique();
    const changes = new Map(
      [...own].map(([file, { before, after }]) => {
        const wasShared = this.#isInPlace(file) && this.#workspace.managed.get(file)?.disk.unattributed;
        const marks = {
          unattributed: wasShared || this.#mayBeShared(file, before),
          inPlace: this.#isInPlace(file),
          unique,
        };
        const set = Object.fromEntries(Object.entries(marks).filter(([, holds]) => holds && contentOf(after)));
        return [file, { before, after: { ...after, ...set } }];
      }),
    );
    // A path that the step may have written but left as it was counts as read, and so does one that it only chmodded.
    const hashOf = (version: Version) => contentOf(version)?.hash;
    const keptContent = (change?: FileChange) => !change || hashOf(change.before) === (hashOf(change.after) ?? "");
    const untouched = [...this.#journal.before.keys()].filter(
      (file) => keptContent(own.get(file)) && !inRepository(file),
    );
    // A file that is written over keeps its permissions.
    const modes = [...own].flatMap(([file, { after }]) => (contentOf(after) ? `mode:${file}` : []));
    const isSubstantial = ([file, { before, after }]: [string, FileChange]) =>
      !file.endsWith("-shm") && [before, after].some((version) => contentOf(version)?.size !== 0 && version !== ABSENT);
    const removed = [...own].filter(([file]) => this.#shared.has(file) && this.#rescued.has(file));
    const shared = irreversible ? undefined : [...others, ...removed].find(isSubstantial)?.[0];
    return {
      changes,
      reads: this.reads([...untouched.map(fileLocation), ...modes]),
      unrepeatable:
        (shared && changedWhileRunning(shared)) ??
        (unfaithful && !irreversible ? `the file \`${unfaithful}\` could not be put back before it ran` : undefined),
    };
  }

  /** Why the result is stale already, if an input has changed under the step. Ask after taking the fingerprints. */
  changedInput(reads: readonly Location[]): string | undefined {
    const { disk } = this.#workspace;
    const read = new Set(reads);
    const counts = (file: string) => !this.#journal.before.has(file) && !inRepository(file) && disk.tracks(file);
    for (const [file, found] of this.#found) {
      if (typeof found === "boolean") {
        const wasRead = ["file", "stat", "time"].some((kind) => read.has(`${kind}:${file}`));
        if (wasRead && counts(file) && found !== (disk.stat(file) !== undefined)) return changedWhileRunning(file);
      } else if (read.has(`dir:${file}`)) {
        const [then, now] = [new Set(found.map((name) => path.posix.join(file, name))), disk.list(file)];
        // Python and Node spell a name that is not UTF-8 differently.
        const names = [...then, ...now.keys()].filter((one) => !/[\p{Cs}\uFFFD]/u.test(one));
        const entry = names.find((one) => then.has(one) !== now.has(one) && counts(one));
        if (entry) return changedWhileRunning(entry);
      }
    }
    // What the step wrote unseen would look like someone else's change.
    const since = this.#unseen ? this.#finishedAt : this.#startedAt;
    const files = subjectsOf(reads, "file").filter((file) => counts(file) && !disk.stat(file)?.isDirectory());
    const changed = files.find((file) => disk.changedAt(file) > since);
    return changed && changedWhileRunning(changed);
  }

  /** Undoes the step's changes, and moves what it wrote to the trash. Returns the paths that had changed. */
  rollBack(why: string): string[] {
    const { others, lasting, irreversible } = this.#attribute();
    const { trash } = this.#workspace;
    for (const [file, other] of others) {
      if (this.#journal.sure.has(file)) trash.leftInPlace(file, `${why}, but it was not undone: ${other.why}`);
    }
    for (const file of lasting.keys())
      trash.leftInPlace(file, `${why}, but it was not undone: the step ${irreversible}`);
    return [...this.#undo(() => `${why}, so what it wrote was undone`), ...lasting.keys()];
  }

  /** Undoes the changes and keeps nothing of them, unless someone else may have written there too. */
  discard(): void {
    const why = "it was undone, and someone else may have written to it too";
    this.#undo((file, before) => (this.#mayBeShared(file, before) ? why : undefined));
    this.#workspace.restorer.finish();
  }

  /** Keeps the changes: they can no longer be rolled back. */
  release(): void {
    this.#journal.clear();
  }

  dispose(): void {
    this.#journal.dispose();
  }

  #preserve(file: string): Version {
    const workspace = this.#workspace;
    if (inRepository(file)) return repositoryVersion(workspace.disk, file);
    if (!workspace.managed.get(file) && workspace.disk.changedAt(file) > this.#firstRunMs) this.#recent.add(file);
    for (let tries = 0; ; tries++) {
      const version = workspace.notice(file);
      if ((contentOf(version)?.size ?? 0) > this.#limits.savedFileBytes) return version;
      workspace.save(file, version);
      // Someone may have been writing to it while it was copied.
      if (workspace.canBringBack(file, version) || tries === 3) return version;
    }
  }

  /** Someone else has written to the file, and the step is about to open, change or remove it. */
  #copyAtRisk(file: string): void {
    const { disk, sharing, trash } = this.#workspace;
    const database = sharing.databaseOf(file);
    // SQLite opens a database for writing even to query it, and its locks keep the commits of others.
    if (database !== undefined && !this.#journal.sure.has(file)) return;
    const now = disk.inspect(file);
    if (!contentOf(now)) return;
    trash.copy(file, now, EDITED, disk.absolute(file));
    this.#rescued.set(file, now);
    if (database !== undefined && isSidecar(file) && sharing.inUse([file]).size === 0) {
      this.#closedLogs.push({ file, version: now, database });
    }
  }

  #attribute(): Attribution {
    const { before, sure } = this.#journal;
    const evidence = {
      before,
      sure,
      watched: this.#watched,
      shared: this.#shared,
      rescued: this.#rescued,
      left: this.#left,
    };
    this.#attribution ??= attribute(this.#workspace, { ...evidence, inPlace: (file) => this.#isInPlace(file) });
    return this.#attribution;
  }

  /** Whether the step changed the file in place. If the kernel died before reporting its reads, assume that it did. */
  #isInPlace(file: string): boolean {
    return (
      !this.#reads ||
      this.#finishedAt === Infinity ||
      this.#reads.has(fileLocation(file)) ||
      !this.#journal.sure.has(file)
    );
  }

  #mayBeShared(file: string, before: Version): boolean {
    const { disk, managed } = this.#workspace;
    if (this.#watched.has(file)) return false;
    if (contentOf(before) && this.#isInPlace(file) && !managed.isMade(file, before)) return true;
    return disk.changedAt(file) > (this.#openedAt.get(file) ?? 0) + PROMPT_WRITE_MS;
  }

  #acceptStuck(reads: readonly Location[]): string | undefined {
    const { before } = this.#journal;
    const read = new Set(reads.filter(inWorkspace).map(subjectOf));
    const uses = (file: string) =>
      before.has(file) || read.has(file) || reads.includes(`dir:${path.posix.dirname(file)}`);
    return this.#workspace.acceptStuck(uses, (file) => before.get(file) ?? this.#workspace.disk.inspect(file));
  }

  /** From now on, the changes that are not undone count as made from outside. */
  #letStand(): void {
    const workspace = this.#workspace;
    const { others, lasting, changedRepository } = this.#attribute();
    // SQLite has moved such a log's commits into the database. To restore the log later would damage that.
    for (const { file, version, database } of this.#closedLogs) {
      if (!this.#journal.sure.has(database)) workspace.trash.withdraw(file, version);
    }
    for (const [file, { before, after }] of [...others, ...lasting]) {
      const isDatabase = workspace.sharing.databaseOf(file) !== undefined;
      const isRecoverable = isDatabase || (changedRepository && !this.#isOthersWork(file, before));
      const isOutput = workspace.managed.isMade(file, before) && !workspace.managed.get(file)?.disk.unattributed;
      if (!isRecoverable && !isOutput) {
        workspace.managed.spare(file, before, "a step replaced it, and that cannot be undone");
      }
      const flags = others.has(file) ? { foreign: true, edited: true } : { kept: true };
      if (workspace.managed.get(file) || (others.has(file) && !isDatabase)) workspace.letStand(file, after, flags);
    }
  }

  /** What was there before the step has gone to the trash after them, but is older. */
  #putRescuedLast(): void {
    for (const [file, version] of this.#rescued) this.#workspace.trash.putLast(file, version);
  }

  #isOthersWork(file: string, before: Version): boolean {
    const record = this.#workspace.managed.get(file);
    return this.#recent.has(file) || (record?.foreign === true && sameContent(record.base, before));
  }

  /** A step may write over or remove what someone else has saved, as it would in a fresh run. The trash gets a copy. */
  #spareOthersWork(id: string, changes: ReadonlyMap<string, FileChange>): void {
    const { disk, managed, sharing, trash } = this.#workspace;
    const present = new Set([...changes.values()].map(({ after }) => after.fingerprint));
    for (const [file, { before, after }] of changes) {
      if (this.#recent.has(file)) managed.stage(file, { base: before, disk: before, foreign: true });
      const { base = ABSENT, disk: last, foreign } = managed.get(file) ?? {};
      if (last?.unattributed && !this.#isInPlace(file))
        managed.spare(file, before, `step ${id} replaced it, and someone else may have written to it`);
      const isUpdatedDatabase = () => this.#isInPlace(file) && sharing.databaseOf(file) !== undefined;
      if (!foreign || present.has(base.fingerprint) || isUpdatedDatabase() || disk.startsWith(file, base)) continue;
      const verb = sameContent(after, ABSENT) ? "removed" : "wrote over";
      trash.copy(file, base, `step ${id} ${verb} what someone else had saved there`);
    }
  }

  /** A query of the user's database makes an empty log and its index, which are SQLite's to remove. */
  #isLeftByQuery(file: string): boolean {
    const { own } = this.#attribute();
    const { disk, managed, sharing } = this.#workspace;
    const database = isSidecar(file) && !managed.get(file) ? sharing.databaseOf(file) : undefined;
    if (database === undefined || own.has(database) || this.#journal.sure.has(database)) return false;
    if (managed.isMade(database, disk.inspect(database))) return false;
    const changes = logsOf(database).flatMap((log) => own.get(log) ?? []);
    return changes.every(({ before, after }) => !contentOf(before)?.size && !contentOf(after)?.size);
  }

  #undo(whyTrashed: (file: string, before: Version) => string | undefined): string[] {
    if (this.#journal.isEmpty) return [];
    const workspace = this.#workspace;
    const replacements = new Map<string, Replacement>();
    for (const [file, { before, after }] of this.#attribute().own) {
      if (this.#isLeftByQuery(file)) continue;
      replacements.set(file, { from: after, to: before, trashed: whyTrashed(file, before) });
    }
    this.#letStand();
    this.#putRescuedLast();
    for (const [file, obstacle] of workspace.restorer.replace(replacements)) {
      const { from, to, trashed } = replacements.get(file) as Replacement;
      // An earlier step's output is about to be rebuilt, which would take this version with it.
      if (obstacle.kind === "no-copy" && trashed && workspace.disk.stat(file)?.isFile()) {
        workspace.trash.copy(file, from, trashed, workspace.disk.absolute(file));
      }
      workspace.giveUp(file, to, obstacle);
    }
    this.release();
    return [...replacements.keys()];
  }
}

const changedWhileRunning = (file: string) => `the file \`${file}\` changed while the step ran`;

// Decides who made each change to a path while a step ran, and whether the step can be undone.
import { ABSENT, contentOf, sameContent, sameContentAndMode } from "../../store/file-version.js";
import type { Version } from "../../store/records.js";
import type { Disk } from "./disk.js";
import { logsOf } from "./sharing.js";
import { IN_USE, type Workspace } from "./workspace.js";

export interface FileChange {
  readonly before: Version;
  readonly after: Version;
}

/** What was seen of one execution. */
export interface Evidence {
  readonly before: ReadonlyMap<string, Version>;
  /** The paths that it wrote, and did not merely open. */
  readonly sure: ReadonlySet<string>;
  /** Those that it read as well, and so changed in place. */
  readonly inPlace: (file: string) => boolean;
  /** `watched`: paths where the tracer would have seen another writer. `shared`: paths where it did see one. */
  readonly watched: ReadonlySet<string>;
  readonly shared: ReadonlySet<string>;
  /** Those whose content went to the trash just before the step changed or removed them. */
  readonly rescued?: ReadonlyMap<string, Version>;
  /** The size and time of each file that it had closed when it ended. */
  readonly left?: ReadonlyMap<string, string>;
}

export interface Attribution {
  /** The step's own, which can be undone. */
  readonly own: Map<string, FileChange>;
  /** Someone else changed these too, so they stay as they are. */
  readonly others: Map<string, FileChange & { readonly why: string }>;
  /** The step's own that stay too, since it did something that cannot be undone. */
  readonly lasting: Map<string, FileChange>;
  /** What it did that cannot be undone, worded to follow "the step …". */
  readonly irreversible?: string;
  readonly changedRepository: boolean;
}

export const inRepository = (file: string): boolean => file.split("/").includes(".git");

/** Git's own files are never restored, so they are compared by their metadata and not copied. */
export function repositoryVersion(disk: Disk, file: string): Version {
  // Commands that only look, such as `git status`, write the index again with the same entries.
  return { fingerprint: `git:${file.endsWith("/index") ? disk.glance(file) : disk.timedGlance(file)}` };
}

const sizeOf = (version: Version | undefined) => (version && contentOf(version)?.size) ?? 0;

export function attribute(workspace: Workspace, given: Evidence): Attribution {
  const { disk, managed, sharing } = workspace;
  const own = new Map<string, FileChange>();
  let changedRepository = false;
  for (const [file, before] of given.before) {
    const after = inRepository(file) ? repositoryVersion(disk, file) : disk.inspect(file);
    if (sameContentAndMode(before, after)) continue;
    if (inRepository(file)) changedRepository = true;
    else own.set(file, { before, after });
  }

  const changedSinceEnd = [...own.keys()].filter((file) => {
    const [then, now] = [given.left?.get(file), disk.stat(file)];
    return then !== undefined && then !== (now ? `${now.size}:${now.mtimeNs}` : "");
  });
  const evidence = { ...given, shared: new Set([...given.shared, ...changedSinceEnd]) };

  let irreversible = changedRepository ? "changed a git repository" : undefined;
  const others: Attribution["others"] = new Map();
  const databases = new Map([...own.keys()].map((file) => [file, evidence.inPlace(file) && sharing.databaseOf(file)]));
  const existed = (file: string) => contentOf(evidence.before.get(file) ?? ABSENT) !== undefined;
  const inUse = sharing.inUse(
    [...own.keys()].filter((one) => evidence.inPlace(one) && existed(databases.get(one) || one)),
  );
  for (const [file, change] of own) {
    const database = databases.get(file);
    const isOwnRemoval = given.rescued?.has(file) && sameContent(change.after, ABSENT);
    const hasOtherWriter = evidence.shared.has(file) && !isOwnRemoval;
    let why = inUse.has(file) ? IN_USE : hasOtherWriter ? "someone else wrote to it too" : undefined;
    if (database) {
      const { wrote, isShared, isExact } = examineDatabase(workspace, evidence, database);
      why ??= isShared ? IN_USE : wrote || isExact ? undefined : "the step only read it";
      if (why && wrote) irreversible ??= `wrote to the database ${database}, which another program uses`;
      // A database that an earlier step made can be rebuilt by replaying that step, so the change can still be undone.
      if (why && wrote && managed.isMade(file, change.before)) continue;
    }
    if (!why) continue;
    own.delete(file);
    others.set(file, { ...change, why });
  }

  const uncopied = [...own].find(([file, { before }]) => contentOf(before) && !workspace.canBringBack(file, before));
  if (uncopied) irreversible ??= `changed ${uncopied[0]}, which is too large to copy (limits.savedFileBytes)`;
  const lasting = new Map(irreversible ? [...own].filter(([file, { before }]) => !managed.isMade(file, before)) : []);
  for (const file of lasting.keys()) own.delete(file);
  return { own, others, lasting, irreversible, changedRepository };
}

/** A query opens a database as a write does, so it takes more to know whose a change is. */
function examineDatabase({ managed }: Workspace, { before, sure, watched, shared }: Evidence, database: string) {
  const logs = logsOf(database).filter((log) => sizeOf(before.get(log)) > 0);
  const ownLogs = logs.filter((log) => managed.isMade(log, before.get(log) as Version));
  const journal = `${database}-journal`;
  return {
    wrote: sure.has(database) || watched.has(journal),
    isShared: logs.length > ownLogs.length || [database, ...logsOf(database)].some((file) => shared.has(file)),
    // The step made it, finished what an earlier step began, or was the only one to open it.
    isExact: sizeOf(before.get(database)) === 0 || ownLogs.length > 0 || watched.has(database),
  };
}

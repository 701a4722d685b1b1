// The trash as it is stored: `trash/TIME/PATH` holds a file, and a line of `trash.jsonl` says when and why.
// It needs no database and no lock, so it can be read beside a running session and outlives a temporary state folder.
import fs from "node:fs";
import path from "node:path";
import * as z from "zod";
import { ifPresent } from "../../base/paths.js";
import { lstat } from "./disk.js";

export const trashFolder = (stateDir: string): string => path.join(stateDir, "trash");
export const trashLog = (stateDir: string): string => path.join(stateDir, "trash.jsonl");

const logged = z.object({
  /** Relative to the trash. */
  place: z.string(),
  /** Relative to the state folder. */
  workspace: z.string(),
  at: z.string(),
  message: z.string(),
  fingerprint: z.string(),
});
export type LogEntry = z.infer<typeof logged>;

/** The line that says that a report has named all entries above it. */
const REPORTED = '"reported"';

export interface TrashedFile {
  /** Relative to the workspace. Of a file that release 0.1.0 put there, only the name is known. */
  readonly path: string;
  /** Where its content is. */
  readonly trash: string;
  /** ISO time. */
  readonly at: string;
  readonly message: string;
  readonly workspace?: string;
}

export const pathOfPlace = (place: string): string => place.slice(place.indexOf("/") + 1);

/** The entries whose files are still there, oldest first. A line that a crash or a full disk cut short is passed over. */
export function readLog(stateDir: string): (LogEntry & { readonly reported: boolean })[] {
  const lines = (ifPresent(() => fs.readFileSync(trashLog(stateDir), "utf8")) ?? "").split("\n");
  const lastReport = lines.lastIndexOf(REPORTED);
  const entries = lines.flatMap((line, index) => {
    const entry = logged.safeParse(ifPresent(() => JSON.parse(line))).data;
    return entry ? [[entry.place, { ...entry, reported: index < lastReport }] as const] : [];
  });
  // A place's last line counts.
  const latest = new Map(entries);
  return entries
    .flatMap(([place, entry]) => (latest.get(place) === entry ? [entry] : []))
    .filter(({ place }) => lstat(path.join(trashFolder(stateDir), place)));
}

/** Without an entry, notes that all so far have been reported. */
export function appendToLog(stateDir: string, entry?: LogEntry): void {
  fs.appendFileSync(trashLog(stateDir), `\n${entry ? JSON.stringify(entry) : REPORTED}`);
}

/** A place for a file that nothing has taken yet, in a folder named after `time`. */
export function freePlace(stateDir: string, time: Date, file: string): string {
  const stamp = time.toISOString().slice(0, 19).replaceAll(":", "");
  for (let count = 1; ; count++) {
    const place = `${stamp}Z${count > 1 ? `-${count}` : ""}/${file}`;
    const target = path.join(trashFolder(stateDir), place);
    try {
      fs.mkdirSync(path.dirname(target), { recursive: true });
      if (!lstat(target)) return place;
    } catch (error) {
      // A file in this folder has the name of one of the path's folders.
      if (!/^(EEXIST|ENOTDIR)$/.test(String((error as NodeJS.ErrnoException).code))) throw error;
    }
  }
}

/** Removes the folders above a place that it leaves empty. */
export function prune(stateDir: string, place: string): void {
  let at = path.dirname(path.join(trashFolder(stateDir), place));
  while (at !== stateDir && ifPresent(() => fs.rmdirSync(at) ?? true)) at = path.dirname(at);
}

/** Moves a file or a link, also to another file system. */
export function move(source: string, target: string): void {
  try {
    fs.renameSync(source, target);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    try {
      fs.cpSync(source, target, { verbatimSymlinks: true, preserveTimestamps: true });
      fs.rmSync(source);
    } catch (cause) {
      fs.rmSync(target, { force: true });
      throw cause;
    }
  }
}

/** All that the trash holds, oldest first. */
export function listTrash(stateDir: string): TrashedFile[] {
  const folder = trashFolder(stateDir);
  const log = new Map(readLog(stateDir).map((entry) => [entry.place, entry]));
  const turns = new Map([...log.keys()].map((place, turn) => [path.join(folder, place), turn]));
  const found: TrashedFile[] = [];
  const folders = [""];
  for (const parent of folders) {
    for (const one of ifPresent(() => fs.readdirSync(path.join(folder, parent), { withFileTypes: true })) ?? []) {
      const place = path.posix.join(parent, one.name);
      const [entry, trash] = [log.get(place), path.join(folder, place)];
      if (one.isDirectory()) folders.push(place);
      else {
        const at = entry?.at ?? new Date(Number(lstat(trash)?.ctimeMs ?? 0)).toISOString();
        const workspace = entry && path.resolve(stateDir, entry.workspace);
        found.push({ path: pathOfPlace(place), trash, at, message: entry?.message ?? "no reason was kept", workspace });
      }
    }
  }
  const turnOf = ({ trash }: TrashedFile) => turns.get(trash) ?? 0;
  return found.sort((a, b) => a.at.localeCompare(b.at) || a.path.localeCompare(b.path) || turnOf(a) - turnOf(b));
}

/** Moves a file from the trash to `target`. What is there goes to the trash in its turn; this returns where. */
export function restoreFromTrash(stateDir: string, file: TrashedFile, target: string): string | undefined {
  let displaced: string | undefined;
  if (lstat(target)) {
    const now = new Date();
    const place = freePlace(stateDir, now, file.path);
    const workspace = path.relative(stateDir, file.workspace ?? path.dirname(target));
    const message = "another version was restored in its place";
    appendToLog(stateDir, { place, workspace, at: now.toISOString(), message, fingerprint: "" });
    appendToLog(stateDir);
    displaced = path.join(trashFolder(stateDir), place);
    move(target, displaced);
  }
  fs.mkdirSync(path.dirname(target), { recursive: true });
  move(file.trash, target);
  prune(stateDir, path.relative(trashFolder(stateDir), file.trash));
  return displaced;
}

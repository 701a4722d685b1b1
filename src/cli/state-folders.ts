// Finds the state folders that a command's arguments stand for.
import { readdirSync } from "node:fs";
import path from "node:path";
import { isFolder } from "../base/paths.js";
import { isStateFolder } from "./file-session.js";
import { foldersOf, type SessionFlags } from "./options.js";

export function statesUnder(folder: string): string[] {
  if (isStateFolder(folder)) return [folder];
  // An agent's state holds its workspace, whose files are the user's.
  const inner = isFolder(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  const folders = inner.filter((entry) => entry.isDirectory() && entry.name !== "workspace");
  return folders.flatMap(({ name }) => statesUnder(path.join(folder, name)));
}

/** A file stands for its own state, and a folder for itself if it is one, else for the states in its `.stepgraph`. */
export function statesOf(target: string, flags: SessionFlags): string[] {
  if (!isFolder(target)) return statesUnder(foldersOf(target, flags).stateDir);
  const isOurs = isStateFolder(target) || path.resolve(target).split(path.sep).includes(".stepgraph");
  return statesUnder(isOurs ? target : path.join(target, ".stepgraph"));
}

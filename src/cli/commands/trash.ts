import { existsSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import type { Command } from "commander";
import { StepgraphError } from "../../base/errors.js";
import { ifPresent, isWithin } from "../../base/paths.js";
import { oneLine } from "../../report/text.js";
import { listTrash, restoreFromTrash, type TrashedFile, trashLog } from "../../session/files/trash-folder.js";
import { storageError } from "../../store/sqlite.js";
import { addPlaceOptions, type SessionFlags } from "../options.js";
import { printJson, row } from "../output.js";
import { statesOf, statesUnder } from "../state-folders.js";

interface TrashFlags extends SessionFlags {
  readonly json?: boolean;
  readonly to?: string;
}

interface Found extends TrashedFile {
  readonly stateDir: string;
  /** The absolute path that it had. */
  readonly origin: string;
}

const shown = (file: string) => path.relative(".", file) || ".";

/** Without options, the states of this folder, of those above it, and of those on the way to `target`. */
function statesFor(flags: TrashFlags, target = "."): string[] {
  // Of a temporary state folder only the trash is left.
  if (flags.state) return existsSync(trashLog(flags.state)) ? [flags.state] : statesUnder(flags.state);
  if (flags.workspace) return statesOf(flags.workspace, flags);
  const folders = new Set([path.resolve("."), path.resolve(target)]);
  for (const folder of folders) folders.add(path.dirname(folder));
  return [...folders].flatMap((folder) => statesUnder(path.join(folder, ".stepgraph")));
}

function find(flags: TrashFlags, target?: string): Found[] {
  const states = new Set(statesFor(flags, target).map((folder) => realpathSync(folder)));
  if (states.size === 0 && (flags.state ?? flags.workspace)) {
    throw new StepgraphError("NO_STATE", `There is no state for ${flags.state ?? flags.workspace}.`);
  }
  const found = [...states].flatMap((stateDir) => {
    const usual = stateDir.includes(`${path.sep}.stepgraph`) ? stateDir.split(`${path.sep}.stepgraph`)[0] : undefined;
    return listTrash(stateDir).map((file) => {
      const origin = path.resolve(file.workspace ?? flags.workspace ?? usual ?? ".", file.path);
      return { ...file, stateDir, origin };
    });
  });
  return found.sort((a, b) => a.at.localeCompare(b.at));
}

/** The files at or below a path from here, or else from their workspace, as a run's notice gives it. */
function matching(found: readonly Found[], given: string): Found[] {
  const absolute = path.resolve(realpathSync("."), given);
  const fromHere = found.filter(({ origin, trash }) => isWithin(origin, absolute) || trash === absolute);
  if (fromHere.length > 0) return fromHere;
  return found.filter((file) => isWithin(path.resolve("/", file.path), path.resolve("/", given)));
}

function list(target: string | undefined, flags: TrashFlags): void {
  const all = find(flags, target);
  const found = target === undefined ? all : matching(all, target);
  if (flags.json) {
    printJson({ files: found.map(({ path, origin, trash, at, message }) => ({ path, origin, trash, at, message })) });
    return;
  }
  if (found.length === 0) process.stdout.write(target ? `The trash holds no ${target}.\n` : "The trash is empty.\n");
  for (const { at, origin, trash, message } of found) {
    const size = `${ifPresent(() => statSync(trash).size) ?? 0} B`;
    process.stdout.write(`${at.slice(0, 19)}Z  ${size.padStart(12)}  ${oneLine(`${shown(origin)}  (${message})`)}\n`);
  }
}

function restore(targets: readonly string[], flags: TrashFlags): void {
  const chosen = new Map<string, Found>();
  for (const target of targets) {
    const found = matching(find(flags, target), target);
    if (found.length === 0) {
      throw new StepgraphError(
        "BAD_ARGUMENT",
        `The trash holds no ${target}. \`stepgraph trash list\` shows what it does.`,
      );
    }
    // The latest version of each path.
    for (const file of found) chosen.set(file.origin, file);
  }
  const restored = [...chosen.values()].map((file) => {
    const target = flags.to === undefined ? file.origin : path.resolve(flags.to, file.path);
    if (ifPresent(() => statSync(target).isDirectory())) {
      throw new StepgraphError("BAD_ARGUMENT", `${shown(target)} is a folder now. Move it away, or give --to DIR.`);
    }
    try {
      const displaced = restoreFromTrash(file.stateDir, file, target);
      const note = displaced ? "; what was there is in the trash now" : "";
      if (!flags.json) process.stdout.write(row("restored", shown(target) + note, process.stdout));
      return { path: file.path, restoredTo: target, displaced };
    } catch (error) {
      throw storageError(error, target);
    }
  });
  if (flags.json) printJson({ restored });
}

export function define(command: Command): void {
  const withOptions = (sub: Command) => addPlaceOptions(sub).option("--json", "print one JSON object");
  withOptions(command.command("list", { isDefault: true }))
    .description("show the files that were moved to the trash, with when and why")
    .argument("[path]", "only this file or folder")
    .action(list);
  withOptions(command.command("restore"))
    .description("move the latest version of a file, or of all files in a folder, back from the trash")
    .argument("<paths...>", "as the list shows them, or one version's place in the trash")
    .option("--to <dir>", "put them under this folder, and not where they were")
    .action(restore);
}

import path from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { StepgraphError } from "../../base/errors.js";
import { Session } from "../../session/session.js";
import { addPlaceOptions, type SessionFlags } from "../options.js";
import { printJson, row } from "../output.js";
import { statesOf, statesUnder } from "../state-folders.js";

interface GcFlags extends SessionFlags {
  readonly maxSize?: number;
  readonly emptyTrash?: boolean;
  readonly json?: boolean;
}

const UNITS = ["B", "KB", "MB", "GB", "TB"];

function parseSize(text: string): number {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Give a size such as 500MB or 2GB.");
  return Math.floor(Number(number) * 1024 ** UNITS.indexOf(`${unit.toUpperCase()}B`));
}

function size(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

export function define(command: Command): void {
  addPlaceOptions(command.argument("[paths...]", "files, workspaces or state folders (default: --state, else here)"))
    .option("--max-size <size>", "also drop saved values until each state fits, such as 500MB", parseSize)
    .option("--empty-trash", "also delete the displaced files, which cannot be recomputed")
    .option("--json", "print one JSON object")
    .action(async (targets: string[], flags: GcFlags) => {
      const byDefault = () => (flags.state ? statesUnder(flags.state) : statesOf(flags.workspace ?? ".", flags));
      const groups = targets.length > 0 ? targets.map((target) => statesOf(target, flags)) : [byDefault()];
      const empty = groups.findIndex((group) => group.length === 0);
      const where = targets[empty] ?? flags.state ?? flags.workspace;
      if (empty >= 0 && where) throw new StepgraphError("NO_STATE", `There is no state for ${where}.`);

      const states = [];
      for (const stateDir of new Set(groups.flat().map((folder) => path.resolve(folder)))) {
        try {
          const result = await Session.gc(stateDir, { maxBytes: flags.maxSize, emptyTrash: flags.emptyTrash });
          states.push({ stateDir, ...result });
        } catch (error) {
          // One folder that is in use must not keep the others from being collected.
          if (!(error instanceof StepgraphError)) throw error;
          process.stderr.write(row("failed", error.message));
          process.exitCode = 2;
        }
      }
      if (flags.json) return printJson({ states });
      if (empty >= 0) process.stdout.write("There is no state here.\n");
      for (const { stateDir, freedBytes, keptBytes } of states) {
        const text = `${size(freedBytes)} in ${path.relative(".", stateDir) || "."}; ${size(keptBytes)} kept`;
        process.stdout.write(row("freed", text, process.stdout));
      }
    });
}

import { existsSync } from "node:fs";
import type { Command } from "commander";
import { defaultStateDir } from "../../agent/state/layout.js";
import { StepgraphError } from "../../base/errors.js";
import { Journal } from "../../tools/journal.js";
import { jsonText } from "../../tools/text.js";
import { ticketText } from "../agent-output.js";
import { addPlaceOptions, type SessionFlags } from "../options.js";

interface Flags extends SessionFlags {
  readonly deny?: boolean;
  readonly reason?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  addPlaceOptions(command)
    .argument("[ticket]", "the ticket to answer; without one, those that await an answer are listed")
    .option("--deny", "refuse the call")
    .option("--reason <text>", "recorded with the answer; the model is told why a call was denied")
    .option("--json", "print the ticket, or the list, as JSON")
    .action((id: string | undefined, flags: Flags) => {
      const stateDir = flags.state ?? defaultStateDir(flags.workspace ?? ".");
      if (!existsSync(Journal.fileIn(stateDir))) {
        throw new StepgraphError(
          "BAD_ARGUMENT",
          `${stateDir} holds no journal. Give the run's --state or --workspace.`,
        );
      }
      if (id === undefined && (flags.deny || flags.reason)) throw new StepgraphError("BAD_ARGUMENT", "Name a ticket.");
      const journal = new Journal(stateDir);
      try {
        const { approvals } = journal;
        const result = id ? approvals.answer(id, { approved: !flags.deny, reason: flags.reason }) : approvals.pending();
        const text = [result].flat().map(ticketText).join("\n") || "No ticket awaits an answer.";
        console.log(flags.json ? jsonText(result, 2) : text);
      } finally {
        journal.close();
      }
    });
}

import type { Command } from "commander";
import { placeOf } from "../../documents/places.js";
import { duration } from "../../report/text.js";
import type { Reason } from "../../session/types.js";
import { addFileOptions, type FileFlags, type FileSession, findStep, lookAt, unknownStep } from "../file-session.js";
import { describeKernel } from "../options.js";
import { printJson, row } from "../output.js";

async function explain({ session, document }: FileSession, wanted: string) {
  const id = findStep(document, wanted);
  if (id === undefined) throw unknownStep(wanted, document);
  const { willRun, mightRun, reused, reasons } = await session.plan();
  // From the step back to the change that set it off.
  const chain: { id: string; reason: Reason }[] = [];
  for (let at: string | undefined = id; at !== undefined && Object.hasOwn(reasons, at); ) {
    const reason = reasons[at] as Reason;
    chain.push({ id: at, reason });
    const cause: string | undefined =
      reason.kind === "blocked" ? reason.by[0] : "step" in reason ? reason.step : undefined;
    at = chain.some((link) => link.id === cause) ? undefined : cause;
  }
  const groups = { "will run": willRun, "might run": mightRun, reused };
  const edges = session.edges();
  return {
    step: session.getStep(id),
    place: placeOf(document, id),
    next: Object.entries(groups).find(([, ids]) => ids.includes(id))?.[0] ?? "blocked",
    chain,
    reads: edges.filter((edge) => edge.to === id),
    readBy: edges.filter((edge) => edge.from === id),
  };
}

function print({ step, place, next, chain, reads, readBy }: Awaited<ReturnType<typeof explain>>, kernel: string): void {
  const lines = [
    ["step", `${step.id} (${place}) on ${kernel}`],
    ["next run", `${next}: ${chain[0]?.reason.message ?? "its source and all that it read are unchanged"}`],
    ...chain.slice(1).map(({ id, reason }) => ["because", `${id}: ${reason.message}`]),
    ["last ran", step.reason ? `${step.reason.message}; took ${duration(step.durationMs)}` : "never"],
    ["raised", step.error && `${step.error.type}: ${step.error.message}`],
    ...reads.map(({ from, names }) => ["reads", `${names.join(", ")} from step ${from}`]),
    ["files", step.files.reads.map((file) => (file === "*" ? "the whole workspace" : file)).join(", ")],
    ["writes", [...step.writes, ...step.mutates, ...step.files.writes].join(", ")],
    ["effects", step.effects.join(", ")],
    ["read by", readBy.map(({ to }) => to).join(", ")],
  ];
  for (const [word = "", text] of lines) if (text) process.stdout.write(row(word, text, process.stdout));
}

export function define(command: Command): void {
  addFileOptions(
    command.argument("<file>").argument("<step>", "an id, a title, a notebook's cell number or a script's line"),
  )
    .option("--json", "print one JSON object")
    .action((file: string, wanted: string, flags: FileFlags & { json?: boolean }) =>
      lookAt(file, flags, async (opened) => {
        const account = await explain(opened, wanted);
        if (flags.json) printJson(account);
        else print(account, describeKernel(opened.options, flags));
      }),
    );
}

import type { Command } from "commander";
import { placeOf } from "../../documents/places.js";
import { planWords } from "../../report/plan-words.js";
import {
  addFileOptions,
  checkParameters,
  type FileFlags,
  type FileSession,
  lookAt,
  readFile,
} from "../file-session.js";
import { describeKernel } from "../options.js";
import { printJson, row } from "../output.js";
import { findFiles } from "../run/find-files.js";

async function planOf({ file, session, document, options }: FileSession, flags: FileFlags & { json?: boolean }) {
  const plan = await session.plan();
  if (flags.json) return { ...plan, file, steps: session.steps() };
  const write = (word: string, text: string) => process.stdout.write(row(word, text, process.stdout));
  const { willRun, mightRun, reused, reasons } = plan;
  const words = planWords(plan);
  write("file", `${file} on ${describeKernel(options, flags)}`);
  for (const { id } of session.steps()) {
    const place = placeOf(document, id);
    const reason = Object.hasOwn(reasons, id) ? `: ${reasons[id]?.message}` : "";
    write(words.get(id) ?? "blocked", `${id}${place ? ` (${place})` : ""}${reason}`);
  }
  write("plan", `${willRun.length} will run, ${mightRun.length} might run, ${reused.length} reused`);
  return plan;
}

export function define(command: Command): void {
  addFileOptions(command.argument("<files...>", "notebooks, scripts and folders of them"))
    .option("--json", "print the plan and the steps as one JSON object")
    .action(async (given: string[], flags: FileFlags & { json?: boolean }) => {
      const { names: files, fromFolder } = findFiles(given);
      const several = fromFolder || files.length > 1;
      await checkParameters(await Promise.all(files.map(readFile)), flags);
      const plans = [];
      for (const file of files) plans.push(await lookAt(file, flags, (opened) => planOf(opened, flags), { several }));
      if (flags.json) printJson(several ? { files: plans } : plans[0]);
    });
}

import { existsSync, realpathSync } from "node:fs";
import { executedNotebook } from "../documents/executed.js";
import { replaceContent } from "../documents/write.js";
import { type FileRun, outcomesOf } from "../report/outcome.js";
import { writeReport } from "./output.js";

export async function writeExecuted(file: string, run: FileRun): Promise<void> {
  const ran = outcomesOf(run).flatMap(({ step, current }) => (current ? [step] : []));
  const text = await executedNotebook(run.document, ran);
  const inPlace = existsSync(file) && realpathSync(file) === realpathSync(run.document.path);
  if (inPlace) replaceContent(run.document, Buffer.from(text));
  else writeReport(file, text);
}

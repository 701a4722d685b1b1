import * as z from "zod";
import { findJson } from "../models/structured.js";
import { lines } from "../tools/step-text.js";
import type { verdict } from "./role.js";
import type { Thread } from "./thread.js";

/** Checks a would-be answer, the cheapest check first, and leaves what is wrong as feedback. */
export async function evaluate(thread: Thread): Promise<void> {
  const { output, criteria = [] } = thread.role.options;
  if (thread.calls.length || thread.feedback || !(output || criteria.length || thread.role.evaluator)) return;
  thread.feedback = (await checkShape(thread)) ?? (await checkCriteria(thread)) ?? (await askEvaluator(thread));
  thread.emit({ type: "evaluation", passed: !thread.feedback, feedback: thread.feedback });
}

async function checkShape(thread: Thread): Promise<string | undefined> {
  const { output } = thread.role.options;
  if (!output) return undefined;
  const json = findJson(thread.text);
  const parsed = await output.safeParseAsync(json === undefined ? thread.text : json);
  thread.output = parsed.data;
  if (parsed.success) return undefined;
  return `Answer with only JSON that fits the schema.\n${json === undefined ? "There is no JSON." : z.prettifyError(parsed.error)}`;
}

async function checkCriteria(thread: Thread): Promise<string | undefined> {
  const faults: string[] = [];
  for (const [at, criterion] of (thread.role.options.criteria ?? []).entries()) {
    if (typeof criterion === "string") continue;
    const result = await thread.once(`criterion/${at}`, () => criterion(thread));
    if (result !== true) faults.push(result || `It fails the check ${criterion.name || at + 1}.`);
  }
  return faults.length ? `Revise your answer.\n${faults.join("\n")}` : undefined;
}

async function askEvaluator(thread: Thread): Promise<string | undefined> {
  const { evaluator, options } = thread.role;
  if (!evaluator) return undefined;
  const criteria = (options.criteria ?? []).flatMap((criterion) =>
    typeof criterion === "string" ? `- ${criterion}` : [],
  );
  const brief = lines(
    `Judge this answer.\n\nTask:\n${thread.task}\n\nAnswer:\n${thread.text}`,
    criteria.length && `\nCriteria:\n${criteria.join("\n")}`,
  );
  const { output, stopped } = await thread.ask(thread.key("evaluator"), evaluator, brief);
  if (stopped) thread.stop("not-evaluated", `The evaluator gave no verdict. ${stopped.message}`);
  const { passed, feedback } = output as z.infer<typeof verdict>;
  return passed ? undefined : `Revise your answer.\n${feedback || "The evaluator rejected it."}`;
}

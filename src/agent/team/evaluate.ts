import * as z from "zod";
import { findJson } from "../../models/structured.js";
import { lines } from "../../tools/step-text.js";
import type { Member } from "./member.js";
import type { verdict } from "./role.js";

/** Checks a would-be answer, the cheapest check first, and leaves what is wrong as feedback. */
export async function evaluate(member: Member): Promise<void> {
  const { role, context } = member;
  const { output, criteria = [] } = role.options;
  if (context.calls.length || context.feedback || !(output || criteria.length || role.evaluator)) return;
  context.feedback = (await checkShape(member)) ?? (await checkCriteria(member)) ?? (await askEvaluator(member));
  member.emit({ type: "evaluation", passed: !context.feedback, feedback: context.feedback });
}

async function checkShape({ role, context }: Member): Promise<string | undefined> {
  const { output } = role.options;
  if (!output) return undefined;
  const json = findJson(context.text);
  const parsed = await output.safeParseAsync(json === undefined ? context.text : json);
  context.output = parsed.data;
  if (parsed.success) return undefined;
  return `Answer with only JSON that fits the schema.\n${json === undefined ? "There is no JSON." : z.prettifyError(parsed.error)}`;
}

async function checkCriteria({ role, state, context }: Member): Promise<string | undefined> {
  const faults: string[] = [];
  for (const [at, criterion] of (role.options.criteria ?? []).entries()) {
    if (typeof criterion === "string") continue;
    const result = await state.once(`criterion/${at}`, () => criterion(context));
    if (result !== true) faults.push(result || `It fails the check ${criterion.name || at + 1}.`);
  }
  return faults.length ? `Revise your answer.\n${faults.join("\n")}` : undefined;
}

async function askEvaluator({ role, state, context, ask }: Member): Promise<string | undefined> {
  const { evaluator, options } = role;
  if (!evaluator) return undefined;
  const criteria = (options.criteria ?? []).flatMap((criterion) =>
    typeof criterion === "string" ? `- ${criterion}` : [],
  );
  const brief = lines(
    `Judge this answer.\n\nTask:\n${context.task}\n\nAnswer:\n${context.text}`,
    criteria.length && `\nCriteria:\n${criteria.join("\n")}`,
  );
  const { output, stopped } = await ask(state.key("evaluator"), evaluator, brief);
  if (stopped) context.stop("not-evaluated", `The evaluator gave no verdict. ${stopped.message}`);
  const { passed, feedback } = output as z.infer<typeof verdict>;
  return passed ? undefined : `Revise your answer.\n${feedback || "The evaluator rejected it."}`;
}

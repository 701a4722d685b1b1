import { loadParser, parseSource } from "../../analyzers/syntax/tree.js";
import { formatDocument } from "../documents/write.js";
import type { Session } from "../session/session.js";
import type { Step, StepDefinition } from "../session/types.js";
import { type RecordedCall, recordsSource, replaySource } from "./replay-source.js";

/** The calls to tools that a step has made, with their results. */
export type RecordedCalls = (step: StepDefinition) => readonly RecordedCall[];

/** A held step is stale, but later steps ran on its result, and so the program needs it. */
export const hasResult = (session: Session, step: Step): boolean =>
  step.status === "success" || (session.held().has(step.id) && !step.error);

/** Of steps that have a result, those that give the session's result: those that show or write something, and the last. */
export function resultSteps(good: readonly Step[]): Step[] {
  const shows = (step: Step) => step.stdout || step.repr || step.displays.length || step.files.writes.length;
  return good.filter((step) => shows(step) || step === good.at(-1));
}

/** The least program that reproduces the successful ones of `roots`. It needs neither stepgraph nor the tools. */
export async function exportProgram(
  session: Session,
  roots: readonly Step[],
  format: "script" | "notebook",
  recorded: RecordedCalls = () => [],
): Promise<string> {
  const needed = new Set<string>();
  for (const root of roots.toReversed()) {
    if (!hasResult(session, root) || needed.has(root.id)) continue;
    for (const step of session.slice(root.id)) needed.add(step.id);
  }
  const { language } = session.info;
  const steps = session.steps().filter((step) => needed.has(step.id) && hasResult(session, step));
  const calls = steps.map(recorded);
  const goesOn = async (step: Step) =>
    format === "script" && language === "python" && step !== steps.at(-1) ? withoutExit(step) : step;
  const bodies = await Promise.all(steps.map(goesOn));
  const tools = [...new Set(calls.flat().map((call) => call.tool))];
  const first = calls.findIndex((list) => list.length);
  const cells = bodies.flatMap((step, index): StepDefinition[] => {
    const own = calls[index] ?? [];
    if (!own.length) return [step];
    const source = (index === first ? `${replaySource(tools, language)}\n` : "") + recordsSource(own, language);
    return [{ id: `${step.id}-recorded-calls`, source }, step];
  });
  return formatDocument(cells, { format, language });
}

const MAY_EXIT = /\b(?:exit|quit|unittest\.main)\(|\bSystemExit\b/;

/** An exit with status 0 ended only the step, and must not end the script. */
async function withoutExit(step: Step): Promise<StepDefinition> {
  if (!MAY_EXIT.test(step.source)) return step;
  await loadParser("python");
  const strings = parseSource(step.source, "python")
    .descendants(/^string$/)
    .filter(({ type }) => type === "string");
  const isInString = (at: number) => strings.some(({ start, end }) => start < at && at < end);
  const body = step.source.trimEnd().replace(/^(?=.)/gm, (_, at: number) => (isInString(at) ? "" : "    "));
  return {
    id: step.id,
    source: `try:\n${body}\n    pass\nexcept SystemExit as _exit:\n    if _exit.code:\n        raise`,
  };
}

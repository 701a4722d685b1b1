// The tools that only look: `peek` and `inspect`.
import { loadParser } from "../../../analyzers/syntax/tree.js";
import { cut } from "../../base/text.js";
import { fenced } from "../../models/fences.js";
import type { Session } from "../../session/session.js";
import { imagesOf, shownImages } from "../artifacts.js";
import { shownParts } from "../output-text.js";
import { errorText, lines, programText, stepText, summaryText } from "../step-text.js";
import { listed } from "../text.js";
import { type ToolContext, ToolResult } from "../tool.js";
import type { Advice } from "./advice.js";
import { changeProgram } from "./change.js";
import { findStep } from "./choose.js";
import { holdText, outdatedText } from "./holds.js";
import { planKeeping } from "./keep.js";
import { setAsideStep } from "./notes.js";
import { statementsOf } from "./statements.js";

const MAX_IMAGES = 4;

export async function peek(
  session: Session,
  source: string,
  context: ToolContext,
  advice: Advice,
): Promise<ToolResult> {
  // A file may have changed since the last call, and a look at stale values would mislead.
  const refreshed = await changeProgram(session, context, advice, () => ({ kind: "refresh" }));
  const { kept, refused } = await planKeeping(session, source);
  const prelude = kept.flatMap(({ statements }) => statements);
  const result = await session.peek([...prelude, source].join("\n"), { signal: context.signal });
  context.signal?.throwIfAborted();
  const { error } = result;
  const { language } = session.info;
  if (session.held().size) await loadParser(language);
  const uses = session.held().size ? statementsOf(source, language).flatMap((statement) => statement.uses) : [];
  const text = lines(
    refreshed.text && `Before this look:\n${refreshed.text}\nThe look:`,
    lines(cut(lines(...shownParts(result)), 20_000), errorText(error)) || "There was no output.",
    advice.about(error, source),
    ...(error ? refused.values() : []),
    ...kept.map(({ id, names }) => `For ${listed(names)}, statements of the failed step ${id} ran first.`),
    await outdatedText(session, uses, advice),
  );
  return new ToolResult([{ type: "text", text }, ...shownImages(result).slice(-MAX_IMAGES)], {
    isError: error !== undefined,
    value: { error: error && { type: error.type, message: cut(error.message, 1000) } },
  });
}

export async function inspect(session: Session, { id, name }: { id?: string; name?: string }, advice: Advice) {
  const reword = (message: string) => advice.reword(message);
  const variable =
    name && lines(summaryText(name, await session.describe(name), 2000), await outdatedText(session, [name], advice));
  if (!id) return new ToolResult(variable || (await programText(session, 12_000, reword)));
  const { language, workspace } = session.info;
  const aside = setAsideStep(session, id);
  if (aside) {
    const kept = session.definitions().find((step) => step.id === id);
    const inProgram = kept && `Only this much of it is in the program:\n${fenced(kept.source, language)}`;
    return new ToolResult(lines(`Step ${id} (set aside)`, fenced(aside.source, language), inProgram, variable));
  }
  const step = findStep(session, id);
  const uses = { Reads: [...step.reads, ...step.files.reads], Writes: step.writes, Mutates: step.mutates };
  const text = lines(
    stepText(step, language, 20_000, session.held().has(id)),
    step.status === "failed" && cut(step.error?.traceback ?? "", 3000),
    ...Object.entries(uses).map(([label, names]) => names.length && `${label}: ${listed(names)}`),
    holdText(session, id, advice),
    variable,
  );
  return new ToolResult([{ type: "text", text }, ...imagesOf(step, workspace).slice(-MAX_IMAGES)]);
}

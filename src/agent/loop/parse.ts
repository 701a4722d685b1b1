import { parseJson } from "../../models/content.js";
import { fencedBlocks } from "../../models/fences.js";
import type { ToolCallPart } from "../../models/types.js";
import type { Session } from "../../session/session.js";
import { notesOf } from "../../tools/steps/notes.js";
import type { Thread } from "./thread.js";

const LABELS = {
  python: ["", "python", "python3", "py", "ipython"],
  javascript: ["", "javascript", "js", "mjs", "node"],
};

/** The first line of a block that says what to do with it: `# step: ID`, `# rerun: ID` or `# peek`. */
const DIRECTIVE = /^\s*(?:#|\/\/) *(?:(step|rerun): *(\S+)|(peek)) *(?:\n|$)/i;
/** Begins a reply that is the answer, whatever code it shows. */
const ANSWER_MARK = /^[\s*#]*(?:final )?answer\** *:(?:\*\*)?\s*/i;

/** Finds what a reply asks for: its tool calls or, if it has none, the fenced code that is meant to be run. */
export async function parse(thread: Thread): Promise<void> {
  const { state, context } = thread;
  const { reply } = context;
  context.calls = [...(reply?.toolCalls ?? [])];
  if (context.calls.length) return;

  const blocks = await codeBlocks(thread);
  if (blocks.length && ANSWER_MARK.test(context.text)) context.text = context.text.replace(ANSWER_MARK, "");
  else {
    // A model that acts through tools writes a code block to show it.
    const sources = blocks.filter((code) => !state.hasCalledTools || DIRECTIVE.test(code));
    const calls = () => thread.withSession((session) => callsFor(sources, session));
    if (sources.length) context.calls = await state.once("calls", calls);
  }
  if (reply?.stopReason === "length") {
    context.feedback = "Your reply was cut off at the output limit. Write less at a time.";
  }
}

/** The reply's complete blocks in the language of the steps. */
async function codeBlocks({ role, run, context, toolbox }: Thread): Promise<string[]> {
  if (!role.hasSteps || !(await toolbox()).offered.has("run_step")) return [];
  const isOutput = (code: string) => role.options.output && parseJson(code) !== undefined;
  return fencedBlocks(context.text)
    .filter(({ info, code }) => LABELS[run.host.language].includes(info) && code.trim() && (info || !isOutput(code)))
    .filter(({ closed }) => closed || context.reply?.stopReason !== "length")
    .map(({ code }) => code);
}

function callsFor(sources: readonly string[], session: Session): ToolCallPart[] {
  const ids = new Set([...session.definitions(), ...notesOf(session).setAside].map((step) => step.id));
  return sources.map((text, at) => {
    const call = (name: string, args: Record<string, unknown>) =>
      ({ type: "tool-call", id: `fence_${at}`, name, arguments: args }) as const;
    const [header = "", verb, id, peek] = DIRECTIVE.exec(text) ?? [];
    const source = text.slice(header.length);
    if (id === undefined) return call(peek ? "peek" : "run_step", { source });
    if (!source.trim() && verb?.toLowerCase() === "rerun") return call("rerun_step", { id });
    if (!source.trim()) {
      ids.delete(id);
      return call("remove_step", { id });
    }
    const name = ids.has(id) ? "edit_step" : "run_step";
    ids.add(id);
    return call(name, { id, source });
  });
}

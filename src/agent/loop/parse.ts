import { parseJson } from "../../models/content.js";
import { fencedBlocks } from "../../models/fences.js";
import type { ToolCallPart } from "../../models/types.js";
import type { Session } from "../../session/session.js";
import type { Thread } from "./thread.js";

const LABELS = {
  python: ["", "python", "python3", "py", "ipython"],
  javascript: ["", "javascript", "js", "mjs", "node"],
};

/** Finds what a reply asks for: its tool calls or, if it has none, its fenced code. */
export async function parse(thread: Thread): Promise<void> {
  const { role, run, context } = thread;
  const { reply } = context;
  context.calls = [...(reply?.toolCalls ?? [])];
  if (context.calls.length) return;

  const isAnswer = (code: string) => role.options.output && parseJson(code) !== undefined;
  const runsCode = role.hasSteps && (await thread.toolbox()).offered.has("run_step");
  const blocks = fencedBlocks(runsCode ? context.text : "")
    .filter(({ info, code }) => LABELS[run.host.language].includes(info) && code.trim() && (info || !isAnswer(code)))
    .filter(({ closed }) => closed || reply?.stopReason !== "length");
  if (blocks.length) {
    const sources = blocks.map(({ code }) => code);
    context.calls = await thread.state.once("calls", () => thread.withSession((session) => callsFor(sources, session)));
  }
  if (reply?.stopReason === "length")
    context.feedback = "Your reply was cut off at the output limit. Write less at a time.";
}

function callsFor(sources: readonly string[], session: Session): ToolCallPart[] {
  const steps = session.definitions();
  const ids = new Set(steps.map((step) => step.id));
  return sources.map((text, at) => {
    const call = (name: string, args: Record<string, unknown>) =>
      ({ type: "tool-call", id: `fence_${at}`, name, arguments: args }) as const;
    const [header = "", id] = /^\s*(?:#|\/\/) *step: *(\S+) *(?:\n|$)/i.exec(text) ?? [];
    const source = text.slice(header.length);
    if (id === undefined) {
      // What follows a failure is its mending. Left in the program, the failed step would block the new one.
      const last = steps.at(-1);
      return at === 0 && last && session.getStep(last.id).status === "failed"
        ? call("edit_step", { id: last.id, source })
        : call("run_step", { source });
    }
    if (!source.trim()) {
      ids.delete(id);
      return call("remove_step", { id });
    }
    const name = ids.has(id) ? "edit_step" : "run_step";
    ids.add(id);
    return call(name, { id, source });
  });
}
